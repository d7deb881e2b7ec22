"""One utterance as a mapping: a JSON object, or a row of a table or a dataset. Start at `reading.py`."""
