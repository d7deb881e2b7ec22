"""A row for each word: CoNLL files, and CSV or TSV with a sentence id."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from hf_slu.data.formats.grid import Grid, Row, is_keyed_comment
from hf_slu.data.formats.records import INTENT_NAMES, SPLIT_NAMES, TAG_NAMES, TEXT_NAMES, TOKEN_NAMES
from hf_slu.data.parsing.iob_tags import is_span_tag
from hf_slu.data.source import InvalidUtteranceError, Source, words_of
from hf_slu.text.semtags import are_semtags

SENTENCE_NAMES = (
    "sentence_#",
    "sentence#",
    "sentence_id",
    "sentence_idx",
    "sent_id",
    "sentence_no",
    "utterance_id",
    "sentence",
    "sent",
    "utterance",
)
_NUMBER = re.compile(r"(?:sentence:? ?|s)?\d+(?:[-.]\d+)?", re.IGNORECASE)
_METADATA = re.compile(r"#\s*(intent|text|raw sent|partition|text_json|intent_json)\s*[=:](.*)", re.IGNORECASE)


class Columns(NamedTuple):
    width: int
    word: int
    tag: int
    sentence: int | None  # holds an id on each sentence's first row, or on all its rows
    position: int | None  # counts the words of a sentence
    intent: int | None


def has_word_rows(source: Source) -> bool:
    grid = source.once(Grid)
    widths = Counter(len(_cells(grid, row)) for row in grid.sample)
    if grid.header or not widths:
        return bool(widths)
    width, count = widths.most_common(1)[0]
    return (
        width > 1
        and 2 * count >= widths.total()
        and (grid.delimiter != " " or 4 * count >= 3 * widths.total() or width == 2)
    )


def read_word_rows(source: Source) -> None:
    grid = source.once(Grid)
    if not grid.sample:
        return
    grid.note_title()
    columns = _find_columns(grid)
    for rows, metadata in _sentences(grid, columns):
        with source.at(rows[0].line):
            for line, cells, _ in rows:
                is_short = len(cells) <= max(columns.word, columns.tag) if grid.header else len(cells) < columns.width
                if is_short or len(cells) > columns.width:
                    source.at(line)
                    raise InvalidUtteranceError(f"expected {columns.width} columns; got {len(cells)}: {cells}")
                if not cells[columns.word]:
                    source.at(line)
                    raise InvalidUtteranceError("the row has no word")
            intents = {_cell(row.cells, columns.intent) for row in rows} - {""}
            if len(intents) > 1:
                raise InvalidUtteranceError(f"the sentence has several intents: {', '.join(sorted(intents))}")
            tokens, tags = [row.cells[columns.word] for row in rows], [row.cells[columns.tag] for row in rows]
            source.add_words(
                tokens,
                tags,
                intents.pop() if intents else metadata.get("intent"),
                metadata.get("text"),
                SPLIT_NAMES.get(metadata.get("partition", "")),
            )
    could_be_texts = grid.names[columns.word] in TEXT_NAMES if grid.header else len(source.entries) == 1
    if could_be_texts and columns.width == 2 and source.options.format is None and not grid.has_span_tags():
        source.note("each row is read as a word and its tag; --format csv reads the rows as texts and intents")


def _sentences(grid: Grid, columns: Columns) -> Iterator[tuple[list[Row], dict[str, str]]]:
    known_tags = {_cell(_cells(grid, row), columns.tag) for row in grid.sample}
    rows: list[Row] = []
    metadata: dict[str, str] = {}
    current_id = None
    for row in grid.rows():
        cells = _cells(grid, row, columns.width)
        if _is_comment(grid, row, cells, columns, known_tags):
            found = _metadata(grid, row)
            if rows and not metadata.keys().isdisjoint(found):  # the next sentence, with no blank line before it
                yield rows, metadata
                rows, metadata = [], {}
            metadata.update(found)
            continue
        is_break = not cells or "-DOCSTART-" in cells[:2]
        if columns.sentence is not None:
            sentence_id = _cell(cells, columns.sentence) or current_id
            ends, current_id = sentence_id != current_id, sentence_id
        else:
            index = _cell(cells, columns.position)
            ends = is_break or (bool(rows) and index in ("0", "1") and _cell(rows[-1].cells, columns.position) != "0")
        if ends and rows:
            yield rows, metadata
            rows, metadata = [], {}
        if not is_break:
            if re.fullmatch(r"\d+[-.]\d+", _cell(cells, columns.position)):
                grid.source.note("rows for word ranges and empty nodes (such as 1-2 and 1.1) are not used")
            else:
                rows.append(Row(row.line, cells, row.raw))
    if rows:
        yield rows, metadata


def _cells(grid: Grid, row: Row, width: int | None = None) -> list[str]:
    """Without a header, an empty cell after the first is a doubled blank. One cell may be a row typed with spaces."""
    cells = row.cells
    if not grid.header and "" in cells[1:] and len(cells) != width:
        cells = cells[:1] + [cell for cell in cells[1:] if cell]
    return (
        words_of(cells[0]) if len(cells) == 1 and grid.delimiter == "\t" and len(words_of(cells[0])) == width else cells
    )


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _is_comment(grid: Grid, row: Row, cells: list[str], columns: Columns, known_tags: set[str]) -> bool:
    """A line that starts with # is a word only if it has the shape of a row."""
    if not row.raw.lstrip(" ").startswith("#"):
        return False
    tag = _cell(cells, columns.tag)
    if len(cells) == columns.width and (tag in known_tags or is_span_tag(tag)):
        return is_keyed_comment(row.raw) and " " in cells[0]
    return grid.delimiter == " " or len(row.cells) == 1 or " " in cells[0]


def _metadata(grid: Grid, row: Row) -> dict[str, str]:
    line = row.raw.strip(" \t") if grid.delimiter in " \t" else row.raw.rstrip(grid.delimiter + " ")
    if not (match := _METADATA.match(line)):
        return {}
    key, value = match[1].lower().replace("raw sent", "text"), match[2].strip(" \t")
    if key.endswith("_json"):
        with suppress(ValueError, RecursionError):
            value = str(json.loads(value))
    return {key.removesuffix("_json"): value}


def _find_columns(grid: Grid) -> Columns:
    source, options = grid.source, grid.source.options
    rows = [_cells(grid, row) for row in grid.sample]
    width = len(grid.names) or Counter(map(len, rows)).most_common(1)[0][0]
    rows = [cells for cells in rows if grid.header or len(cells) == width]
    values = [[_cell(cells, column) for cells in rows] for column in range(width)]
    word, tag = grid.find(options.tokens_column, TOKEN_NAMES), grid.find(options.tags_column, TAG_NAMES)
    intent = grid.find(options.intent_column, INTENT_NAMES)
    if word is None:
        word = grid.find(options.text_column, TEXT_NAMES)
    sentence, index = grid.find(None, SENTENCE_NAMES), None
    sentence = None if sentence == word else sentence

    free = [column for column in range(width) if column not in (word, tag, intent, sentence)]
    while free and len(free) > (word is None) + (tag is None) and _is_numbering(values[free[0]]):
        column = free.pop(0)
        steps = [a != b and "" not in (a, b) for a, b in pairwise(values[column])]
        if 2 * sum(steps) >= len(steps):
            index = column
        elif sentence is None:
            sentence = column
    if tag is None:
        tag = _find_tags(source, values, free, word is None)
    if word is None:
        word = next((column for column in free if column != tag), None)
    if word is None or max(word, tag) >= width:
        raise ValueError(f"{source.path} has no column of words beside its tags. Choose one with --tokens_column.")
    if others := [
        grid.names[column] if grid.names else str(column + 1) for column in free if column not in (word, tag)
    ]:
        source.note(
            f"words are read from column {word + 1} and tags from column {tag + 1}; not used: {', '.join(others)}"
        )
    return Columns(width, word, tag, sentence, index, intent)


def _is_numbering(values: list[str]) -> bool:
    filled = [value for value in values if value]
    return bool(filled) and sum(bool(_NUMBER.fullmatch(value)) for value in filled) >= 0.9 * len(filled)


def _find_tags(source: Source, values: list[list[str]], free: list[int], needs_word: bool) -> int:
    """The column of span tags or sem-tags; or, of two columns, the one that looks less like words."""
    spans = [
        at for at in free if sum(map(is_span_tag, values[at])) >= 0.7 * len(values[at]) and set(values[at]) != {"O"}
    ]
    # CoNLL-2003 has syntactic chunks before its entities.
    spans = [at for at in spans if {"B-NP", "I-NP"}.isdisjoint(values[at])] or spans
    if len(spans) > 1:
        numbers = " and ".join(str(column + 1) for column in spans)
        raise ValueError(f"{source.path}: columns {numbers} each hold span tags. Choose one with --tags_column.")
    for column in [*spans, *reversed(free)]:
        if spans or are_semtags(values[column]) or set(values[column]) == {"O"}:
            return column
    if len(free) == 1 + needs_word:
        if any(3 * sum(" " in value for value in values[column]) > len(values[column]) for column in free):
            raise ValueError(
                f"{source.path} holds sentences under no known header. Number their columns with --text_column, "
                "and --intent_column or --tags_column, or name them if the first row is a header."
            )
        return max(
            reversed(free),
            key=lambda column: (
                round(sum(map(str.isupper, values[column])) / len(values[column])),
                -len(set(values[column])),
            ),
        )
    raise ValueError(
        f"{source.path}: cannot tell which of its {len(values)} columns holds the tags. "
        f"Choose with --tags_column and --tokens_column."
    )
