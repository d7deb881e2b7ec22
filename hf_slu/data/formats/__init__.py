"""A reader for each file format; `table.py` lists them."""
