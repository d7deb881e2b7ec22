"""`SluTrainer`, and what it does around its steps: evaluating, resuming, saving and publishing."""
