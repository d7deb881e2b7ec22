"""What steers a decoder beside the network: limits, rules and priors, all as one bias on each word's labels.

The bias is part of the distribution that is decoded, so paths stay valid and scores stay probabilities.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from hf_slu.tagging.backend import Floats, Ints
from hf_slu.tagging.tagged_text import TaggedText
from hf_slu.text.labels import OUTSIDE, LabelScheme, Span

# In the units of log-probability, for each word.
LISTED = 3.0
_EXPECTED_IN_A_SENTENCE = 2.0
_EXPECTED_ALONE = 4.0
_EXPECTED_NUMBER = 8.0
_KNOWN = 16.0
_SHORT_ANSWER = 3  # words


class Steering:
    def __init__(self, scheme: LabelScheme, texts: Sequence[TaggedText]) -> None:
        self._scheme, self._texts = scheme, texts
        self.bias: Floats | None = None  # (batch, words or 1, labels)

    def follow_intents(self, prior: Floats) -> None:
        """A slot that was asked for is spared, since a bare answer says little of its intent."""
        self.bias = prior.copy()
        for row, text in enumerate(self._texts):
            for label in text.item.expected_slots:
                self.bias[row, :, self._ids(label, "BI")] = 0

    def limit(self, slot_names: Sequence[Iterable[str]]) -> None:
        """Allow each sentence only the given slots."""
        allowed = np.stack([self._scheme.only(names) for names in slot_names])
        penalties = np.where(allowed, np.float32(0), -np.inf)[:, None]
        self.bias = penalties if self.bias is None else self.bias + penalties
        if np.isneginf(self.bias).all(-1).any():
            raise ValueError("No label is left: this model has no `O` tag, and the limits exclude every other.")

    def leave_to_rules(self) -> None:
        """Keep learned slots off the words that a label with no examples takes by its matches."""
        for row, text in enumerate(self._texts):
            for start, end, _ in text.by_rule:
                self.forbid_slots(row, start, end)

    def forbid_slots(self, row: int, start: int, end: int) -> None:
        words = self._words(row, start, end)
        words[:] = -np.inf
        words[:, self._scheme.ids[OUTSIDE]] = 0

    def favour_matches(self, labels: Container[str]) -> None:
        """For lists and patterns that the model was not trained with."""
        for row, text in enumerate(self._texts):
            favoured: set[tuple[int, str]] = set()
            for start, end, label in sorted(text.matches, key=lambda span: span.start - span.end):
                if label in labels and favoured.isdisjoint(places := {(at, label) for at in range(start, end)}):
                    favoured |= places
                    self.favour(row, Span(start, end, label), LISTED)

    def keep_to_matches(self, labels: Container[str]) -> None:
        """A slot of these labels that begins or ends in one of its matches does not run on past it."""
        for row, text in enumerate(self._texts):
            runs = [(*text.read_range(start, end), label) for start, end, label in text.matches if label in labels]
            edges = {(at, label) for start, end, label in runs if start < end for at in (start, end)}
            for at, label in edges - {(at, label) for start, end, label in runs for at in range(start + 1, end)}:
                if at < len(text.read_words):
                    self._by_word()[row, at, self._ids(label, "I")] = -np.inf

    def favour(self, row: int, span: Span, amount: float = _KNOWN) -> None:
        """Toward just these words being one slot."""
        for words, prefix in ((slice(1), "B"), (slice(1, None), "I")):
            self._words(row, span.start, span.end)[words, self._ids(span.label, prefix)] += amount

    def favour_expected(
        self, is_taught: Mapping[str, bool], paths: Ints, value_in: Callable[[TaggedText, str], Span | None]
    ) -> None:
        """`paths` are the best ones without this prior.

        A text that is a known value of the label is favoured outright. Otherwise only words that look like some value
        are: numbers, and those in a slot already. A short text is surely an answer to the question, unless it is a
        known value of another label. Where training taught the label, only a known value or a bare number is favoured:
        those have no context, and a small file has few of them.
        """
        outside = self._scheme.ids.get(OUTSIDE, -1)
        for row, text in enumerate(self._texts):
            words = text.read_words
            for label in (label for label in text.item.expected_slots if label in is_taught and words):
                is_number = np.array([any(map(str.isdecimal, word)) for word in words])
                in_a_slot = paths[row, : len(words)] != outside
                if span := value_in(text, label):
                    self.favour(row, span)
                    continue
                if is_taught[label] and not (len(words) == 1 and words[0].isdecimal()):
                    continue
                if len(words) > _SHORT_ANSWER:
                    prior = (is_number | in_a_slot) * _EXPECTED_IN_A_SENTENCE
                elif is_number.any():
                    prior = is_number * _EXPECTED_NUMBER
                else:
                    is_another = any(value_in(text, other) for other in self._scheme.slot_names)
                    prior = in_a_slot * (0.0 if is_another else _EXPECTED_ALONE)
                self._words(row, 0, len(text.sentence.words))[:, self._ids(label, "BI")] += prior[:, None]

    def _ids(self, label: str, prefixes: str) -> list[int]:
        return [self._scheme.ids[tag] for prefix in prefixes if (tag := f"{prefix}-{label}") in self._scheme.ids]

    def _words(self, row: int, start: int, end: int) -> Floats:
        """A view of the bias on those of a sentence's words that are read."""
        return self._by_word()[row, slice(*self._texts[row].read_range(start, end))]

    def _by_word(self) -> Floats:
        if self.bias is None or self.bias.shape[1] < self._width:
            by_word = np.zeros((len(self._texts), self._width, len(self._scheme.labels)), np.float32)
            self.bias = by_word if self.bias is None else by_word + self.bias
        return self.bias

    @cached_property
    def _width(self) -> int:
        return max(1, *(len(text.read_words) for text in self._texts))
