"""The days of the calendar that a frame names: one day, or all of a week, a month or a year."""

import calendar
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from hf_slu.assistant.grammar.clock_times import DAY
from hf_slu.assistant.grammar.moment_frames import Unsaid, unsaid
from hf_slu.assistant.grammar.rule_trie import Frame
from hf_slu.assistant.languages.language_conventions import Conventions

_REACH_OF_THIS = 92 * DAY  # three months: in November, `this September` is the one that is over
_YEARS_BETWEEN_LEAP_DAYS = 8  # at the most
_YEARS_AHEAD = 20  # that a year of two digits may lie
_LEAP_YEAR = 2000


class Days(NamedTuple):
    """A run of days. Both ends are included."""

    first: date
    last: date

    @classmethod
    def only(cls, day: date) -> "Days":
        return cls(day, day)


@dataclass(frozen=True)
class Calendar:
    """Finds the days that frames name. Its methods raise ValueError where a frame names none."""

    today: date
    prefer_past: bool
    conventions: Conventions

    def days(self, frame: Frame, near: date | None = None, past: bool | None = None) -> Days:
        """Of the days that a frame allows, the nearest to today in the preferred direction.

        `near` and `past` take the place of today and of that direction, for one end of a range.
        """
        if "vague" in frame or frame.get("region") not in (None, self.conventions.region or "US"):
            raise ValueError
        if "former" in frame:
            return self._numeric_date(frame, near, past)
        lacks = unsaid(frame)
        if near is None or lacks == Unsaid.NOTHING:
            near, past = self._start_of_search(frame)

        options = []
        for scope in self._scopes(frame, near):
            with suppress(ValueError, OverflowError):
                options.append(_narrowed(frame, scope, self.today))
        if len(options) > 1:
            # A bare weekday is never today, nor is the last or the next of anything.
            if frame.get("toward") or (lacks == Unsaid.WEEK and "weekday" in frame):
                options = [days for days in options if not days.first <= near <= days.last]
            options = [days for days in options if (days.first <= near if past else days.last >= near)]

        # `Monday the 17th` may be a month further off. Beyond that, a weekday that disagrees is a slip.
        nearest = sorted(options, reverse=bool(past))[: 2 if lacks == Unsaid.MONTH else 1]
        for days in nearest:
            if frame.get("weekday") in (None, days.first.weekday()):
                return days
        raise ValueError

    def _start_of_search(self, frame: Frame) -> tuple[date, bool]:
        """The day to search from, and whether to search backwards. `toward` is -1 for `last`, and 0 for `this`."""
        toward = frame.get("toward")
        past = toward < 0 if toward else self.prefer_past
        if toward != 0 or "month" not in frame:
            return self.today, past
        if past:
            return min(date(self.today.year, 12, 31), self.today + _REACH_OF_THIS), past
        return max(date(self.today.year, 1, 1), self.today - _REACH_OF_THIS), past

    def _scopes(self, frame: Frame, near: date) -> list[Days]:
        """The weeks, months or years in which the frame's smaller parts are looked for."""
        if scope := self._relative_scope(frame):
            return [scope]
        year = self._year(frame)
        if year is None and frame.keys().isdisjoint(("month", "quarter", "week", "easter")):
            if "day" in frame:  # two months each way, since a month may lack that day
                return [_months(near.year, near.month + step) for step in range(-2, 3)]
            return [_week(near + timedelta(weeks=step)) for step in (-1, 0, 1)]

        if "month" in frame:
            first_month, count = frame["month"], 1
        elif "quarter" in frame:
            count = frame.get("months", 3)
            first_month = (frame["quarter"] - 1) * count + 1
        else:
            first_month, count = 1, 12
        reach = _YEARS_BETWEEN_LEAP_DAYS if frame.get("day") == 29 else 1
        years = [year] if year is not None else range(near.year - reach, near.year + reach + 1)
        return [_months(year, first_month, count) for year in years]

    def _relative_scope(self, frame: Frame) -> Days | None:
        """The scope of a phrase that counts from today or from another day, such as `next week`."""
        today = self.today
        if "length" in frame or "base" in frame:
            return self._offset_scope(frame)
        if "day_step" in frame or "now" in frame:
            return Days.only(today + frame.get("day_step", 0) * DAY)
        if "week_step" in frame:
            return _week(today + timedelta(weeks=frame["week_step"]))
        if "month_step" in frame:
            return _months(today.year, today.month + frame["month_step"])
        if "quarter_step" in frame:
            first_month = today.month - (today.month - 1) % 3
            return _months(today.year, first_month + 3 * frame["quarter_step"], 3)
        return None

    def _offset_scope(self, frame: Frame) -> Days:
        """`in 3 days`, `Friday in two weeks`, `the week of 3 May`."""
        base = self.days(frame["base"]) if "base" in frame else Days.only(self.today)
        if base.first != base.last or "timed" in frame:
            raise ValueError
        day = base.first
        if "length" in frame:
            day = (frame["length"] * frame["direction"]).after(datetime.combine(day, time())).date()
        if "weekend" in frame:
            day -= 2 * DAY  # the weekend of a Monday is the one before it
        is_week = "length" not in frame or (frame["length"].weeks and "weekday" in frame)
        return _week(day) if is_week else Days.only(day)

    def _year(self, frame: Frame) -> int | None:
        if "year_step" in frame:
            return int(self.today.year + frame["year_step"])
        if "short_year" not in frame:
            return frame.get("year")
        if "century" in frame:
            return int(100 * frame["century"] + frame["short_year"])
        latest = self.today.year if self.prefer_past else self.today.year + _YEARS_AHEAD
        return int(latest - (latest - frame["short_year"]) % 100)

    def _numeric_date(self, frame: Frame, near: date | None, past: bool | None) -> Days:
        """`3/4` is in the order that the language has, unless only the other order makes a date."""
        former, latter = frame["former"], frame["latter"]
        rest = {name: value for name, value in frame.items() if name != "former"}
        if self.conventions.date_order == "ymd" and "short_year" in frame and latter <= 12:
            return self.days(rest | {"short_year": former, "month": latter, "day": frame["short_year"]})

        readings = {}
        for order, day, month in (("dm", former, latter), ("md", latter, former)):
            with suppress(ValueError):
                date(_LEAP_YEAR, month, day)  # raises unless some year has this day
                readings[order] = rest | {"day": day, "month": month}
        if len(readings) == 2 and former != latter:
            usual_order = self.conventions.day_month_order
            if "year" in frame or "short_year" in frame:
                # Where the year comes first, there is no custom for dates that end with it.
                usual_order = (self.conventions.date_order or "").removesuffix("y")
            readings = {order: reading for order, reading in readings.items() if order == usual_order}
        return min(self.days(reading, near, past) for reading in readings.values())


def _week(day: date) -> Days:
    monday = day - day.weekday() * DAY
    return Days(monday, monday + 6 * DAY)


def _months(year: int, month: int, count: int = 1) -> Days:
    """So many months from this one, which may lie outside 1 to 12."""
    months_since_year_0 = 12 * year + month - 1
    first_year, first_index = divmod(months_since_year_0, 12)
    last_year, last_index = divmod(months_since_year_0 + count - 1, 12)
    first = date(first_year, first_index + 1, 1)
    _, last_day = calendar.monthrange(last_year, last_index + 1)
    return Days(first, date(last_year, last_index + 1, last_day))


def _easter(year: int) -> date:
    """The Sunday after the Gregorian calendar's first full moon of spring, by Gauss's formula."""
    century = year // 100
    lunar_cycle = year % 19
    moon = (19 * lunar_cycle + 15 + century - century // 4 - (8 * century + 13) // 25) % 30
    full_moon = date(year, 3, 21) + (moon - (moon + lunar_cycle // 11) // 29) * DAY
    return full_moon + (7 - full_moon.isoweekday() % 7) * DAY


def _narrowed(frame: Frame, scope: Days, today: date) -> Days:
    """The days within a scope that the frame's smaller parts name."""
    if "easter" in frame:
        scope = Days.only(_easter(scope.first.year) + frame["easter"] * DAY)
    if "week" in frame:
        scope = _week(date.fromisocalendar(scope.first.year, frame["week"], 1))
    if "day" in frame and scope.first != scope.last:
        scope = Days.only(scope.first.replace(day=frame["day"]))
    elif "place" in frame or "weekday" in frame:
        scope = _nth_weekday_or_week(frame, scope)

    first, last = scope
    if "weekend" in frame:
        first = last - DAY
    if "workweek" in frame:
        last = first + 4 * DAY
    if "rest" in frame:
        first = max(first, today)
    if "so_far" in frame:
        last = min(last, today)
    if frame.get("edge"):
        first, last = _at_edge(frame, Days(first, last))
    if first > last or ("day" in frame and first.day != frame["day"]):
        raise ValueError
    return Days(first, last)


def _nth_weekday_or_week(frame: Frame, scope: Days) -> Days:
    """`the second Friday`, `the last week`. As in ISO 8601, a week belongs to the month or year of its Thursday."""
    weekday = frame.get("weekday", calendar.SATURDAY if "weekend" in frame else calendar.THURSDAY)
    offsets = range((weekday - scope.first.weekday()) % 7, (scope.last - scope.first).days + 1, 7)
    place = frame.get("place", 1)  # counted from 1, or from -1 at the end
    if not 0 < abs(place) <= len(offsets):
        raise ValueError
    day = scope.first + offsets[place - 1 if place > 0 else place] * DAY
    return Days.only(day) if "weekday" in frame else _week(day)


def _at_edge(frame: Frame, scope: Days) -> Days:
    """The first day of a scope if `edge` is 1, and the last if it is -1. With a `reach`, that many days."""
    edge = frame["edge"]
    boundary = scope.first if edge > 0 else scope.last + DAY
    if "reach" in frame:
        inner = (frame["reach"]["length"] * edge).after(datetime.combine(boundary, time())).date()
    else:
        inner = boundary + edge * DAY
    return Days(scope.first, inner - DAY) if edge > 0 else Days(inner, scope.last)
