"""For languages with no file: dates, times and durations put into English with dateparser's dictionaries.

Only its translation is used. Its parser guesses (`32. März` is a day in 2032, and `18 Uhr` is the 18th).
"""

import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any

import regex

from hf_slu.assistant.languages.language_conventions import Conventions
from hf_slu.assistant.languages.language_files import language_data
from hf_slu.assistant.languages.typed_libraries import library

SPELLED_BY_LIBRARY = ("da",)  # the languages that text2num knows, and that have no file
# dateparser has the same English for `tomorrow` as for `in one day`, and for `next week` as for `in a week`.
_NEAR_DAYS = {
    "2 day ago": "day before yesterday",
    "1 day ago": "yesterday",
    "0 day ago": "today",
    "in 1 day": "tomorrow",
    "in 2 day": "day after tomorrow",
}
_NEAR_PERIOD = regex.compile(r"[01] (week|month|year)")
_EAST_ASIAN_DATE = regex.compile(
    r"(?:(?P<year>\d{4})[年년] ?)?(?P<month>1[0-2]|0?[1-9])[月월] ?(?P<day>\d\d?)[日号號일]"
)
_DECIMAL_COMMA = regex.compile(r"(?<=\d),(?=\d\d?\b)")
_LETTER_OF_A_WORD = regex.compile(r"(?!(?<=\d)[th]\d)\p{L}")  # not that of `18h30` or `2030-01-01t10:00`
_DATEPARSER_CODES = {"no": "nb"}


def with_digits(text: str, conventions: Conventions) -> str:
    """The text with its number words as digits, in the languages that need a library for that."""
    if conventions.language not in SPELLED_BY_LIBRARY:
        return text
    return str(library("text_to_num").alpha2digit(text.lower(), conventions.language, 0))


def to_english(text: str, conventions: Conventions, prefer_past: bool) -> str | None:
    """The text in English, or None unless every word is known: one that is left over may look English."""
    text = unicodedata.normalize("NFKC", text).replace("İ", "i").lower()
    text = " ".join(text.split()).rstrip("?!,;。")
    for pattern, replacement in language_data("root")["before_translation"].get(conventions.language, {}).items():
        text = regex.sub(pattern, replacement, text).strip()

    day = ""
    if match := _EAST_ASIAN_DATE.match(text):
        month_patterns = language_data("en")["dates"]["month n=1"]
        month = month_patterns[int(match["month"]) - 1].partition("|")[0]
        day = f"{match['day']} {month} {match['year'] or ''}"
        text = text[match.end() :].strip()

    text = _DECIMAL_COMMA.sub(".", text)
    english = _translated(text, conventions, prefer_past) if _LETTER_OF_A_WORD.search(text) else text
    return None if english is None else f"{day} {english}".strip()


def _translated(text: str, conventions: Conventions, prefer_past: bool) -> str | None:
    locale = _dateparser_locale(conventions.code)
    settings = library("dateparser.conf").settings
    if locale is None or not locale.is_applicable(text, settings=settings):
        return None
    english = " ".join(locale.translate(text, settings=settings).split())
    for meaning, phrases in locale.info.get("relative-type", {}).items():
        said = {phrase.lower() for phrase in phrases if phrase.lower() in text}
        if not said:
            continue
        if meaning in _NEAR_DAYS:
            english = english.replace(meaning, _near_day(meaning, said, conventions, prefer_past))
        elif period := _NEAR_PERIOD.search(meaning):
            english = english.replace(meaning, f"{_step(meaning)} {period[1]}")
    return english.replace("0 second ago", "now") if english.startswith("0") else english


def _near_day(meaning: str, said: set[str], conventions: Conventions, prefer_past: bool) -> str:
    """Some languages have one word for both yesterday and tomorrow, and then the preferred direction decides."""
    two_way_words = language_data("root")["two_way_days"].get(conventions.language, ())
    if meaning != "0 day ago" and said.issubset(two_way_words):
        days = regex.sub(r"\D", "", meaning)
        meaning = f"{days} day ago" if prefer_past else f"in {days} day"
    return _NEAR_DAYS[meaning]


def _step(meaning: str) -> str:
    if meaning.startswith("0"):
        return "this"
    return "next" if meaning.startswith("in") else "last"


@lru_cache(maxsize=64)
def _dateparser_locale(code: str) -> Any:
    loader = library("dateparser.languages.loader").default_loader
    language = code.partition("-")[0]
    for name in (code, _DATEPARSER_CODES.get(language, language)):
        with suppress(ValueError):
            return loader.get_locale(name)
    return None
