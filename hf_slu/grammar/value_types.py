"""The types that a slot can have, and reading a span as one."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import regex

from hf_slu.grammar.calendar_dates import Today
from hf_slu.grammar.date_translation import to_english
from hf_slu.grammar.money_amounts import read_money
from hf_slu.grammar.named_moments import Moment, parse_moment
from hf_slu.grammar.plain_numbers import read_number, read_ordinal
from hf_slu.grammar.span_cleaning import MAX_SPAN_LENGTH, clean_span
from hf_slu.grammar.spelled_numbers import to_digits, to_quantities
from hf_slu.grammar.time_lengths import parse_duration
from hf_slu.languages.language_conventions import Conventions, check_language, conventions_of

__all__ = ["TYPES", "TypedValue", "check_language", "read_typed"]

TypedValue = int | float | str | dict[str, Any] | None


@dataclass(frozen=True)
class _Context:
    conventions: Conventions
    now: datetime
    prefer_past: bool


def _moment(text: str, context: _Context) -> Moment | None:
    conventions = context.conventions
    english = to_digits(text, conventions) if conventions.is_english else to_english(text, conventions)
    today = Today(context.now.date(), context.prefer_past, conventions.date_order)
    try:
        return parse_moment(english, context.now, today) if english else None
    except (OverflowError, ValueError):  # outside the years 1 to 9999
        return None


def _date(text: str, context: _Context) -> str | None:
    return moment.as_date() if (moment := _moment(text, context)) else None


def _time(text: str, context: _Context) -> str | None:
    return moment.as_time() if (moment := _moment(text, context)) else None


def _datetime(text: str, context: _Context) -> str | None:
    moment = _moment(text, context)
    try:
        return moment.as_datetime(context.now, context.prefer_past) if moment else None
    except OverflowError:
        return None


def _duration(text: str, context: _Context) -> str | None:
    conventions = context.conventions
    if conventions.is_english:
        english: str | None = to_quantities(
            regex.sub(r"\bsecond\b", "sec", text), conventions
        )  # thirty second: not 32nd
    else:
        english = to_english(to_quantities(text, conventions), conventions, duration=True)
    return length.isoformat() if english and (length := parse_duration(english)) else None


TYPES: dict[str, Callable[[str, _Context], TypedValue]] = {
    "number": lambda text, context: read_number(text, context.conventions),
    "ordinal": lambda text, context: read_ordinal(text, context.conventions),
    "money": lambda text, context: read_money(text, context.conventions),
    "date": _date,
    "time": _time,
    "datetime": _datetime,
    "duration": _duration,
}


def read_typed(kind: str, text: str, *, now: datetime, language: str = "en", prefer_past: bool = False) -> TypedValue:
    """The JSON value of a span, or None if it cannot be read whole. Only an unknown type or language is a ValueError.

    Dates and times are ISO 8601, on the clock of `now` and without an offset.

    >>> read_typed("time", "25 to 7 p.m.", now=datetime(2022, 3, 15))
    '18:35:00'
    """
    if kind not in TYPES:
        near = "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(kind, TYPES, n=1))
        raise ValueError(f"Unknown type {kind!r}.{near} The types are {', '.join(TYPES)}.")
    context = _Context(conventions_of(check_language(language)), now, prefer_past)
    # Normalising can make a span many times longer.
    if len(text) > MAX_SPAN_LENGTH or not 0 < len(text := clean_span(text)) <= MAX_SPAN_LENGTH:
        return None
    return TYPES[kind](text, context)
