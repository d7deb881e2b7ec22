"""Amounts of money, with ISO 4217 currencies."""

from collections import defaultdict
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex

from hf_slu.grammar.plain_numbers import MINUS, json_number
from hf_slu.grammar.span_cleaning import HEDGES
from hf_slu.grammar.spelled_numbers import NUMBER, to_quantities
from hf_slu.languages.language_conventions import Conventions
from hf_slu.languages.typed_libraries import library

# Names that several currencies share mean the region's own. Elsewhere they mean the first, which may be "not known".
_SHARED_NAMES: dict[str, tuple[str | None, ...]] = {
    r"\$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "UYU", "JMD"),
    r"d[oó]ll?ar(?:s|es|i|o)?|bucks?|доллар\w*": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "JMD"),
    r"£|pounds?|pfund|livres?|libras?": ("GBP", "EGP"),
    r"quid|(?:pounds? )?sterling|gbp": ("GBP",),
    r"€|euros?|eur|avro|евро": ("EUR",),
    r"usd|us ?\$|(?:us|u\.s\.|american) dollars?": ("USD",),
    r"(?:c|can|cad)\$|canadian": ("CAD",),
    r"(?:au|aud)\$|australian|aussie(?: dollars?)?": ("AUD",),
    r"(?:s|sg|sgd)\$": ("SGD",),
    r"¥": ("JPY", "CNY"),
    r"yen|円": ("JPY",),
    r"yuan|rmb|renminbi|元|块钱?": ("CNY", "TWD", "HKD"),
    r"₹|rupees?|rs\.?": ("INR", "PKR", "LKR", "NPR"),
    r"₩|won|원": ("KRW",),
    r"₽|ro?ubles?|руб(?:\.|л\w+)?": ("RUB", "BYN"),
    r"₺|lira|tl": ("TRY",),
    r"francs?|franken": ("CHF", "XOF", "XAF"),
    r"reais|real": ("BRL",),
    r"rand": ("ZAR",),
    r"pesos?": (None, "MXN", "ARS", "CLP", "COP", "UYU", "PHP", "DOP", "CUP"),
    r"kr\.?|kron(?:a|e|er|or|en)|crowns?": (None, "SEK", "NOK", "DKK", "ISK", "CZK"),
    r"dirhams?": (None, "AED", "MAD"),
}
_NAME = r"[\p{L}\p{Sc}][\p{L}\p{M}\p{Sc}. -]*?"
_SIGN = rf"(?P<minus>{MINUS})?"
_CENTS = r"cents?|centimes?|centavos?|c|¢|pence|penny|pennies|p"
_SMALL_CHANGE = regex.compile(rf"{_SIGN}(?P<number>{NUMBER}) ?(?P<name>{_CENTS})")
_AMOUNT = regex.compile(
    rf"{_SIGN}(?:(?P<name>{_NAME}) ?)?(?P<minus>-)?(?P<number>{NUMBER})"
    rf"(?: and (?P<cents>\d\d?) ?(?:{_CENTS})|[ -]?(?P<name>{_NAME})"
    rf"(?:(?:,? |(?<=\p{{Sc}}))(?:and |und |et |con |y |e )?(?P<cents>\d\d?)(?: ?(?:{_CENTS}))?)?)?"
)
_HARMLESS = regex.compile(
    rf"^(?:(?:for|of|at|the|worth|{HEDGES}) )+"
    r"| (?:each|apiece|total|in total|(?:in )?cash|worth|note|bill"
    r"|(?:a|an|per|each) (?:hour|day|night|week|month|year|person|head))$"
)


def read_money(text: str, conventions: Conventions) -> dict[str, Any] | None:
    if conventions.is_english:
        text = regex.sub(r"(?<=\d) ?(?:m|mn|mil)\b", " million", _HARMLESS.sub("", text))
        text = regex.sub(r"^(?:a )?(five|ten)(?:r|ner)$", r"\1 quid", text)
        text = regex.sub(r"(?<![\d.,])(\d+),(\d\d)(?![\d.,])", r"\1.\2", text)
    text = to_quantities(text, conventions).removesuffix(".")
    if conventions.is_english:
        text = regex.sub(r"^an? ", "" if regex.search(r"^an? \p{Sc}?\d", text) else "1 ", text)
    currency: str | None
    if match := _SMALL_CHANGE.fullmatch(text):
        amount, currency = Fraction(match["number"]) / 100, "GBP" if match["name"].startswith("p") else None
    elif match := _AMOUNT.fullmatch(text):
        if len(match.captures("minus")) > 1 or (match["cents"] and "." in match["number"]):
            return None
        amount = Fraction(match["number"]) + Fraction(int(match["cents"] or 0), 100)
        named = [_currencies(name.strip(), conventions) for name in match.captures("name")] or [(None,)]
        # Two names must agree, as in `$20 CAD`.
        if not (candidates := [code for code in named[0] if code in named[-1]]):
            return None
        currency = next((code for code in candidates if code in _own_currencies(conventions.region)), candidates[0])
    else:
        return None
    number = json_number(-amount if match["minus"] else amount)
    return None if number is None else {"amount": number, "currency": currency}


def _currencies(name: str, conventions: Conventions) -> tuple[str | None, ...]:
    """The currencies that a name may mean, the default first; empty if it names none."""
    for pattern, codes in _SHARED_NAMES.items():
        if regex.fullmatch(pattern, name):
            return codes
    return _cldr_names(conventions.locale).get(name.replace("-", " "), ())


@lru_cache(maxsize=64)
def _own_currencies(region: str | None) -> list[str]:
    return library("babel.numbers").get_territory_currencies(region) if region else []


@lru_cache(maxsize=16)
def _cldr_names(locale: str) -> dict[str, tuple[str | None, ...]]:
    numbers, core = library("babel.numbers"), library("babel.core")
    in_use = {code for region in core.get_global("territory_currencies") for code in _own_currencies(region)}
    parsed, codes = core.Locale.parse(locale), defaultdict(set)
    for code in in_use:
        names = [numbers.get_currency_name(code, count, parsed) for count in (None, 1, 2, 5)]
        for name in (code, numbers.get_currency_symbol(code, parsed), *names):
            codes[name.lower().replace("-", " ")].add(code)
    # These codes are far more often English words: `all 50`, `top 10`, `2 cup`.
    words = {"all", "top", "cup", "pen", "mop", "bob", "gel", "sos"}
    return {
        name: (*found,) if len(found) == 1 else (None, *sorted(found))
        for name, found in codes.items()
        if name not in words
    }
