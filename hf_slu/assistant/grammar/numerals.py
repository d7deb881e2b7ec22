"""Numbers: what a token of digits may be, and how number words add up."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from hf_slu.assistant.grammar.rule_trie import Frame

Number = int | Fraction
Cell = dict[str, list[tuple[int, Frame]]]  # of a chart: for each key, the end and the frame of all that begins here
Reading = tuple[str, Frame]  # a symbol's key, and its features

MAX_PHRASE = 40  # tokens; this makes the cost of parsing linear
NUMBER_KEYS = frozenset({"<numeral", "<figure", "<scale", "<rank"})  # what a spelled number is made of
SEEN_BY_NUMBERS = ("<joiner", "<unit", "<cent")  # what else `spelled_numbers` looks for

_CLOCK = re.compile(r"(?P<hour>\d\d?)(?P<mark>[:.]?)(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?")
_CLOCK_SYMBOLS = {":": "<digital", ".": "<dotted", "": "<compact"}
_COMPACT_DATE = re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)")
_DOTTED_DATE = re.compile(r"(\d\d?|\d{4})\.(\d\d?)(?:\.(\d\d?|\d{4}))?")
# For each decimal mark, a whole part in groups: 1,200,000 or the Indian 12,00,000; and 1.200.000.
_GROUPED = {".": r"[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}", ",": r"[1-9]\d{0,2}(?:\.\d{3})+"}
_MOST_DIGITS = 30  # far past any value that JSON can hold
_LARGEST_JSON_INTEGER = 2**53  # past it, readers of JSON start to round
_ARITHMETIC_FEATURES = frozenset({"tens", "thousands", "per", "plus", "times", "after", "sign"})
_MULTIPLYING_RANKS = (100, 1000, 10**6)  # `two hundredth`
_DOZEN = 12


def digit_readings(token: str, decimal_marks: str) -> Iterator[Reading]:
    """What a token of digits may be. `root.toml` lists these symbols as the engine's own."""
    if len(token) > _MOST_DIGITS or not token.isascii():
        return
    if token.isdigit() and len(token) <= 2:  # most tokens are, and can be nothing else
        yield "<figure", {"n": int(token)}
        yield "<digits", {"n": int(token)}
        if len(token) == 2:
            yield "<digits2", {"n": int(token)}
        return
    if ":" not in token and (number := written_number(token, decimal_marks)) is not None:
        yield "<figure", {"n": number}
        if re.fullmatch(r"\d{3}([.,]\d+)?", token):
            yield "<digits3", {"n": number}
    if token.isdigit():
        yield "<digits", {"n": int(token)}
        if len(token) == 4:
            yield "<digits4", {"n": int(token)}
    yield from _clock_readings(token)
    if re.fullmatch(r"\d+,\d\d", token):
        yield "<with_cents", {"n": written_number(token, ",")}
    yield from _date_readings(token)


def _clock_readings(token: str) -> Iterator[Reading]:
    match = _CLOCK.fullmatch(token)
    if not match or int(match["hour"]) > 24:
        return
    clock: Frame = {name: int(match[name] or 0) for name in ("hour", "minute", "second")}
    if token.startswith("0"):
        clock["padded"] = True
    if not match["mark"]:
        clock["compact"] = True
    yield _CLOCK_SYMBOLS[match["mark"]], clock


def _date_readings(token: str) -> Iterator[Reading]:
    if match := _COMPACT_DATE.fullmatch(token):
        yield "<compact_date", {name: int(digits) for name, digits in match.groupdict().items()}
    if not (match := _DOTTED_DATE.fullmatch(token)):
        return
    first, second, third = match.groups()
    if len(first) == 4:
        day = {"day": int(third)} if third else {"vague": True}
        yield "<dotted_date", {"year": int(first), "month": int(second), **day}
    elif not third:
        yield "<dotted_pair", {"former": int(first), "latter": int(second)}
    elif len(third) > 1:
        year_feature = "year" if int(third) > 99 else "short_year"
        yield "<dotted_date", {"former": int(first), "latter": int(second), year_feature: int(third)}


def written_number(token: str, decimal_marks: str) -> Number | None:
    """`1,500` is grouped unless a comma is the only decimal mark. `2.5` and `1.200,50` can be meant in one way only."""
    if token.isdigit():
        return int(token)
    token = re.sub(r"'(?=\d{3}(?!\d))", "", token)  # the Swiss 1'200
    # Pairs of a decimal mark and a pattern for the whole part, with the language's own ways first.
    forms = [(mark, _GROUPED[mark]) for mark in decimal_marks]
    forms += [(mark, r"\d*") for mark in decimal_marks + "."]
    forms += _GROUPED.items()
    for mark, whole_part in forms:
        if match := re.fullmatch(rf"({whole_part})(?:[{mark}](\d+))?", token):
            digits = re.sub(r"\D", "", match[1])
            return _simplest(Fraction(f"{digits}.{match[2] or 0}"))
    return None


class _NumberWord(NamedTuple):
    end: int
    value: Number


class _Term(NamedTuple):
    """`two thousand three hundred five` is the sum of three terms."""

    value: Number
    room: Number  # only a smaller number may be added to it


def spelled_numbers(chart: Sequence[Cell], start: int, elides: bool) -> Iterator[tuple[str, int, Frame]]:
    """The key, end and frame of the longest numeral, cardinal and ordinal that begin at a token.

    With `elides`, as in Chinese, `two hundred five` is 250.
    """
    if numeral := _longest(chart[start], "<numeral"):
        yield "<whole_numeral", numeral.end, {"n": numeral.value}
    terms: list[_Term] = []
    cardinals: list[tuple[int, Frame]] = []  # the number as it stood after each term, with its end
    ordinal: _NumberWord | None = None
    position = start
    while position - start <= MAX_PHRASE:
        room = terms[-1].room if terms else 10**_MOST_DIGITS
        joiner = _longest(chart[position], "<joiner") if terms and room else None
        cell = chart[joiner.end if joiner else position]
        numeral = _longest(cell, "<numeral", "<figure")
        scale = _longest(cell, "<scale")
        total = _sum(terms)

        if rank := _longest(cell, "<rank"):
            if rank.value < room:
                ordinal = _NumberWord(rank.end, total + rank.value)
            elif rank.value in _MULTIPLYING_RANKS and total < rank.value:
                ordinal = _NumberWord(rank.end, total * rank.value)

        if scale and not (numeral and numeral.end > scale.end) and not (joiner and scale.value > 10):
            # A scale multiplies the smaller terms before it.
            position, size = scale
            larger = [term for term in terms if term.room >= size]
            count = _sum(terms[len(larger) :]) if len(larger) < len(terms) else 1
            del cardinals[len(larger) :]
            if larger and count * size >= larger[-1].room:  # `two thousand and three thousand` is two numbers
                break
            terms = [*larger, _Term(count * size, size if size % 10 == 0 else 0)]
            cardinals.append((position, {"n": _simplest(_sum(terms)), "scale": size}))
        elif numeral and (0 < numeral.value < room or not terms):
            position, value = numeral
            is_elided = elides and terms and not joiner and value < 10
            cardinals.append((position, {"n": total + (value * room // 10 if is_elided else value)}))
            is_word_for_hundreds = "<figure" not in cell and value and value % 100 == 0  # `doscientos`
            terms.append(_Term(value, 100 if is_word_for_hundreds else 0))
        else:
            break

    if cardinals:
        end, frame = cardinals[-1]
        # The `twenty` of `twenty first` is no number, unlike that of `twenty second`.
        if not (ordinal and ordinal.end > end and {"<unit", "<cent"}.isdisjoint(chart[ordinal.end - 1])):
            yield "<n", end, frame
    if ordinal and ordinal.value.denominator == 1:
        yield "<nth", ordinal.end, {"n": ordinal.value}


def _longest(cell: Cell, *keys: str) -> _NumberWord | None:
    if cell.keys().isdisjoint(keys):
        return None
    words = (_NumberWord(end, frame.get("n", 0)) for key in keys for end, frame in cell.get(key, ()))
    return max(words, default=None)


def _sum(terms: Sequence[_Term]) -> Number:
    return sum(term.value for term in terms)


def _simplest(number: Number) -> Number:
    return int(number) if number.denominator == 1 else number


def with_arithmetic_done(frame: Frame) -> Frame | None:
    """Folds the features that ask for arithmetic into `n`. A division by zero gives None."""
    if _ARITHMETIC_FEATURES.isdisjoint(frame):
        return frame
    if frame.get("per") == 0:
        return None
    number = Fraction(frame.pop("n", 0), frame.pop("per", 1))
    number += 10 * frame.pop("tens", 0) + 1000 * frame.pop("thousands", 0) + frame.pop("plus", 0)
    # The half is of the scale in `a million and a half`, but not in `a hundred and a half`.
    scale = frame.get("scale", 1)
    number += frame.pop("after", 0) * (scale if scale > 100 or scale == _DOZEN else 1)
    if "times" in frame:
        frame["scale"] = factor = frame.pop("times")
        if factor >= 1000 and number >= 10 * factor:  # in `2 million 500k`, the `k` is not of the whole number
            frame["vague"] = True
        number *= factor
    frame["n"] = _simplest(number * frame.pop("sign", 1))
    return frame


def decimal_part(frame: Frame) -> Frame:
    """The fraction whose first digits after the point are `head`, and whose others are those of `tail`."""
    return {"n": Fraction(frame["head"] + frame.get("tail", 0), 10 ** len(str(frame["head"])))}


def json_number(number: Number) -> int | float | None:
    """The number as JSON holds it, or None if it is too large for that."""
    if not -_LARGEST_JSON_INTEGER <= number <= _LARGEST_JSON_INTEGER:
        return None
    return int(number) if number.denominator == 1 else float(number)
