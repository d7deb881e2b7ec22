"""How a model remembers what it saw of a slot in training, without holding the text."""

import hashlib


def value_digest(label: str, value: str) -> int:
    """`value` is its words, joined by spaces."""
    return int.from_bytes(hashlib.blake2b(f"{label}\t{value.casefold()}".encode(), digest_size=4).digest())


def opening_digest(label: str, opening: str) -> int:
    """Of all the words of a sentence before a slot: `remind me to`."""
    return value_digest(f"\t{label}", opening)
