"""Where the answer may stand in a reply to a question for a slot. It is evidence for the decoder, never a verdict."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.tagging.steering import Steering
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.hints import expected_hint
from hf_slu.assistant.values.replies import declines, small_words
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor
from hf_slu.assistant.values.seen_values import opening_digest, value_digest
from hf_slu.core.tagging.backend import Backend
from hf_slu.core.tagging.tagged_text import TaggedText
from hf_slu.core.text.labels import LabelScheme, Span

_SHORT_ANSWER = 3  # words
_LONGEST_OPENING = 12


@dataclass(frozen=True)
class Answers:
    preprocessor: SchemaPreprocessor
    schema: Schema
    scheme: LabelScheme
    backend: Backend
    nats: Constants

    def favour(self, steering: Steering, row: int, text: TaggedText, usual: Container[str]) -> None:
        """`usual` are the slots that were seen with the intent that the text seems to have."""
        words, nats, whole = text.read_words, self.nats, len(text.sentence.words)
        languages = self.schema.languages_of(text.item.language)
        known = {label for label in self.scheme.slot_names if self._is_known(text, label)}
        if not known and declines(text.sentence.words, languages):
            steering.against_slots(row, 0, whole, nats.known_answer)
            return
        for label in (label for label in text.expected if label in self.scheme.slot_names and words):
            entry, is_number = (
                self.schema.entries.get(label, Entry()),
                np.array([any(map(str.isdecimal, word)) for word in words]),
            )
            phrases = [span for span in text.candidates.phrases if span.label == entry.type]
            # A bare number has no context to learn from, and a small file has few of them.
            is_taught = expected_hint(label) in self.preprocessor.hints.first_ids and not "".join(words).isdecimal()
            if label in known or label == text.dictated:
                steering.favour(row, Span(0, whole, label), nats.known_answer)
            elif len(phrases) == 1:
                is_all = text.read_range(*phrases[0][:2]) == (0, len(words))
                steering.favour(row, Span(*phrases[0][:2], label), nats.known_answer if is_all else nats.likely_answer)
            elif is_taught:
                continue
            elif self._is_free_text(label, entry, languages):
                if not (self._has_opening(text, label) or (label in usual and self._may_have_opening(text, languages))):
                    steering.favour(row, Span(0, whole, label), nats.known_answer)
            elif is_number.any():
                steering.favour_label(
                    row, label, is_number * (nats.likely_answer if len(words) <= _SHORT_ANSWER else nats.expected)
                )
            elif not known and len(words) <= _SHORT_ANSWER:  # whatever slot the model sees in it is rather this one
                steering.against_slots(row, 0, whole, nats.expected)
                steering.favour_label(row, label, 2 * nats.expected)

    def free_text(self, text: TaggedText, labels: Iterable[str]) -> str | None:
        """The one of the labels that is for free text, if the reply is to be taken whole for it."""
        languages, entries = self.schema.languages_of(text.item.language), self.schema.entries
        free = (label for label in labels if self._is_free_text(label, entries.get(label, Entry()), languages))
        return next((label for label in free if not self._has_opening(text, label)), None)

    def _is_known(self, text: TaggedText, label: str) -> bool:
        """Whether the whole text is a value of the label: listed, matched, or seen in training."""
        whole = (0, len(text.read_words))
        is_match = any(one.label == label and text.read_range(*one[:2]) == whole for one in text.candidates.matches)
        return is_match or value_digest(label, " ".join(text.read_words)) in self.backend.seen_values

    def _is_free_text(self, label: str, entry: Entry, languages: tuple[str, ...]) -> bool:
        is_open = not (entry.closed or entry.type or entry.patterns)
        return is_open and self.preprocessor.takes_free_text(label, small_words(languages))

    def _has_opening(self, text: TaggedText, label: str) -> bool:
        """Whether the reply begins as a training sentence did before this slot, and so is a request of its own."""
        openings = (text.read_words[:size] for size in range(1, min(len(text.read_words), _LONGEST_OPENING)))
        return any(opening_digest(label, " ".join(words)) in self.backend.seen_values for words in openings)

    def _may_have_opening(self, text: TaggedText, languages: tuple[str, ...]) -> bool:
        """An older model kept no openings, only the words that it saw outside slots: `remind`."""
        telling = (word for word in map(str.lower, text.read_words[:-1]) if word not in small_words(languages))
        return not self.nats.knows_openings and next(telling, "") in self.preprocessor.phrases.words
