"""Saving, loading and uploading a model, with the code that it carries."""
