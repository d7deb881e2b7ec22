"""Models, decoders, tokenizer and pipeline. Flat, because these files are copied into saved models."""
