"""The `Trainer` subclass, and what it does around its steps: resuming, saving and publishing."""
