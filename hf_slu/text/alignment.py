"""Between spans over a text's characters and tags over its words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from hf_slu.text.labels import Span, spans_of, tags_of
from hf_slu.text.words import Offsets


def find_words(text: str, words: Iterable[str]) -> Offsets | None:
    """Where the words stand in the text, or None if they do not occur in it in order."""
    offsets, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0:
            return None
        end = start + len(word)
        offsets.append((start, end))
    return offsets


def character_spans(tags: Sequence[str], offsets: Offsets) -> list[Span]:
    return [Span(offsets[first][0], offsets[last - 1][1], label) for first, last, label in spans_of(tags)]


def word_tags(spans: Iterable[Span], offsets: Offsets) -> list[str]:
    """A span takes every word that it touches, unless an earlier span has taken it."""
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    found, done = [], 0
    for start, end, label in spans:
        first, last = max(done, bisect_right(ends, start)), bisect_left(starts, end)
        if first < last:
            found.append(Span(first, last, label))
            done = last
    return tags_of(found, len(offsets))


def cut_at(offsets: Offsets, spans: Iterable[Span]) -> Offsets:
    """The words, divided wherever a span begins or ends inside one."""
    edges = sorted({edge for span in spans for edge in span[:2]})
    return [
        piece
        for start, end in offsets
        for piece in pairwise([start, *edges[bisect_right(edges, start) : bisect_left(edges, end)], end])
    ]
