# `few-shot` on an encoder a fifth of the size, for an export of under 30 MB. It reads English alone.
recipe: few-shot
encoder: sentence-transformers/all-MiniLM-L6-v2
intent_tuning_temperature: 0.1
