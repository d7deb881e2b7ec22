"""Numbers: what a token of digits may be, and how number words add up."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from hf_slu.assistant.grammar.rule_trie import Frame

Number = int | Fraction
Place = dict[str, list[tuple[int, Frame]]]  # for each key, the end and the frame of all that begins here
NUMBER_KEYS = frozenset({"<numeral", "<figure", "<scale", "<rank"})
SEEN_BY_NUMBERS = ("<joiner", "<unit", "<cent")

_CLOCK = re.compile(r"(\d\d?)([:.]?)([0-5]\d)(?::([0-5]\d))?")
_DOTTED_DATE = re.compile(r"(\d\d?|\d{4})\.(\d\d?)(?:\.(\d\d?|\d{4}))?")
_MOST_DIGITS = 30
_ARITHMETIC = frozenset({"tens", "thousands", "per", "plus", "times", "after", "sign"})


def digit_readings(token: str, decimal_marks: str) -> Iterator[tuple[str, Frame]]:
    """The symbols that `root.toml` lists as the engine's own."""
    if len(token) > _MOST_DIGITS or not token.isascii():
        return
    if len(token) < 3 and token.isdigit():  # most are, and can be nothing else
        yield from ((key, {"n": int(token)}) for key in ("<figure", "<digits", "<digits2")[: len(token) + 1])
        return
    if ":" not in token and (value := written_number(token, decimal_marks)) is not None:
        yield "<figure", {"n": value}
        if re.fullmatch(r"\d{3}([.,]\d+)?", token):
            yield "<digits3", {"n": value}
    if token.isdigit():
        yield "<digits", {"n": int(token)}
        if len(token) == 4:
            yield "<digits4", {"n": int(token)}
    if (match := _CLOCK.fullmatch(token)) and int(match[1]) <= 24:
        clock = {"hour": int(match[1]), "minute": int(match[3]), "second": int(match[4] or 0)}
        clock |= {"padded": True} if token[0] == "0" else {}
        clock |= {} if match[2] else {"compact": True}
        yield "<digital" if match[2] == ":" else "<dotted" if match[2] else "<compact", clock
    if re.fullmatch(r"\d+,\d\d", token):
        yield "<with_cents", {"n": written_number(token, ",")}
    if match := re.fullmatch(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)", token):
        yield "<compact_date", dict(zip(("year", "month", "day"), map(int, match.groups()), strict=True))
    if match := _DOTTED_DATE.fullmatch(token):
        first, second, third = (int(part or 0) for part in match.groups())
        if len(match[1]) == 4:
            yield "<dotted_date", {"year": first, "month": second} | ({"day": third} if match[3] else {"vague": True})
        elif not match[3]:
            yield "<dotted_pair", {"former": first, "latter": second}
        elif len(match[3]) > 1:
            yield "<dotted_date", {"former": first, "latter": second, "year" if third > 99 else "short_year": third}


def written_number(token: str, decimal_marks: str) -> Number | None:
    """`1,500` is grouped unless a comma is the only decimal mark. `2.5` and `1.200,50` can be meant in one way only."""
    if token.isdigit():
        return int(token)
    token = re.sub(r"'(?=\d{3}(?!\d))", "", token)
    groups = {".": r"[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}", ",": r"[1-9]\d{0,2}(?:\.\d{3})+"}
    forms = [(mark, groups[mark]) for mark in decimal_marks] + [(mark, r"\d*") for mark in decimal_marks + "."]
    for mark, whole in [*forms, *groups.items()]:
        if match := re.fullmatch(rf"({whole})(?:[{mark}](\d+))?", token):
            return _simplest(Fraction(re.sub(r"\D", "", match[1]) + f".{match[2] or 0}"))
    return None


def spelled_numbers(chart: Sequence[Place], start: int, elides: bool) -> Iterator[tuple[str, int, Frame]]:
    """The longest cardinal and the longest ordinal from a place. With `elides`, `two hundred five` is 250."""
    terms: list[tuple[Number, Number]] = []  # each with the bound on what may be added to it
    ends: list[tuple[int, Frame]] = []  # the number as it stood after each term
    place, ordinal = start, None
    while True:
        joined = _longest(chart[place], "<joiner") if terms and terms[-1][1] else None
        here, room = chart[joined[0] if joined else place], terms[-1][1] if terms else 10**_MOST_DIGITS
        atom, scale, rank = _longest(here, "<numeral", "<figure"), _longest(here, "<scale"), _longest(here, "<rank")
        total = sum(value for value, _ in terms)
        if rank and rank[1] < room:
            ordinal = (rank[0], {"n": total + rank[1]})
        elif rank and rank[1] in (100, 1000, 10**6) and total < rank[1]:
            ordinal = (rank[0], {"n": total * rank[1]})
        if scale and not (atom and atom[0] > scale[0]) and not (joined and scale[1] > 10):
            place, size = scale
            kept = [term for term in terms if term[1] >= size]
            count = sum(value for value, _ in terms[len(kept) :]) if len(kept) < len(terms) else 1
            if kept and count * size >= kept[-1][1]:  # `two thousand and three thousand` is two numbers
                del ends[len(kept) :]
                break
            terms = [*kept, (count * size, size if size % 10 == 0 else 0)]
            ends[len(kept) :] = [(place, {"n": _simplest(sum(value for value, _ in terms)), "scale": size})]
        elif atom and (0 < atom[1] < room or not terms):
            place, value = atom
            terms.append((value, 100 if "<figure" not in here and value and value % 100 == 0 else 0))
            is_short = elides and len(terms) > 1 and not joined and value < 10
            ends.append((place, {"n": total + (value * room // 10 if is_short else value)}))
        else:
            break
    # The `twenty` of `twenty first` is no number, unlike that of `twenty second`.
    if ends and not (ordinal and ordinal[0] > ends[-1][0] and {"<unit", "<cent"}.isdisjoint(chart[ordinal[0] - 1])):
        yield "<n", *ends[-1]
    if ordinal and ordinal[1]["n"].denominator == 1:
        yield "<nth", *ordinal


def _longest(place: Place, *keys: str) -> tuple[int, Number] | None:
    if place.keys().isdisjoint(keys):
        return None
    return max(((end, frame.get("n", 0)) for key in keys for end, frame in place.get(key, ())), default=None)


def _simplest(number: Number) -> Number:
    return int(number) if number.denominator == 1 else number


def calculated(frame: Frame) -> Frame | None:
    """Does the arithmetic that a rule's features ask for."""
    if _ARITHMETIC.isdisjoint(frame):
        return frame
    if frame.get("per") == 0:
        return None
    scale = frame.get("scale", 1)  # `a million and a half`, but `a hundred and a half`
    number = Fraction(frame.pop("n", 0), frame.pop("per", 1)) + 10 * frame.pop("tens", 0)
    number += (
        1000 * frame.pop("thousands", 0)
        + frame.pop("plus", 0)
        + frame.pop("after", 0) * (scale if scale > 100 or scale == 12 else 1)
    )
    if "times" in frame:
        frame["scale"] = frame["times"]
        if number >= 10 * frame["times"] >= 10_000:  # in `2 million 500k`, the `k` is not of the whole number
            frame["vague"] = True
    frame["n"] = _simplest(number * frame.pop("times", 1) * frame.pop("sign", 1))
    return frame


def decimals(frame: Frame) -> Frame:
    return {"n": Fraction(frame["head"] + frame.get("tail", 0), 10 ** len(str(frame["head"])))}


def json_number(number: Number) -> int | float | None:
    """None past 2**53, where readers of JSON start to round whole numbers."""
    if not -(2**53) <= number <= 2**53:
        return None
    return int(number) if number.denominator == 1 else float(number)
