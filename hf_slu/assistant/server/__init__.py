"""HTTP over any Tagger."""
