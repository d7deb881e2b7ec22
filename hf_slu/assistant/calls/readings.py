"""The ways in which a slot's words can give an argument's value. Training keeps those that its examples show."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple

from hf_slu.assistant.calls.iso_times import form_of, parsed, written
from hf_slu.assistant.grammar.typed_text import TypedSlot, TypedText

TEXT = "text"
Range = tuple[int, int]  # of characters
_DURATION = re.compile(r"P(?:(.+)Y)?(?:([\d.]+)M)?(?:(.+)W)?(?:(.+)D)?(?:T(?:(.+)H)?(?:(.+)M)?(?:(.+)S)?)?")
_DAY = 86_400
_SECONDS = (365 * _DAY, 30 * _DAY, 7 * _DAY, _DAY, 3600, 60, 1)  # in each unit of `_DURATION`
_MIDNIGHT = "T00:00:00"
_HALVES_OF_THE_DAY = ((0, 11), (12, 23))


class Reading(NamedTuple):
    """`type` is the grammar's, or `TEXT` for words that are copied or looked up."""

    type: str
    unit: float = 1  # of a number, an amount or seconds. With `base`, the days to add: a stay may count its last day
    form: str | None = None  # how the value is written as a text: see `form_of`. None is a number
    base: str | None = None  # the argument that a duration is added to, or whose day a clock time is on
    prefer: str = "future"
    hours: Sequence[int] | None = None


class Said(NamedTuple):
    """A text in which values are read."""

    text: str
    typed: TypedText
    now: datetime

    def read(self, kind: str, reading: Reading, slot: Range, others: Sequence[Range] = ()) -> Any:
        """The slot's value as a type of the grammar. `others` are the slots that may be the other end of its range."""
        hours = (reading.hours[0], reading.hours[1]) if reading.hours else None
        slots = [TypedSlot(start, end, kind, reading.prefer, hours) for start, end in (slot, *others)]
        return self.typed.values(slots, self.now)[0]


def value_of(
    reading: Reading, said: Said, slots: Sequence[Range], others: Sequence[Range], base: object = None
) -> str | float | None:
    """None if it cannot be read. Only a date and time may stand in two slots, one for each."""
    with suppress(OverflowError, ValueError):
        if reading.form:
            moment = _moment(reading, said, slots, others, base)
            return None if moment is None else written(moment, reading.form, said.now)
        if len(slots) == 1:
            return _quantity(reading, said.read(reading.type, reading, slots[0], others))
    return None


def updated(reading: Reading, said: Said, slot: Range, others: Sequence[Range], old: str) -> str | None:
    """A date and time with another day or another hour, where the slot gives only one of the two."""
    if reading.type != "datetime" or not reading.form or not form_of(old):
        return None
    day = said.read("date", reading, slot)
    clock = said.read("time", reading, slot, others)
    if (day is None) == (clock is None):
        return None
    with suppress(ValueError):
        before = parsed(old, said.now)
        moment = datetime.fromisoformat(f"{day or before.date()}T{clock or before.time()}")
        return written(moment, reading.form, said.now)
    return None


def _quantity(reading: Reading, value: Any) -> str | float | None:
    """What the grammar read, in the reading's unit and form."""
    is_iso_duration = reading.type == "duration" and reading.form is not None
    if value is None or is_iso_duration:
        return value
    if reading.type == "duration":
        value = _seconds(value)
    elif reading.type == "money":
        value = value["amount"]
    number = round(value / reading.unit, 9)
    if number == int(number):
        number = int(number)
    return number if reading.form is None else str(number)


def _moment(
    reading: Reading, said: Said, slots: Sequence[Range], others: Sequence[Range], base: object
) -> datetime | None:
    if len(slots) > 1:
        return _day_and_hour(reading, said, slots, others)
    value = said.read(reading.type, reading, slots[0], others)
    if value is None:
        return None
    if reading.base is None:
        lacks_hour = (
            reading.type == "datetime" and value.endswith(_MIDNIGHT) and not said.read("time", reading, slots[0])
        )
        return None if lacks_hour else parsed(value, said.now)
    if not isinstance(base, str):
        return None
    start = parsed(base, said.now)
    if reading.type == "duration":
        return start + timedelta(days=reading.unit, seconds=_seconds(value))
    return _next_hour(reading, said, slots[0], start, time.fromisoformat(value))


def _day_and_hour(reading: Reading, said: Said, slots: Sequence[Range], others: Sequence[Range]) -> datetime | None:
    if reading.type != "datetime" or len(slots) != 2:
        return None
    for day_slot, clock_slot in (slots, slots[::-1]):
        day = said.read("date", reading, day_slot)
        clock = said.read("time", reading, clock_slot, others)
        if day and clock:
            return datetime.fromisoformat(f"{day}T{clock}")
    return None


def _next_hour(reading: Reading, said: Said, slot: Range, start: datetime, clock: time) -> datetime | None:
    """The first moment from `start` on with that clock time. `5` may be moved to the evening, and `5am` may not."""
    if said.read("date", reading, slot) not in (None, start.date().isoformat()):
        return None
    possible = {said.read("time", reading._replace(hours=hours), slot) for hours in _HALVES_OF_THE_DAY}
    step = timedelta(hours=24 / len(possible))
    end = datetime.combine(start.date(), clock)
    while end < start:
        end += step
    return end


def _seconds(duration: str) -> float:
    match = _DURATION.fullmatch(duration)
    assert match is not None
    return sum(float(count or 0) * size for count, size in zip(match.groups(), _SECONDS, strict=True))
