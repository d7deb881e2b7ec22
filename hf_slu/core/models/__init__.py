"""The three models with their configs, tokenizer and pipeline, and the torch backend of the Tagger."""

# Executing transformers registers the models. Left to a module in here, that would import the module again.
import transformers  # noqa: F401
