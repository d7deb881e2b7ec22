"""The Tagger, which turns text into a result over any backend. It needs neither torch nor transformers."""
