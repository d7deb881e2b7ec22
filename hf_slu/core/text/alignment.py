"""Between spans over a text's characters and tags over its words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import itemgetter

from hf_slu.core.text.cuts import Offsets
from hf_slu.core.text.labels import Span, spans_of, tags_of


def find_words(text: str, words: Iterable[str]) -> Offsets | None:
    """Where the words stand in the text, or None if they do not occur in it in order."""
    offsets = []
    end = 0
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
    word_spans = []
    first_free = 0
    for start, end, label in words_touched(spans, offsets):
        start = max(start, first_free)
        if start < end:
            word_spans.append(Span(start, end, label))
            first_free = end
    return tags_of(word_spans, len(offsets))


def words_touched(spans: Iterable[Span], offsets: Offsets) -> list[Span]:
    """Each span over characters, as the words that it touches."""
    word_spans = []
    for start, end, label in spans:
        first_word = bisect_right(offsets, start, key=itemgetter(1))
        after_last_word = bisect_left(offsets, end, key=itemgetter(0))
        if first_word < after_last_word:
            word_spans.append(Span(first_word, after_last_word, label))
    return word_spans


def cut_at(offsets: Offsets, spans: Iterable[Span]) -> Offsets:
    """The words, divided wherever a span begins or ends inside one."""
    edges = sorted({edge for span in spans for edge in span[:2]})
    pieces: list[tuple[int, int]] = []
    for start, end in offsets:
        inner_edges = edges[bisect_right(edges, start) : bisect_left(edges, end)]
        pieces += pairwise([start, *inner_edges, end])
    return pieces
