"""What a language's file knows about replies: its small words, and the phrases that give no value."""

from collections.abc import Sequence
from functools import lru_cache

from hf_slu.languages.language_files import language_data
from hf_slu.values.lexicon import Lexicon

_DECLINING, _SMALL = "declining", "small_words"


@lru_cache(maxsize=64)
def small_words(languages: tuple[str, ...]) -> frozenset[str]:
    return frozenset(_listed(languages, _SMALL))


def declines(words: Sequence[str], languages: tuple[str, ...]) -> bool:
    """Whether a reply is a phrase such as `never mind`, with nothing beside it but small words."""
    found = list(_lexicon(languages).search(words))
    covered = {at for first, end, _ in found for at in range(first, end)}
    is_covered = all(at in covered or not any(map(str.isalnum, word)) for at, word in enumerate(words))
    return is_covered and any(name == _DECLINING for _, _, name in found)


@lru_cache(maxsize=64)
def _lexicon(languages: tuple[str, ...]) -> Lexicon:
    return Lexicon({name: dict.fromkeys(_listed(languages, name), ()) for name in (_DECLINING, _SMALL)})


def _listed(languages: tuple[str, ...], name: str) -> list[str]:
    written = "|".join(language_data(code).get("replies", {}).get(name, "") for code in languages)
    return [text.strip() for text in written.split("|") if text.strip()]
