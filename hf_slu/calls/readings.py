"""The ways in which a slot's words can give an argument's value. Training keeps those that its examples show."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from hf_slu.grammar.typed_text import TypedSlot, TypedText

TEXT = "text"
Range = tuple[int, int]  # of characters
_DURATION = re.compile(r"P(?:(.+)Y)?(?:([\d.]+)M)?(?:(.+)W)?(?:(.+)D)?(?:T(?:(.+)H)?(?:(.+)M)?(?:(.+)S)?)?")
_DAY = 86_400
_SECONDS = (365 * _DAY, 30 * _DAY, 7 * _DAY, _DAY, 3600, 60, 1)
_MOMENT = re.compile(  # `14:00-18:00` is no time with an offset
    r"(?P<day>\d{4}-\d\d-\d\d)?[T ]?(?P<clock>\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?(?P<zone>Z|(?<=.{8})[+-][\d:]+)?"
)
_MIDNIGHT = "T00:00:00"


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

    def read(self, kind: str, reading: Reading, own: Range, others: Sequence[Range] = ()) -> Any:
        """`others` are the slots that may be the other end of its range."""
        hours = (reading.hours[0], reading.hours[1]) if reading.hours else None
        slots = [TypedSlot(*one, kind, reading.prefer, hours) for one in (own, *others)]
        return self.typed.values(slots, self.now)[0]


def form_of(value: Any) -> str | None:
    """A date or time with zeros for its own digits, and its offset as it is. Any other text has the form ""."""
    if not isinstance(value, str):
        return None
    if not (found := _MOMENT.fullmatch(value)) or not (found["day"] or found["clock"]):
        return ""
    return re.sub(r"\d", "0", value.removesuffix(found["zone"] or "")) + (found["zone"] or "")


def value_of(reading: Reading, said: Said, slots: Sequence[Range], others: Sequence[Range], base: Any = None) -> Any:
    """None if it cannot be read. Only a date and time may stand in two slots, one for each."""
    with suppress(OverflowError, ValueError):
        if reading.form:
            moment = _moment(reading, said, slots, others, base)
            return moment and _written(moment, reading.form, said.now)
        value = said.read(reading.type, reading, slots[0], others) if len(slots) == 1 else None
        if value is None or (reading.type == "duration" and reading.form is not None):
            return value
        size = _seconds(value) if reading.type == "duration" else value["amount"] if reading.type == "money" else value
        number = round(size / reading.unit, 9)
        number = int(number) if number == int(number) else number
        return number if reading.form is None else str(number)
    return None


def moved(value: str, old: str, new: str) -> str | None:
    """A date or time, as far after `new` as it was after `old`."""
    with suppress(ValueError, TypeError, OverflowError):
        value_, old_, new_ = (_parsed(one, datetime.now()) for one in (value, old, new))
        return _written(value_ + (new_ - old_), form_of(value) or "", datetime.now())
    return None


def updated(reading: Reading, said: Said, slot: Range, old: Any) -> str | None:
    """A date and time with another day or another hour, where the slot gives only one of the two."""
    day, clock = (said.read(kind, reading, slot) for kind in ("date", "time"))
    if reading.type != "datetime" or not reading.form or not form_of(old) or (day is None) == (clock is None):
        return None
    with suppress(ValueError):
        before = _parsed(old, said.now)
        moment = datetime.fromisoformat(f"{day or before.date()}T{clock or before.time()}")
        return _written(moment, reading.form, said.now)
    return None


def _moment(
    reading: Reading, said: Said, slots: Sequence[Range], others: Sequence[Range], base: Any
) -> datetime | None:
    if len(slots) > 1:
        pairs = (
            (said.read("date", reading, a), said.read("time", reading, b, others)) for a, b in (slots[:2], slots[1::-1])
        )
        whole = next((f"{day}T{clock}" for day, clock in pairs if day and clock), None)
        is_wanted = reading.type == "datetime" and len(slots) == 2
        return datetime.fromisoformat(whole) if whole and is_wanted else None
    if (value := said.read(reading.type, reading, slots[0], others)) is None:
        return None
    if reading.base is None:
        # A day alone says nothing of the hour.
        is_day = reading.type == "datetime" and value.endswith(_MIDNIGHT) and not said.read("time", reading, slots[0])
        return None if is_day else _parsed(value, said.now)
    if not isinstance(base, str):
        return None
    start = _parsed(base, said.now)
    if reading.type == "duration":
        return start + timedelta(reading.unit, _seconds(value))
    if said.read("date", reading, slots[0]) not in (None, start.date().isoformat()):
        return None
    end = datetime.combine(start.date(), time.fromisoformat(value))
    halves = {said.read("time", reading._replace(hours=hours), slots[0]) for hours in ((0, 11), (12, 23))}
    step = timedelta(hours=24 / len(halves))  # `9am` is not moved to the evening
    return next(one for one in (end, end + step, end + 2 * step) if one >= start)


def _parsed(value: str, now: datetime) -> datetime:
    """On the speaker's own clock."""
    moment = datetime.fromisoformat(value if value[4:5] == "-" else f"{date.isoformat(now)}T{value}")
    return (moment.astimezone(now.tzinfo) if moment.tzinfo and now.tzinfo else moment).replace(tzinfo=None)


def _written(moment: datetime, form: str, now: datetime) -> str:
    """With an offset only if the form has one. It is that of `now`, or where `now` has none, the form's own."""
    found = _MOMENT.fullmatch(form)
    assert found is not None
    zone = found["zone"] or ""
    if zone and now.tzinfo:
        moment = moment.replace(tzinfo=now.tzinfo)
        if zone == "Z":
            moment -= moment.utcoffset() or timedelta()
        else:
            zone = moment.isoformat(timespec="seconds")[19:]
    digits = moment.replace(tzinfo=None).isoformat(" " if " " in form else "T", "microseconds")
    return digits[0 if found["day"] else 11 :][: len(form) - len(found["zone"] or "")] + zone


def _seconds(duration: str) -> float:
    found = _DURATION.fullmatch(duration)
    assert found is not None
    return sum(float(count or 0) * size for count, size in zip(found.groups(), _SECONDS, strict=True))
