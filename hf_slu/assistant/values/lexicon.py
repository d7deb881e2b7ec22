"""Lists of values, searched for in a sentence's words and looked up for a slot's text.

Both go by a key that has no case, spaces or hyphens. So it does not depend on how text is split into words, `airmax` is
`Air Max`, and scripts without spaces need nothing of their own. But `to go` is not `Togo`: see `runs_together`.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from hf_slu.assistant.values.misspelling import differs_in_ordinary_words, slips_allowed, within
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.words import plain_typography

Values = Mapping[str, Sequence[str]]  # each value, with its synonyms

_SEPARATORS = r"[\s\-‐-―'’._\u00ad\u0307\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufe0f\ufeff]+"
_SEPARATOR, _BETWEEN_DIGITS = re.compile(_SEPARATORS), re.compile(rf"(?<=\d){_SEPARATORS}(?=\d)")
_DIGITS_APART = "\x01"  # `1 2` is not `12`
_NUMBER = re.compile(r"(?:(?<!\w)-)?(?:(?<!\w)\.)?\d+(?:[.,]\d+)*")
_FEW_CANDIDATES = 12
_GAP = re.compile(r"[\s\-‐-―]+")


class Listing(NamedTuple):
    name: str  # of its list
    text: str
    value: str


def folded(text: str) -> str:
    """The key by which texts are the same."""
    plain = unicodedata.normalize("NFKC", plain_typography(text)).casefold().replace("ı", "i").replace("−", "-")
    return _SEPARATOR.sub("", _BETWEEN_DIGITS.sub(_DIGITS_APART, plain))


_key = Memo(folded).__getitem__


def runs_together(text: str, listed: str, small_words: Collection[str]) -> bool:
    """Whether the text is the listed one only if a small word of it is joined to a neighbour: `to go`, `spa in`."""
    words = _GAP.split(text.casefold())
    if len(words) < 2 or all(len(word) == 1 for word in words) or not any(word in small_words for word in words):
        return False
    marked = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", listed)  # `iPhone` is two words
    edges = set(accumulate(len(_key(part)) for part in _SEPARATOR.split(marked)))
    gaps = zip(accumulate(len(_key(word)) for word in words), pairwise(words), strict=False)
    return any(at not in edges and (before in small_words or after in small_words) for at, (before, after) in gaps)


class Lexicon:
    def __init__(self, lists: Mapping[str, Values], small_words: Collection[str] = ()) -> None:
        self._lists, self._small_words = lists, small_words
        self._looked_up = Memo(self._look_up)

    def search(self, words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """The first word, the end and the list's name of every run of words that is listed."""
        keys, known = list(map(_key, words)), self._looked_up
        for first, key in enumerate(keys):
            end = first + 1
            while key and (names := known[key]) is not None:
                for name in names:
                    yield first, end, name
                while end < len(keys) and not keys[end]:
                    end += 1
                if end == len(keys):
                    break
                key += _DIGITS_APART + keys[end] if key[-1].isdecimal() and keys[end][0].isdecimal() else keys[end]
                end += 1

    def holds(self, name: str, text: str) -> bool:
        """For a run of words that `search` found, whether its text is indeed listed."""
        return text.isalnum() or not self._listings.get(_key(text)) or bool(self._named(name, text))

    def value(self, name: str, text: str) -> str | None:
        """The value that the text is, or is a synonym of."""
        found = self._named(name, text)
        for form in (str, str.casefold, _signed):  # a key ignores what tells `-5` from `5`, and `B-` from `B`
            for one in found:
                if form(one.text) == form(text):
                    return one.value
        return None

    def corrected(self, name: str, text: str) -> str | None:
        """The one value that the text is nearest to being a misspelling of."""
        key = _key(text)
        if not (most := slips_allowed(len(key))):
            return None
        letters = set(key)
        near = [
            other
            for other in self._neighbours(key)
            if abs(len(other) - len(key)) <= most and len(letters.symmetric_difference(other)) <= 2 * most
        ]
        for slips in range(1, most + 1):
            values = {
                one.value
                for other in near
                if other[0] == key[0] and slips <= slips_allowed(len(other)) and within(key, other, slips)
                for one in self._listings[other]
                if one.name == name
                and differs_in_ordinary_words(text, one.text)
                and _numbers(text) == _numbers(one.text)
                and (len(text.split()) <= len(one.text.split()) or not runs_together(text, one.text, self._small_words))
            }
            if values:
                return values.pop() if len(values) == 1 else None
        return None

    def near(self, text: str) -> list[Listing]:
        """A few listings, among which are all that are one slip from the text."""
        key = _key(text)
        return [one for other in self._neighbours(key) for one in self._listings[other]] if key else []

    def _named(self, name: str, text: str) -> list[Listing]:
        found = (one for one in self._listings.get(_key(text), ()) if one.name == name)
        return [one for one in found if one.text == text or not runs_together(text, one.text, self._small_words)]

    def _look_up(self, key: str) -> tuple[str, ...] | None:
        """The lists that have the key, or None if nothing even begins with it. Most words of a text are common ones."""
        at, names = bisect_left(self._ordered, key), None
        if at < len(self._ordered) and self._ordered[at].startswith(key):
            names = tuple(dict.fromkeys(one.name for one in self._listings.get(key, ())))
        return names

    def _neighbours(self, key: str) -> list[str]:
        """One slip leaves the key's beginning whole, or else its end. The beginning is as short as keeps these few."""
        size = 1
        while len(found := _beginning_with(self._ordered, key[:size])) > _FEW_CANDIDATES and size < len(key) - 2:
            size += 1
        ends = _beginning_with(self._backwards, key[:size:-1]) if size > 1 else range(0)
        return self._ordered[found.start : found.stop] + [self._backwards[at][::-1] for at in ends]

    @cached_property
    def _listings(self) -> dict[str, list[Listing]]:
        listings: dict[str, list[Listing]] = {}
        for name, values in self._lists.items():
            # A synonym comes first, since annotations often list its text as a value too.
            texts = [(text, value) for value, synonyms in values.items() for text in synonyms]
            texts += zip(values, values, strict=True)
            keys = folded("\0".join(text for text, _ in texts)).split("\0")  # at once, which is far quicker
            for key, (text, value) in zip(keys, texts, strict=bool(texts)):
                listings.setdefault(key, []).append(Listing(name, text, value))
        listings.pop("", None)
        return listings

    @cached_property
    def _ordered(self) -> list[str]:
        return sorted(self._listings)

    @cached_property
    def _backwards(self) -> list[str]:
        return sorted(key[::-1] for key in self._listings)


def _beginning_with(ordered: list[str], beginning: str) -> range:
    first = bisect_left(ordered, beginning)
    return range(first, bisect_left(ordered, beginning + "\U0010ffff", first))


def _numbers(text: str) -> list[str]:
    return _NUMBER.findall(unicodedata.normalize("NFKC", text).replace("−", "-"))


def _signed(text: str) -> tuple[list[str], bool]:
    return _numbers(text), text.rstrip().endswith(("-", "−", "–"))
