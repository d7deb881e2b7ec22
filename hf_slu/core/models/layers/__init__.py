"""What the three models are built of: word features, and decoders over words."""
