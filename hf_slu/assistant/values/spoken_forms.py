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
    r"\d+(?:[.,:]\d+)*(?:(?:st|nd|rd|th)\b)?"  # 2.5, 6:30, 3rd
    r"|°[cf]\b"
    rf"|{_LETTER}+(?:['’]{_LETTER}+)*"  # a word
    r"|[\p{L}\p{M}\p{S}%#&]",  # a symbol, or a character of a script without spaces
    regex.V1 | regex.IGNORECASE,
)
# How CLDR's names begin, for the units that people say.
_UNIT_KINDS = (
    "mass",
    "volume",
    "length",
    "duration",
    "temperature",
    "speed",
    "digital",
    "concentr-percent",
    "angle-degree",
)
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_LONGEST_QUANTITY = 7  # digits; more are said one by one


class SpokenForms:
    """The numbers and units of one language.

    Attributes:
        spelled: Puts a number such as `12`, `2.5`, `3rd`, `6:30` or `007` in words, and leaves any other token.
    """

    def __init__(self, language: str) -> None:
        self._conventions = conventions_of(language)
        self._speech = language_data(language).get("speech", {})
        self.spelled = Memo(self._spelled).__getitem__

    def in_digits(self, text: str) -> str:
        """The text with its number words as digits, where the language's are known."""
        return in_digits(text.lower(), self._conventions.code)

    def dictated(self, words: list[str]) -> list[list[str]]:
        """The readings of words that spell a code out: `double five`, `dash`, and `oh` as a zero or a letter."""
        dashes = self._speech.get("dashes", ())
        repeats = self._speech.get("repeats", {})
        meanings = self._speech.get("meanings", {})  # for a word, its meaning as a digit and as a letter
        digit_words = [self.spelled(str(digit)) for digit in range(10)] if repeats else []
        code: list[str] = []
        for word in words:
            character = "-" if word in dashes else word
            is_character = len(character) == 1 or character in digit_words or character in meanings
            if is_character and code and code[-1] in repeats:
                times = repeats[code.pop()]
                code += [character] * times
            else:
                code.append(character)
        if meanings.keys().isdisjoint(code):
            return [code]
        return [[meanings[word][choice] if word in meanings else word for word in code] for choice in (0, 1)]

    @cached_property
    def number_words(self) -> frozenset[str]:
        last_words = (self.spelled(str(number)).split()[-1].lower() for number in (*range(101), 1000, 10**6))
        return frozenset(filter(str.isalpha, last_words))

    @cached_property
    def spoken_number(self) -> "regex.Pattern[str]":
        """A pattern for a run of number words."""
        gaps = [" ", "-", *(f" {word} " for word in self._speech.get("inside_numbers", ()))]
        return regex.compile(r"(?i)\b\L<word>(?:\L<gap>\L<word>)*\b", word=self.number_words, gap=gaps)

    @cached_property
    def units(self) -> dict[str, tuple[str, ...]]:
        """For each way to write a unit in one word, all of them: `oz` gives `ounce`, `ounces` and `oz`."""
        locale = library("babel").Locale.parse(self._conventions.locale)
        format_unit = library("babel.units").format_unit
        groups = [
            [
                regex.sub(r"^\d\s?", "", format_unit(count, unit, length, locale=locale)).lower()
                for length in ("long", "short")
                for count in (1, 2)
            ]
            for unit in locale.unit_display_names
            if unit.startswith(_UNIT_KINDS)
        ]
        if self._conventions.is_english:
            for symbol, code in _CURRENCIES.items():
                names = (library("babel.numbers").get_currency_name(code, count, locale) for count in (1, 2))
                groups.append([*(name.split()[-1].lower() for name in names), symbol])
        forms_of: dict[str, tuple[str, ...]] = {}
        for group in groups:
            forms = tuple(dict.fromkeys(filter(TOKEN.fullmatch, group)))
            for form in forms:
                forms_of.setdefault(form, forms)
        return forms_of

    def _spelled(self, token: str) -> str:
        if not token[0].isdecimal() or self._number_engine is None:
            return token
        if ":" in token:
            hours, *smaller = token.split(":")
            said = [hours.lstrip("0") or "0", *(part for part in smaller if part.strip("0"))]  # `6:00` is `six`
            return " ".join(map(self.spelled, said))
        digits = regex.sub(r"\p{L}+$", "", token)
        is_code = digits.isdecimal() and len(digits) > 1 and (digits[0] == "0" or len(digits) > _LONGEST_QUANTITY)
        if is_code:
            return " ".join(map(self.spelled, digits))
        purposes = library("unicode_rbnf").FormatPurpose
        purpose = purposes.CARDINAL if digits == token else purposes.ORDINAL
        with suppress(ArithmeticError, ValueError, library("unicode_rbnf.engine").RbnfError):
            number = Decimal(self.in_digits(digits))
            words: str = self._number_engine.format_number(
                int(number) if number == int(number) else number, purpose
            ).text
            return words.replace("-", " ").replace("\u00ad", "")
        return token

    @cached_property
    def _number_engine(self) -> Any:
        """CLDR's rules for spelling numbers, or None if it has none for the language."""
        engine = library("unicode_rbnf").RbnfEngine
        is_known = self._conventions.language in engine.get_supported_languages()
        return engine.for_language(self._conventions.language) if is_known else None
