"""The writing systems that texts use."""

import unicodedata
from collections.abc import Iterable

_LETTERS = ("Lu", "Ll", "Lt", "Lo")


def scripts_of(texts: Iterable[str]) -> set[str]:
    """Each is the first word of its letters' names in Unicode: LATIN, CYRILLIC, CJK. Digits and signs have none."""
    characters = unicodedata.normalize("NFKC", " ".join({character for text in texts for character in text}))
    return {unicodedata.name(one, "?").split()[0] for one in characters if unicodedata.category(one) in _LETTERS}
