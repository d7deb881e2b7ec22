"""Hints are what a model is told beside the words: which entries and types match, and which slots are expected.

A model has a list of hint names. Each hint covers a run of words, and gives each an id: one of `PLACES` for its name,
which says where in the run the word stands, and whether a longer match holds the run.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_slu.core.text.labels import Span

PLACES = 8  # the four below, and the same four in a nested run
ONLY, FIRST, INSIDE, LAST = range(4)
_NESTED = 4  # added to the place in a run that lies inside a longer one
HINTS_PER_WORD = 6  # those of the longest runs are kept


def match_hint(name: str) -> str:
    return f"match:{name}"


def type_entry(kind: str) -> str:
    """The name under which a type's phrases are matches."""
    return f"type:{kind}"


def expected_hint(label: str) -> str:
    return f"expected:{label}"


class _Run(NamedTuple):
    """The words that one hint covers."""

    start: int
    end: int
    first_id: int


class Hints:
    """A model's hint names, and the ids that they give words."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.first_ids = {name: 1 + PLACES * index for index, name in enumerate(names)}  # 0 is no hint

    def ids(
        self, lengths: Sequence[int], matches: Iterable[Sequence[Span]], expected: Iterable[Iterable[str]]
    ) -> NDArray[np.int64]:
        """The ids for the words of all the sentences in a row, (words, HINTS_PER_WORD).

        Each argument has an item for each sentence: its number of words, its matches, and its expected labels.
        """
        cells: list[int] = []  # in the flattened table, which is filled at once since that is quicker
        ids: list[int] = []
        hints_of_word = bytearray(sum(lengths))
        offset = 0
        for length, spans, labels in zip(lengths, matches, expected, strict=True):
            names = map(expected_hint, labels)
            runs = [_Run(0, length, self.first_ids[name]) for name in names if name in self.first_ids]
            if spans:
                runs += self._match_runs(spans)
            for start, end, first_id in runs:
                places = [ONLY] if end - start == 1 else [FIRST, *[INSIDE] * (end - start - 2), LAST]
                for word, place in zip(range(offset + start, offset + end), places, strict=False):
                    if hints_of_word[word] < HINTS_PER_WORD:
                        cells.append(word * HINTS_PER_WORD + hints_of_word[word])
                        ids.append(first_id + place)
                        hints_of_word[word] += 1
            offset += length
        table = np.zeros((offset, HINTS_PER_WORD), np.int64)
        table.flat[cells] = ids
        return table

    def _match_runs(self, matches: Sequence[Span]) -> list[_Run]:
        """Longest first. A match inside a longer one of its own name says nothing more."""
        runs = []
        furthest_end: dict[str, int] = {}  # by name
        outermost = (0, 0)
        for start, end, name in sorted(matches, key=lambda span: (span.start, -span.end)):
            first_id = self.first_ids.get(match_hint(name))
            if not first_id or end <= furthest_end.get(name, 0):
                continue
            furthest_end[name] = end
            if end > outermost[1]:
                outermost = (start, end)
            runs.append(_Run(start, end, first_id if (start, end) == outermost else first_id + _NESTED))
        return sorted(runs, key=lambda run: run.start - run.end)
