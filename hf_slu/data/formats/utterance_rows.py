"""CSV and TSV with a row for each utterance."""

import re
from collections import Counter
from itertools import pairwise, zip_longest

from hf_slu.data.formats.columns import SENTENCE_NAMES
from hf_slu.data.formats.grid import Grid, is_keyed_comment
from hf_slu.data.formats.records import INTENT_NAMES, MARKUP_NAMES, TAG_NAMES, TEXT_NAMES, TOKEN_NAMES, read_record
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.text.semtags import are_semtags

_NO_INTENT = re.compile(r"^O$|^[BI]-|\[")


def has_utterance_rows(source: Source) -> bool:
    grid, options = source.once(Grid), source.options
    if not grid.header:
        return options.text_column is not None or _has_intents_without_header(grid)
    words = grid.find(options.tokens_column, TOKEN_NAMES)
    if words is None:
        words = grid.find(options.text_column, MARKUP_NAMES + TEXT_NAMES)
        if words is not None and (grid.find(options.tags_column, TAG_NAMES) is None or _intent_label(grid) is not None):
            return True
    cells = _column(grid, words)
    return 3 * sum(" " in cell or cell[:2] in ("['", '["') for cell in cells) > len(cells)


def _column(grid: Grid, column: int | None) -> list[str]:
    return [row.cells[column] for row in grid.sample if column is not None and column < len(row.cells)]


def _are_intents(grid: Grid, texts: list[str], labels: list[str]) -> bool:
    """Whether each label is of a whole text, rather than of one word in a sentence."""
    if not labels or any(_NO_INTENT.search(label) for label in labels) or are_semtags(labels):
        return False
    phrases = sum(" " in text for text in texts)
    if 3 * phrases > len(texts):
        return not any(" " in label for label in labels)
    if not grid.header and grid.delimiter == "\t":  # CoNLL's own shape, in which a word may hold a space
        return False
    neighbours = [(one, other) for one, other in pairwise(grid.sample) if other.line == one.line + 1]
    if len(neighbours) == len(grid.sample) - 1:  # no blank row ends a sentence
        return phrases > 0 or not all(map(str.isupper, labels))
    is_grouped = bool(neighbours) and all(one.cells[-1] == other.cells[-1] for one, other in neighbours)
    return is_grouped or (10 * phrases > len(texts) and all(map(str.islower, labels)))


def _intent_label(grid: Grid) -> int | None:
    """The column `label` or `tag` beside a column of texts, if it holds intents. Texts may be one word long."""
    options = grid.source.options
    text, label = grid.find(options.text_column, TEXT_NAMES), grid.find(None, ("label", "labels", "tag"))
    others = [name for at, name in enumerate(grid.names) if at not in (text, label)]
    if options.tags_column or options.intent_column or options.tokens_column or text is None:
        return None
    if not set(others).isdisjoint(SENTENCE_NAMES + INTENT_NAMES + TOKEN_NAMES + TAG_NAMES):
        return None
    first = _column(grid, 0)
    if all(map(str.isdecimal, first)) and len(set(first)) < len(first) and 0 not in (text, label):  # sentence numbers
        return None
    return label if _are_intents(grid, _column(grid, text), _column(grid, label)) else None


def _has_intents_without_header(grid: Grid) -> bool:
    """Watson's CSV: a text and its intent."""
    widths = Counter(len(row.cells) for row in grid.sample)
    if grid.delimiter == " " or not grid.is_guess() or 5 * widths[2] <= 4 * widths.total():
        return False
    texts, labels = _column(grid, 0), _column(grid, 1)
    if len(grid.sample[0].cells) != 2 or not _are_intents(grid, texts, labels) or any(" " in one for one in labels):
        return False
    if not any(" " in text for text in texts):
        return len(texts) > 1
    return " " in texts[0] or labels.count(labels[0]) > 1  # otherwise the first row may be a header of unknown names


def _names(grid: Grid) -> list[str]:
    source, options = grid.source, grid.source.options
    if grid.header:
        label = _intent_label(grid)
        if label is not None and not any(" " in text for text in _column(grid, grid.find(None, TEXT_NAMES))):
            source.note("each row is read as a text and its intent; --format conll reads the rows as words and tags")
        # Under the name `label`, each record shows by itself whether it holds an intent.
        return ["intent" if at == label and name != "label" else name for at, name in enumerate(grid.names)]
    if any((options.tokens_column, options.tags_column, options.text_column, options.intent_column)):
        return [str(number + 1) for number in range(max((len(row.cells) for row in grid.sample), default=0))]
    if options.format is None and not any(" " in text for text in _column(grid, 0)):
        raise ValueError(
            f"{source.path} has no known header, and may hold one-word texts with intents, or words with tags. "
            "Choose with --format csv or --format conll."
        )
    source.note("it has no header, so column 1 is read as the text, and column 2 as its intent")
    return ["text", "intent"]


def read_utterance_rows(source: Source) -> None:
    grid, options = source.once(Grid), source.options
    grid.note_title()
    names = _names(grid)
    for chosen in (options.tokens_column, options.tags_column, options.text_column, options.intent_column):
        if (column := grid.find(chosen, ())) is not None:
            names[column] = str(chosen)
    for row in grid.rows():
        if not grid.header and len(row.cells) == 1 < len(names) and is_keyed_comment(row.raw):
            source.at(row.line).note_first("comments are not used")
        elif row.cells:
            with source.at(row.line):
                if len(row.cells) > len(names):
                    raise InvalidUtteranceError(
                        f"{len(row.cells)} cells under {len(names)} columns; is a cell missing its quotes?"
                    )
                read_record(source, {name: cell for name, cell in zip_longest(names, row.cells, fillvalue="") if name})
