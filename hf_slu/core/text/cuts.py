"""Where words are cut because slots begin or end inside them: `5|kg`, `부산|에`, `ب|دبي`, `İzmir|'den`.

A word is cut at every place that could be such an edge, in training as in tagging. A cut too many does no harm, since
a slot may cover several pieces, and so the model decides from the context which cuts are edges.
"""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

Offsets = list[tuple[int, int]]  # the start and end of each word
_LETTERS = {"Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Nl", "No", "Cf"}  # Persian joins its suffixes by a format mark
_SHORTEST_STEM = 2  # letters, of which a Korean syllable has two or three


@dataclass(frozen=True)
class Cuts:
    boundaries: frozenset[str] = frozenset()  # pairs of characters, with `0` for any digit and `a` for any letter
    units: frozenset[str] = frozenset()  # words that are cut from a number before them
    prefixes: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.boundaries or self.units or self.prefixes or self.suffixes)

    def applied(self, text: str, words: Offsets) -> Offsets:
        pieces: Offsets = []
        for start, end in words:
            word = text[start:end]
            if (self._affix_sizes or not word.isalpha()) and (positions := self._positions(word)):
                pieces += pairwise([start, *(start + position for position in sorted(positions)), end])
            else:
                pieces.append((start, end))
        return pieces

    @cached_property
    def _affix_sizes(self) -> set[int]:
        return {len(affix) for affix in self.prefixes | self.suffixes}

    def _positions(self, word: str) -> set[int]:
        classes = character_classes(word)
        positions = {at for at in range(1, len(word)) if classes[at - 1 : at + 1] in self.boundaries}
        after_number = classes.rfind("0") + 1
        if after_number and word[after_number:].lower() in self.units:
            positions.add(after_number)
        for size in self._affix_sizes:
            for position, affix, stem, known in (
                (size, word[:size], word[size:], self.prefixes),
                (len(word) - size, word[-size:], word[:-size], self.suffixes),
            ):
                if lowered(affix) in known and _is_stem(stem) and classes[position - 1 : position + 1] == "aa":
                    positions.add(position)
        return positions


def character_classes(word: str) -> str:
    return "".join(map(_character_class, word))


def _character_class(character: str) -> str:
    if character.isdecimal():
        return "0"
    return "a" if unicodedata.category(character) in _LETTERS else character.replace("’", "'")


def lowered(word: str) -> str:
    """With as many characters, where `İ` would lower to two."""
    return "".join(character.lower()[0] for character in word)


def _is_stem(stem: str) -> bool:
    return len(unicodedata.normalize("NFD", stem[:_SHORTEST_STEM])) >= _SHORTEST_STEM
