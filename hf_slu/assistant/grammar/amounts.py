"""What a phrase, or one end of a range, comes to as a number, an ordinal, a sum of money or a duration."""

from fractions import Fraction
from typing import TypedDict

from hf_slu.assistant.grammar.numerals import Number, json_number
from hf_slu.assistant.grammar.rule_trie import Frame
from hf_slu.assistant.languages.cldr_words import UNKNOWN_CURRENCY, currencies_of


class Money(TypedDict):
    amount: int | float
    currency: str | None  # a code of ISO 4217


def amount_value(kind: str, frame: Frame, end: str | None, region: str | None) -> int | float | str | Money | None:
    """The value of a phrase, or of the `first` or `last` end of a range, which takes what it lacks from the other."""
    other_end = frame
    if end:
        other_end = frame["last" if end == "first" else "first"]
        frame = frame[end]
    if "vague" in frame:
        return None
    if kind == "duration":
        return str(frame["length"].isoformat())
    number = frame["n"]
    if end == "first" and "scale" not in frame and 0 < number * other_end.get("scale", 0) < other_end["n"]:
        number *= other_end["scale"]  # `2 to 3 million`
    if kind == "money":
        return _money(number, frame, frame if "currency" in frame else other_end, region)
    if kind == "ordinal" and not (number > 0 and number.denominator == 1):
        return None
    return json_number(number)


def _money(number: Number, frame: Frame, with_currency: Frame, region: str | None) -> Money | None:
    """A name that several currencies share means the region's own, or else the first. Two names must agree."""
    codes = with_currency.get("currency", UNKNOWN_CURRENCY).split(",")
    if "also" in with_currency:  # `$5 CAD`
        codes = [code for code in codes if code in with_currency["also"].split(",")]
    if not codes or ("cents" in frame and number.denominator != 1):
        return None
    code = next((code for code in codes if code in currencies_of(region)), codes[0])
    if "small" in with_currency:  # `50 cents`
        number = Fraction(number, 100)
    number += Fraction(frame.get("cents", 0), 100)
    amount = json_number(-number if "negative" in frame else number)
    if amount is None:
        return None
    return {"amount": amount, "currency": None if code == UNKNOWN_CURRENCY else code}
