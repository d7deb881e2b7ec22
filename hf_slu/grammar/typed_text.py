"""The types that a slot can have: where a text has phrases of them, and what its slots' values are."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import regex

from hf_slu.grammar.value_types import read_typed
from hf_slu.languages.language_files import check_languages, language_data
from hf_slu.text.labels import Span

TYPES = ("number", "ordinal", "money", "date", "time", "datetime", "duration", "period")


class TypedSlot(NamedTuple):
    start: int
    end: int
    type: str
    prefer: str = "future"
    hours: tuple[int, int] | None = None


class TypedText:
    def __init__(self, text: str, languages: Sequence[str]) -> None:
        self._text, self._languages = text, languages

    def candidates(self, types: Collection[str]) -> list[Span]:
        words = [match.span() for match in regex.finditer(r"[^\s,?!]+", self._text)]
        found, now = [], datetime(2024, 5, 15, 10)
        for kind in types:
            first = 0
            while first < len(words):
                spans = [(a, b) for a in (first, first + 1) for b in range(a, min(first + 6, len(words)))]
                read = {(a, b): self.values([TypedSlot(words[a][0], words[b][1], kind)], now)[0] for a, b in spans}
                ends = [b for (a, b), value in read.items() if a == first and value is not None]
                last = min((b for b in ends if read[first, b] == read[first, ends[-1]]), default=first)
                if ends and read.get((first + 1, ends[-1])) != read[first, last]:
                    found.append(Span(words[first][0], words[last][1], kind))
                    first = last
                first += 1
        return found

    def values(self, slots: Sequence[TypedSlot], now: datetime) -> list[Any]:
        return [self._value(slot, now) for slot in slots]

    def _value(self, slot: TypedSlot, now: datetime) -> Any:
        text, past = self._text[slot.start : slot.end], slot.prefer == "past"
        codes = self._languages if slot.type != "period" else ()
        read = [read_typed(slot.type, text, now=now, language=code, prefer_past=past) for code in codes]
        read = [value for value in read if value is not None]
        return read[0] if read and all(value == read[0] for value in read) else None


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
    slot = TypedSlot(0, len(text), type, prefer, check_hours(hours))
    return TypedText(text, check_languages(language)).values([slot], now or datetime.now())[0]


def examples(type: str, language: str) -> list[str]:  # noqa: A002
    texts = language_data("en")["examples"][type].split("|")
    return texts if language.startswith("en") else [text for text in texts if not any(map(str.isalpha, text))]
