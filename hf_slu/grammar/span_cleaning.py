"""One spelling for every span, so that the grammars need not know about case, scripts of digits or punctuation."""

import unicodedata

import regex

# Far above any real value, and low enough to bound the work of every pattern that follows.
MAX_SPAN_LENGTH = 200
HEDGES = r"about|around|approx\.?|approximately|roughly|exactly|precisely|just|only|maybe|perhaps|say|like|~"

_PUNCTUATION = str.maketrans(
    dict.fromkeys("−–—‐‑", "-") | dict.fromkeys("’‘`", "'") | {"⁄": "/", "٫": ".", "٬": ",", "。": "."}
)
_OPENING = regex.compile(rf"^(?:(?:{HEDGES})(?:,? |(?<=~)))+")
_CLOSING = regex.compile(r"(?:,? (?:please|or so|exactly|sharp|only|on the dot)|[ -]?(?<=[\d -]|[ap]m|noon)ish)+$")


def clean_span(text: str) -> str:
    """Lower case, ASCII digits and single spaces, without the hedges and punctuation at either end."""
    # Without the space, NFKC would turn 1½ into 11/2 and 10² into 102.
    text = unicodedata.normalize("NFKC", regex.sub(r"(?=\p{No})", " ", text))
    text = text.replace("İ", "i").lower().translate(_PUNCTUATION)
    # `regex` may know digits that this Python does not, and that `int` would refuse.
    text = regex.sub(r"\p{Nd}", lambda digit: str(unicodedata.decimal(digit[0], "\ufffd")), text)
    text = " ".join(regex.sub(r"[\p{Cf}\p{Cs}]", "", text).split())
    # A full stop after a digit stays: it makes an ordinal in many languages.
    text = regex.sub(r"^[\"“«(¿¡' ]+|(?:[\"”»)?!,;' ]|(?<!\d)\.)+$", "", text)
    return _CLOSING.sub("", _OPENING.sub("", text))
