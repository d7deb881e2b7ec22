"""Lists, numbers and languages in the cells of a table."""

import ast
import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from hf_slu.assistant.languages.language_conventions import check_language

_STRING_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
# A list of strings, containers or whole numbers. Marked text such as `[Paris](city)` does not match.
_LIST_START = re.compile(r"""\s*\[(?:["'\[\]{(]|[\d\s,]+\]\s*$)""")
_LIST_WITHOUT_COMMAS = re.compile(r"\s*\[[\d\s]*\]\s*")
_EXCERPT_CHARACTERS = 80


def as_list(cell: object) -> Any:
    """Parse a cell that holds a list, written as JSON or as Python or NumPy print it. Other cells come back as is."""
    if not isinstance(cell, str) or not _LIST_START.match(cell):
        return cell
    text = _with_commas(cell)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            return parse(text.strip())
    return text


def _with_commas(printed_list: str) -> str:
    """NumPy prints a list with no commas, as in `['a' 'b']`."""
    without_strings = _STRING_LITERAL.sub("", printed_list)
    if not _LIST_WITHOUT_COMMAS.fullmatch(without_strings):
        return printed_list
    strings = _STRING_LITERAL.findall(printed_list)
    numbers = without_strings.strip()[1:-1].split()
    return f"[{', '.join(strings or numbers)}]"


def whole_number(cell: object) -> int | None:
    """Return the cell's integer, or None if it holds none. A data frame may have stored it as a float."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if type(cell) is int else None


def excerpt(cell: object) -> str:
    """Show the start of a faulty cell in a message."""
    return str(cell)[:_EXCERPT_CHARACTERS]


def language_of(cell: object) -> str | None:
    """Return the cell's language code, or None if it holds no known one."""
    return _language_code(cell) if isinstance(cell, str) else None


@lru_cache(maxsize=256)
def _language_code(text: str) -> str | None:
    try:
        return check_language(text)
    except ValueError:
        return None
