"""Rewrites the numbers in a span as plain digits: `two and a half thousand pounds` becomes `2500 pounds`.

text2num reads the words. This adds what it lacks: separators, fractions, `a dozen`, and digits mixed with words.
"""

from decimal import Decimal
from functools import lru_cache

import regex

from hf_slu.languages.language_conventions import Conventions
from hf_slu.languages.typed_libraries import library

NUMBER = r"[0-9]+(?:\.[0-9]+)?"
SPELLED_LANGUAGES = frozenset({"da", "de", "en", "es", "fr", "it", "nl", "pt"})

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "k": 10**3, "grand": 10**3, "lakh": 10**5}
_SCALES |= {"million": 10**6, "crore": 10**7, "billion": 10**9, "bn": 10**9, "trillion": 10**12}
_LARGE = "|".join(name for name in _SCALES if name != "hundred")
# Kept from text2num, which would read `1.5 million` as two numbers, `hundreds` as 100 and `seconds` as an ordinal.
_WITHHELD = regex.compile(rf"(\b(?:(?:{_LARGE})s?|(?<=\d )hundred|hundreds|tens|seconds|thirds?(?<=\w \w+s))\b)")
_TERM = rf"(?P<count>{NUMBER}) ?(?P<scale>{'|'.join(_SCALES)})(?:(?<=lakh|crore|illion)s)?\b"
_SCALED = regex.compile(rf"(?<![\d.,]){_TERM}(?:,? (?:and )?{_TERM})*(?: (?:and )?(?P<rest>{NUMBER}))?")
_BEFORE_WORDS = [
    (r"(?<=\p{L})-(?=\p{L})", " "),
    (r"\bo ?'? ?clock\b", "o'clock"),
    (r"(?<=\d) (?=(?:st|nd|rd|th)\b)", ""),
    (r"(?<=\bpoint )oh\b", "zero"),
    (r"(?<=\d) point (?=\d)", "."),
    (r"\b(a|one|\d+) second\b", r"\1 seconds"),
    (r"\b(?:a )?couple(?: of)?\b", "two"),
    (r"(?<!\b(?:half|of) )\ba hundred\b", "one hundred"),
    (r"(?:^|(?<=\b(?:minus|negative) ))point\b", "zero point"),
]
_AFTER_WORDS = [
    (r"(?<![\d.])(\d+) (?:and )?(?:(?:a|1) half|1/2)\b(?!/)", r"\1.5"),
    (r"(?<![\d.])(\d+) and half\b", r"\1.5"),
    (r"(?<![\d.])(\d+) (?:and (?:a|1) quarter|(?:and )?1/4)\b(?!/)", r"\1.25"),
    (r"(?<![\d.])(\d+) (?:and 3 quarters|(?:and )?3/4)\b(?!/)", r"\1.75"),
    (rf"\b(?:a )?half(?: (?:of )?an?\b|(?= (?:{_LARGE})\b))", "0.5"),
    (r"\b3 quarters of an?\b", "0.75"),
    (rf"\b(?:a |1 )?quarter(?: of an?\b|(?= (?:{_LARGE})\b))", "0.25"),
    (rf"(?:^|\ba )(?=(?:{_LARGE})\b)(?!k\b)", "1 "),
]


def to_digits(text: str, conventions: Conventions) -> str:
    """The span with its number words as digits. Ordinals keep a suffix, and separate numbers stay apart."""
    if conventions.language not in SPELLED_LANGUAGES or not regex.search(r"\p{L}|/", text):
        return text
    convert = library("text_to_num").alpha2digit
    if not conventions.is_english:
        return convert(regex.sub(r"\beine\b", "ein", text), conventions.language, 0)
    for pattern, replacement in _BEFORE_WORDS:
        text = regex.sub(pattern, replacement, text)
    pieces = _WITHHELD.split(text)
    pieces[::2] = [convert(piece, "en", 0) for piece in pieces[::2]]
    text = "".join(pieces)
    for pattern, replacement in _AFTER_WORDS:
        text = regex.sub(pattern, replacement, text)
    return _SCALED.sub(_multiplied, text)


def _multiplied(match: regex.Match[str]) -> str:
    terms = zip(match.captures("count"), match.captures("scale"), strict=True)
    total, ceiling = Decimal(0), Decimal("Infinity")
    for count, scale in [*((Decimal(count), _SCALES[name]) for count, name in terms), (Decimal(match["rest"] or 0), 1)]:
        # `two thousand and three thousand` is two numbers.
        if count * scale >= ceiling:
            return match[0]
        total, ceiling = total + count * scale, Decimal(scale)
    return f"{total.normalize():f}"


def to_quantities(text: str, conventions: Conventions) -> str:
    """As `to_digits`, and with no separators but a decimal point. Not for dates, whose dots and commas matter."""
    text = regex.sub(r"(?<![\w.,])\.(?=\d)", "0.", text)
    text = regex.sub(r"(?<![\d.,])\d{1,3}(?:[ ']\d{3})+(?!\d)", lambda match: regex.sub("[ ']", "", match[0]), text)
    text = regex.sub(r"\d+(?:[.,]\d+)+", lambda match: _without_separators(match[0], conventions), text)
    if conventions.is_english:
        return to_digits(text, conventions)
    for word, scale in _scale_words(conventions.locale).items():
        text = regex.sub(
            rf"(?<![\d.,])({NUMBER}) ?{regex.escape(word)}(?![\p{{Latin}}\p{{Cyrillic}}\d])",
            lambda match, scale=scale: f"{(Decimal(match[1]) * scale).normalize():f}",
            text,
        )
    spelled = to_digits(text, conventions)
    return spelled if regex.search(r"\d,\d", text) else regex.sub(r"(?<=\d),(?=\d)", ".", spelled)


def _without_separators(digits: str, conventions: Conventions) -> str:
    own = "," if conventions.decimal_mark == "," else "."
    # The other mark is accepted where the language's own cannot be meant: `2.5` in German, `1.200,50` in English.
    for mark in (own, "." if own == "," else ","):
        group = r"\." if mark == "," else ","
        grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
        plain = "" if mark == "," != own else r"|\d+"  # in English, `3,5` may be a list
        if match := regex.fullmatch(rf"({grouped}{plain})(?:[{mark}](\d+))?", digits):
            return regex.sub(r"\D", "", match[1]) + (f".{match[2]}" if match[2] else "")
    return digits


@lru_cache(maxsize=64)
def _scale_words(locale: str) -> dict[str, int]:
    """CLDR's words for thousands and above, such as `тысяч` and `万`, longest first."""
    words: dict[str, int] = {}
    for power in range(3, 13):
        for count in (1, 2, 5):
            written = library("babel.numbers").format_compact_decimal(
                count * 10**power, format_type="long", locale=locale
            )
            if match := regex.fullmatch(rf"{count}\s?([\p{{L}}\p{{M}}]+)", written):
                words.setdefault(match[1].lower(), 10**power)
    return dict(sorted(words.items(), key=lambda item: -len(item[0])))
