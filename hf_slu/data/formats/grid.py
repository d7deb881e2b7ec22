"""Delimited text as rows of cells, with its header found. `columns.py` and `utterance_rows.py` read the rows."""

import csv
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from hf_slu.data.formats.records import (
    CATEGORY_NAMES,
    INTENT_NAMES,
    MARKUP_NAMES,
    TAG_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    column_name,
)
from hf_slu.data.source import Source, words_of

_KNOWN_NAMES = {*TOKEN_NAMES, *TEXT_NAMES, *MARKUP_NAMES, *TAG_NAMES, *INTENT_NAMES, *CATEGORY_NAMES}
_SAMPLE_ROWS = 2000
_HEADER_ROWS = 10  # a title may take up this many
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_COMMENT = re.compile(r"#+ +\S+(?: +\S+)* *[=:]|#+ *[\w.-]+ *=|##+ ")


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at its end, so none for a blank row
    raw: str


class Grid:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.delimiter = self._find_delimiter()
        self.header = self._find_header()
        self.names = [column_name(cell) for cell in self.header.cells] if self.header else []

    def rows(self) -> Iterator[Row]:
        """The rows below the header. Where files were joined, their headers become blank rows."""
        if self.header is None:
            return self._all_rows()
        known = {at: name for at, name in enumerate(self.names) if name in _KNOWN_NAMES}
        known = known if len(known) > 1 else dict(enumerate(self.names))
        last, first = max(known), self.header.line
        names = set(known.values())
        return (
            self._unless_header(row, known) if last < len(row.cells) and column_name(row.cells[last]) in names else row
            for row in self._all_rows()
            if row.line > first
        )

    def _unless_header(self, row: Row, known: dict[int, str]) -> Row:
        found = {at: column_name(row.cells[at].removeprefix("\ufeff").strip('"')) for at in known}
        if sorted(found.values()) != sorted(known.values()):
            return row
        if found != known:
            raise ValueError(
                f"{self.source.path}:{row.line}: the header is repeated with its columns in another order."
            )
        self.source.at(row.line).note_first("repeats of the header are not used")
        return Row(row.line, [], "")

    def is_guess(self) -> bool:
        """Whether nothing shows that these rows are labelled data: no header, flag, span tag or intent comment."""
        options = self.source.options
        flags = (options.format, options.tokens_column, options.tags_column, options.text_column)
        if self.header or any(flags) or re.search(r"^# *intent *[=:]", self.source.text[:100_000], re.M):
            return False
        return not self.has_span_tags()

    def has_span_tags(self) -> bool:
        return any(cell == "O" or cell[:2] in ("B-", "I-") for row in self.sample for cell in row.cells)

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows that are surely data."""
        rows = (row for row in self.rows() if row.cells and not row.raw.lstrip().startswith(("#", "-DOCSTART-")))
        return list(islice(rows, _SAMPLE_ROWS)) or [
            row for row in islice(self.rows(), _SAMPLE_ROWS) if len(row.cells) > 1 and not is_keyed_comment(row.raw)
        ]

    def find(self, chosen: str | None, names: tuple[str, ...]) -> int | None:
        """The column that a flag chooses, by name or number, or else the first whose header is one of `names`."""
        if chosen is None:
            return next((self.names.index(name) for name in names if name in self.names), None)
        if column_name(chosen) in self.names:
            return self.names.index(column_name(chosen))
        if str(chosen).isdecimal() and 1 <= int(chosen) <= max((len(row.cells) for row in self.sample), default=0):
            return int(chosen) - 1
        known = f"There are: {', '.join(self.names)}." if self.names else "It has no header, and columns count from 1."
        raise ValueError(f"{self.source.path} has no column {chosen!r}. {known}")

    def note_title(self) -> None:
        if self.header and any(row.cells for row in self._all_rows(self.header.line - 1)):
            self.source.note(f"what stands above the header on line {self.header.line} is not used")

    def _all_rows(self, last_line: int | None = None) -> Iterator[Row]:
        lines = islice(self.source.lines(), last_line)
        if self.delimiter in (" ", "\t"):
            return (Row(number, self._cells(line), line) for number, line in lines)
        return self._quoted_rows(lines)

    def _cells(self, line: str) -> list[str]:
        if self.delimiter == " ":
            return words_of(line)
        cells = line.split("\t")
        if '"' in line:  # a lone quote is a word; only what a spreadsheet would have quoted is unquoted
            quoted = [len(cell) > 2 and _QUOTED.fullmatch(cell) is not None for cell in cells]
            for at, cell in enumerate(cells):
                if (sum(quoted) > 1 and cell == '""') or (quoted[at] and (sum(quoted) > 1 or '""' in cell[1:-1])):
                    cells[at] = cell[1:-1].replace('""', '"')
        return _tidy(cells)

    def _quoted_rows(self, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
        for number, line in lines:
            if '"' not in line or is_keyed_comment(line):
                yield Row(number, _tidy(line.split(self.delimiter)), line)
                continue
            rest = (f"{more}\n" for part in ([(number, line)], lines) for _, more in part)  # a cell may span lines
            try:
                cells = next(csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True, strict=True))
            except csv.Error as error:
                raise ValueError(
                    f"{self.source.path}:{number}: a quoted cell is not closed properly: {error}."
                ) from error
            yield Row(number, _tidy(cells), line)

    def _find_delimiter(self) -> str:
        data = (line for _, line in self.source.filled_lines() if not is_keyed_comment(line))
        lines = [line.strip(" ") for line in islice(data, 200)]
        for delimiter in "\t;,|":
            if any(self._is_header(line.replace('"', "").split(delimiter)) for line in lines[:_HEADER_ROWS]):
                return delimiter
        rows = [line for line in lines if not line.startswith("#")] or lines
        for delimiter, share in (("\t", 0.5), (";", 0.8), (",", 0.8)):
            if sum(delimiter in line.rstrip("\t") for line in rows) >= share * len(rows):
                return delimiter
        return " "

    def _find_header(self) -> Row | None:
        filled = (row for row in self._all_rows() if row.cells)
        for row in islice(filled, _HEADER_ROWS):
            if row.raw.startswith("# global.columns"):
                return row._replace(cells=words_of(row.raw.partition("=")[2]))
            if not is_keyed_comment(row.raw) and self._is_header(row.cells):
                return row._replace(cells=row.cells[1:]) if row.cells[0] == "#" and self.delimiter == " " else row
        return None

    def _is_header(self, cells: list[str]) -> bool:
        options, names = self.source.options, {column_name(cell) for cell in cells}

        def has(defaults: tuple[str, ...], *chosen: str | None) -> bool:
            return not names.isdisjoint(
                {*defaults, *(column_name(name) for name in chosen if name and not str(name).isdecimal())}
            )

        words = has(TOKEN_NAMES + TEXT_NAMES + MARKUP_NAMES, options.tokens_column, options.text_column)
        labels = has(
            TAG_NAMES + INTENT_NAMES + MARKUP_NAMES + ("pos", "upos"), options.tags_column, options.intent_column
        )
        labels = labels or (has(TEXT_NAMES, options.text_column) and has(CATEGORY_NAMES))
        return words and labels and len(names) > 1


def is_keyed_comment(line: str) -> bool:
    """Such as `# sent_id = 4`, as against `#12<tab>B-gate` or `# O`."""
    return line.startswith("#") and _COMMENT.match(line[:200].partition("\t")[0]) is not None


def _tidy(cells: list[str]) -> list[str]:
    cells = [cell.strip(" ") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
