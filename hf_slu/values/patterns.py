"""A user's regular expressions, matched on whole words and under a time limit."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from hf_slu.text.stopping import checkpoint
from hf_slu.text.words import Sentence
from hf_slu.values.pattern_bounds import compiled

MAX_SECONDS = 1.0  # for one pattern on one text


def find_pattern(name: str, pattern: str, sentence: Sentence) -> Iterator[tuple[int, int]]:
    """The first word and the end of each run of words that the pattern matches."""
    checkpoint()
    expression, (text, _, offsets), deadline = compiled(pattern), sentence, time.monotonic() + MAX_SECONDS

    def run(method: Any, *stretch: int) -> Any:
        try:
            return method(text, *stretch, timeout=max(deadline - time.monotonic(), 1e-6))
        except (TimeoutError, MemoryError) as error:
            raise ValueError(
                f"The pattern of {name!r}, {pattern[:200]!r}, passed the time limit of {MAX_SECONDS:g} s on one text. "
                "It backtracks too much; avoid a repeat inside a repeat."
            ) from error

    word = 0
    while word < len(offsets) and (match := run(expression.search, offsets[word][0])):
        inner = match[0].strip()
        start = match.start() + match[0].find(inner)
        first = word = bisect_left(offsets, start, word, key=lambda stretch: stretch[0])
        if first < len(offsets) and offsets[first][0] == start:
            last = bisect_left(offsets, start + len(inner), first, key=lambda stretch: stretch[1])
            end, word = offsets[last][1], first + 1
            # `cat|catalog` stops inside `catalog`, and yet matches all of it.
            if inner and (end == start + len(inner) or run(expression.fullmatch, start, end)):
                yield first, (word := last + 1)
