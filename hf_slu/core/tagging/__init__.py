"""The Tagger's plain path: words, one decode, spans."""
