"""What kind of date or time a frame speaks of, told from the features that it has."""

from enum import IntEnum

from hf_slu.assistant.grammar.rule_trie import Frame

_STEPS = ("day_step", "week_step", "month_step", "quarter_step", "year_step")
_FIXING_THE_DAYS = {"year", "short_year", "length", "base", "now", "toward", *_STEPS}
_WITHIN_A_YEAR = {"month", "former", "quarter", "week", "easter"}
_OF_THE_CALENDAR = {*_FIXING_THE_DAYS, *_WITHIN_A_YEAR, "day", "weekday", "weekend"}
_OF_ONE_DAY = {"edge", "day", "former", "weekday", "day_step", "length", "now", "easter"}
_CENTURIES = (19, 20)  # as hours, so that `1930` may be a time or a year


class Unsaid(IntEnum):
    """How much a date leaves to be chosen."""

    NOTHING = 0  # `3 May 2030`, `tomorrow`
    YEAR = 1  # `3 May`
    MONTH = 2  # `the 3rd`
    WEEK = 3  # `Friday`


def unsaid(frame: Frame) -> Unsaid:
    if not _FIXING_THE_DAYS.isdisjoint(frame):
        return Unsaid.NOTHING
    if not _WITHIN_A_YEAR.isdisjoint(frame):
        return Unsaid.YEAR
    return Unsaid.MONTH if "day" in frame else Unsaid.WEEK


def has_days(frame: Frame) -> bool:
    return not _OF_THE_CALENDAR.isdisjoint(frame)


def has_clock(frame: Frame) -> bool:
    return "hour" in frame or "timed" in frame or "now" in frame


def is_day_or_month(frame: Frame) -> bool:
    """Whether it can be a date. A month stands for its first day, but a week or `the rest of May` is only a period."""
    if "reach" in frame or "rest" in frame:
        return False
    is_day = "rolling" not in frame and not _OF_ONE_DAY.isdisjoint(frame)
    return is_day or (_has_month(frame) and "place" not in frame and "so_far" not in frame)


def _has_month(frame: Frame) -> bool:
    return "month" in frame or "month_step" in frame


def checked_range(frame: Frame) -> Frame | None:
    """A range with its certainty, or None if its ends are not of a kind.

    It is as certain as the more certain of its ends, unless one of them needs a slot.
    """
    ends = [frame[name] for name in ("first", "last") if name in frame]
    if len(ends) == 2 and not any("extent" in end for end in ends):
        first, last = ends
        if not (_goes_with(first, last) and _goes_with(last, first)):
            return None
    moments = [end for end in ends if end.keys().isdisjoint(("extent", "bare_day", "now"))]
    needs = {end.get("needs", "at" if "loose" in end else None) for end in moments}
    if "slot" in needs or (len(moments) == 1 and not needs <= {"at", None}):
        return frame | {"needs": "slot"}
    if needs and None not in needs:
        return frame | {"loose": True}
    return frame


def _goes_with(end: Frame, other: Frame) -> bool:
    """Whether a phrase can be one end of a range that has this other end."""
    if "bare_day" in end and not ("day" in other and _has_month(other) and not has_clock(other)):
        return False  # a bare number is a day only as in `3 to 7 May`
    if end.get("needs") == "in" and unsaid(other) != Unsaid.NOTHING:
        return False  # `June-2019`
    if "compact" in end and "bare" in end and end["hour"] in _CENTURIES and "compact" not in other:
        return False
    if has_days(end):
        return True
    return has_clock(end) == has_clock(other) and (has_clock(other) or "low" in other)
