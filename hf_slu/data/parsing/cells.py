"""Lists, times and languages in the cells of a table."""

import ast
import json
import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from hf_slu.languages.language_conventions import check_language

_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")


def as_list(value: Any) -> Any:
    """A table's cell may hold a list, written as JSON or as Python or NumPy print it."""
    if not isinstance(value, str) or not re.match(r"""\s*\[(?:["'\[\]{(]|[\d\s,]+\]\s*$)""", value):
        return value
    bare = _STRING.sub("", value)
    if re.fullmatch(r"\s*\[[\d\s]*\]\s*", bare):  # NumPy writes no commas
        value = f"[{', '.join(_STRING.findall(value) or bare.strip()[1:-1].split())}]"
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            return parse(value.strip())
    return value


def moment_of(value: Any) -> str | None:
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    with suppress(ValueError):
        datetime.fromisoformat(text)
        return text if text[4] == "-" else None
    return None


def language_of(value: Any) -> str | None:
    return _code(value) if isinstance(value, str) else None


@lru_cache(maxsize=256)
def _code(text: str) -> str | None:
    with suppress(ValueError):
        return check_language(text)
    return None
