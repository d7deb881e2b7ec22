"""What a language's file knows about replies: its small words, and the phrases that give no value."""

from collections.abc import Sequence
from functools import lru_cache

from hf_slu.assistant.languages.language_files import language_data
from hf_slu.assistant.values.lexicon import Lexicon
from hf_slu.core.text.labels import Span

_TABLES = ("cues", "replies", "commands")  # a name in an earlier one hides the same in a later
_LEADING_MARKS = "^,， "  # they say where a phrase stands in an augmented example, and are no part of it


def small_words(languages: tuple[str, ...]) -> frozenset[str]:
    return reply_words(languages, "small_words")


@lru_cache(maxsize=256)
def reply_words(languages: tuple[str, ...], name: str) -> frozenset[str]:
    """The phrases of one list in the languages' files."""
    phrases: set[str] = set()
    for code in languages:
        tables = (language_data(code).get(table, {}) for table in _TABLES)
        written = next((table[name] for table in tables if name in table), "")
        phrases.update(text.strip() for text in written.split("|"))
    return frozenset(phrases - {""})


def find_phrases(words: Sequence[str], languages: tuple[str, ...], names: tuple[str, ...]) -> list[Span]:
    """Every run of words that is in one of the named lists, with that name as its label."""
    return [Span(*match) for match in _lexicon(languages, names).search(words)]


def opening_words(words: Sequence[str], languages: tuple[str, ...]) -> set[int]:
    """The positions of the words of phrases such as `can you`."""
    openers = find_phrases(words, languages, ("openers",))
    return {position for start, end, _ in openers if end - start > 1 for position in range(start, end)}


def agrees(words: Sequence[str], languages: tuple[str, ...]) -> bool | None:
    """Whether a whole reply is a yes or a no. None if it is neither."""
    spoken = [word for word in words if _is_spoken(word)]
    names = {name for start, end, name in find_phrases(spoken, languages, ("yes", "no")) if end - start == len(spoken)}
    return "yes" in names if names else None


def declines(words: Sequence[str], languages: tuple[str, ...]) -> bool:
    """Whether a reply is a phrase such as `never mind`, with nothing beside it but small words."""
    phrases = find_phrases(words, languages, ("declining", "small_words"))
    covered = {position for start, end, _ in phrases for position in range(start, end)}
    is_covered = all(position in covered or not _is_spoken(word) for position, word in enumerate(words))
    return is_covered and any(phrase.label == "declining" for phrase in phrases)


def _is_spoken(word: str) -> bool:
    return any(map(str.isalnum, word))


@lru_cache(maxsize=256)
def _lexicon(languages: tuple[str, ...], names: tuple[str, ...]) -> Lexicon:
    lists = {name: sorted(phrase.lstrip(_LEADING_MARKS) for phrase in reply_words(languages, name)) for name in names}
    return Lexicon({name: dict.fromkeys(phrases, ()) for name, phrases in lists.items()})
