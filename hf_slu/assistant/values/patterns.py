"""A user's regular expressions, matched on whole words and under a time limit."""

import re
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any

import regex

from hf_slu.assistant.values.pattern_bounds import compiled
from hf_slu.core.text.stopping import checkpoint
from hf_slu.core.text.words import Sentence

MAX_SECONDS = 1.0  # for one pattern on one text
_CODE_TAIL = re.compile(r"(?:[-_][A-Za-z0-9]+)+")
_LONGEST_TAIL = 100  # characters; this keeps the cost linear
_SHORTEST_WORD = 3  # letters; a shorter tail, as in `12-B`, is a part of a code


def find_pattern(name: str, pattern: str, sentence: Sentence) -> Iterator[tuple[int, int]]:
    """The first word and the end of each run of words that the pattern matches. `name` is that of its entry."""
    checkpoint()
    expression = compiled(pattern)
    text, _, offsets = sentence
    deadline = time.monotonic() + MAX_SECONDS

    def in_time(method: Callable[..., Any], *bounds: int) -> "regex.Match[str] | None":
        try:
            return method(text, *bounds, timeout=max(deadline - time.monotonic(), 1e-6))
        except (TimeoutError, MemoryError) as error:
            raise ValueError(
                f"The pattern of {name!r}, {pattern[:200]!r}, passed the time limit of {MAX_SECONDS:g} s on one text. "
                "It backtracks too much; avoid a repeat inside a repeat."
            ) from error

    next_word = 0
    while next_word < len(offsets) and (match := in_time(expression.search, offsets[next_word][0])):
        matched = match[0].strip()
        start = match.start() + match[0].find(matched)
        end = start + len(matched)
        first = bisect_left(offsets, start, next_word, key=itemgetter(0))
        if first == len(offsets) or offsets[first][0] != start:  # it begins inside a word
            next_word = first
            continue
        last = bisect_left(offsets, end, first, key=itemgetter(1))
        end_of_word = offsets[last][1]
        # `cat|catalog` stops inside `catalog`, and yet matches all of it.
        if matched and (end == end_of_word or in_time(expression.fullmatch, start, end_of_word)):
            yield first, last + 1
            next_word = last + 1
        else:
            next_word = first + 1


def whole_codes(sentence: Sentence, matches: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The matches, each with the rest of a longer code that it is cut from, so that `TR-8812-B` is never `TR-8812`.

    Another match is no such rest (`10-20`), and neither is a word beside a match with no hyphen (`3-bedroom`).
    """
    text, _, offsets = sentence
    runs = list(matches)
    starts = {offsets[first_word][0] for first_word, _ in runs}
    ends = {offsets[end_word - 1][1] for _, end_word in runs}
    for first_word, end_word in runs:
        start = offsets[first_word][0]
        end = offsets[end_word - 1][1]
        matched = text[start:end]
        if start - 1 not in ends:
            start -= _tail_length(text[max(0, start - _LONGEST_TAIL) : start][::-1], matched)
        if end + 1 not in starts:
            end += _tail_length(text[end : end + _LONGEST_TAIL], matched)
        while first_word > 0 and offsets[first_word - 1][1] > start:
            first_word -= 1
        while end_word < len(offsets) and offsets[end_word][0] < end:
            end_word += 1
        yield first_word, end_word


def _tail_length(beside: str, matched: str) -> int:
    """How many characters at the start of `beside` go on with the code that was matched."""
    found = _CODE_TAIL.match(beside)
    if not found:
        return 0
    after_hyphen = found[0][1:]
    is_word = after_hyphen.isalpha() and len(after_hyphen) >= _SHORTEST_WORD and "-" not in matched
    return 0 if is_word else len(found[0])
