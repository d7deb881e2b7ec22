"""Choosing among the languages that a bot was exported in.

A source is read in one language. Where several are asked for, the same file is read again for each.
"""

import re
from collections.abc import Collection, Iterable

from hf_slu.assistant.data.parsing.archives import AnyPath
from hf_slu.assistant.data.parsing.cells import language_of
from hf_slu.assistant.data.source import Source

_FALLBACK_LANGUAGE = "en-US"
_LOCALE_NAME = re.compile(r"[a-z]{2}|[a-z]{2,3}[-_]\w{2,4}")


def choose_language(source: Source, available: Collection[str], default: str | None = None) -> str:
    """Choose the language that the source is asked for, or else the bot's `default`, or else English.

    The choice becomes the source's language, and a note names the languages that are not read.
    """
    source.has_languages = len(available) > 1
    asked = source.asked_language
    if source.has_languages:
        chosen = nearest(asked or default or _FALLBACK_LANGUAGE, available)
    else:
        chosen = next(iter(available))
    if chosen is None:
        cause = f"has no language {asked!r}" if asked else "has several languages"
        raise ValueError(f"{source.path} {cause}. Choose one with --language: {', '.join(sorted(available))}.")
    source.language = chosen
    _note_unread_languages(source, available, chosen)
    return chosen


def _note_unread_languages(source: Source, available: Collection[str], chosen: str) -> None:
    asked = source.options.languages or [chosen]
    read = dict.fromkeys(nearest(code, available) or chosen for code in asked)
    unread = sorted(set(available).difference(read))
    if unread:
        source.note(f"it is read in the language {', '.join(read)}; --language chooses another: {', '.join(unread)}")


def nearest(code: str, available: Iterable[str]) -> str | None:
    """Find the code among those available, or else the shortest code of the same language."""
    wanted = _subtags(code)
    same_language = [other for other in available if _subtags(other)[0] == wanted[0]]
    exact = [other for other in same_language if _subtags(other) == wanted]
    return min(exact or same_language, key=lambda other: (len(other), other), default=None)


def with_root(code: str) -> list[str]:
    """List a locale after the language that it adds to: `en-GB` gives `en` and `en-gb`."""
    subtags = _subtags(code)
    if len(subtags) == 1:
        return subtags
    return [subtags[0], "-".join(subtags)]


def named_language(path: AnyPath) -> str | None:
    """Return a folder's name if it is a language code, such as `de` or `en-us`."""
    if _LOCALE_NAME.fullmatch(path.name) and language_of(path.name):
        return path.name
    return None


def _subtags(code: str) -> list[str]:
    return code.strip().lower().replace("_", "-").split("-")
