"""Intents, in numpy alone: the kernel over stored sentences, its fit, and the scores that every caller gets."""
