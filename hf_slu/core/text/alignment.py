"""Between spans over a text's characters and tags over its words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import itemgetter

from hf_slu.core.text.cuts import Offsets
from hf_slu.core.text.labels import Span, spans_of, tags_of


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
    found, done = [], 0
    for first, last, label in words_touched(spans, offsets):
        if max(first, done) < last:
            found.append(Span(max(first, done), last, label))
            done = last
    return tags_of(found, len(offsets))


def words_touched(spans: Iterable[Span], offsets: Offsets) -> list[Span]:
    """Each span over characters, as the words that it touches."""
    runs = (
        Span(bisect_right(offsets, start, key=itemgetter(1)), bisect_left(offsets, end, key=itemgetter(0)), label)
        for start, end, label in spans
    )
    return [run for run in runs if run.start < run.end]


def cut_at(offsets: Offsets, spans: Iterable[Span]) -> Offsets:
    """The words, divided wherever a span begins or ends inside one."""
    edges = sorted({edge for span in spans for edge in span[:2]})
    return [
        piece
        for start, end in offsets
        for piece in pairwise([start, *edges[bisect_right(edges, start) : bisect_left(edges, end)], end])
    ]
