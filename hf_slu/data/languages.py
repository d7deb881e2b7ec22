"""Choosing among the languages that a bot was exported in. A source is read in one; several make several sources."""

import re
from collections.abc import Collection, Iterable

from hf_slu.data.parsing.archives import AnyPath
from hf_slu.data.parsing.cells import language_of
from hf_slu.data.source import Source


def choose_language(source: Source, available: Collection[str], own: str | None = None) -> str:
    """The one that the source is asked for, or else the bot's `own`, or else English. It becomes the source's."""
    source.has_languages = len(available) > 1
    asked = source.asked_language
    chosen = nearest(asked or own or "en-US", available) if source.has_languages else next(iter(available))
    if chosen is None:
        lack = f"has no language {asked!r}" if asked else "has several languages"
        raise ValueError(f"{source.path} {lack}. Choose one with --language: {', '.join(sorted(available))}.")
    source.language = chosen
    read = dict.fromkeys(nearest(code, available) or chosen for code in source.options.languages or [chosen])
    if others := sorted(set(available).difference(read)):
        source.note(f"it is read in the language {', '.join(read)}; --language chooses another: {', '.join(others)}")
    return chosen


def nearest(code: str, available: Iterable[str]) -> str | None:
    """The code itself, or else the plainest of the same language."""
    wanted = _parts(code)
    fitting = (one for one in available if _parts(one)[0] == wanted[0])
    return min(fitting, key=lambda one: (_parts(one) != wanted, len(one), one), default=None)


def with_root(code: str) -> list[str]:
    """A locale adds to its root language: `en-GB` gives `en` and `en-gb`."""
    return list(dict.fromkeys([_parts(code)[0], "-".join(_parts(code))]))


def named_language(path: AnyPath) -> str | None:
    """The name of a folder such as `de` or `en-us`."""
    return path.name if re.fullmatch(r"[a-z]{2}|[a-z]{2,3}[-_]\w{2,4}", path.name) and language_of(path.name) else None


def _parts(code: str) -> list[str]:
    return code.strip().lower().replace("_", "-").split("-")
