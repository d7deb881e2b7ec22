"""The one cache for whatever is keyed by users' text. Its bound is in bytes, since a key can be of any length."""

from collections.abc import Callable
from sys import getsizeof
from typing import TypeVar

Value = TypeVar("Value")

_ENTRY_BYTES = 100  # a place in the table
_NUMBER_BYTES = 32  # an item of a tuple


class Memo(dict[str, Value]):
    """`memo[key]` is `compute(key)`, at a dictionary's speed when it is known. A full one starts again.

    Threads may share it, and unlike an `lru_cache` it can be copied and pickled with a tokenizer.
    """

    def __init__(self, compute: Callable[[str], Value], most_bytes: int = 8_000_000) -> None:
        self._compute = compute
        self._most_bytes = most_bytes
        self._bytes = 0

    def __missing__(self, key: str) -> Value:
        return self.keep(key, self._compute(key))

    def keep(self, key: str, value: Value) -> Value:
        """For a value that was computed elsewhere, as one of many."""
        size = _ENTRY_BYTES + getsizeof(key) + getsizeof(value)
        if isinstance(value, tuple):
            size += _NUMBER_BYTES * len(value)
        if self._bytes + size > self._most_bytes:
            self._bytes = 0
            self.clear()
        self._bytes += size
        self[key] = value
        return value
