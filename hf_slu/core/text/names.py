"""Messages about a name that is not known, and a call as people read it."""

import json
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

_MOST_LISTED = 20


def suggestion(name: object, known: Iterable[str], most: int = 3) -> str:
    """The nearest names as a question, after a space; or nothing."""
    by_key = {candidate.casefold(): candidate for candidate in known}
    key = str(name)[:200].casefold()
    near = get_close_matches(key, by_key, most) or [dotted for dotted in by_key if dotted.startswith(f"{key}.")]
    return f" Did you mean {' or '.join(map(by_key.__getitem__, near))}?" if near else ""


def choices(name: object, known: Iterable[str]) -> str:
    """The nearest names, and the first of all the known ones."""
    names = list(known)
    rest = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return f"{suggestion(name, names)} It knows: {', '.join(names[:_MOST_LISTED]) or 'none'}{rest}."


def call_text(name: str, arguments: Mapping[str, object]) -> str:
    """`set_lights(on=true, room="gym")`"""
    pairs = (f"{key}={json.dumps(arguments[key], ensure_ascii=False, sort_keys=True)}" for key in sorted(arguments))
    return f"{name}({', '.join(pairs)})"
