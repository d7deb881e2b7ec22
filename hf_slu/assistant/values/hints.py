"""Hints are what a model is told beside the words: which entries and types match, and which slots are expected.

A model has a list of hint names. Each hint covers a run of words, and gives each an id: one of `PLACES` for its name,
which says where in the run the word stands, and whether a longer match holds the run.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from hf_slu.core.text.labels import Span

PLACES = 8
ONLY, FIRST, INSIDE, LAST = range(4)
_NESTED = 4
HINTS_PER_WORD = 6  # those of the longest runs are kept


def match_hint(name: str) -> str:
    return f"match:{name}"


def type_entry(kind: str) -> str:
    """The name under which a type's phrases are matches."""
    return f"type:{kind}"


def expected_hint(label: str) -> str:
    return f"expected:{label}"


class Hints:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.first_ids = {name: 1 + PLACES * index for index, name in enumerate(names)}  # 0 is no hint

    def ids(
        self, lengths: Sequence[int], matches: Iterable[Sequence[Span]], expected: Iterable[Iterable[str]]
    ) -> NDArray[np.int64]:
        """The ids for the words of all the sentences in a row, (words, HINTS_PER_WORD)."""
        cells: list[int] = []
        ids: list[int] = []
        counts, offset = bytearray(sum(lengths)), 0
        for length, found, labels in zip(lengths, matches, expected, strict=True):
            runs = [(0, length, self.first_ids[name]) for name in map(expected_hint, labels) if name in self.first_ids]
            for start, end, first_id in runs + self._match_runs(found) if found else runs:
                places = [ONLY] if end - start == 1 else [FIRST, *[INSIDE] * (end - start - 2), LAST]
                for word, place in zip(range(offset + start, offset + end), places, strict=False):
                    if counts[word] < HINTS_PER_WORD:
                        cells.append(word * HINTS_PER_WORD + counts[word])
                        ids.append(first_id + place)
                        counts[word] += 1
            offset += length
        table = np.zeros((offset, HINTS_PER_WORD), np.int64)
        table.flat[cells] = ids
        return table

    def _match_runs(self, matches: Sequence[Span]) -> list[tuple[int, int, int]]:
        """Longest first. A match inside a longer one of its own name says nothing more."""
        runs: list[tuple[int, int, int]] = []
        reach: dict[str, int] = {}  # the furthest end so far of each name
        outer = (0, 0)
        for start, end, name in sorted(matches, key=lambda span: (span.start, -span.end)):
            if end > reach.get(name, 0) and (first_id := self.first_ids.get(match_hint(name))):
                reach[name] = end
                outer = (start, end) if end > outer[1] else outer
                runs.append((start, end, first_id + _NESTED * (outer != (start, end))))
        return sorted(runs, key=lambda run: run[0] - run[1])
