"""Numbers and units as they are said and as they are written. The words come from CLDR, through two libraries."""

from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

import regex

from hf_slu.assistant.grammar.typed_text import in_digits
from hf_slu.assistant.languages.language_conventions import conventions_of
from hf_slu.assistant.languages.language_files import language_data
from hf_slu.assistant.languages.typed_libraries import library
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.words import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{M}}]--{UNSPACED}]"
TOKEN = regex.compile(
    rf"\d+(?:[.,:]\d+)*(?:(?:st|nd|rd|th)\b)?|°[cf]\b|{_LETTER}+(?:['’]{_LETTER}+)*|[\p{{L}}\p{{M}}\p{{S}}%#&]",
    regex.V1 | regex.IGNORECASE,
)
_KINDS = ("mass", "volume", "length", "duration", "temperature", "speed", "digital", "concentr-percent", "angle-degree")
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_LONGEST_QUANTITY = 7  # digits; more are said one by one


class SpokenForms:
    def __init__(self, language: str) -> None:
        self._conventions, self._speech = conventions_of(language), language_data(language).get("speech", {})
        self.spelled = Memo(self._spelled).__getitem__

    def in_digits(self, text: str) -> str:
        """The text with its number words as digits, where the language's are known."""
        return in_digits(text.lower(), self._conventions.code)

    def dictated(self, words: list[str]) -> list[list[str]]:
        """The readings of words that spell a code out: `double five`, `dash`, and `oh` as a zero or a letter."""
        repeats, meanings = self._speech.get("repeats", {}), self._speech.get("meanings", {})
        digits = [self.spelled(str(digit)) for digit in range(10)] if repeats else []
        spelt: list[str] = []
        for word in ("-" if word in self._speech.get("dashes", ()) else word for word in words):
            is_repeated = spelt and spelt[-1] in repeats and (len(word) == 1 or word in (*digits, *meanings))
            spelt += [word] * (repeats[spelt.pop()] if is_repeated else 1)
        if meanings.keys().isdisjoint(spelt):
            return [spelt]
        return [[meanings[word][side] if word in meanings else word for word in spelt] for side in (0, 1)]

    @cached_property
    def number_words(self) -> frozenset[str]:
        numbers = (*range(101), 1000, 10**6)
        return frozenset(filter(str.isalpha, (self.spelled(str(number)).split()[-1].lower() for number in numbers)))

    @cached_property
    def spoken_number(self) -> Any:
        """A pattern for a run of number words."""
        gaps = [" ", "-", *(f" {word} " for word in self._speech.get("inside_numbers", ()))]
        return regex.compile(r"(?i)\b\L<word>(?:\L<gap>\L<word>)*\b", word=self.number_words, gap=gaps)

    @cached_property
    def units(self) -> dict[str, tuple[str, ...]]:
        """For each way to write a unit in one word, all of them: `oz` gives `ounce`, `ounces` and `oz`."""
        locale, units = library("babel").Locale.parse(self._conventions.locale), library("babel.units")
        groups = [
            [
                regex.sub(r"^\d\s?", "", units.format_unit(count, unit, length, locale=locale)).lower()
                for length in ("long", "short")
                for count in (1, 2)
            ]
            for unit in locale.unit_display_names
            if unit.startswith(_KINDS)
        ]
        for symbol, code in _CURRENCIES.items() if self._conventions.is_english else ():
            names = (library("babel.numbers").get_currency_name(code, count, locale) for count in (1, 2))
            groups.append([*(name.split()[-1].lower() for name in names), symbol])
        found: dict[str, tuple[str, ...]] = {}
        for group in groups:
            forms = tuple(dict.fromkeys(filter(TOKEN.fullmatch, group)))
            found.update({form: forms for form in forms if form not in found})
        return found

    def _spelled(self, token: str) -> str:
        """A number in words: `12`, `2.5`, `3rd`, `6:30`, `007`. Any other token comes back as it is."""
        if not token[0].isdecimal() or self._speller is None:
            return token
        if ":" in token:
            hours, *rest = token.split(":")
            return " ".join(map(self.spelled, [hours.lstrip("0") or "0", *(one for one in rest if one.strip("0"))]))
        digits = regex.sub(r"\p{L}+$", "", token)
        purposes = library("unicode_rbnf").FormatPurpose
        with suppress(ArithmeticError, ValueError, library("unicode_rbnf.engine").RbnfError):
            if digits.isdecimal() and len(digits) > 1 and (digits[0] == "0" or len(digits) > _LONGEST_QUANTITY):
                return " ".join(map(self.spelled, digits))
            number = Decimal(self.in_digits(digits))
            words: str = self._speller.format_number(
                int(number) if number == int(number) else number,
                purposes.CARDINAL if digits == token else purposes.ORDINAL,
            ).text
            return words.replace("-", " ").replace("\u00ad", "")
        return token

    @cached_property
    def _speller(self) -> Any:
        engine = library("unicode_rbnf").RbnfEngine
        is_known = self._conventions.language in engine.get_supported_languages()
        return engine.for_language(self._conventions.language) if is_known else None
