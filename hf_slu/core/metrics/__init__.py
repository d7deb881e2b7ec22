"""Scores of tags, spans and intents."""
