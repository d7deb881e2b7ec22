"""Words and their offsets, label schemes and token ids. It needs numpy, regex and tokenizers alone."""
