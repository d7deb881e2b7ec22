"""The stages that the assistant adds to the Tagger. `assistant_batch.py` runs them in order."""
