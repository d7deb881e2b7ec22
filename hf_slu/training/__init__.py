"""A whole training run: its settings and recipes, its stages, and cross-validation. Start at `run.py`."""
