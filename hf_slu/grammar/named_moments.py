"""Spans that name a day, a time of day or both. The text is English, with its numbers in digits."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import regex

from hf_slu.grammar.calendar_dates import Today, parse_date
from hf_slu.grammar.clock_times import PART_OF_DAY, parse_clock
from hf_slu.grammar.time_lengths import parse_offset

_DAY = timedelta(days=1)
_NOW = regex.compile(r"(?:(?:for|from|right) )*(?:now|immediately|right away|straight away|at the moment)")
_PART = regex.compile(rf"\b(?:(?:early|late) )?(?:in the |at |the )?({PART_OF_DAY})\b(?: of\b)?")
_SPELLED_OUT = [
    (r"(?<=day|morrow|night)'s$", ""),
    (r"(?<=\bthe \d\d?)(?=$| at )", "th"),
    (r"\b(?:later )?(?:tonight|tonite)\b", "today night"),
    (r"\b(?:later|earlier) today\b", "today"),
    (r"\blast (night|evening)\b", r"yesterday \1"),
    (rf"\bthis ({PART_OF_DAY})\b", r"today \1"),
    (r"\bnight (before|after)\b", r"day \1"),
    (r"(?<=\d{4}-\d\d-\d\d)t(?=\d\d:)", " "),
    (r" ?@ ?", " at "),
]


@dataclass(frozen=True)
class Moment:
    day: date | None = None
    clock: timedelta | None = None  # since the start of `day`; past 24 hours late in its night
    vague: bool = False  # a part of the day is named, but no time

    def as_date(self) -> str | None:
        return self.day.isoformat() if self.day else None

    def as_time(self) -> str | None:
        return None if self.clock is None else (datetime.min + self.clock % _DAY).time().isoformat()

    def as_datetime(self, now: datetime, prefer_past: bool) -> str | None:
        if self.vague:
            return None
        clock = self.clock or timedelta()
        if self.day:
            return (datetime.combine(self.day, time()) + clock).isoformat()
        # The current minute counts as both ahead and past.
        now = now.replace(second=0, microsecond=0, tzinfo=None)
        moment = datetime.combine(now, time()) + clock % _DAY
        if moment > now if prefer_past else moment < now:
            moment += -_DAY if prefer_past else _DAY
        return moment.isoformat()


def parse_moment(text: str, now: datetime, today: Today) -> Moment | None:
    if _NOW.fullmatch(text):
        return _exactly(now)
    if (offset := parse_offset(regex.sub(r"^(?:for|at) ", "", text))) and (offset.has_time or "second" in text):
        return _exactly(offset.after(now))
    for pattern, replacement in _SPELLED_OUT:
        text = regex.sub(pattern, replacement, text).strip()
    if day := parse_date(text, today, whole_months=True):
        return Moment(day)
    if (clock := parse_clock(text)) is not None:
        return Moment(clock=clock)
    # The part of the day may stand apart from the time that it qualifies: `Friday evening at 7`.
    parts = _PART.findall(text)
    words = _PART.sub(" ", text).split()
    if len(set(parts)) == 1 and (day := parse_date(" ".join(words), today)):
        return Moment(day, vague=True)
    readings = set()
    for cut in range(1, len(words)):
        head, tail = " ".join(words[:cut]), " ".join(words[cut:])
        for day_text, clock_text in ((head, tail), (tail, head)):
            # The number in `Friday 13` or `3 5 March` need not be an hour.
            if clock_text.isdigit() and not parts and not regex.search(r"^(?:today|tomorrow|yesterday)", day_text):
                continue
            clock = parse_clock(" ".join([clock_text, *parts]))
            if clock is not None and (day := parse_date(day_text, today)):
                readings.add(Moment(day, clock))
    return readings.pop() if len(readings) == 1 else None


def _exactly(moment: datetime) -> Moment:
    return Moment(moment.date(), timedelta(hours=moment.hour, minutes=moment.minute, seconds=moment.second))
