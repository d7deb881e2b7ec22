"""Terminal output. Users' text is never read as markup or as control codes."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")  # all control characters but the tab
_PIPED_WIDTH = 200  # so that a table in a file or a pipe is not folded


def printable(text: object) -> str:
    """The text with its control characters, line breaks among them, written as escapes."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def printable_lines(text: str) -> str:
    """As `printable`, but line breaks stay."""
    return "\n".join(map(printable, text.split("\n")))


def console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Floats are shown as percentages."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, title in enumerate(header):
        is_numeric = bool(rows) and not isinstance(rows[0][column], str)
        table.add_column(title, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell_text, row))
    console().print(table)
    print()


def _cell_text(cell: object) -> str:
    if cell is None:
        return "-"
    return f"{100 * cell:.2f}" if isinstance(cell, float) else printable(cell)


def print_scores(scores: Mapping[str, Any], figures: Mapping[str, float]) -> None:
    """Each figure, with its interval where the scores hold one."""
    for name, value in figures.items():
        is_percentage = not name.endswith(("error", "threshold"))
        figure = f"{100 * value:6.2f}" if is_percentage else f"{value:6.3f}"
        if interval := scores.get(f"{name}_interval"):
            low, high = interval
            figure += f"  (95% interval {100 * low:.2f} to {100 * high:.2f})"
        print(f"  {name.replace('_', ' '):26}{figure}")
    if "intent_utterances" in scores:
        print(f"  The figures of intents are of the {scores['intent_utterances']:,} with one command.")
