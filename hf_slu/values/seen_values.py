"""How a model remembers that it saw a slot value in training, without holding the text."""

import hashlib


def value_digest(label: str, value: str) -> int:
    """`value` is its words, joined by spaces."""
    return int.from_bytes(hashlib.blake2b(f"{label}\t{value.casefold()}".encode(), digest_size=4).digest())
