"""One text on its way through the Tagger: which of its words are read, what matches in it, and the paths found."""

from collections.abc import Callable, Container, Iterable
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

from hf_slu.tagging.inputs import Item
from hf_slu.text.labels import OUTSIDE, Span, spans_of, tags_of


class Tagging(NamedTuple):
    """One path, with its spans over all the words and their probabilities."""

    tags: list[str]
    spans: list[Span]
    scores: list[float]
    probability: float | None


class TaggedText:
    def __init__(self, item: Item, skips: Callable[[str], bool], matches: list[Span], by_rule: list[Span]) -> None:
        """`by_rule` are the slots of labels that have no examples, and are found by their matches alone."""
        self.item, self.sentence, self.matches, self.by_rule = item, item.sentence, matches, by_rule
        self.taggings: list[Tagging] = []
        words = self.read_words = item.sentence.words
        self._read_before: list[int] | None = None  # for each word, its place among those that are read
        if not all(map(str.isalnum, words)) and not all(is_read := [not skips(word) for word in words]):
            self.read_words, self._read_before = list(compress(words, is_read)), [0, *accumulate(is_read)]

    def read_range(self, start: int, end: int) -> tuple[int, int]:
        """A run of words, counted among the words that are read."""
        return (start, end) if self._read_before is None else (self._read_before[start], self._read_before[end])

    def all_tags(self, read_tags: list[str]) -> list[str]:
        """A tag for every word. A skipped one is in a slot if the slot goes on after it, or a match says so."""
        tags = read_tags
        if (before := self._read_before) is not None:
            following = [*read_tags, OUTSIDE]
            tags = [
                following[place] if place < after or following[place].startswith("I-") else OUTSIDE
                for place, after in pairwise(before)
            ]
            found = {(*self.read_range(start, end), label) for start, end, label in spans_of(tags) if self.matches}
            for start, end, label in sorted(self.matches, key=lambda span: span.start - span.end):
                key = (*self.read_range(start, end), label)
                if key in found and _is_free(tags[start:end], label):
                    found.remove(key)  # so `C#` is whole, though `#` is skipped
                    _write(tags, start, end, label)
        for span in self.by_rule:
            _write(tags, *span)
        return tags


def _is_free(tags: list[str], label: str) -> bool:
    return {tag[2:] for tag in tags} <= {"", label} and tags.count(f"B-{label}") <= 1 and tags[0][0] != "I"


def _write(tags: list[str], start: int, end: int, label: str) -> None:
    tags[start:end] = tags_of([Span(0, end - start, label)], end - start)
    if end < len(tags) and tags[end].startswith("I-"):  # a skipped word was taken from the middle of another slot
        tags[end] = f"B-{tags[end][2:]}"


def slots_by_rule(matches: Iterable[Span], rules: Container[str]) -> list[Span]:
    """The rules' matches, less those that lose to a longer match, or to a learned label's of the same length."""
    taken: set[int] = set()
    chosen = []
    for span in sorted(matches, key=lambda span: (span.start - span.end, span.label in rules, span.start)):
        if taken.isdisjoint(words := range(span.start, span.end)):
            taken.update(words)
            chosen += [span] if span.label in rules else []
    return chosen
