"""Language codes, and how each language and region writes numbers and dates, from Unicode's CLDR through Babel."""

import difflib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import regex

from hf_slu.assistant.languages.typed_libraries import library

_CODE = regex.compile(r"(?P<language>[a-z]{2,3})(?:-(?P<script>[a-z]{4}))?(?:-(?P<region>[a-z]{2}|[0-9]{3}))?")


@dataclass(frozen=True)
class Conventions:
    code: str = "en"
    region: str | None = None  # the one named, or else where the language is most spoken
    locale: str = "en"  # the nearest one that CLDR has data for, or "root"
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
    return "en" if language.strip().lower() == "en" else _normalised(language)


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
    script, region = (match["script"] or "").title(), (match["region"] or "").upper()
    if script and script not in names.scripts:
        raise _unknown("script in the language", language, script, names.scripts)
    if region and region not in names.territories:
        region = core.get_global("territory_aliases").get(region, [region])[0]
    if region and region not in names.territories:
        raise _unknown("region in the language", language, region, names.territories)
    return "-".join(filter(None, (base, script, region)))


def _unknown(what: str, language: str, part: str, names: Any) -> ValueError:
    codes = {key.lower(): code for code, name in names.items() if "_" not in code for key in (name, code)}
    near = dict.fromkeys(codes[key] for key in difflib.get_close_matches(part.lower()[:40], codes, n=4, cutoff=0.5))
    hint = f" Did you mean {', '.join(f'{code!r} ({names[code]})' for code in near)}?" if near else ""
    return ValueError(f"Unknown {what} {language[:40]!r}.{hint} A language is a code such as 'en' or 'pt-BR'.")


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
        order, short = _order(locale.date_formats["short"]), _order(locale.datetime_skeletons["Md"])
        if language == "en" and name != code:
            order, short = "dmy", "dm"  # CLDR's plain English is American, and nearly all others put the day first
        mark = "," if library("babel.numbers").get_decimal_symbol(locale) == "," else "."
        return Conventions(code, region, str(locale), order, mark, short)
    return Conventions(code, region, "root", None, day_month_order=None)


def _order(form: Any) -> str:
    return "".join(dict.fromkeys(regex.findall(r"[dMy]", regex.sub(r"'[^']*'", "", form.pattern)))).lower()
