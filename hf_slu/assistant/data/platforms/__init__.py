"""There is a reader for each bot platform's export, and `formats/table.py` lists them.

Each platform has an `is_...` function, which recognises its files, and a `read_...` function, which adds their
utterances, templates, entities and notes to a `Source`.
"""
