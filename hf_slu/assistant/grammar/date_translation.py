"""For languages with no file: dates, times and durations put into English with dateparser's dictionaries.

Only its translation is used. Its parser guesses (`32. März` is a day in 2032, and `18 Uhr` is the 18th).
"""

import unicodedata
from functools import lru_cache
from typing import Any

import regex

from hf_slu.assistant.languages.language_conventions import Conventions
from hf_slu.assistant.languages.language_files import language_data
from hf_slu.assistant.languages.typed_libraries import library

SPELLED_BY_LIBRARY = ("da",)  # those that text2num knows, and that have no file
_NEAR_DAYS = {"0 day ago": "today", "in 1 day": "tomorrow", "1 day ago": "yesterday"}
_NEAR_DAYS |= {"in 2 day": "day after tomorrow", "2 day ago": "day before yesterday"}
_EAST_ASIAN_DATE = regex.compile(r"(?:(\d{4})[年년] ?)?(1[0-2]|0?[1-9])[月월] ?(\d\d?)[日号號일]")


def with_digits(text: str, conventions: Conventions) -> str:
    if conventions.language not in SPELLED_BY_LIBRARY:
        return text
    return str(library("text_to_num").alpha2digit(text.lower(), conventions.language, 0))


def to_english(text: str, conventions: Conventions, prefer_past: bool) -> str | None:
    """None unless every word is known: one that is left over may look English."""
    text, day = " ".join(unicodedata.normalize("NFKC", text).replace("İ", "i").lower().split()).rstrip("?!,;。"), ""
    for pattern, replacement in language_data("root")["before_translation"].get(conventions.language, {}).items():
        text = regex.sub(pattern, replacement, text).strip()
    if match := _EAST_ASIAN_DATE.match(text):
        month = language_data("en")["dates"]["month n=1"][int(match[2]) - 1].partition("|")[0]
        text, day = text[match.end() :].strip(), f"{match[3]} {month} {match[1] or ''}"
    text = regex.sub(r"(?<=\d),(?=\d\d?\b)", ".", text)
    if regex.search(r"(?!(?<=\d)[th]\d)\p{L}", text):
        if (english := _translated(text, conventions, prefer_past)) is None:
            return None
        text = english
    return f"{day} {text}".strip()


def _translated(text: str, conventions: Conventions, prefer_past: bool) -> str | None:
    locale, settings = _dictionary(conventions.code), library("dateparser.conf").settings
    if locale is None or not locale.is_applicable(text, settings=settings):
        return None
    english = " ".join(locale.translate(text, settings=settings).split())
    # It has the same English for `next week` as for `in a week`, and for `tomorrow` as for `in one day`.
    for meaning, phrases in locale.info.get("relative-type", {}).items():
        if said := {phrase.lower() for phrase in phrases if phrase.lower() in text}:
            if meaning in _NEAR_DAYS:
                meant = meaning
                if meaning != "0 day ago" and said <= _two_way_words(conventions):
                    days = regex.sub(r"\D", "", meaning)
                    meant = f"{days} day ago" if prefer_past else f"in {days} day"
                english = english.replace(meaning, _NEAR_DAYS[meant])
            elif meaning in english and (period := regex.search(r"[01] (week|month|year)", meaning)):
                step = "this" if meaning[0] == "0" else "next" if meaning.startswith("in") else "last"
                english = english.replace(meaning, f"{step} {period[1]}")
    return english.replace("0 second ago", "now") if english.startswith("0") else english


def _two_way_words(conventions: Conventions) -> set[str]:
    return set(language_data("root")["two_way_days"].get(conventions.language, ()))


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
