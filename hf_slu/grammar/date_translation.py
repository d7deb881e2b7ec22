"""Dates, times and durations in other languages, put into English with dateparser's dictionaries.

Only its translation is used. Its parser guesses (`32. März` is a day in 2032, and `18 Uhr` is the 18th), so the English
goes through the same grammar as any other.
"""

from functools import lru_cache
from typing import Any

import regex

from hf_slu.grammar.calendar_dates import MONTHS
from hf_slu.grammar.spelled_numbers import to_digits
from hf_slu.languages.language_conventions import Conventions
from hf_slu.languages.typed_libraries import library

# Articles and prepositions that its dictionaries lack or misread (German `am` is not a.m.).
_HARMLESS = {
    "de": r"am|de[nmr]|für",
    "es": r"el|(?:a )?las?(?! mañana)|para|durante",
    "fr": r"pour|pendant|ce",
    "it": r"il|per",
    "nl": r"op|voor(?= \d+ \p{L})(?<=^voor)",
    "pt": r"n[ao]|para|durante",
    "tr": r"günü|saat(?= \d)(?<!\d saat)",
}
# It drops or misreads the words that mark a number as an hour.
_MARKED_HOURS = [
    ("de", r"(?<![\d:.])(\d\d?)(?:\.(\d\d))? uhr\b(?: (\d\d)\b)?", lambda m: f"{m[1]}:{m[2] or m[3] or '00'}"),
    ("de es it nl pt tr", r"\b(?:um|a las?|alle|às|om|saat) (\d\d?)$", lambda m: f"{m[1]}:00"),
    ("fr", r"(?<!(?:dans|y a) .*|[\d.,])(\d\d?) ?(?:heures?|h)\b(?: (\d\d)\b)?", lambda m: f"{m[1]}:{m[2] or '00'}"),
    ("zh", r"(\d\d?)[点點](?:(半)|(\d\d)分?|钟)?", lambda m: f" {m[1]}:{'30' if m[2] else m[3] or '00'}"),
]
_EAST_ASIAN_DATE = regex.compile(r"(?:(\d{4})[年년] ?)?(1[0-2]|0?[1-9])[月월] ?(\d\d?)[日号號일]")
_NEAR_DAYS = {"0 day ago": "today", "in 1 day": "tomorrow", "1 day ago": "yesterday"}
_NEAR_DAYS |= {"in 2 day": "day after tomorrow", "2 day ago": "day before yesterday"}


def to_english(text: str, conventions: Conventions, *, duration: bool = False) -> str | None:
    """None unless every word is known: one that is left over may look English, as Dutch `half acht` (7:30) does."""
    text, day = to_digits(text, conventions), ""
    if duration and regex.fullmatch(r"\d+h\d\d", text):
        return text
    if not duration:
        for languages, pattern, replacement in _MARKED_HOURS:
            if conventions.language in languages.split():
                text = regex.sub(pattern, replacement, text).strip()
        if match := _EAST_ASIAN_DATE.match(text):
            text, day = text[match.end() :].strip(), f"{match[3]} {MONTHS[int(match[2]) - 1]} {match[1] or ''}"
    if conventions.language in _HARMLESS:
        text = regex.sub(rf"\b(?:{_HARMLESS[conventions.language]})(?: |$)", "", text).strip()
    text = regex.sub(r"(?<=\d),(?=\d\d?\b)", ".", text)
    if regex.search(r"(?!(?<=\d)t\d)\p{L}", text):
        if (english := _translated(text, conventions)) is None:
            return None
        text = english
    return " ".join(f"{day} {text}".split())


def _translated(text: str, conventions: Conventions) -> str | None:
    locale, settings = _dictionary(conventions.code), library("dateparser.conf").settings
    if locale is None or not locale.is_applicable(text, settings=settings):
        return None
    english = " ".join(locale.translate(text, settings=settings).split())
    # It has the same English for `next week` as for `in a week`, and for `tomorrow` as for `in one day`.
    for meaning, phrases in locale.info.get("relative-type", {}).items():
        if any(phrase.lower() in text for phrase in phrases):
            if meaning in _NEAR_DAYS:
                english = english.replace(meaning, _NEAR_DAYS[meaning])
            elif meaning in english and (period := regex.search(r"[01] (week|month|year)", meaning)):
                step = "this" if meaning[0] == "0" else "next" if meaning.startswith("in") else "last"
                english = english.replace(meaning, f"{step} {period[1]}")
    return english.replace("0 second ago", "now") if english.startswith("0") else english


@lru_cache(maxsize=64)
def _dictionary(code: str) -> Any:
    loader = library("dateparser.languages.loader").default_loader
    language = code.partition("-")[0]
    for name in (code, {"no": "nb"}.get(language, language)):
        try:
            return loader.get_locale(name)
        except ValueError:
            continue
    return None
