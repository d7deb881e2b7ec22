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
_SEPARATOR = re.compile(_SEPARATORS)
_SEPARATOR_BETWEEN_DIGITS = re.compile(rf"(?<=\d){_SEPARATORS}(?=\d)")
_DIGITS_APART = "\x01"  # stands for that in a key, since `1 2` is not `12`
_NUMBER = re.compile(r"(?:(?<!\w)-)?(?:(?<!\w)\.)?\d+(?:[.,]\d+)*")
_GAP = re.compile(r"[\s\-‐-―]+")
_EDGE_IN_A_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)")  # `iPhone` is two words
_FEW_NEIGHBOURS = 12  # keys to compare a misspelling with, so that a long list costs no more than a short one
_LAST_CHARACTER = "\U0010ffff"


class Listing(NamedTuple):
    """A value, or one of its synonyms."""

    name: str  # of its list
    text: str
    value: str


def folded(text: str) -> str:
    """The key by which texts are the same."""
    plain = unicodedata.normalize("NFKC", plain_typography(text)).casefold().replace("ı", "i").replace("−", "-")
    return _SEPARATOR.sub("", _SEPARATOR_BETWEEN_DIGITS.sub(_DIGITS_APART, plain))


_key = Memo(folded).__getitem__


def runs_together(text: str, listed: str, small_words: Collection[str]) -> bool:
    """Whether the text is the listed one only if a small word of it is joined to a neighbour: `to go`, `spa in`."""
    words = _GAP.split(text.casefold())
    if len(words) < 2 or all(len(word) == 1 for word in words) or not any(word in small_words for word in words):
        return False
    # Both texts have the same key, so a position is counted in its characters.
    listed_words = _SEPARATOR.split(_EDGE_IN_A_WORD.sub(" ", listed))
    listed_edges = set(accumulate(len(_key(word)) for word in listed_words))
    edges = accumulate(len(_key(word)) for word in words)
    return any(
        edge not in listed_edges and (before in small_words or after in small_words)
        for edge, (before, after) in zip(edges, pairwise(words), strict=False)
    )


class Lexicon:
    """Several named lists under one index, which is built when it is first needed.

    Args:
        lists: For each name, its values with their synonyms.
        small_words: Words such as `to`, which are never joined to a neighbour to make a listed value.
    """

    def __init__(self, lists: Mapping[str, Values], small_words: Collection[str] = ()) -> None:
        self._lists = lists
        self._small_words = small_words
        self._lists_with = Memo(self._find_lists_with)

    def search(self, words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """The first word, the end and the list's name of every run of words that is listed."""
        keys = list(map(_key, words))
        for first, key in enumerate(keys):
            end = first + 1
            while key and (names := self._lists_with[key]) is not None:
                for name in names:
                    yield first, end, name
                while end < len(keys) and not keys[end]:  # a hyphen or a stop
                    end += 1
                if end == len(keys):
                    break
                if key[-1].isdecimal() and keys[end][0].isdecimal():
                    key += _DIGITS_APART
                key += keys[end]
                end += 1

    def holds(self, name: str, text: str) -> bool:
        """For a run of words that `search` found, whether its text is indeed listed."""
        return text.isalnum() or not self._listings.get(_key(text)) or bool(self._listings_of(name, text))

    def value(self, name: str, text: str) -> str | None:
        """The value that the text is, or is a synonym of."""
        listings = self._listings_of(name, text)
        for form in (str, str.casefold, _signs):  # from the strictest to the loosest
            for listing in listings:
                if form(listing.text) == form(text):
                    return listing.value
        return None

    def corrected(self, name: str, text: str) -> str | None:
        """The one value that the text is nearest to being a misspelling of."""
        key = _key(text)
        most_slips = slips_allowed(len(key))
        if not most_slips:
            return None
        letters = set(key)
        near_keys = [
            other
            for other in self._neighbours(key)
            if other[0] == key[0]
            and abs(len(other) - len(key)) <= most_slips
            and len(letters.symmetric_difference(other)) <= 2 * most_slips  # a quick bound on the edit distance
        ]
        for slips in range(1, most_slips + 1):
            values = {
                listing.value
                for other in near_keys
                if slips <= slips_allowed(len(other)) and within(key, other, slips)
                for listing in self._listings[other]
                if listing.name == name and self._may_be_misspelt(text, listing.text)
            }
            if values:
                return values.pop() if len(values) == 1 else None
        return None

    def near(self, text: str) -> list[Listing]:
        """A few listings, among which are all that are one slip from the text."""
        key = _key(text)
        if not key:
            return []
        return [listing for other in self._neighbours(key) for listing in self._listings[other]]

    def _may_be_misspelt(self, text: str, listed: str) -> bool:
        if not differs_in_ordinary_words(text, listed) or _numbers(text) != _numbers(listed):
            return False
        return len(text.split()) <= len(listed.split()) or not runs_together(text, listed, self._small_words)

    def _listings_of(self, name: str, text: str) -> list[Listing]:
        return [
            listing
            for listing in self._listings.get(_key(text), ())
            if listing.name == name
            and (listing.text == text or not runs_together(text, listing.text, self._small_words))
        ]

    def _find_lists_with(self, key: str) -> tuple[str, ...] | None:
        """The names of the lists that have the key, or None if no key even begins with it."""
        index = bisect_left(self._sorted_keys, key)
        if index == len(self._sorted_keys) or not self._sorted_keys[index].startswith(key):
            return None
        return tuple(dict.fromkeys(listing.name for listing in self._listings.get(key, ())))

    def _neighbours(self, key: str) -> list[str]:
        """One slip leaves a key's prefix whole, or else the suffix after it. The prefix grows until it is rare."""
        prefix_length = 1
        same_prefix = _with_prefix(self._sorted_keys, key[:prefix_length])
        while len(same_prefix) > _FEW_NEIGHBOURS and prefix_length < len(key) - 2:
            prefix_length += 1
            same_prefix = _with_prefix(self._sorted_keys, key[:prefix_length])
        neighbours = self._sorted_keys[same_prefix.start : same_prefix.stop]
        if prefix_length > 1:
            suffix = key[prefix_length + 1 :]  # two letters that are swapped may straddle the prefix's end
            same_suffix = _with_prefix(self._sorted_reversed_keys, suffix[::-1])
            neighbours += [self._sorted_reversed_keys[index][::-1] for index in same_suffix]
        return neighbours

    @cached_property
    def _listings(self) -> dict[str, list[Listing]]:
        """By key."""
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
    def _sorted_keys(self) -> list[str]:
        return sorted(self._listings)

    @cached_property
    def _sorted_reversed_keys(self) -> list[str]:
        return sorted(key[::-1] for key in self._listings)


def _with_prefix(sorted_keys: list[str], prefix: str) -> range:
    first = bisect_left(sorted_keys, prefix)
    return range(first, bisect_left(sorted_keys, prefix + _LAST_CHARACTER, first))


def _numbers(text: str) -> list[str]:
    return _NUMBER.findall(unicodedata.normalize("NFKC", text).replace("−", "-"))


def _signs(text: str) -> tuple[list[str], bool]:
    """What a key ignores, though it tells `-5` from `5`, and `B-` from `B`."""
    return _numbers(text), text.rstrip().endswith(("-", "−", "–"))
