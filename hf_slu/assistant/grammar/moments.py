"""Times of day, and what a phrase or the two ends of a range come to as a date, a time or a period."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from hf_slu.assistant.grammar.calendar_days import Calendar, Days, has_days, openness
from hf_slu.assistant.grammar.rule_trie import Frame

_DAY, _HOUR, _SECOND = timedelta(days=1), timedelta(hours=1), timedelta(seconds=1)
_MERIDIEMS = {"am": {*range(12), *range(24, 30)}, "pm": set(range(12, 24))}
_DAY_FEATURES = {"day", "former", "weekday", "day_step", "length", "now", "easter"}


def has_clock(frame: Frame) -> bool:
    return "hour" in frame or "timed" in frame or "now" in frame


def is_day(frame: Frame) -> bool:
    if "rolling" in frame or "reach" in frame or "rest" in frame:
        return False
    return "edge" in frame or not _DAY_FEATURES.isdisjoint(frame)


def is_month(frame: Frame) -> bool:
    return bool(frame.keys() & {"month", "month_step"}) and frame.keys().isdisjoint(
        ("place", "rest", "so_far", "reach")
    )


def checked_range(frame: Frame) -> Frame | None:
    """The ends must be of a kind. The range is as sure as the surer of them, unless one needs a slot."""
    ends = [frame[name] for name in ("first", "last") if name in frame]
    if len(ends) == 2 and not any("extent" in end for end in ends):
        for one, other in (ends, ends[::-1]):
            names_month = "day" in other and other.keys() & {"month", "month_step"} and not has_clock(other)
            if "bare_day" in one and not names_month:
                return None
            if one.get("needs") == "in" and openness(other):  # `June-2019`
                return None
            if "compact" in one and "bare" in one and one["hour"] in (19, 20) and "compact" not in other:  # a year
                return None
            if not has_days(one) and (has_clock(one) != has_clock(other) or not (has_clock(other) or "low" in other)):
                return None
    ends = [end for end in ends if end.keys().isdisjoint(("extent", "bare_day", "now"))]
    signs = {end.get("needs", "at" if "loose" in end else None) for end in ends}
    if "slot" in signs or (len(ends) == 1 and not signs <= {"at", None}):
        return frame | {"needs": "slot"}
    return frame | {"loose": True} if signs and None not in signs else frame


@dataclass(frozen=True)
class Moment:
    days: Days | None = None
    clock: timedelta | None = None  # since the start of the first day; past 24 hours late in its night

    @classmethod
    def at(cls, moment: datetime) -> "Moment":
        return cls((moment.date(),) * 2, timedelta(hours=moment.hour, minutes=moment.minute, seconds=moment.second))

    def on(self, day: date) -> datetime:
        return datetime.combine(day, time()) + (self.clock or timedelta())

    def isoformat(self, side: int = 0) -> str:
        if self.days is None:
            return self.on(date.min).time().isoformat()
        return (self.days[side] if self.clock is None else self.on(self.days[side])).isoformat()


@dataclass(frozen=True)
class Clock:
    """Its methods raise ValueError or OverflowError where a frame has no such value."""

    now: datetime
    calendar: Calendar
    hours: tuple[int, int] | None
    time_only: bool = False  # so that a day which does not exist takes no time of day with it
    moves: bool = False  # the ends of a range are an old and a new time, so the last may be the earlier

    def value(self, kind: str, frame: Frame, end: str | None = None) -> str | None:
        """A date, a time or a datetime: that of a phrase, or of one `end` of a range."""
        if end is None or not ("first" in frame and "last" in frame):
            frame = frame[end] if end else frame
            moment = self._dated(self._moment(frame)) if kind == "datetime" else self._moment(frame)
        else:
            moment = self._ends(frame["first"], frame["last"], kind)[end == "last"]
            frame, other = frame[end], frame["first" if end == "last" else "last"]
            if "zone" in other and kind != "date":
                return None
            frame = frame if has_days(frame) else other | frame
        if "extent" in frame:
            return None
        if kind == "date":
            return moment.days[0].isoformat() if moment.days and (is_day(frame) or is_month(frame)) else None
        if kind == "datetime" and "bounded" in frame:
            return None
        if "zone" in frame or "rolling" in frame or (moment.clock is None and (kind == "time" or "low" in frame)):
            return None
        if kind == "time":
            return replace(moment, days=None).isoformat()
        is_readable = is_day(frame) or is_month(frame) or not has_days(frame)
        return moment.on(moment.days[0]).isoformat() if moment.days and is_readable else None

    def period(self, frame: Frame) -> dict[str, str | None] | None:
        ends = [frame.get("first"), frame.get("last")]
        if any(end and "zone" in end for end in (frame, *ends)):
            return None
        if ends[0] and ends[1]:
            first, last = self._ends(ends[0], ends[1], "period")
            if (first.clock is None) != (last.clock is None) and not any("hour" in end for end in ends if end):
                first, last = replace(first, clock=None), replace(last, clock=None)  # `from May until now`
            start, stop = self._bounds(ends[0], first)[0], self._bounds(ends[1], last)[1]
            if start.days and stop.days and start.on(start.days[0]) > stop.on(stop.days[1]) + _DAY * (not stop.clock):
                return None
            return {"from": start.isoformat(), "to": stop.isoformat(1)}
        if only := ends[0] or ends[1]:
            # `after Friday` begins on Saturday, and `from Friday` on Friday.
            side, beyond = int(only is ends[1]), "beyond" in frame
            bound = self._bounds(only, self._moment(only))[side != beyond]
            if beyond and bound.days and bound.clock is None:
                bound = Moment((bound.days[1 - side] + (_DAY, -_DAY)[side],) * 2)
            return {"from": None, "to": None} | {("from", "to")[side]: bound.isoformat(side)}
        if (has_clock(frame) and "rolling" not in frame) or ("edge" in frame and "reach" not in frame):
            return None
        if "rest" in frame and frame.get("day_step") == 0:
            return {"from": Moment.at(self.now).isoformat(), "to": f"{self.now.date()}T23:59:59"}
        start, stop = self._rolling(frame) if "rolling" in frame else self._bounds(frame, self._moment(frame))
        return {"from": start.isoformat(), "to": stop.isoformat(1)}

    def _bounds(self, frame: Frame, moment: Moment) -> tuple[Moment, Moment]:
        if "opens" not in frame or moment.clock is not None:
            return moment, moment
        opens, closes = frame["opens"] * _HOUR, min(frame["closes"] * _HOUR, _DAY - _SECOND)
        return replace(moment, clock=opens), replace(moment, clock=closes)

    def _rolling(self, frame: Frame) -> tuple[Moment, Moment]:
        """`the next 3 days` begin tomorrow, and `within 3 days` today."""
        if "vague" in frame or not frame["direction"]:
            raise ValueError
        near, far = Moment.at(self.now), Moment.at((frame["length"] * frame["direction"]).after(self.now))
        if "timed" not in frame:
            is_ahead = frame["direction"] > 0 and "inclusive" not in frame
            near, far = Moment((self.now.date() + _DAY * is_ahead,) * 2), Moment(far.days)
        return (near, far) if frame["direction"] > 0 else (far, near)

    def _moment(self, frame: Frame, days: Days | None = None) -> Moment:
        if "vague" in frame or "rolling" in frame:
            raise ValueError
        if "now" in frame or ("timed" in frame and "base" not in frame and "hour" not in frame):
            return Moment.at((frame["length"] * frame["direction"]).after(self.now) if "timed" in frame else self.now)
        try:
            days = days or (self.calendar.days(frame) if has_days(frame) else None)
        except ValueError:
            if not (self.time_only and "hour" in frame):
                raise
        if "hour" not in frame:
            return Moment(days)
        readings = self._readings(frame)
        if days and days[0] == self.now.date() and not self.calendar.prefer_past:  # `today at 3`, said at ten
            passed = timedelta(hours=self.now.hour, minutes=self.now.minute)
            readings = [one for one in readings if one >= passed] or readings
        return Moment(days, readings[0])

    def _dated(self, moment: Moment) -> Moment:
        """A time with no day is its next occurrence. The current minute counts as both ahead and past."""
        if moment.days or moment.clock is None:
            return moment
        now, past = self.now.replace(second=0, microsecond=0, tzinfo=None), self.calendar.prefer_past
        today = datetime.combine(now, time()) + moment.clock % _DAY
        return Moment.at(today + (-_DAY * (today > now) if past else _DAY * (today < now)))

    def _readings(self, frame: Frame) -> list[timedelta]:
        """The times that a clock may mean, with the one that is written first."""
        hour: int = frame["hour"]
        minutes = frame.get("minute", 0) * (-1 if "back" in frame else 1) - 30 * ("halfway" in frame)
        rest = timedelta(minutes=minutes, seconds=frame.get("second", 0))
        if hour == 24 and minutes > 0 and "named" not in frame:
            raise ValueError
        marks = [_MERIDIEMS[frame["meridiem"]]] if "meridiem" in frame else []
        if "low" in frame:  # `quarter to twelve in the morning`
            marks.append(set(range(frame["low"] + (frame["low"] == 0 > minutes), frame["high"] + (minutes < 0))))
        if not marks:
            hour = {0: 24, 1: 13}.get(hour, hour) if minutes < 0 else hour  # ten to one is 12:50, as it is written
            is_open = 0 < frame["hour"] <= 12 and not frame.get("padded") and "named" not in frame
            readings = [one * _HOUR + rest for one in ([hour, hour + 12 if hour < 13 else 1] if is_open else [hour])]
            if self.hours:
                opens, span = self.hours[0] * _HOUR, (self.hours[1] - self.hours[0]) % 24 * _HOUR or _DAY
                return [one for one in readings if (one - opens) % _DAY <= span] or readings
            return readings
        if 12 < hour < 24 and frame.get("meridiem") != "am" and frame.get("high", 24) > 12:
            return [hour * _HOUR + rest]
        if hour == 12 and frame.get("meridiem") == "pm" and frame.get("high", 0) > 25:
            return [_DAY + rest]  # `12 pm at night` is wrong by the book, but nobody means noon
        if _is_twelve_in_the_morning(frame) and minutes >= 0:
            if "twelve" not in frame:
                raise ValueError
            return [frame["twelve"] * _HOUR + rest]
        if hour == 1 and minutes < 0 and frame.get("twelve") == 12 and "halfway" in frame:
            return [13 * _HOUR + rest]  # `halb eins vormittags` is half past that twelve
        hours = {hour} if hour > 12 or "named" in frame else {hour % 12, hour % 12 + 12, hour % 12 + 24}
        return [min(hours.intersection(*marks)) * _HOUR + rest]

    def _ends(self, first: Frame, last: Frame, kind: str) -> tuple[Moment, Moment]:
        """Each end takes what it lacks from the other, so that the range is the shortest that runs forward."""
        needs_days = kind == "datetime"
        if "extent" in last:
            start = self._dated(self._moment(first)) if needs_days else self._moment(first)
            if "vague" in last or not (start.days or start.clock) or ("timed" in last and start.clock is None):
                raise ValueError
            stop = Moment.at(last["length"].after(start.on(start.days[0] if start.days else self.now.date())))
            if start.clock is None and stop.days:  # three days from Friday end on Sunday, three nights on Monday
                stop = Moment((stop.days[0] - _DAY * ("stay" not in last),) * 2)
            return start, stop if start.days else replace(stop, days=None)
        starts_before_noon = 0 < first.get("hour", 0) < 12 and first.get("high", 12) <= 12 and "meridiem" not in first
        if starts_before_noon and _is_twelve_in_the_morning(last):
            last = last | {"twelve": 12}  # `from 9 to 12 in the morning` ends at noon in every language
        days = self._both_days(first, last, kind)
        start, stop = self._moment(first, days[0]), self._moment(last, days[1])
        if start.clock is None or stop.clock is None or days[0] != days[1]:
            return start, stop
        # A last hour over 12 shows that the clock has 24, so the first stands as it is written.
        if "hour" in first and "hour" in last and (last["hour"] <= 12 or "named" in last):
            stops = self._readings(last)
            if len(stops) == 1:
                start = replace(start, clock=min(self._readings(first), key=lambda one: _gap(one, stops[0])))
        start = self._dated(start) if needs_days else start
        begins = start.clock or timedelta()
        if "hour" not in last:
            return start, stop
        gap = min(_gap(begins, one) for one in self._readings(last))
        if self.moves and gap > 8 * _HOUR:
            return start, Moment(start.days, min(self._readings(last), key=lambda one: abs(one - begins)))
        return start, Moment(start.days, begins + gap)

    def _both_days(self, first: Frame, last: Frame, kind: str) -> tuple[Days | None, Days | None]:
        def alone(frame: Frame) -> Days | None:
            return self._moment(frame).days

        if not (has_days(first) and has_days(last)):
            return (alone(first) or alone(last),) * 2
        start, stop, calendar = alone(first), alone(last), self.calendar
        assert start and stop
        ranks = openness(first), openness(last)
        if self.moves and (ranks[0] == ranks[1] or 2 not in ranks):
            return start, stop
        if self.moves and ranks[1] == 2:  # `from June 20 to the 10th`
            return start, calendar.days(last, start[0].replace(day=1), past=False)
        follows_last = ranks[0] > ranks[1] or (ranks[0] == ranks[1] and calendar.prefer_past)
        follows_last = follows_last or (ranks == (1, 1) and kind == "period")  # it may have begun, as a month may
        if ranks[0] == 3 and ranks[1] < 3 and start <= stop:  # `from Friday to June 30`
            return start, stop
        if first.get("weekday", -1) == last.get("weekday") and ranks == (3, 3) and has_clock(first):
            return start, start
        if follows_last:
            return calendar.days(first, stop[1], past=True), stop
        return start, calendar.days(last, start[0], past=False)


def _is_twelve_in_the_morning(frame: Frame) -> bool:
    return frame.get("hour") == 12 and frame.get("high") == 12 and frame.keys().isdisjoint(("meridiem", "named"))


def _gap(start: timedelta, stop: timedelta) -> timedelta:
    return (stop - start) % _DAY or _DAY
