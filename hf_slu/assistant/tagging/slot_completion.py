"""The decoding bias for typed slots in models of format 2, whose networks never saw whole phrases as features.

Such a network often tags only a part of a phrase: the `five` of `twenty five`. A penalty on the part would hand its
probability to "no slot", and a fixed gain for every phrase would invent slots. So the gain goes only where the best
path already has a slot, which takes one look at that path before the decode whose paths and scores are reported.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.tagging.assistant_text import AssistantText
from hf_slu.assistant.tagging.decoding_bias import DecodingBias
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.text.arrays import Ints
from hf_slu.core.text.labels import IGNORED, LabelScheme, Span, spans_of


@dataclass(frozen=True)
class SlotCompletion:
    scheme: LabelScheme
    schema: Schema
    constants: Constants

    def favour(self, bias: DecodingBias, texts: list[AssistantText], best_paths: Ints) -> None:
        """Adds to the bias under which `best_paths` were found."""
        for row, (text, path) in enumerate(zip(texts, best_paths.tolist(), strict=True)):
            slots = spans_of(text.all_tags([self.scheme.labels[label] for label in path if label != IGNORED]))
            slot_at = {word: slot for slot in slots for word in range(slot.start, slot.end)}
            completed = [self._completed(text, phrase, slot_at) for phrase in bias.phrases_to_complete.get(row, ())]
            for span in filter(None, completed):
                bias.favour(row, span, self.constants.completed_phrase)
            if not any(completed):
                for span in self._relabelled(text, slots):
                    bias.favour(row, span, self.constants.listed)

    def _completed(self, text: AssistantText, phrase: Span, slot_at: Mapping[int, Span]) -> Span | None:
        """The slots that cut a phrase, joined and grown over its free words. None if that changes no value."""
        slots = [slot_at[word] for word in range(phrase.start, phrase.end) if word in slot_at]
        parts = [slot for slot in slots if slot.label == phrase.label]
        if not parts:
            return None
        start, end = parts[0].start, parts[-1].end
        if any(slot.label != phrase.label and start < slot.start < end for slot in slots):
            return None
        while start > phrase.start and start - 1 not in slot_at:
            start -= 1
        while end < phrase.end and end not in slot_at:
            end += 1
        whole = Span(start, end, phrase.label)
        if whole == parts[0] or self._value(text, whole) == self._value(text, parts[0]):
            return None
        return whole

    def _relabelled(self, text: AssistantText, slots: list[Span]) -> Iterator[Span]:
        """Typed slots that cannot be read, under each label that can read them: the "time" `4 July` as a date.

        A number is no evidence, since it takes any other word for what is counted.
        """
        for slot in slots:
            if slot.label in self.schema.typed and self._value(text, slot) is None:
                for label in self.schema.typed:
                    other = slot._replace(label=label)
                    if isinstance(self._value(text, other), str | dict):
                        yield other

    def _value(self, text: AssistantText, span: Span) -> object:
        """The value of the span's words, read without their context."""
        offsets = text.sentence.offsets
        words = text.sentence.text[offsets[span.start][0] : offsets[span.end - 1][1]]
        return self.schema.value(span.label, words, text.now)
