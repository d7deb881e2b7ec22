"""Utterances, and the readers, writers and `datasets` builders that carry them."""
