"""The schema: what each slot's values are. One matcher serves word features and values."""
