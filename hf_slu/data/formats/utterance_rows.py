"""CSV and TSV with a row for each utterance."""

from itertools import zip_longest

from hf_slu.data.formats.grid import Grid
from hf_slu.data.formats.records import MARKUP_NAMES, TAG_NAMES, TEXT_NAMES, TOKEN_NAMES, read_record
from hf_slu.data.source import InvalidUtteranceError, Source


def has_utterance_rows(source: Source) -> bool:
    grid, options = Grid(source), source.options
    if not grid.header:
        return options.text_column is not None
    words = grid.find(options.tokens_column, TOKEN_NAMES)
    if words is None:
        words = grid.find(options.text_column, MARKUP_NAMES + TEXT_NAMES)
        if words is not None and grid.find(options.tags_column, TAG_NAMES) is None:
            return True
    cells = [row.cells[words] for row in grid.sample if words is not None and words < len(row.cells)]
    return 3 * sum(" " in cell or cell[:2] in ("['", '["') for cell in cells) > len(cells)


def read_utterance_rows(source: Source) -> None:
    grid, options = Grid(source), source.options
    grid.note_title()
    names = list(grid.names) or [
        str(number + 1) for number in range(max((len(row.cells) for row in grid.sample), default=0))
    ]
    for chosen in (options.tokens_column, options.tags_column, options.text_column, options.intent_column):
        if (column := grid.find(chosen, ())) is not None:
            names[column] = str(chosen)
    for row in grid.rows():
        if row.cells:
            with source.at(row.line):
                if len(row.cells) > len(names):
                    raise InvalidUtteranceError(
                        f"{len(row.cells)} cells under {len(names)} columns; is a cell missing its quotes?"
                    )
                read_record(source, {name: cell for name, cell in zip_longest(names, row.cells, fillvalue="") if name})
