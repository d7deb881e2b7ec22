"""Choosing one of the languages that a bot was exported in."""

from collections.abc import Collection

from hf_slu.data.source import Source


def choose_language(source: Source, available: Collection[str], own: str | None = None) -> str:
    """The one that `--language` names, or else the bot's `own`, or else English. It becomes the source's language."""
    asked = source.options.language
    wanted = _parts(asked or own or "en-US")
    ranked = sorted(available, key=lambda code: (_parts(code) != wanted, len(code), code))
    fitting = [code for code in ranked if _parts(code)[0] == wanted[0] or len(ranked) == 1]
    if not fitting:
        lack = f"has no language {asked!r}" if asked else "has several languages"
        raise ValueError(f"{source.path} {lack}. Choose one with --language: {', '.join(sorted(available))}.")
    source.language = fitting[0]
    if others := sorted(set(available) - {fitting[0]}):
        source.note(f"it is read in the language {fitting[0]}; --language chooses another: {', '.join(others)}")
    return fitting[0]


def _parts(code: str) -> list[str]:
    return code.strip().lower().replace("_", "-").split("-")
