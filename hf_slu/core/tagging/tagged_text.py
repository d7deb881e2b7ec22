"""One text on its way through the Tagger: which of its words are read, what matches in it, and the paths found."""

from bisect import bisect_left
from collections.abc import Collection, Container, Iterable
from functools import cached_property
from itertools import accumulate, compress, pairwise
from typing import Any, NamedTuple

from hf_slu.assistant.values.schema import Candidates
from hf_slu.core.tagging.inputs import Item
from hf_slu.core.text.labels import OUTSIDE, Span, spans_of, tags_of
from hf_slu.core.text.word_encoder import WordEncoder

Result = dict[str, Any]


class Tagging(NamedTuple):
    """One path, with its spans over all the words and their probabilities."""

    tags: list[str]
    spans: list[Span]
    scores: list[float]
    probability: float | None


class TaggedText:
    def __init__(
        self, item: Item, encoder: WordEncoder, candidates: Candidates, rules: Collection[str], learned: Container[str]
    ) -> None:
        """`rules` are the labels that have no examples, and are found by their matches alone."""
        self.item, self.sentence, self.candidates = item, item.sentence, candidates
        self.by_rule = _slots_by_rule(candidates.matches, rules, learned) if rules else []
        self.taggings: list[Tagging] = []
        self.doubts: list[
            tuple[int, float]
        ] = []  # each slot's first word, and the chance that it is wrongly kept or dropped
        self.dictated: str | None = None  # the free-text slot that all of a reply is for
        self.expected = item.expected_slots
        self.continues = False  # whether its first command is a reply to the previous calls, and no request of its own
        words = self.read_words = item.sentence.words
        self._read_before: list[int] | None = None  # for each word, its place among those that are read
        is_plain = item.sentence.text.isascii() and all(map(str.isalnum, words))
        if not is_plain and not all(is_read := [not encoder.skips(word) for word in words]):
            self.read_words = list(compress(words, is_read))
            self._read_before = list(accumulate(is_read, initial=0))

    @cached_property
    def slot_words(self) -> set[int]:
        """Those of the words that are read which the best path puts in slots."""
        return {word for span in self.taggings[0].spans for word in range(*self.read_range(span.start, span.end))}

    def word_at(self, place: int) -> int:
        """Where one of the words that are read stands among all."""
        return place if self._read_before is None else bisect_left(self._read_before, place + 1) - 1

    def words_in(self, start: int, end: int) -> list[str]:
        """A run of the words that are read, with the skipped ones up to the next: an emoji may tell the intent."""
        return self.sentence.words[start and self.word_at(start) : self.word_at(end)]

    def read_range(self, start: int, end: int) -> tuple[int, int]:
        """A run of words, counted among the words that are read."""
        return (start, end) if self._read_before is None else (self._read_before[start], self._read_before[end])

    def all_tags(self, read_tags: list[str]) -> list[str]:
        """A tag for every word. A skipped one is in a slot if the slot goes on after it, or a match says so."""
        tags, matches = read_tags, self.candidates.matches
        if (before := self._read_before) is not None:
            following = [*read_tags, OUTSIDE]
            tags = [
                following[place] if place < after or following[place].startswith("I-") else OUTSIDE
                for place, after in pairwise(before)
            ]
            found = {(*self.read_range(start, end), label) for start, end, label in spans_of(tags) if matches}
            for start, end, label in sorted(matches, key=lambda span: span.start - span.end):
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


def _slots_by_rule(matches: Iterable[Span], rules: Container[str], learned: Container[str]) -> list[Span]:
    """The rules' matches, less those that lose to a longer match, or to a learned label's of the same length."""
    taken: set[int] = set()
    chosen = []
    for span in sorted(matches, key=lambda span: (span.start - span.end, span.label in rules, span.start)):
        if (span.label in rules or span.label in learned) and taken.isdisjoint(words := range(span.start, span.end)):
            taken.update(words)
            chosen += [span] if span.label in rules else []
    return chosen
