"""A reader for each bot platform's export. `formats/table.py` lists them."""
