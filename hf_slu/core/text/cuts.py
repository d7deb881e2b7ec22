"""Where words are cut because slots begin or end inside them: `5|kg`, `부산|에`, `ب|دبي`, `İzmir|'den`.

A word is cut at every place that could be such an edge, in training as in tagging. A cut too many does no harm, since
a slot may cover several pieces, and so the model decides from the context which cuts are edges.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

Stretch = tuple[int, int]
_LETTERS = {"Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Nl", "No", "Cf"}  # Persian joins its suffixes by a format mark
_SHORTEST_STEM = 2  # letters, of which a Korean syllable has two or three
_PRODUCTIVE_SHARE = 0.05  # where fewer slots have an affix, one that occurs on a single stem is a slip
_UNCUT_FOR_EACH_CUT = 3  # past this, an affix is how values usually end, as with one `[ticket]s` among many plurals


@dataclass(frozen=True)
class Cuts:
    boundaries: frozenset[str] = frozenset()  # pairs of characters, with `0` for any digit and `a` for any letter
    units: frozenset[str] = frozenset()  # words that are cut from a number before them
    prefixes: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()

    @classmethod
    def from_json(cls, saved: dict[str, list[str]]) -> "Cuts":
        return cls(**{name: frozenset(items) for name, items in saved.items()})

    def to_json(self) -> dict[str, list[str]]:
        return {field.name: sorted(getattr(self, field.name)) for field in fields(self)}

    def __or__(self, other: "Cuts") -> "Cuts":
        return Cuts(*(getattr(self, field.name) | getattr(other, field.name) for field in fields(self)))

    def __bool__(self) -> bool:
        return bool(self.boundaries or self.units or self.prefixes or self.suffixes)

    @classmethod
    def learn(cls, texts: Iterable[tuple[str, Sequence[Stretch]]], split: Callable[[str], list[Stretch]]) -> "Cuts":
        """The cuts that let the words of `split` express the slots of these texts."""
        boundaries, units = set(), set()
        prefixes, suffixes = _Affixes(), _Affixes()
        for text, slots in texts:
            words = split(text)
            for (_, end), (start, last) in pairwise(words):
                if text[end - 1].isdecimal() and text[start:last].isalpha() and last - start <= 12:
                    units.add(text[start:last].lower())
            for slot_start, slot_end in slots:
                for edge, affixes in ((slot_start, prefixes), (slot_end, suffixes)):
                    start, end = next(word for word in words if word[1] > edge - (affixes is suffixes))
                    before, after = text[start:edge], text[edge:end]
                    if before and after and (pair := _classes(text[edge - 1 : edge + 1])) != "aa":
                        boundaries.add(pair)
                    elif affixes is prefixes:
                        prefixes.add(before, after)
                    else:
                        suffixes.add(after[::-1], before[::-1])
        boundaries.discard("00")  # nothing tells where a run of digits divides
        endings = (suffix[::-1] for suffix in suffixes.productive())
        return cls(frozenset(boundaries), frozenset(units), frozenset(prefixes.productive()), frozenset(endings))

    def applied(self, text: str, words: list[Stretch]) -> list[Stretch]:
        pieces: list[Stretch] = []
        for start, end in words:
            word = text[start:end]
            if (self._affix_sizes or not word.isalpha()) and (places := self._places(word)):
                pieces += pairwise([start, *(start + place for place in sorted(places)), end])
            else:
                pieces.append((start, end))
        return pieces

    @cached_property
    def _affix_sizes(self) -> set[int]:
        return {len(affix) for affix in self.prefixes | self.suffixes}

    def _places(self, word: str) -> set[int]:
        classes = _classes(word)
        places = {at for at in range(1, len(word)) if classes[at - 1 : at + 1] in self.boundaries}
        if (after_number := classes.rfind("0") + 1) and word[after_number:].lower() in self.units:
            places.add(after_number)
        for size in self._affix_sizes:
            for at, affix, stem, known in (
                (size, word[:size], word[size:], self.prefixes),
                (len(word) - size, word[-size:], word[:-size], self.suffixes),
            ):
                if _folded(affix) in known and _is_stem(stem) and classes[at - 1 : at + 1] == "aa":
                    places.add(at)
        return places


class _Affixes:
    """The prefixes of the words in which slots begin. Suffixes are given to it backwards."""

    def __init__(self) -> None:
        self._stems: dict[str, set[str]] = defaultdict(set)
        self._uncut: set[str] = set()

    def add(self, affix: str, stem: str) -> None:
        (self._stems[_folded(affix)] if affix else self._uncut).add(_folded(stem))

    def productive(self) -> set[str]:
        cut = sum(map(len, self._stems.values()))
        fewest_stems = 1 if cut >= _PRODUCTIVE_SHARE * (cut + len(self._uncut)) else 2
        return {
            affix
            for affix, stems in self._stems.items()
            if len(stems) >= fewest_stems
            and sum(word.startswith(affix) for word in self._uncut - stems) <= _UNCUT_FOR_EACH_CUT * len(stems)
        }


def _classes(word: str) -> str:
    return "".join(
        "0" if one.isdecimal() else "a" if unicodedata.category(one) in _LETTERS else one.replace("’", "'")
        for one in word
    )


def _folded(word: str) -> str:
    return "".join(one.lower()[0] for one in word)  # `İ` would lower to two characters


def _is_stem(stem: str) -> bool:
    return len(unicodedata.normalize("NFD", stem[:_SHORTEST_STEM])) >= _SHORTEST_STEM
