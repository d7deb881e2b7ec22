"""Utterances, their form as a `datasets.Dataset`, `load_corpus`, and the public corpora."""
