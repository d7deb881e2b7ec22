"""The utterance, and the builders of the public corpora."""
