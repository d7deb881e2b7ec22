"""Durations, and moving a moment by one."""

import calendar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

from hf_slu.assistant.grammar.rule_trie import Frame

_FIELDS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")
_HOLDS = (12, None, 7, 24, 60, 60)  # how many of the next field each holds; a month holds no fixed number of days


@dataclass(frozen=True)
class Length:
    years: int
    months: int
    weeks: int
    days: int
    hours: int
    minutes: int
    seconds: Fraction

    @property
    def has_time(self) -> bool:
        return bool(self.hours or self.minutes or self.seconds)

    def __mul__(self, factor: int) -> "Length":
        return Length(*(factor * field for field in vars(self).values()))

    def isoformat(self) -> str:
        # ISO 8601 allows weeks only on their own.
        if self.weeks and not (self.years or self.months or self.days or self.has_time):
            return f"P{self.weeks}W"
        date = {"Y": self.years, "M": self.months, "D": 7 * self.weeks + self.days}
        time = {"H": self.hours, "M": self.minutes, "S": f"{float(self.seconds):f}".rstrip("0").rstrip(".")}
        days, clock = ("".join(f"{n}{unit}" for unit, n in part.items() if n not in (0, "0")) for part in (date, time))
        return f"P{days}T{clock}" if clock else f"P{days}" if days else "PT0S"

    def after(self, start: datetime) -> datetime:
        """Days follow the calendar and hours the stopwatch, which differ when the clocks change."""
        year, month = divmod(12 * (start.year + self.years) + start.month - 1 + self.months, 12)
        moment = start.replace(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))
        moment += timedelta(weeks=self.weeks, days=self.days)
        elapsed = timedelta(hours=self.hours, minutes=self.minutes, seconds=float(self.seconds))
        if elapsed and moment.utcoffset() is not None:
            return (moment.astimezone(UTC) + elapsed).astimezone(moment.tzinfo)
        return moment + elapsed


def summed_length(frame: Frame) -> Frame | None:
    """`n` and `plus` of a `field`, and the `tail` or the bare `minute` or `second` after them, as one `length`."""
    if "field" not in frame:
        return frame
    field = _FIELDS.index(frame.pop("field"))
    counts: list[Any] = list(vars(frame.pop("tail")["length"]).values()) if "tail" in frame else [0] * 7
    if any(counts[: field + 1]):  # `2 hours 3 hours` and `3 days 2 nights` are not sums
        return None
    counts[5] += frame.pop("minute", 0)
    counts[6] += frame.pop("second", 0)
    counts[field] = (frame.pop("n") + frame.pop("plus", 0)) * frame.pop("size", 1)
    for place, holds in enumerate(_HOLDS):
        whole, remainder = divmod(counts[place], 1)
        if (remainder and not holds) or max(counts) >= 10**9:
            frame["vague"] = True
        counts[place], counts[place + 1] = whole, counts[place + 1] + remainder * (holds or 0)
    frame.pop("scale", None)
    return frame | {"length": Length(*counts)} | ({"timed": True} if field > 3 or any(counts[4:]) else {})
