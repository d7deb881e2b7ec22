"""The types that a slot can have: where a text has phrases of them, and what its slots' values are."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from hf_slu.assistant.grammar.date_translation import to_english, with_digits
from hf_slu.assistant.grammar.slot_readings import WHEN, ParsedText, PhraseValue, TypedSlot
from hf_slu.assistant.grammar.whole_phrases import NONE, TYPES, Candidate, grammar_of
from hf_slu.assistant.languages.language_files import check_languages, language_data
from hf_slu.core.text.labels import Span
from hf_slu.core.text.names import suggestion

__all__ = ["TYPES", "TypedSlot", "TypedText", "check_hours", "examples", "in_digits", "read_value"]

MAX_SPAN_LENGTH = 200  # far above any real value
# The labels whose sure phrases take the place of a type's candidates inside them.
_YIELDS_TO = {"number": ("datetime", "money", "ordinal"), "ordinal": ("datetime", "duration")}


class TypedText:
    """One text, parsed once and when first needed. `languages` are as `check_languages` gives them."""

    def __init__(self, text: str, languages: Sequence[str]) -> None:
        self._text, self._languages = text, languages

    @cached_property
    def _parsed(self) -> list[ParsedText]:
        return [ParsedText(self._text, grammar_of(code)) for code in self._languages]

    def candidates(self, types: Collection[str]) -> list[Span]:
        """The whole phrases that slots of these types could be, in characters, and idioms with the label `none`."""
        found = [one for parsed in self._parsed for one in parsed.candidates()] if types else []
        if not found:
            return []
        # Longer phrases come first, and a character belongs to one phrase of a family and one candidate of a label.
        found.sort(key=lambda one: (one.whole[0] - one.whole[1], one.whole, not one.is_sure, one.start - one.end))
        phrases: dict[tuple[str, int], Candidate] = {}
        parts: dict[tuple[str, int], Candidate] = {}
        kept = []
        for one in found:
            family = "when" if one.label in WHEN else one.label
            owner = phrases.get((family, one.whole[0])) or phrases.get((family, one.whole[1] - 1))
            if not owner:
                phrases.update({(family, place): one for place in range(*one.whole)})
            elif owner.whole != one.whole or (one.label, one.start) in parts or (one.label, one.end - 1) in parts:
                continue
            parts.update({(one.label, place): one for place in range(one.start, one.end)})
            kept.append(one)
        wanted = (one for one in kept if one.label == NONE or (one.label in types and not _yields(one, phrases, parts)))
        return sorted(Span(*one[:3]) for one in wanted)

    def values(self, slots: Sequence[TypedSlot], now: datetime) -> list[Any]:
        """The JSON value of each slot, or None. Dates and times are ISO 8601, on the clock of `now` with no offset."""
        order = sorted(slots, key=lambda slot: slot.start)
        values = []
        for slot in slots:
            place = bisect_left(order, slot.start, key=lambda one: one.start)
            others = [one for one in order[max(0, place - 4) : place + 5] if one[:2] != slot[:2]]
            values.append(self._value(slot, others, now) if 0 < slot.end - slot.start <= MAX_SPAN_LENGTH else None)
        return values

    def _value(self, slot: TypedSlot, others: list[TypedSlot], now: datetime) -> Any:
        readings = [one for parsed in self._parsed for one in self._readings(parsed, slot, others, now)]
        # A language that knows only a part of the phrase cannot read it.
        values = [
            value
            for (start, end), value in readings
            if value is not None
            and not any(whole[0] <= start and end <= whole[1] and whole != (start, end) for whole, _ in readings)
        ]
        return values[0] if values and values.count(values[0]) == len(values) else None

    def _readings(
        self, parsed: ParsedText, slot: TypedSlot, others: list[TypedSlot], now: datetime
    ) -> list[PhraseValue]:
        readings = parsed.readings(slot, others, now)
        conventions = parsed.grammar.conventions
        if readings or (parsed.grammar.has_rules and slot.type != "money"):
            return readings
        # The slot's own words, with what the libraries add: the rarer currencies, and other languages' dates.
        text: str | None = self._text[slot.start : slot.end]
        assert text is not None
        if not any(map(str.isalpha, text)) and slot.type != "money":
            return []
        text, grammar = with_digits(text, conventions), grammar_of(conventions.code, slot.type == "money")
        if slot.type in (*WHEN, "duration"):
            text, grammar = to_english(text, conventions, slot.prefer == "past"), grammar_of("en")
        if not text or _cuts_a_word(self._text, slot):
            return []
        alone = ParsedText(text, grammar, conventions).readings(slot._replace(start=0, end=len(text)), (), now)
        return [PhraseValue(slot[:2], value) for _, value in alone]


def _cuts_a_word(text: str, slot: TypedSlot) -> bool:
    """Whether more digits touch the slot, as in the `30` of `6:30`."""
    around = text[max(0, slot.start - 2) : slot.start].split(" ")[-1] + text[slot.end : slot.end + 2].split(" ")[0]
    return any(map(str.isdigit, around))


def _yields(one: Candidate, phrases: dict[tuple[str, int], Candidate], parts: dict[tuple[str, int], Candidate]) -> bool:
    """Whether a candidate is only a piece of something else."""
    start, end = one.whole
    if (idiom := parts.get((NONE, one.start))) and idiom.start <= start and end <= idiom.end:
        return True
    if one.label in WHEN and not one.is_sure:  # the `3` of `2 to 3 days`, or of `at 3 dollars`
        rivals = [phrases.get((family, at)) for family in ("duration", "money", "number") for at in (start, end - 1)]
        return any(rival and rival.is_sure and (rival.whole[0] < start or rival.whole[1] > end) for rival in rivals)
    rivals = [parts.get((label, one.start)) for label in _YIELDS_TO.get(one.label, ())]
    return any(rival and rival.is_sure and one.end <= rival.end for rival in rivals)


def check_hours(hours: Any) -> tuple[int, int] | None:
    if hours is None:
        return None
    is_pair = isinstance(hours, list | tuple) and len(hours) == 2
    if not is_pair or not all(type(hour) is int and 0 <= hour <= 24 for hour in hours) or hours[0] == hours[1]:
        raise ValueError(f"hours is a first and a last hour from 0 to 24, such as [8, 20]; got {hours!r:.60}.")
    return hours[0], hours[1]


def read_value(
    text: str,
    type: str,  # noqa: A002
    *,
    language: str = "en",
    now: datetime | None = None,
    prefer: str = "future",
    hours: Sequence[int] | None = None,
) -> Any:
    """The value of a whole text as a type, or None if it cannot be read whole. `language` may name several.

    >>> read_value("halb acht", "time", language="en,de")
    '07:30:00'
    """
    if not isinstance(text, str):
        raise TypeError(f"read_value reads a text; got {text.__class__.__name__}.")
    if type not in TYPES:
        raise ValueError(f"Unknown type {type!r}.{suggestion(type, TYPES)} The types are {', '.join(TYPES)}.")
    if prefer not in ("future", "past"):
        raise ValueError(f"prefer is past or future; got {prefer!r}.")
    if not isinstance(now, datetime | None):
        raise TypeError(f"now is a datetime; got {now.__class__.__name__}.")
    slot = TypedSlot(0, len(text), type, prefer, check_hours(hours))
    return TypedText(text, check_languages(language)).values([slot], now or datetime.now())[0]


def in_digits(text: str, language: str) -> str:
    """The text with its cardinals as plain digits: `two and a half kilos` gives `2.5 kilos`."""
    grammar = grammar_of(language)
    text, pieces, reached = with_digits(text, grammar.conventions), [], 0
    for (start, end), number in ParsedText(text, grammar).numbers():
        written = text[start:end]
        pieces += [text[reached:start], written if written.isdecimal() else str(number)]  # `007` stays
        reached = end
    return "".join(pieces) + text[reached:]


def examples(type: str, language: str) -> list[str]:  # noqa: A002
    """Varied texts of a type. A language with none in a file gets those that have no letters."""
    return (language_data(language).get("examples", {}).get(type) or language_data("root")["examples"][type]).split("|")
