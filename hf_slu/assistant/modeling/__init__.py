"""What the assistant attaches to a model: hints, the intent kernel and the CRF that finds commands."""
