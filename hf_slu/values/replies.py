"""What a language's file knows about replies: its small words, and the phrases that give no value."""

from collections.abc import Sequence
from functools import lru_cache

from hf_slu.languages.language_files import language_data
from hf_slu.values.lexicon import Lexicon

_TABLES = ("replies", "commands")
_DECLINING, _SMALL = "declining", "small_words"


def small_words(languages: tuple[str, ...]) -> frozenset[str]:
    return reply_words(languages, _SMALL)


@lru_cache(maxsize=256)
def reply_words(languages: tuple[str, ...], name: str) -> frozenset[str]:
    return frozenset(_listed(languages, name))


def opening_words(words: Sequence[str], languages: tuple[str, ...]) -> set[int]:
    """The places of the words of phrases such as `can you`."""
    found = _lexicon(languages).search(words)
    return {at for first, end, name in found if name == "openers" and end - first > 1 for at in range(first, end)}


def agrees(words: Sequence[str], languages: tuple[str, ...]) -> bool | None:
    """Whether a whole reply is a yes or a no. None if it is neither."""
    plain = [word for word in words if any(map(str.isalnum, word))]
    names = {name for first, end, name in _lexicon(languages).search(plain) if (first, end) == (0, len(plain))}
    return True if "yes" in names else False if "no" in names else None


def declines(words: Sequence[str], languages: tuple[str, ...]) -> bool:
    """Whether a reply is a phrase such as `never mind`, with nothing beside it but small words."""
    found = [one for one in _lexicon(languages).search(words) if one[2] in (_DECLINING, _SMALL)]
    covered = {at for first, end, _ in found for at in range(first, end)}
    is_covered = all(at in covered or not any(map(str.isalnum, word)) for at, word in enumerate(words))
    return is_covered and any(name == _DECLINING for _, _, name in found)


@lru_cache(maxsize=64)
def _lexicon(languages: tuple[str, ...]) -> Lexicon:
    return Lexicon(
        {name: dict.fromkeys(_listed(languages, name), ()) for name in (_DECLINING, _SMALL, "yes", "no", "openers")}
    )


def _listed(languages: tuple[str, ...], name: str) -> list[str]:
    written = "|".join(language_data(code).get(table, {}).get(name, "") for code in languages for table in _TABLES)
    return [text.strip() for text in written.split("|") if text.strip()]
