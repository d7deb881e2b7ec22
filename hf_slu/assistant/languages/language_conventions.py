"""Language codes, and how each language and region writes numbers and dates, from Unicode's CLDR through Babel."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import regex

from hf_slu.assistant.languages.typed_libraries import library

NO_LOCALE = "root"  # CLDR's name for the data that belongs to no language
_SHOWN = 40  # characters of a bad code, in a message
_CODE = regex.compile(r"(?P<language>[a-z]{2,3})(?:-(?P<script>[a-z]{4}))?(?:-(?P<region>[a-z]{2}|[0-9]{3}))?")


@dataclass(frozen=True)
class Conventions:
    """How a language is written in a region. The defaults are those of plain English, which needs no library."""

    code: str = "en"
    region: str | None = None  # the one named, or else where the language is most spoken
    locale: str = "en"  # the nearest one that CLDR has data for, or NO_LOCALE
    date_order: str | None = "mdy"  # None where it is not known
    decimal_mark: str = "."
    day_month_order: str | None = "md"  # in a date with no year

    @property
    def language(self) -> str:
        return self.code.partition("-")[0]

    @property
    def is_english(self) -> bool:
        return self.language == "en"


def check_language(language: str) -> str:
    """The BCP 47 form of a language code (`pt_br` gives `pt-BR`), or a ValueError that names the nearest codes."""
    if not isinstance(language, str):
        raise ValueError(f"A language is a code such as 'en' or 'pt-BR', not {language!r}.")
    if language.strip().lower() == "en":  # so that an English model needs no library
        return "en"
    return _normalised(language)


@lru_cache(maxsize=64)
def _normalised(language: str) -> str:
    core = library("babel.core")
    names = core.Locale("en")
    written = language.strip().lower().replace("_", "-")
    if not (match := _CODE.fullmatch(written)):
        raise _unknown("language", language, written.partition("-")[0], names.languages)
    base = match["language"]
    if base not in names.languages:
        base = core.get_global("language_aliases").get(base, base).partition("_")[0]
    if base == "und" or (base not in names.languages and base not in core.get_global("likely_subtags")):
        raise _unknown("language", language, base, names.languages)
    script = (match["script"] or "").title()
    if script and script not in names.scripts:
        raise _unknown("script in the language", language, script, names.scripts)
    region = (match["region"] or "").upper()
    if region and region not in names.territories:
        region = core.get_global("territory_aliases").get(region, [region])[0]
    if region and region not in names.territories:
        raise _unknown("region in the language", language, region, names.territories)
    return "-".join(filter(None, (base, script, region)))


def _unknown(what: str, language: str, part: str, names: Mapping[str, str]) -> ValueError:
    """The error for a `part` of a code that is none of `names`, which maps each code to its English name."""
    codes = {key.lower(): code for code, name in names.items() if "_" not in code for key in (name, code)}
    near_keys = difflib.get_close_matches(part.lower()[:_SHOWN], codes, n=4, cutoff=0.5)
    near_codes = dict.fromkeys(codes[key] for key in near_keys)
    offered = ", ".join(f"{code!r} ({names[code]})" for code in near_codes)
    hint = f" Did you mean {offered}?" if offered else ""
    return ValueError(f"Unknown {what} {language[:_SHOWN]!r}.{hint} A language is a code such as 'en' or 'pt-BR'.")


@lru_cache(maxsize=64)
def conventions_of(code: str) -> Conventions:
    """The conventions for a code that `check_language` returned."""
    if code == "en":
        return Conventions()
    core = library("babel.core")
    language, region, *_ = core.parse_locale(code, sep="-")
    if not region and language != "en":
        region = core.parse_locale(core.get_global("likely_subtags").get(language, language))[1]
    for name in (code, language):
        try:
            locale = core.Locale.parse(name, sep="-")
        except core.UnknownLocaleError:
            continue
        date_order = _field_order(locale.date_formats["short"].pattern)
        day_month_order = _field_order(locale.datetime_skeletons["Md"].pattern)
        if language == "en" and name != code:  # CLDR's plain English is American; nearly all others put the day first
            date_order, day_month_order = "dmy", "dm"
        decimal_mark = "," if library("babel.numbers").get_decimal_symbol(locale) == "," else "."
        return Conventions(code, region, str(locale), date_order, decimal_mark, day_month_order)
    return Conventions(code, region, NO_LOCALE, date_order=None, day_month_order=None)


def _field_order(date_pattern: str) -> str:
    """`dd.MM.yy` gives `dmy`."""
    unquoted = regex.sub(r"'[^']*'", "", date_pattern)
    return "".join(dict.fromkeys(regex.findall(r"[dMy]", unquoted))).lower()
