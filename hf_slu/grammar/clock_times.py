"""Times of day. The text is English, with its numbers in digits."""

from datetime import timedelta

import regex

PART_OF_DAY = r"morning|afternoon|evening|night"

_MARKER = regex.compile(
    rf"(?<!\p{{L}})(?:(?:in the |in |at |this |the )?(?P<marker>{PART_OF_DAY})"
    r"|(?P<marker>[ap])(?:\.? ?m\b\.?|(?<=\d.)$))(?!\p{L})"
)
_HARMLESS = regex.compile(r"^(?:(?:at|for|by|from|since|until|till|about|around|exactly|starting) |@ ?)+")
_HOUR = (
    r"(?:(?P<hour>\d\d?)(?::00)?(?: ?o'? ?clock)?|(?:12 (?:o'? ?clock )?)?(?:at )?(?P<named>noon|mid ?day|midnight))"
)
_MINUTES = r"(?:(?P<minute>\d\d?)(?P<unit> ?min(?:ute)?s?)?|(?:a )?(?P<fraction>quarter|half))"
_FORMS = [
    regex.compile(form)
    for form in (
        _HOUR,
        r"(?P<hour>\d\d?) ?h",
        r"(?P<hour>\d\d?)(?: ?[:.h] ?| )(?P<minute>\d\d)(?::(?P<second>[0-5]\d))?(?: ?(?:h|hrs|hours|o'? ?clock))?",
        r"(?P<hour>\d\d?) oh? (?P<minute>\d)",
        r"(?:oh? )?(?P<hour>\d\d?)(?P<minute>\d\d)(?: ?(?:h|hrs|hours))?",
        r"(?P<hour>12):(?P<minute>\d\d) (?P<named>noon|mid ?day|midnight)",
        rf"{_MINUTES} (?:past|after|(?P<before>to|till?|before|of)) {_HOUR}",
        rf"(?P<fraction>half) {_HOUR}",
    )
]


def parse_clock(text: str) -> timedelta | None:
    """The time since the start of the day. Midnight and the small hours of a night lie past 24 hours."""
    starts_range = text.startswith("from ")
    markers = {match["marker"] for match in _MARKER.finditer(text)}
    text = _HARMLESS.sub("", " ".join(_MARKER.sub(" ", text).replace(",", " ").split())).removesuffix(".")
    if not (match := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        return None
    parts = match.groupdict()
    minute = {"quarter": 15, "half": 30}.get(parts.get("fraction") or "") or int(parts.get("minute") or 0)
    if minute > 59:
        return None
    if parts.get("before"):
        # `5 to 8` is a time, but `3 to 5` and `from 5 to 8` are ranges.
        if parts["minute"] and not parts["unit"] and (starts_range or minute not in (5, 10, 15, 20, 25)):
            return None
        minute = -minute
    if named := parts.get("named"):
        hour: int | None = 24 if named == "midnight" else 12
        if markers & ({"p", "afternoon"} if named == "midnight" else {"a", "evening", "night"}):
            return None
    else:
        hour = _on_24_hour_clock(int(parts["hour"]), minute, markers)
    if hour is None:
        return None
    return timedelta(hours=hour, minutes=minute, seconds=int(parts.get("second") or 0))


def _on_24_hour_clock(hour: int, minute: int, markers: set[str]) -> int | None:
    if hour > 24 or (hour == 24 and minute > 0):
        return None
    if not markers:
        return {0: 24, 1: 13}.get(hour, hour) if minute < 0 else hour  # ten to one is 12:50, as it is written
    if 12 < hour < 24 and markers.isdisjoint({"a", "morning"}):
        return hour
    # Of the readings that the digits allow, those that every marker allows too.
    readings = {hour} if hour > 12 else {hour % 12, hour % 12 + 12, hour % 12 + 24}
    allowed = {
        "a": {*range(12), *range(24, 30)},
        "p": set(range(12, 24)),
        "morning": set(range(1, 13)) if minute < 0 else set(range(12)),
        "afternoon": set(range(12, 22)),
        "evening": set(range(15, 25)),
        "night": set(range(18, 30)),
    }
    if markers >= {"p", "night"} and hour == 12:
        return 24  # wrong by the book, but nobody means noon
    return min(readings.intersection(*(allowed[marker] for marker in markers)), default=None)
