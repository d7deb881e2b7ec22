"""Reading and writing users' files and the exports of bot platforms. Start at `corpus.py`."""
