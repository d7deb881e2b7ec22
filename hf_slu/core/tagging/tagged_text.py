"""One text on its way through the Tagger: which of its words the network reads, and the paths that were found."""

from collections.abc import Callable, Container
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

from hf_slu.core.results import SlotResult
from hf_slu.core.text.labels import OUTSIDE, Span
from hf_slu.core.text.words import Sentence


class Tagging(NamedTuple):
    """One path, with its spans over all the words and their probabilities."""

    tags: list[str]
    spans: list[Span]
    scores: list[float]
    probability: float | None  # only with `n_best`


class TaggedText:
    """The network reads past the words that `skips` accepts, such as punctuation that training gave no meaning.

    A subclass may override `all_tags`, `revised_tags` and `slots`, which are called for each path in that order.
    """

    certain_spans: Container[Span] = ()  # these get a score of 1, whatever the decoder says

    def __init__(self, sentence: Sentence, skips: Callable[[str], bool]) -> None:
        self.sentence = sentence
        self.taggings: list[Tagging] = []  # the best comes first
        self.read_words = sentence.words
        self.read_before: list[int] | None = None  # for each word, how many before it are read; None if all are
        if not (sentence.text.isascii() and all(map(str.isalnum, sentence.words))):  # which is far quicker to tell
            is_read = [not skips(word) for word in sentence.words]
            if not all(is_read):
                self.read_words = list(compress(sentence.words, is_read))
                self.read_before = list(accumulate(is_read, initial=0))

    def read_range(self, start: int, end: int) -> tuple[int, int]:
        """A run of words, counted among the words that are read."""
        return (start, end) if self.read_before is None else (self.read_before[start], self.read_before[end])

    def all_tags(self, read_tags: list[str]) -> list[str]:
        """A tag for every word. A skipped word is in a slot if the slot goes on after it."""
        if self.read_before is None:
            return read_tags
        padded = [*read_tags, OUTSIDE]
        return [
            padded[position] if position < next_position or padded[position].startswith("I-") else OUTSIDE
            for position, next_position in pairwise(self.read_before)
        ]

    def revised_tags(self, tags: list[str]) -> list[str] | None:
        """The tags to report for a path, or None to leave out an alternative."""
        return tags

    def slots(self, tagging: Tagging) -> list[SlotResult]:
        """One for each span. Its value is its text."""
        text, _, offsets = self.sentence
        slots: list[SlotResult] = []
        for (first_word, end_word, label), score in zip(tagging.spans, tagging.scores, strict=True):
            start, end = offsets[first_word][0], offsets[end_word - 1][1]
            covered = text[start:end]
            slots.append(
                {"label": label, "text": covered, "start": start, "end": end, "score": score, "value": covered}
            )
        return slots
