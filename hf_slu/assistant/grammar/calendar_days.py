"""The days of the calendar that a frame names: one day, or all of a week, a month or a year."""

import calendar
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from hf_slu.assistant.grammar.rule_trie import Frame
from hf_slu.assistant.languages.language_conventions import Conventions

Days = tuple[date, date]  # the first and the last
_DAY = timedelta(days=1)
_STEPS = ("day_step", "week_step", "month_step", "quarter_step", "year_step")
_SETTLING = {"year", "short_year", "length", "base", "now", "toward", *_STEPS}
_CALENDAR = _SETTLING | {"month", "former", "quarter", "week", "day", "weekday", "weekend", "easter"}


def has_days(frame: Frame) -> bool:
    return not _CALENDAR.isdisjoint(frame)


def openness(frame: Frame) -> int:
    """What is left to choose: nothing (0), the year (1), the month too (2), or the week (3)."""
    if not _SETTLING.isdisjoint(frame):
        return 0
    return 1 if frame.keys() & {"month", "former", "quarter", "week", "easter"} else 2 if "day" in frame else 3


@dataclass(frozen=True)
class Calendar:
    """Its methods raise ValueError where a frame names no day."""

    today: date
    prefer_past: bool
    conventions: Conventions

    def days(self, frame: Frame, near: date | None = None, past: bool | None = None) -> Days:
        """Of the days that a frame allows, the nearest to today, or to `near`, in the direction preferred."""
        if "vague" in frame or frame.get("region") not in (None, self.conventions.region or "US"):
            raise ValueError
        if "former" in frame:
            return self._numeric(frame, near, past)
        if near is None or not openness(frame):
            near, past = self.today, frame["toward"] < 0 if frame.get("toward") else self.prefer_past
            if frame.get("toward") == 0 and "month" in frame:  # in November, `this September` is over
                year = date(near.year, 1, 1), date(near.year, 12, 31)
                near = min(year[1], near + 92 * _DAY) if past else max(year[0], near - 92 * _DAY)
        options = []
        for scope in self._scopes(frame, near):
            with suppress(ValueError, OverflowError):
                options.append(_narrowed(frame, scope, self.today))
        if len(options) > 1:
            # A bare weekday is never today, nor is the last or the next of anything.
            if frame.get("toward") or (openness(frame) == 3 and "weekday" in frame):
                options = [(first, last) for first, last in options if not first <= near <= last]
            options = [days for days in options if (days[0] <= near if past else days[1] >= near)]
        # `Monday the 17th` may be a month further off. Beyond that, a weekday that disagrees is a slip.
        options = sorted(options, reverse=bool(past))[: 1 + (openness(frame) == 2)]
        options = [days for days in options if frame.get("weekday") in (None, days[0].weekday())]
        return max(options) if past else min(options)

    def _scopes(self, frame: Frame, near: date) -> list[Days]:
        """The stretches in which the frame's smaller parts are looked for."""
        today = self.today
        if "length" in frame or "base" in frame:
            day, last = self.days(frame["base"]) if "base" in frame else (today, today)
            if day != last or "timed" in frame:
                raise ValueError
            if "length" in frame:
                day = (frame["length"] * frame["direction"]).after(datetime.combine(day, time())).date()
            day -= 2 * _DAY * ("weekend" in frame)  # that of a Monday is the one before it
            is_week = frame["length"].weeks and "weekday" in frame if "length" in frame else True
            return [_week(day) if is_week else (day, day)]
        if "day_step" in frame or "now" in frame:
            return [(today + frame.get("day_step", 0) * _DAY,) * 2]
        if "week_step" in frame:
            return [_week(today + timedelta(weeks=frame["week_step"]))]
        if "month_step" in frame:
            return [_months(today.year, today.month + frame["month_step"])]
        if "quarter_step" in frame:
            return [_months(today.year, today.month - (today.month - 1) % 3 + 3 * frame["quarter_step"], 3)]
        year = self._year(frame)
        if year is None and frame.keys().isdisjoint(("month", "quarter", "week", "easter")):
            if "day" in frame:
                return [_months(near.year, near.month + months) for months in range(-2, 3)]
            return [_week(near + timedelta(weeks=weeks)) for weeks in (-1, 0, 1)]
        reach = 8 if frame.get("day") == 29 else 1  # leap days can be eight years apart
        years = [year] if year is not None else range(near.year - reach, near.year + reach + 1)
        size = 1 if "month" in frame else frame.get("months", 3) if "quarter" in frame else 12
        return [_months(year, frame.get("month", (frame.get("quarter", 1) - 1) * size + 1), size) for year in years]

    def _year(self, frame: Frame) -> int | None:
        if "year_step" in frame:
            return int(self.today.year + frame["year_step"])
        if "short_year" not in frame:
            return frame.get("year")
        latest = self.today.year + (0 if self.prefer_past else 20)
        latest = 100 * frame["century"] + 99 if "century" in frame else latest
        return int(latest - (latest - frame["short_year"]) % 100)

    def _numeric(self, frame: Frame, near: date | None, past: bool | None) -> Days:
        """`3/4` is in the order that the language has, unless only the other makes a date."""
        rest = {name: value for name, value in frame.items() if name != "former"}
        former, latter, order = frame["former"], frame["latter"], self.conventions.date_order
        if order == "ymd" and "short_year" in frame and latter <= 12:
            return self.days(rest | {"short_year": former, "month": latter, "day": frame["short_year"]})
        readings = {}
        for name, day, month in (("dm", former, latter), ("md", latter, former)):
            with suppress(ValueError):
                date(2000, month, day)
                readings[name] = rest | {"day": day, "month": month}
        if len(readings) == 2 and former != latter:
            # Where the year comes first, there is no custom for dates that end with it.
            has_year = "year" in frame or "short_year" in frame
            order = (order or "").removesuffix("y") if has_year else self.conventions.day_month_order
            readings = {name: one for name, one in readings.items() if name == order}
        return min(self.days(one, near, past) for one in readings.values())


def _week(day: date) -> Days:
    return day - day.weekday() * _DAY, day + (6 - day.weekday()) * _DAY


def _months(year: int, month: int, count: int = 1) -> Days:
    (year, month), (last_year, last_month) = (divmod(12 * year + month - 1 + on, 12) for on in (0, count - 1))
    return date(year, month + 1, 1), date(last_year, last_month + 1, calendar.monthrange(last_year, last_month + 1)[1])


def _easter(year: int) -> date:
    """The Sunday after the Gregorian calendar's first full moon of spring."""
    century, cycle = year // 100, year % 19
    moon = (19 * cycle + 15 + century - century // 4 - (8 * century + 13) // 25) % 30
    full = date(year, 3, 21) + (moon - (moon + cycle // 11) // 29) * _DAY
    return full + (7 - full.isoweekday() % 7) * _DAY


def _narrowed(frame: Frame, scope: Days, today: date) -> Days:
    first, last = scope
    if "easter" in frame:
        first = last = _easter(first.year) + frame["easter"] * _DAY
    if "week" in frame:
        first, last = _week(date.fromisocalendar(first.year, frame["week"], 1))
    if "day" in frame and first != last:
        first = last = first.replace(day=frame["day"])
    elif "place" in frame or "weekday" in frame:
        # The weeks of a month or a year are those whose Thursday it has, as in ISO 8601.
        weekday = frame.get("weekday", 5 if "weekend" in frame else 3)
        days = [first + count * _DAY for count in range((weekday - first.weekday()) % 7, (last - first).days + 1, 7)]
        if not 0 < abs(place := frame.get("place", 1)) <= len(days):
            raise ValueError
        day = days[place - (place > 0)]
        first, last = (day, day) if "weekday" in frame else _week(day)
    if "weekend" in frame:
        first = last - _DAY
    if "workweek" in frame:
        last = first + 4 * _DAY
    if "rest" in frame:
        first = max(first, today)
    if "so_far" in frame:
        last = min(last, today)
    if edge := frame.get("edge"):
        outer = datetime.combine(first if edge > 0 else last + _DAY, time())
        inner = (
            (frame["reach"]["length"] * edge).after(outer).date() if "reach" in frame else outer.date() + edge * _DAY
        )
        first, last = (first, inner - _DAY) if edge > 0 else (inner, last)
    if first > last or ("day" in frame and first.day != frame["day"]):
        raise ValueError
    return first, last
