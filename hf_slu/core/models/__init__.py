"""The three models, each with its config in a file of its own, and what they share."""

# Executing transformers registers the models. Left to a module in here, that would import the module again.
import transformers  # noqa: F401
