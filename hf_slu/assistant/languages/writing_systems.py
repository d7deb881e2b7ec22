"""The writing systems that texts use."""

import unicodedata
from collections.abc import Iterable

_LETTERS = ("Lu", "Ll", "Lt", "Lo")


def scripts_of(texts: Iterable[str]) -> set[str]:
    """Each is the first word of its letters' names in Unicode: LATIN, CYRILLIC, CJK. Digits and signs have none."""
    characters = unicodedata.normalize("NFKC", " ".join({character for text in texts for character in text}))
    letters = (character for character in characters if unicodedata.category(character) in _LETTERS)
    return {unicodedata.name(letter, "?").split()[0] for letter in letters}
