"""Numbers and ordinals."""

from fractions import Fraction

import regex

from hf_slu.grammar.spelled_numbers import NUMBER, SPELLED_LANGUAGES, to_digits, to_quantities
from hf_slu.languages.language_conventions import Conventions

MINUS = r"-|(?:minus|negative|moins|menos|meno|минус|eksi) "

# What is counted is an open class, so these list the words that would make the number alone a wrong answer.
_CHANGES_MEANING = regex.compile(
    r"\b(?:or|to|and|not|no|none|nor|but|except|between|than|more|less|fewer|over|under|above|below|least|most|plus"
    r"|minus|negative|few|several|many|some|half|halves|quarters?|thirds|\w+[^n]ths|tenths|sevenths|point|double|triple"
    r"|twice|squared|cubed|odd|something|last|next|before|after|every|other|another|am|pm|hundreds?|thousands?|dozens?"
    r"|tens|\w*illions?|mil|lakhs?|crores?|max|maximum|minimum|almost|nearly|sub|penultimate|[ap]\.m)\b"
    r"(?<!months|baths|booths|lengths|cloths)"
)
_FOREIGN_SCALE = regex.compile(
    r"m[iy]l|mio|mrd|mia|bil|du[tzs]|do[uczs]|dú|halb|halv|half|demi|me[dzi]|quart|cuart|terc"
)
_COUNTERS = r"[个個人位名명개]|kişi|tane|человека?|штук[иа]?"
_WORDS = r"\p{L}[\p{L}'.-]*(?: \p{L}[\p{L}'.-]*)*"
_ATTACHED_UNIT = r"%|°[cf]?|x|[kmc]?[gl]|[kmc]m|[kmgt]b|lbs?|oz|ft|mph|kph|pp|ppl|pax|pcs"
_SIGNED = rf"(?:(?P<minus>{MINUS})|\+|plus )?(?P<number>{NUMBER}|\d+/[1-9]\d*)"
_ENGLISH = regex.compile(
    rf"(?:(?P<words>{_WORDS}) )??[#x]?{_SIGNED}(?: ?(?:{_ATTACHED_UNIT}))?(?:[ -](?P<words>{_WORDS}))?"
)
_FOREIGN = regex.compile(rf"{_SIGNED}(?: ?(?:{_ATTACHED_UNIT}|{_COUNTERS})| (?P<word>\p{{L}}+))?")
_IDIOMS = {"a": "1", "an": "1", "single": "1", "a single": "1", "once": "1", "twice": "2", "thrice": "3", "none": "0"}
_IDIOMS |= {"a pair": "2", "half": "0.5", "a half": "0.5", "1 half": "0.5", "a quarter": "0.25", "1 quarter": "0.25"}
_IDIOMS |= {"3 quarters": "0.75", "nil": "0"}
_ENGLISH_ORDINAL = regex.compile(
    rf"(?:(?P<words>{_WORDS}) )?#?(?P<number>\d+)(?:(?:st|nd|rd|th)(?: 1)?|\.)?(?: (?P<words>{_WORDS}))?"
)
_FOREIGN_ORDINAL = regex.compile(
    r"(?:(?:der|die|das|de[nmt]?|het|le|la|el|il|o|a) |第|제)?(?P<number>\d+)"
    r"(?:\.?[oaºª°]?|e|er|re|ère|[eè]me|ste|de|-?(?:[ыоиа]?[йяе]|го)|'?[ıiuü]?nc[ıiuü]|番目|번째|个)"
)


def json_number(number: Fraction) -> int | float | None:
    """None past 2**53, where readers of JSON start to round whole numbers."""
    if abs(number) > 2**53:
        return None
    return int(number) if number.denominator == 1 else float(number)


def read_number(text: str, conventions: Conventions) -> int | float | None:
    text = regex.sub(r"\bgrand (?=\p{L})(?!and\b)", "", text)  # one grand piano
    text = to_quantities(text, conventions).removesuffix(".")
    if conventions.is_english:
        text = regex.sub(rf"^({NUMBER})( degrees?)? below(?: 0)?$", r"-\1", _IDIOMS.get(text, text))
        match = _ENGLISH.fullmatch(regex.sub(r"^no\. ?(?=\d)", "", text))
        if not match or not _harmless(match):
            return None
    else:
        if not (match := _FOREIGN.fullmatch(text)):
            return None
        # In a language whose number words are unknown, the word after the digits may be one.
        if match["word"] and (conventions.language not in SPELLED_LANGUAGES or _FOREIGN_SCALE.match(match["word"])):
            return None
    return json_number(Fraction(match["number"]) * (-1 if match["minus"] else 1))


def read_ordinal(text: str, conventions: Conventions) -> int | float | None:
    if conventions.is_english:
        # Left to text2num, `the twentieth one` could become one number.
        match = _ENGLISH_ORDINAL.fullmatch(to_quantities(regex.sub(r"(?<=st|nd|rd|th) one$", "", text), conventions))
        if match and not _harmless(match):
            return None
    else:
        match = _FOREIGN_ORDINAL.fullmatch(to_digits(text, conventions))
    return json_number(Fraction(match["number"])) if match and int(match["number"]) else None


def _harmless(match: regex.Match[str]) -> bool:
    return not any(_CHANGES_MEANING.search(words) for words in match.captures("words"))
