"""Days of the calendar. The text is English, with its numbers in digits."""

import calendar
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import regex

from hf_slu.grammar.time_lengths import parse_length, parse_offset

# Not from `calendar`, whose names follow the process's locale.
MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
MONTHS += ["november", "december"]
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NEAR_DAYS = {"today": 0, "tomorrow": 1, "tommorow": 1, "tomorow": 1, "tommorrow": 1, "tmrw": 1, "tmr": 1}
_NEAR_DAYS |= {"yesterday": -1}
_STEPS = {"this": 0, "current": 0, "next": 1, "coming": 1, "upcoming": 1, "last": -1, "previous": -1, "past": -1}
_HOLIDAYS = {
    r"(?:christmas|xmas) eve": "december 24",
    r"(?:christmas|xmas)(?: day)?": "december 25",
    r"boxing day": "december 26",
    r"new year'?s? eve": "december 31",
    r"new year'?s?(?: day)?": "january 1",
    r"(?:st )?valentine'?s(?: day)?": "february 14",
    r"halloween": "october 31",
}

_STEP = "|".join(_STEPS)
_WEEKDAY = (
    r"(?P<weekday>mon(?:day)?|tue(?:s|sday)?|wed(?:s|nesday)?|thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?)"
)
_MONTH = rf"(?P<month>{'|'.join(f'{name}|{name[:3]}' for name in MONTHS)}|sept)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = rf"(?:in )?(?:(?P<year>\d{{4}}|'\d\d|(?:19|20) (?:\d\d|oh? \d))|(?P<year_step>{_STEP}) year)"
_SOME_MONTH = rf"(?:in )?(?:(?:(?P<step>{_STEP}) )?{_MONTH}(?: {_YEAR})?|(?:(?P<step>{_STEP}) )?month)"
_ON_WEEKDAY = rf"(?:(?:(?:this|next|coming) )?{_WEEKDAY} )?"
_HARMLESS = regex.compile(r"^(?:(?:on|for|at|by|from|since|until|till|about|around|starting|as of|due) )+")


@dataclass(frozen=True)
class Today:
    """What dates are counted from, and how to choose among those that a span allows."""

    day: date
    prefer_past: bool
    date_order: str | None

    def nearest(self, days: Iterable[date | None], past: bool | None = None) -> date | None:
        if self.prefer_past if past is None else past:
            return max((day for day in days if day and day <= self.day), default=None)
        return min((day for day in days if day and day >= self.day), default=None)


Parts = dict[str, str]


def parse_date(text: str, today: Today, *, whole_months: bool = False) -> date | None:
    """The day that a span names. With `whole_months`, a month names its first day."""
    text = regex.sub(
        r"\b(?:the|of|(?<=\d\w\w )day of)\b|,|(?<=\p{L})\.|(?<=\d)\.(?= \p{L})", " ", _HARMLESS.sub("", text)
    )
    text = " ".join(text.split())
    for pattern, fixed in _HOLIDAYS.items():
        text = regex.sub(rf"\b{pattern}(?!\w)", fixed, text)
    if text in _NEAR_DAYS:
        return today.day + timedelta(_NEAR_DAYS[text])
    if (offset := parse_offset(text)) and not offset.has_time:
        return offset.after(datetime.combine(today.day, time())).date()
    for form, resolve in _FORMS:
        if match := form.fullmatch(text):
            parts = {name: part for name, part in match.groupdict().items() if part}
            if day := resolve(parts, today):
                return day if "weekday" not in parts or day.weekday() == _weekday(parts) else None
    if whole_months and (match := regex.fullmatch(_SOME_MONTH, text)) and text != "month":
        return _month_start({name: part for name, part in match.groupdict().items() if part}, today)
    return None


def _existing(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _weekday(parts: Parts) -> int:
    return _WEEKDAYS.index(parts["weekday"][:3])


def _month(parts: Parts) -> int:
    name = parts["month"]
    return int(name) if name.isdigit() else [month[:3] for month in MONTHS].index(name[:3]) + 1


def _year(parts: Parts, today: Today) -> int | None:
    if "year_step" in parts:
        return today.day.year + _STEPS[parts["year_step"]]
    if "year" not in parts:
        return None
    digits = regex.sub(r"\D", "", regex.sub("oh?", "0", parts["year"]))
    latest = today.day.year + (0 if today.prefer_past else 20)
    return int(digits) if len(digits) == 4 else latest - (latest - int(digits)) % 100


def _months_on(day: date, months: int, day_of_month: int = 1) -> date | None:
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return _existing(year, month + 1, day_of_month)


def _named_weekday(parts: Parts, today: Today) -> date | None:
    this_week = today.day + timedelta(_weekday(parts) - today.day.weekday())
    if "week_step" in parts:
        return this_week + timedelta(weeks=_STEPS[parts["week_step"]])
    if "offset" in parts:
        offset = parse_offset(parts["offset"])
        return this_week + timedelta(weeks=offset.weeks, days=offset.days) if offset and offset.weeks else None
    if "after_next" in parts:
        return this_week + timedelta(weeks=2)
    step = parts.get("step", "")
    if step == "next":
        return this_week + timedelta(weeks=1)
    days = (this_week + timedelta(weeks=weeks) for weeks in (-1, 0, 1))
    past = _STEPS[step] < 0 if _STEPS.get(step) else None
    return today.nearest((day for day in days if day != today.day or _STEPS.get(step) == 0), past)


def _day_of_year(parts: Parts, today: Today) -> date | None:
    month, day = _month(parts), int(parts["day"])
    if (year := _year(parts, today)) is not None:
        return _existing(year, month, day)
    # Leap days can be eight years apart.
    days = [_existing(today.day.year + years, month, day) for years in range(-8, 9)]
    if step := _STEPS.get(parts.get("step", "")):
        return today.nearest((day for day in days if day != today.day), past=step < 0)
    return today.nearest(days)


def _day_of_month(parts: Parts, today: Today) -> date | None:
    return today.nearest(_months_on(today.day, months, int(parts["day"])) for months in range(-2, 3))


def _month_start(parts: Parts, today: Today) -> date | None:
    step = _STEPS.get(parts.get("step", ""), 0)
    if "month" not in parts:
        return _months_on(today.day, step)
    this_month = Today(today.day.replace(day=1), today.prefer_past, today.date_order)
    return _day_of_year(parts | {"day": "1"}, this_month)


def _within_month(parts: Parts, today: Today) -> date | None:
    """`the 5th of next month`, `the end of May`, `the first Monday in June`."""
    if not (start := _month_start(parts, today)):
        return None
    day = _place_in(start, parts)
    if day and parts.keys().isdisjoint({"year", "year_step", "step"}) and "month" in parts:
        return today.nearest(_place_in(start.replace(start.year + years), parts) for years in (-1, 0, 1))
    return day


def _place_in(start: date, parts: Parts) -> date | None:
    days = [start + timedelta(count) for count in range(calendar.monthrange(start.year, start.month)[1])]
    if "weekday" in parts:
        days = [day for day in days if day.weekday() == _weekday(parts)]
    place = len(days) if "end" in parts else int(parts.get("day", 1))
    return days[place - 1] if 1 <= place <= len(days) else None


def _numeric(parts: Parts, today: Today) -> date | None:
    first, second = parts["first"], parts["second"]
    if today.date_order == "ymd" and len(parts.get("year", "")) == 2:
        return _day_of_year({"year": first.zfill(2), "month": second, "day": parts["year"]}, today)
    day_first = _day_of_year(parts | {"day": first, "month": second}, today)
    month_first = _day_of_year(parts | {"day": second, "month": first}, today)
    if not (day_first and month_first) or day_first == month_first:
        return day_first or month_first
    # Where the year comes first, there is no custom for dates that end with it.
    if today.date_order is None or (today.date_order[0] == "y" and "year" in parts):
        return None
    return day_first if today.date_order.index("d") < today.date_order.index("m") else month_first


def _counted_from(parts: Parts, today: Today) -> date | None:
    """`the day after tomorrow`, `a week on Friday`, `Friday week`."""
    length = parse_length(parts["length"])
    if not length or length.has_time or not (start := parse_date(parts["start"], today)):
        return None
    return (-length if "before" in parts else length).after(datetime.combine(start, time())).date()


_RESOLVERS: list[tuple[str, Callable[[Parts, Today], date | None]]] = [
    (rf"(?:(?:this )?(?P<step>{_STEP}) )?{_WEEKDAY}", _named_weekday),
    (rf"{_WEEKDAY} (?:(?P<week_step>{_STEP}) week|(?P<after_next>after next))", _named_weekday),
    (rf"(?P<offset>in \w+ (?:weeks?|fortnight)(?:'?s? time)?)(?: on)? {_WEEKDAY}", _named_weekday),
    (rf"(?P<week_step>{_STEP}) week(?:'s| on)? {_WEEKDAY}", _named_weekday),
    (rf"{_WEEKDAY} (?P<offset>(?:in )?\w+ (?:weeks?|fortnight)(?:'?s? time| ago| from now)?)", _named_weekday),
    (rf"{_ON_WEEKDAY}{_DAY} ?{_MONTH}(?: {_YEAR})?", _day_of_year),
    (rf"{_ON_WEEKDAY}{_MONTH} ?{_DAY}(?: {_YEAR})?", _day_of_year),
    (rf"(?P<step>{_STEP}) {_MONTH} {_DAY}", _day_of_year),
    (rf"(?:{_MONTH} {_DAY}|{_DAY} {_MONTH}) {_WEEKDAY}", _day_of_year),
    (rf"{_DAY}[-/]{_MONTH}(?:[-/](?P<year>\d\d|\d{{4}}))?", _day_of_year),
    (rf"(?P<year>\d{{4}}) {_MONTH} {_DAY}", _day_of_year),
    (rf"{_ON_WEEKDAY}(?P<year>\d{{4}})([-/.]) ?(?P<month>\d\d?)\3 ?(?P<day>\d\d?)\.?", _day_of_year),
    (rf"{_ON_WEEKDAY}(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\3(?P<year>\d\d|\d{{4}})\.?", _numeric),
    (r"(?P<first>\d\d?) (?P<second>\d\d?) (?P<year>\d{4})", _numeric),
    # Without a year, `3-5` is a range and `3.5` a number.
    (rf"{_ON_WEEKDAY}(?P<first>\d\d?)(?:/(?P<second>\d\d?)|\.(?P<second>\d\d?)\.)", _numeric),
    (rf"{_ON_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th)(?: month)?", _day_of_month),
    (
        rf"(?:(?P<day>\d\d?)(?:st|nd|rd|th)|(?P<end>last(?= day| \p{{L}}+day)))"
        rf"(?: day| {_WEEKDAY})? (?=\p{{L}}){_SOME_MONTH}",
        _within_month,
    ),
    (rf"(?P<step>{_STEP}) month (?:on )?{_DAY}", _within_month),
    (rf"(?:(?P<end>end)|start|beginning) {_SOME_MONTH}", _within_month),
    (r"(?P<length>.+?) (?:after|from|on|(?P<before>before)) (?P<start>.+)", _counted_from),
    (r"(?P<length>.+ (?:weeks?|fortnight)) (?P<start>\p{L}+)", _counted_from),
    (r"(?P<start>\p{L}+) (?P<length>week|fortnight)", _counted_from),
]
_FORMS = [(regex.compile(form), resolve) for form, resolve in _RESOLVERS]
