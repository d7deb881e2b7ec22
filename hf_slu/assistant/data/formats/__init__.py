"""A reader for each file format. `table.py` lists them, and says how to add one."""
