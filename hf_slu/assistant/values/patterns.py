"""A user's regular expressions, matched on whole words and under a time limit."""

import re
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

from hf_slu.assistant.values.pattern_bounds import compiled
from hf_slu.core.text.stopping import checkpoint
from hf_slu.core.text.words import Sentence

MAX_SECONDS = 1.0  # for one pattern on one text
_TAIL, _LONGEST_TAIL = re.compile(r"(?:[-_][A-Za-z0-9]+)+"), 100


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


def whole_codes(sentence: Sentence, matches: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The matches, each with the rest of a longer code that it is cut from, so that `TR-8812-B` is never `TR-8812`.

    Another match is no such rest (`10-20`), and neither is a word beside a match with no hyphen (`3-bedroom`).
    """
    (text, _, offsets), runs = sentence, list(matches)
    stretches = [(offsets[first][0], offsets[last - 1][1]) for first, last in runs]
    starts, ends = {start for start, _ in stretches}, {end for _, end in stretches}

    def rest(beside: str, match: str) -> int:
        found = _TAIL.match(beside)
        is_word = found and found[0][1:].isalpha() and len(found[0]) > 3 and "-" not in match
        return len(found[0]) if found and not is_word else 0

    for (first, last), (start, end) in zip(runs, stretches, strict=True):
        before = 0 if start - 1 in ends else rest(text[max(0, start - _LONGEST_TAIL) : start][::-1], text[start:end])
        after = 0 if end + 1 in starts else rest(text[end : end + _LONGEST_TAIL], text[start:end])
        while first and offsets[first - 1][1] > start - before:
            first -= 1
        while last < len(offsets) and offsets[last][0] < end + after:
            last += 1
        yield first, last
