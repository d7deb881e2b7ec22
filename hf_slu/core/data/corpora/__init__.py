"""The public corpora, and the demo corpus."""
