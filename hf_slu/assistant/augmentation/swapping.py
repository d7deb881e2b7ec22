"""Slot swapping: a training sentence with other values in its slots, from the data or from the schema."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hf_slu.assistant.data.templates.placeholders import placeholder_values
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor
from hf_slu.core.data.utterance import Slot, Utterance
from hf_slu.core.text.alignment import character_spans
from hf_slu.core.text.labels import Span, tags_of
from hf_slu.core.text.words import WordSplitter

Words = tuple[str, ...]
Values = dict[Words, str]  # the words of each, and its text
_FROM_THE_LIST = 0.5  # of the swaps, for a label that has one, or a type
# The texts of format 2, so that a checkpoint of that time resumes. These must not change.
_FORMAT_2_TEXTS = {
    "ordinal": "first|second|third|fifth|tenth|2nd|4th|21st|1.|3.",
    "number": "one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty five|a hundred|1|2|4|7|10|16|30|250",
    "money": "five dollars|twenty euros|ninety nine cents|12 pounds|300 dollars|$8|$45.50|€20|100 €",
    "datetime": "tomorrow|today at noon|friday at 6 pm|next monday|tonight|june 3rd at 9|in two hours|18:30|2031-05-14",
    "date": "today|tomorrow|monday|next friday|this saturday|march third|the 4th of july|2031-05-14|2030-11-02|"
    "wednesday|thursday|january 12|9 february|april 30th|may twenty first|the second of june|17 august|"
    "1st of september|tuesday 6 october|november 8th|23rd december",
    "time": "noon|midnight|six pm|7 am|nine thirty|half past four|ten o'clock|5:45 pm|18:30|7:15|11:00",
    "duration": "ten minutes|an hour|two hours|half an hour|30 seconds|three days|a week|45 minutes|6 months",
}


def typed_texts(schema: Schema, is_format_2: bool) -> dict[str, list[str]]:
    """Other ways to write each typed label's values, since a small file may have `July 4` and never `4 July`."""
    texts, entries = _format_2_texts if is_format_2 else placeholder_values, schema.entries.items()
    return {label: texts(entry.type, schema.language) for label, entry in entries if entry.type and not entry.closed}


def _format_2_texts(kind: str, language: str) -> list[str]:
    texts = _FORMAT_2_TEXTS[kind].split("|")
    if language.startswith("en"):
        return [text for text in texts if not text.endswith(".")]
    return [text for text in texts if not any(map(str.isalpha, text))] or texts


class Swapper:
    def __init__(
        self,
        utterances: Sequence[Utterance],
        probability: float,
        preprocessor: SchemaPreprocessor | None,
        is_format_2: bool = False,
    ) -> None:
        self._probability = probability
        self._splitter = preprocessor.words.splitter if preprocessor else WordSplitter()
        values: dict[str, Values] = defaultdict(dict)
        for utterance in utterances:
            for (start, end, label), text in _slots(utterance):
                values[label].setdefault(tuple(utterance.tokens[start:end]), text)
        self._values = {label: _pool(own, values.values()) for label, own in values.items()}
        schema = preprocessor.schema if preprocessor else Schema()
        entries, typed = schema.entries, typed_texts(schema, is_format_2)
        self._listed = {label: [*entries[label].texts(), *typed.get(label, ())] for label in values if label in entries}

    def __call__(self, utterance: Utterance, dice: random.Random) -> Utterance:
        slots = _slots(utterance) if self._values else []
        chosen = [self.draw(span.label, dice) if dice.random() < self._probability else None for span, _ in slots]
        if not any(chosen) or (utterance.commands and utterance.slots is None):
            return utterance
        if utterance.slots is None:
            words, spans = _spliced(utterance.tokens, [span for span, _ in slots], [one and one[0] for one in chosen])
            return replace(utterance, text=" ".join(words), tokens=words, tags=tags_of(spans, len(words)))
        old = character_spans(utterance.tags, utterance.sentence().offsets)
        characters, spans = _spliced(utterance.text, old, [one and one[1] for one in chosen])

        def moved(edge: int) -> int:
            return edge + next(
                (new.end - span.end for span, new in zip(old[::-1], spans[::-1], strict=True) if span.start < edge), 0
            )

        commands = utterance.commands and tuple(
            one._replace(start=moved(one.start), end=moved(one.end)) for one in utterance.commands
        )
        slots_now = [Slot(*span) for span in spans]
        return replace(utterance, text="".join(characters), slots=slots_now, commands=commands).split_by(self._splitter)

    def draw(self, label: str, dice: random.Random) -> tuple[Words, str]:
        if (listed := self._listed.get(label)) and dice.random() < _FROM_THE_LIST:
            text = dice.choice(listed).strip()
            return tuple(self._splitter.sentence(text).words), text
        return dice.choice(self._values[label])


def _slots(utterance: Utterance) -> list[tuple[Span, str]]:
    text, _, offsets = utterance.sentence()
    return [(span, text[offsets[span.start][0] : offsets[span.end - 1][1]]) for span in utterance.spans()]


def _spliced(
    items: Sequence[str], spans: Sequence[Span], values: Sequence[Sequence[str] | None]
) -> tuple[list[str], list[Span]]:
    """Words or characters, with the values in place of the spans; None leaves one as it is."""
    spliced: list[str] = []
    moved, done = [], 0
    for (start, end, label), value in zip(spans, values, strict=True):
        spliced += items[done:start]
        moved.append(Span(len(spliced), len(spliced) + len(value or items[start:end]), label))
        spliced += value or items[start:end]
        done = end
    return [*spliced, *items[done:]], moved


def _pool(own: Values, every: Iterable[Values]) -> list[tuple[Words, str]]:
    """A label's values, and those of any label that shares half of them, as `origin` and `destination` do.

    The shared values must also be a tenth of the lender's: ratings from one to five all occur as times, too.
    """
    lenders = (other for other in every if len(own.keys() & other.keys()) >= max(2, len(own) / 2, len(other) / 10))
    has_inside_tag = any(len(words) > 1 for words in own)
    borrowed = {words: text for other in lenders for words, text in other.items() if has_inside_tag or len(words) == 1}
    return sorted({**borrowed, **own}.items())
