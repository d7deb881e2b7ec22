"""Where the answer may stand in a reply to a question for a slot. It is evidence for the decoder, never a verdict."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.tagging.assistant_backend import AssistantBackend
from hf_slu.assistant.tagging.assistant_text import AssistantText
from hf_slu.assistant.tagging.decoding_bias import DecodingBias
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.hints import expected_hint
from hf_slu.assistant.values.replies import declines, small_words
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor
from hf_slu.assistant.values.seen_values import opening_digest, value_digest
from hf_slu.core.text.labels import Span

_SHORT_REPLY = 3  # a reply of so few words is likely to be the bare answer
_LONGEST_OPENING = 12  # words; it bounds the openings that are looked up for one reply
_NO_ENTRY = Entry()


@dataclass
class Answers:
    preprocessor: SchemaPreprocessor
    schema: Schema
    backend: AssistantBackend
    constants: Constants

    def favour(self, bias: DecodingBias, row: int, text: AssistantText, usual_slots: Container[str]) -> None:
        """Add the bias of a text's expected slots. `usual_slots` were seen with the intent that it seems to have."""
        slot_names = self.backend.scheme.slot_names
        num_words = len(text.sentence.words)
        known_as = {label for label in slot_names if self._is_known_value(text, label)}
        if not known_as and declines(text.sentence.words, text.languages):
            bias.oppose_slots(row, 0, num_words, self.constants.known_answer)
            return
        if not text.read_words:
            return
        for label in text.expected:
            if label in known_as or (label == text.dictated and label in slot_names):
                bias.favour(row, Span(0, num_words, label), self.constants.known_answer)
            elif label in slot_names:
                self._favour_new_value(bias, row, text, label, bool(known_as), label in usual_slots)

    def free_text_label(self, text: AssistantText, labels: Iterable[str]) -> str | None:
        """The first of the labels that is for free text, if the reply is to be taken whole for it."""
        for label in labels:
            if self._is_free_text(text, label) and not self._has_opening(text, label):
                return label
        return None

    def _favour_new_value(
        self, bias: DecodingBias, row: int, text: AssistantText, label: str, is_other_value: bool, is_usual: bool
    ) -> None:
        """For a reply that is no known value of the label, by the first kind of evidence that it has."""
        constants = self.constants
        words = text.read_words
        num_words = len(text.sentence.words)
        slot_type = self.schema.entries.get(label, _NO_ENTRY).type
        phrases = [span for span in text.candidates.phrases if span.label == slot_type]
        if len(phrases) == 1:
            start, end, _ = phrases[0]
            is_whole_reply = text.read_range(start, end) == (0, len(words))
            amount = constants.known_answer if is_whole_reply else constants.likely_answer
            bias.favour(row, Span(start, end, label), amount)
            return
        # A network that was trained with this question needs no bias, except for a bare number. That has no context to
        # learn from, and a small file has few of them.
        if expected_hint(label) in self.preprocessor.hints.first_ids and not "".join(words).isdecimal():
            return
        if self._is_free_text(text, label):
            is_request = self._has_opening(text, label) or (is_usual and self._may_have_opening(text))
            if not is_request:
                bias.favour(row, Span(0, num_words, label), constants.known_answer)
            return
        is_short = len(words) <= _SHORT_REPLY
        has_digit = [any(map(str.isdecimal, word)) for word in words]
        if any(has_digit):
            amount = constants.likely_answer if is_short else constants.expected
            bias.favour_label(row, label, np.where(has_digit, amount, 0.0))
        elif is_short and not is_other_value:  # whatever slot the model sees in it is rather this one
            bias.oppose_slots(row, 0, num_words, constants.expected)
            bias.favour_label(row, label, 2 * constants.expected)

    def _is_known_value(self, text: AssistantText, label: str) -> bool:
        """Whether the whole text is a value of the label: listed, matched, or seen in training."""
        whole_text = (0, len(text.read_words))
        matches = (match for match in text.candidates.matches if match.label == label)
        if any(text.read_range(match.start, match.end) == whole_text for match in matches):
            return True
        return value_digest(label, " ".join(text.read_words)) in self.backend.seen_values

    def _is_free_text(self, text: AssistantText, label: str) -> bool:
        entry = self.schema.entries.get(label, _NO_ENTRY)
        if entry.closed or entry.type or entry.patterns:
            return False
        return self.preprocessor.takes_free_text(label, small_words(text.languages))

    def _has_opening(self, text: AssistantText, label: str) -> bool:
        """Whether the reply begins as a training sentence did before this slot, and so is a request of its own."""
        openings = (text.read_words[:size] for size in range(1, min(len(text.read_words), _LONGEST_OPENING)))
        return any(opening_digest(label, " ".join(words)) in self.backend.seen_values for words in openings)

    def _may_have_opening(self, text: AssistantText) -> bool:
        """An older model kept no openings, only the words that it saw outside slots: `remind`."""
        ignored = small_words(text.languages)
        telling = (word for word in map(str.lower, text.read_words[:-1]) if word not in ignored)
        return not self.constants.knows_openings and next(telling, "") in self.preprocessor.phrases.words
