"""The three models, each with its config in a file of its own, and what they share."""
