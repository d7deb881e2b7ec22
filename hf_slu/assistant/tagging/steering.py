"""What steers the decoder beside the network: limits, priors and candidates, all as one bias on each word's labels.

The bias is part of the distribution that is decoded, so paths stay valid and scores stay probabilities.
`docs/architecture.md` has what each part is worth.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.stretches import Stretch
from hf_slu.assistant.values.schema import NO_VALUE
from hf_slu.core.tagging.tagged_text import TaggedText
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.labels import OUTSIDE, LabelScheme, Span


class Steering:
    def __init__(self, scheme: LabelScheme, constants: Constants, texts: Sequence[TaggedText]) -> None:
        self._scheme, self._nats, self._texts = scheme, constants, texts
        self.bias: Floats | None = None  # (batch, words or 1, labels)
        self.whole_spans: dict[int, list[Span]] = {}  # for each text, those that are left to `SlotCompletion`

    def add(self, biases: Floats, stretches: Sequence[Stretch] | None = None) -> None:
        """A bias on the labels for each text, or for each stretch, which holds until the next one begins."""
        if stretches is None or len(stretches) == len(self._texts):
            self.bias = biases[:, None] if self.bias is None else self.bias + biases[:, None]
            return
        owners = np.zeros((len(self._texts), self._width), np.int64)
        for at, (row, start, *_) in enumerate(stretches):
            owners[row, start if at and stretches[at - 1].row == row else 0 :] = at
        self._by_word()[:] += biases[owners]

    def follow_intents(self, priors: Floats, stretches: Sequence[Stretch]) -> None:
        """A slot that was asked for is spared, since a bare answer says little of its intent."""
        for prior, stretch in zip(priors, stretches, strict=True):
            for label in self._texts[stretch.row].expected:
                prior[self._ids(label, "BI")] = 0
        self.add(priors, stretches)

    def limit(self, slot_names: Sequence[Iterable[str]], stretches: Sequence[Stretch] | None = None) -> None:
        """Allow each text or stretch only the given slots."""
        self.add(np.where([self._scheme.only(names) for names in slot_names], np.float32(0), -np.inf), stretches)
        if self.bias is not None and np.isneginf(self.bias).all(-1).any():
            raise ValueError("No label is left: this model has no `O` tag, and the limits exclude every other.")

    def cut(self, row: int, at: int) -> None:
        """No slot runs on into this one of the words that are read."""
        self._by_word()[row, at, ~self._scheme.allowed_start] = -np.inf

    def against_slots(self, row: int, start: int, end: int, amount: float) -> None:
        self._words(row, start, end)[:, self._is_slot] -= amount

    def favour(self, row: int, span: Span, amount: float) -> None:
        """Toward just these words being one slot."""
        words = self._words(row, span.start, span.end)
        words[:1, self._ids(span.label, "B")] += amount
        words[1:, self._ids(span.label, "I")] += amount

    def favour_matches(self, row: int, labels: Container[str]) -> None:
        """For lists and patterns that the model was not trained with."""
        favoured: set[tuple[int, str]] = set()
        for span in sorted(self._texts[row].candidates.matches, key=lambda span: span.start - span.end):
            if span.label in labels and favoured.isdisjoint(places := {(at, span.label) for at in range(*span[:2])}):
                favoured |= places
                self.favour(row, span, self._nats.listed)

    def keep_to_matches(self, row: int, labels: Container[str]) -> None:
        """A slot of these labels that touches one of its matches is that match, and neither more nor less."""
        text = self._texts[row]
        matches = [span for span in text.candidates.matches if span.label in labels]
        runs = [(*text.read_range(start, end), label) for start, end, label in matches]
        edges = {(at, label) for start, end, label in runs if start < end for at in (start, end)}
        for at, label in edges - {(at, label) for start, end, label in runs for at in range(start + 1, end)}:
            if at < len(text.read_words):
                self._by_word()[row, at, self._ids(label, "I")] = -np.inf
        for span in matches:
            self._keep_whole(row, span, self._nats.against, 0)

    def favour_phrases(self, row: int, labels_of: Mapping[str, Sequence[str]]) -> None:
        """The whole phrases of each type, for the labels that have it."""
        nats, phrases = self._nats, sorted(self._texts[row].candidates.phrases, key=lambda span: span[::-1])
        for start, end, kind in phrases:
            for label in labels_of.get(kind, ()):
                self._keep_whole(row, Span(start, end, label), nats.whole_phrase, nats.typed)
            if kind == NO_VALUE:
                self.against_slots(row, start, end, nats.against)
        for first, second in pairwise(phrases):  # such as the two ends of a range
            for label in labels_of.get(first.label, ()) if first.label == second.label else ():
                if 0 <= second.start - first.end <= 1:
                    self._words(row, first.end, second.start + 1)[:, self._ids(label, "I")] -= nats.against

    def favour_label(self, row: int, label: str, amounts: Floats | float) -> None:
        """On each of the words that are read."""
        self._by_word()[row, : len(self._texts[row].read_words), self._ids(label, "BI")] += amounts

    def _keep_whole(self, row: int, span: Span, penalty: float, gain: float) -> None:
        """A part of the span loses `penalty` or more against the whole, which itself gains only `gain` a word.

        Each later word earns back, as `I`, what the first was charged. So the odds against no slot are not inflated.
        """
        words, ids = self._words(row, span.start, span.end), self._ids(span.label, "BI")
        if len(ids) < 2 or not (size := len(words)):
            return
        words[0, ids[0]] += gain
        if size > 1 and self._nats.completed_phrase:
            self.whole_spans.setdefault(row, []).append(span)
        elif size > 1:
            words[0, ids] -= penalty * (size - 1)
            words[1:, ids[0]] -= (penalty + gain) * np.arange(size - 1, 0, -1)
            words[1:, ids[1]] += penalty + gain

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
    def _is_slot(self) -> list[bool]:
        """None is, in a model that has no other label to give."""
        return [label != OUTSIDE and OUTSIDE in self._scheme.ids for label in self._scheme.labels]

    @cached_property
    def _width(self) -> int:
        return max(1, *(len(text.read_words) for text in self._texts))
