"""Durations, and moving a moment by one. The text is English, with its numbers in digits."""

import calendar
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import regex

from hf_slu.grammar.spelled_numbers import NUMBER

# Each spelling, the field of `Length` that it counts, and how many of those it is.
_UNITS = [
    ("centur(?:y|ies)", 0, 100),
    ("decades?", 0, 10),
    ("years?|yrs?|y", 0, 1),
    ("months?|mos?|mths?", 1, 1),
    ("fortnights?", 2, 2),
    ("weeks?|wks?|w", 2, 1),
    ("days?|nights?|d", 3, 1),
    ("hours?|hrs?|h", 4, 1),
    ("minutes?|mins?|m", 5, 1),
    ("seconds?|secs?|s", 6, 1),
]
# How many of the next field each one holds. A month holds no fixed number of days.
_HOLDS = (12, None, 7, 24, 60, 60)
_UNIT = "|".join(spelling for spelling, _, _ in _UNITS)
_TERM = (
    rf"(?P<count>{NUMBER}|\d/[1-9])(?: (?:an?|of an?|more|full|whole)\b)?[ -]?(?P<unit>{_UNIT})(?!\p{{L}})\.?"
    r"(?P<extra>(?: and (?:a |1 )?(?:half|quarter))?)"
)
_LENGTH = regex.compile(rf"{_TERM}(?:,? ?(?:and )?{_TERM})*(?: ?(?P<minutes>[0-5]?\d))?")
_HARMLESS = regex.compile(
    r"^(?:(?:for|in|of|over|within|during|about|around|the|next|last|past|coming|lasting) )+|(?: long| straight|'s?)$"
)
_OFFSET = regex.compile(
    r"(?:in|after) (?:about |around |exactly )?(?P<ahead>.+?)(?:'?s? time| from now)?"
    r"|(?P<ahead>.+) (?:from now|later|hence)|(?P<behind>.+) (?:ago|back|earlier)"
)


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

    def __neg__(self) -> "Length":
        return Length(*(-field for field in astuple(self)))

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


def parse_length(text: str) -> Length | None:
    text = regex.sub(r"^(?:a )?half (?=hour|day|year|minute)", "0.5 ", text)
    text = regex.sub(r"^(?:a )?quarter (?=hour)", "0.25 ", text)
    text = regex.sub(rf"(?:^(?:an? |another )?|(?<=and )an? )(?:full |whole )?(?=(?:{_UNIT})\b(?<!s|\b\w))", "1 ", text)
    if not (match := _LENGTH.fullmatch(text)):
        return None
    counts, previous = [Fraction(0)] * 7, -1
    for count, unit, extra in zip(*map(match.captures, ("count", "unit", "extra")), strict=True):
        field, size = next((field, size) for spelling, field, size in _UNITS if regex.fullmatch(spelling, unit))
        # `2 hours 3 hours` and `3 days 2 nights` are not sums.
        if field <= previous:
            return None
        fraction = Fraction(1, 2 if extra.endswith("half") else 4) if extra else 0
        counts[field], previous = (Fraction(count) + fraction) * size, field
    if match["minutes"]:
        if previous != 4:
            return None
        counts[5] = Fraction(match["minutes"])
    for field, holds in enumerate(_HOLDS):
        if remainder := counts[field] % 1:
            if holds is None:
                return None
            counts[field + 1] += remainder * holds
    if max(counts) >= 10**9:
        return None
    years, months, weeks, days, hours, minutes = map(int, counts[:6])
    return Length(years, months, weeks, days, hours, minutes, counts[6])


def parse_duration(text: str) -> Length | None:
    """A length with the words that may stand around one: `for the next two weeks`."""
    return parse_length(_HARMLESS.sub("", text))


def parse_offset(text: str) -> Length | None:
    """How far from now `in 3 days` or `20 minutes ago` is."""
    match = _OFFSET.fullmatch(text)
    if not match or not (length := parse_length(match["ahead"] or match["behind"])):
        return None
    return length if match["ahead"] else -length
