"""Writing a model as a folder that runs without torch."""
