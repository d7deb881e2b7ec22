"""Terminal output. Users' text is never read as markup or as control codes."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200)


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Floats are shown as percentages."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(
            name, justify="right" if rows and not isinstance(rows[0][place], str) else "left", overflow="fold"
        )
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
        low, high = scores.get(f"{name}_interval", (None, None))
        figure = f"{value:6.3f}" if name.endswith(("error", "threshold")) else f"{100 * value:6.2f}"
        interval = "" if low is None else f"  (95% interval {100 * low:.2f} to {100 * high:.2f})"
        print(f"  {name.replace('_', ' '):26}{figure}{interval}")
    if "intent_utterances" in scores:
        print(f"  The figures of intents are of the {scores['intent_utterances']:,} with one command.")
