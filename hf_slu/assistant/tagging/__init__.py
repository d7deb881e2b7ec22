"""The stages that the assistant adds to the Tagger: values, intents, commands and calls."""
