"""The words that Unicode's CLDR has for a language, as rules like those of its file."""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache

import regex

from hf_slu.assistant.languages.language_conventions import Conventions
from hf_slu.assistant.languages.typed_libraries import library

_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")
_NOT_CODES = {"all", "top", "cup", "pen", "mop", "bob", "gel", "sos"}  # far more often words: `all 50`, `top 10`


def number_words(conventions: Conventions) -> dict[str, str]:
    """The spelled numbers up to a hundred, and the hundreds: the rest is arithmetic."""
    rbnf, rules = library("unicode_rbnf"), {}
    if conventions.language not in rbnf.RbnfEngine.get_supported_languages():
        return {}
    engine = rbnf.RbnfEngine.for_language(conventions.language)
    for symbol, purpose in (("numeral", rbnf.FormatPurpose.CARDINAL), ("rank", rbnf.FormatPurpose.ORDINAL)):
        for number in (*range(symbol == "rank", 100), *range(100, 1000 + (symbol == "rank"), 100)):
            with suppress(ValueError, library("unicode_rbnf.engine").RbnfError):
                texts = set(engine.format_number(number, purpose).text_by_ruleset.values())
                rules[f"{symbol} n={number}"] = "|".join(regex.sub("[ -]", " [-] ", text) for text in sorted(texts))
    return rules


def scale_words(conventions: Conventions) -> dict[str, str]:
    """The words for thousands and above, such as `тысяч` and `万`."""
    words: dict[str, int] = {}
    for power in range(3, 13):
        for count in (1, 2, 5):
            written = library("babel.numbers").format_compact_decimal(
                count * 10**power, format_type="long", locale=conventions.locale
            )
            if match := regex.fullmatch(rf"{count}\s?([\p{{L}}\p{{M}}]+)", written):
                words.setdefault(match[1].lower(), 10**power)
    return {f"scale n={size}": "|".join(one for one in words if words[one] == size) for size in set(words.values())}


def calendar_words(conventions: Conventions) -> dict[str, str]:
    """Months, weekdays and units of time. An abbreviation may be a word too, so alone it needs a slot."""
    locale, rules = library("babel").Locale.parse(conventions.locale), {}
    for symbol, names in (("month", locale.months), ("weekday", locale.days)):
        for number, name in names["format"]["wide"].items():
            wide = {name, names["stand-alone"]["wide"][number]}
            short = {names[use]["abbreviated"][number].rstrip(".") for use in ("format", "stand-alone")} - wide
            rules[f"{symbol} n={number}"] = "|".join(sorted(wide)).replace("-", " [-] ")
            rules[f"{symbol} n={number} needs=slot"] = "|".join(f"{one} [.]" for one in sorted(short))
    for unit in _UNITS:
        one, many = (
            regex.sub(r"^\d+\s?", "", library("babel.units").format_unit(count, f"duration-{unit}", locale=locale))
            for count in (1, 5)
        )
        rules[f"{unit}_word"], rules[f"{unit}s"] = one, many
    return {head: pattern for head, pattern in rules.items() if pattern}


def local_names(kind: str, conventions: Conventions) -> list[str]:
    """Some names of a `month`, a `dayofweek`, a `language` or a `country`. Of any other kind there are none."""
    if conventions.locale == "root":
        return []
    locale = library("babel").Locale.parse(conventions.locale)
    names = {
        "month": locale.months["stand-alone"]["wide"].values(),
        "dayofweek": locale.days["stand-alone"]["wide"].values(),
        "language": map(locale.languages.get, ("en", "es", "de", "ja", "sw", "hi", "fr")),
        "country": map(locale.territories.get, ("FR", "BR", "JP", "KE", "CA", "NZ", "IN", "KR")),
    }
    return list(filter(None, names.get(kind, ())))


@lru_cache(maxsize=256)
def own_currencies(region: str | None) -> list[str]:
    return library("babel.numbers").get_territory_currencies(region) if region else []


def currency_names(conventions: Conventions, worldwide: bool) -> dict[str, str]:
    """The head of a rule for each name and symbol of the region's currencies, or of all that are in use."""
    regions = library("babel.core").get_global("territory_currencies") if worldwide else [conventions.region]
    codes = defaultdict(set)
    for code in {code for region in regions for code in own_currencies(region)}:
        numbers, locale = library("babel.numbers"), conventions.locale
        names = [numbers.get_currency_name(code, count, locale) for count in (None, 1, 2, 5)]
        for symbol, texts in (("symbol", (code, numbers.get_currency_symbol(code, locale))), ("currency", names)):
            for text in {text.lower() for text in texts} - _NOT_CODES:
                codes[text.replace("-", " [-] ").replace("(", "").replace(")", ""), symbol].add(code)
    return {
        name: f"{symbol} n={'?,' * (len(found) > 1)}{','.join(sorted(found))}"
        for (name, symbol), found in sorted(codes.items(), key=lambda item: item[0])
    }
