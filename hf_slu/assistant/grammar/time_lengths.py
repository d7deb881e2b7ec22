"""Durations, and moving a moment by one."""

import calendar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

from hf_slu.assistant.grammar.rule_trie import Frame

_FIELDS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")
_HOURS, _MINUTES, _SECONDS = map(_FIELDS.index, ("hours", "minutes", "seconds"))
_OF_NEXT_FIELD = (12, None, 7, 24, 60, 60)  # how many of the next field each holds; months differ in their days
_TOO_MANY = 10**9  # of any field; `timedelta` ends at this many days


@dataclass(frozen=True)
class Duration:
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

    def __mul__(self, factor: int) -> "Duration":
        return Duration(*(factor * count for count in vars(self).values()))

    def isoformat(self) -> str:
        if self.weeks and not (self.years or self.months or self.days or self.has_time):
            return f"P{self.weeks}W"  # ISO 8601 allows weeks only on their own
        seconds = f"{float(self.seconds):f}".rstrip("0").rstrip(".")
        date_part = _with_designators(Y=self.years, M=self.months, D=7 * self.weeks + self.days)
        time_part = _with_designators(H=self.hours, M=self.minutes, S=seconds)
        if time_part:
            return f"P{date_part}T{time_part}"
        return f"P{date_part}" if date_part else "PT0S"

    def after(self, start: datetime) -> datetime:
        """Days follow the calendar and hours the stopwatch, which differ when the clocks change."""
        year, month_index = divmod(12 * (start.year + self.years) + start.month - 1 + self.months, 12)
        _, days_in_month = calendar.monthrange(year, month_index + 1)
        moment = start.replace(year, month_index + 1, min(start.day, days_in_month))
        moment += timedelta(weeks=self.weeks, days=self.days)
        elapsed = timedelta(hours=self.hours, minutes=self.minutes, seconds=float(self.seconds))
        if elapsed and moment.utcoffset() is not None:
            return (moment.astimezone(UTC) + elapsed).astimezone(moment.tzinfo)
        return moment + elapsed


def _with_designators(**counts: int | str) -> str:
    return "".join(f"{count}{designator}" for designator, count in counts.items() if count not in (0, "0"))


def summed_length(frame: Frame) -> Frame | None:
    """Sums a frame's parts into one Duration, as the feature `length`.

    The parts are `n` and `plus` of a `field`, and after them a `tail` of smaller fields or a bare `minute` or `second`.
    """
    if "field" not in frame:
        return frame
    field = _FIELDS.index(frame.pop("field"))
    counts: list[Any] = [0] * len(_FIELDS)  # any may be a Fraction until it is carried
    if "tail" in frame:
        counts = list(vars(frame.pop("tail")["length"]).values())
    if any(counts[: field + 1]):  # `2 hours 3 hours` and `3 days 2 nights` are not sums
        return None
    counts[_MINUTES] += frame.pop("minute", 0)
    counts[_SECONDS] += frame.pop("second", 0)
    counts[field] = (frame.pop("n") + frame.pop("plus", 0)) * frame.pop("size", 1)

    # The fraction of each field is carried into the next: 1.5 hours are 1 hour and 30 minutes.
    for index, ratio in enumerate(_OF_NEXT_FIELD):
        whole, fraction = divmod(counts[index], 1)
        if (fraction and not ratio) or max(counts) >= _TOO_MANY:
            frame["vague"] = True
        counts[index] = whole
        counts[index + 1] += fraction * (ratio or 0)

    frame.pop("scale", None)
    frame["length"] = Duration(*counts)
    if field >= _HOURS or any(counts[_HOURS:]):
        frame["timed"] = True
    return frame
