"""Training: settings and recipes, the Trainer subclass, and what a run leaves behind."""
