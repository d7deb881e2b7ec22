"""Finding out which column holds the words, and which the tags, in a file with a row for each word."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from hf_slu.assistant.data.formats.grid import Grid, Row, holds_phrases
from hf_slu.assistant.data.records.field_names import INTENT_NAMES, TAG_NAMES, TEXT_NAMES, TOKEN_NAMES
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import words_of
from hf_slu.core.data.iob_tags import is_span_tag
from hf_slu.core.text.semtags import are_semtags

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
_NUMBER = re.compile(r"(?:sentence:? ?|s)?\d+(?:[-.]\d+)?", re.IGNORECASE)  # 7, 1-2, s7 or Sentence: 7
# These shares are below 1 so that a column is still found when some of its cells are mistyped.
_MIN_SHARE_OF_NUMBERS = 0.9
_MIN_SHARE_OF_SPAN_TAGS = 0.7


class ColumnRoles(NamedTuple):
    """The number of columns, and the index of the column that has each role."""

    width: int
    word: int
    tag: int
    sentence: int | None  # holds an id on each sentence's first row, or on all its rows
    position: int | None  # counts the words of a sentence
    intent: int | None


def find_roles(grid: Grid) -> ColumnRoles:
    """Take each role from the options, or else from the header, or else from what the columns hold."""
    source = grid.source
    options = source.options
    cells_by_column = _sample_by_column(grid)
    width = len(cells_by_column)

    word = grid.find(options.tokens_column, TOKEN_NAMES)
    tag = grid.find(options.tags_column, TAG_NAMES)
    intent = grid.find(options.intent_column, INTENT_NAMES)
    if word is None:
        word = grid.find(options.text_column, TEXT_NAMES)
    sentence = grid.find(None, SENTENCE_NAMES)
    if sentence == word:
        sentence = None

    # Leading columns of numbers count words or sentences, as long as enough columns remain for the words and the tags.
    position = None
    unassigned = [column for column in range(width) if column not in (word, tag, intent, sentence)]
    still_needed = (word, tag).count(None)
    while len(unassigned) > still_needed and _holds_numbers(cells_by_column[unassigned[0]]):
        column = unassigned.pop(0)
        if _changes_on_most_rows(cells_by_column[column]):
            position = column
        elif sentence is None:
            sentence = column

    if tag is None:
        tag = _find_tag_column(source, cells_by_column, unassigned, still_needed)
    if word is None:
        word = next((column for column in unassigned if column != tag), None)
    if word is None or max(word, tag) >= width:
        raise ValueError(f"{source.path} has no column of words beside its tags. Choose one with --tokens_column.")

    unused = [column for column in unassigned if column not in (word, tag)]
    if unused:
        names = ", ".join(grid.names[column] if grid.names else str(column + 1) for column in unused)
        source.note(f"words are read from column {word + 1} and tags from column {tag + 1}; not used: {names}")
    return ColumnRoles(width, word, tag, sentence, position, intent)


def repaired_cells(grid: Grid, row: Row, width: int | None = None) -> list[str]:
    """Return a row's cells with two slips of typing undone: a doubled delimiter, and spaces in the place of tabs."""
    cells = row.cells
    if not grid.header and "" in cells[1:] and len(cells) != width:
        cells = cells[:1] + [cell for cell in cells[1:] if cell]
    if len(cells) == 1 and grid.delimiter == "\t":
        words = words_of(cells[0])
        if len(words) == width:
            return words
    return cells


def cell_at(cells: list[str], column: int | None) -> str:
    """Return a cell, or an empty text if the row or the file lacks that column."""
    return cells[column] if column is not None and column < len(cells) else ""


def _sample_by_column(grid: Grid) -> list[list[str]]:
    """With no header, the commonest number of cells is the width, and only rows of that width count."""
    rows = [repaired_cells(grid, row) for row in grid.sample]
    width = len(grid.names)
    if not grid.header:
        width, _ = Counter(map(len, rows)).most_common(1)[0]
        rows = [cells for cells in rows if len(cells) == width]
    return [[cell_at(cells, column) for cells in rows] for column in range(width)]


def _holds_numbers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    numbers = [cell for cell in filled if _NUMBER.fullmatch(cell)]
    return bool(filled) and len(numbers) >= _MIN_SHARE_OF_NUMBERS * len(filled)


def _changes_on_most_rows(cells: list[str]) -> bool:
    changes = [above != below and "" not in (above, below) for above, below in pairwise(cells)]
    return sum(changes) >= len(changes) / 2


def _find_tag_column(source: Source, cells_by_column: list[list[str]], candidates: list[int], still_needed: int) -> int:
    """Choose the column of span tags or of sem-tags, or else the one of two that looks less like words."""
    span_column = _find_span_tag_column(source, cells_by_column, candidates)
    if span_column is not None:
        return span_column
    from_the_right = candidates[::-1]  # tags usually follow their words
    for column in from_the_right:
        if are_semtags(cells_by_column[column]) or set(cells_by_column[column]) == {"O"}:
            return column
    if len(candidates) != still_needed:
        raise ValueError(
            f"{source.path}: cannot tell which of its {len(cells_by_column)} columns holds the tags. "
            f"Choose with --tags_column and --tokens_column."
        )
    if any(holds_phrases(cells_by_column[column]) for column in candidates):
        raise ValueError(
            f"{source.path} holds sentences under no known header. Number their columns with --text_column, "
            "and --intent_column or --tags_column, or name them if the first row is a header."
        )
    return max(from_the_right, key=lambda column: _likeness_to_tags(cells_by_column[column]))


def _find_span_tag_column(source: Source, cells_by_column: list[list[str]], candidates: list[int]) -> int | None:
    columns = [column for column in candidates if _holds_span_tags(cells_by_column[column])]
    # CoNLL-2003 has syntactic chunks before its entities.
    without_chunks = [column for column in columns if {"B-NP", "I-NP"}.isdisjoint(cells_by_column[column])]
    columns = without_chunks or columns
    if len(columns) > 1:
        numbers = " and ".join(str(column + 1) for column in columns)
        raise ValueError(f"{source.path}: columns {numbers} each hold span tags. Choose one with --tags_column.")
    return columns[0] if columns else None


def _holds_span_tags(cells: list[str]) -> bool:
    return sum(map(is_span_tag, cells)) >= _MIN_SHARE_OF_SPAN_TAGS * len(cells) and set(cells) != {"O"}


def _likeness_to_tags(cells: list[str]) -> tuple[bool, int]:
    """Tags are more often in capitals than words are, and there are fewer distinct ones."""
    is_mostly_capitals = sum(map(str.isupper, cells)) > len(cells) / 2
    return is_mostly_capitals, -len(set(cells))
