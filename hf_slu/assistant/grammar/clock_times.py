"""The times of day that a spoken clock time may mean, such as 03:00 and 15:00 for `at 3`.

A time is counted from the start of its day, and passes 24 hours late in that day's night.
"""

from datetime import timedelta

from hf_slu.assistant.grammar.rule_trie import Frame

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
NOON = 12
_HOURS_OF_MERIDIEM = {"am": {*range(12), *range(24, 30)}, "pm": set(range(12, 24))}
_END_OF_EVENING = 25  # only a word for the night allows later hours


def possible_times(frame: Frame, usual_hours: tuple[int, int] | None) -> list[timedelta]:
    """The times that a frame with an `hour` may mean, with the one that is written first. Raises ValueError for none.

    `usual_hours` choose between the morning and the afternoon where nothing in the frame does.
    """
    minutes = frame.get("minute", 0)
    if "back" in frame:  # `ten to six`
        minutes = -minutes
    if "halfway" in frame:  # `halb acht` is 7:30
        minutes -= 30
    if frame["hour"] == 24 and minutes > 0 and "named" not in frame:
        raise ValueError
    past_the_hour = timedelta(minutes=minutes, seconds=frame.get("second", 0))
    if "meridiem" in frame or "low" in frame:
        return [_qualified_hour(frame, is_before_hour=minutes < 0) * HOUR + past_the_hour]

    times = [hour * HOUR + past_the_hour for hour in _bare_hours(frame, is_before_hour=minutes < 0)]
    if not usual_hours:
        return times
    opens, closes = usual_hours
    open_for = (closes - opens) % 24 * HOUR or DAY
    return [time for time in times if (time - opens * HOUR) % DAY <= open_for] or times


def is_twelve_in_the_morning(frame: Frame) -> bool:
    return frame.get("hour") == 12 and frame.get("high") == NOON and frame.keys().isdisjoint(("meridiem", "named"))


def _bare_hours(frame: Frame, is_before_hour: bool) -> list[int]:
    """The hours of a time with no am or pm, and no part of the day."""
    hour: int = frame["hour"]
    is_ambiguous = 0 < hour <= 12 and not frame.get("padded") and "named" not in frame
    if is_before_hour:  # ten to one is 12:50, as it is written
        hour = {0: 24, 1: 13}.get(hour, hour)
    if not is_ambiguous:
        return [hour]
    return [hour, 1 if hour == 13 else hour + 12]


def _qualified_hour(frame: Frame, is_before_hour: bool) -> int:
    """The hour of a time with am or pm, a part of the day, or both."""
    hour: int = frame["hour"]
    meridiem = frame.get("meridiem")
    if 12 < hour < 24 and meridiem != "am" and frame.get("high", 24) > NOON:
        return hour
    if hour == 12 and meridiem == "pm" and frame.get("high", 0) > _END_OF_EVENING:
        return 24  # `12 pm at night` is wrong by the book, but nobody means noon
    if is_twelve_in_the_morning(frame) and not is_before_hour:
        if "twelve" not in frame:
            raise ValueError
        return int(frame["twelve"])
    if hour == 1 and is_before_hour and "halfway" in frame and frame.get("twelve") == NOON:
        return 13  # `halb eins vormittags` is half past that twelve

    hours = {hour} if hour > 12 or "named" in frame else {hour % 12, hour % 12 + 12, hour % 12 + 24}
    if meridiem:
        hours &= _HOURS_OF_MERIDIEM[meridiem]
    if "low" in frame:
        low, high = frame["low"], frame["high"]
        if is_before_hour:  # `quarter to twelve in the morning` counts back from noon
            low = max(low, 1)
            high += 1
        hours.intersection_update(range(low, high))
    return min(hours)
