"""The cosines between sentences' n-grams and the intent kernel's centres. `IntentKernel.cosines` defines them."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import chain
from operator import mul
from typing import Any

import numpy as np

from hf_slu.tagging.backend import Floats, Ints

_EDGE = ord(" ")
_HASH_PRIME = 2**31 - 1
_COMMON = 40  # a bucket that one centre in so many has is cheaper in a dense product than in a list


class NgramCosines:
    def __init__(self, tables: Mapping[str, Any]) -> None:
        self._is_letter, self._shifts = tables["kernel.is_letter"].tolist(), tables["kernel.shifts"].tolist()
        self._multipliers, self._shares = tables["kernel.multipliers"].tolist(), tables["kernel.shares"]
        self._rarity, self._num_centres = tables["kernel.rarity"], len(tables["kernel.sizes"])
        self._block = len(self._rarity) // 2
        self._word = lru_cache(20_000)(self._hashed)

        centres, buckets = np.repeat(np.arange(self._num_centres), tables["kernel.sizes"]), tables["kernel.buckets"]
        weights = self._weights(centres, buckets, self._num_centres)
        counts = np.bincount(buckets, minlength=len(self._rarity))
        is_common = counts * _COMMON > self._num_centres
        self._common_rows = is_common.cumsum() * is_common  # row 0 is for the rest, and stays zero
        self._common = np.zeros((1 + is_common.sum(), self._num_centres), np.float32)
        self._common[self._common_rows[buckets], centres] = weights * is_common[buckets]
        # For each rare bucket, the centres that have it stand in a row.
        rare = np.flatnonzero(~is_common[buckets])
        rare = rare[np.argsort(buckets[rare], kind="stable")]
        self._counts, self._centres, self._centre_weights = counts * ~is_common, centres[rare], weights[rare]
        self._ends = self._counts.cumsum()

    def __call__(self, spellings: list[bytes], spelling_ids: Ints) -> Floats:
        """(sentences, centres), given each token's spelling, which is empty unless it begins a word."""
        words = list(map(self._word, spellings))
        found = [self._buckets(list(filter(None, map(words.__getitem__, ids)))) for ids in spelling_ids.tolist()]
        rows = np.arange(len(found)).repeat(list(map(len, found)))
        buckets = np.fromiter(chain.from_iterable(found), np.intp, len(rows))
        weights = self._weights(rows, buckets, len(found))
        if len(found) == 1:
            cosines = (weights @ self._common.take(self._common_rows[buckets], 0))[None]
        else:
            queries = np.zeros((len(found), len(self._common)), np.float32)
            queries[rows, self._common_rows[buckets]] = weights
            cosines = queries @ self._common
        counts = self._counts[buckets]
        owners = np.arange(len(buckets)).repeat(counts)  # for each entry to add, the n-gram that it is added for
        entries = (self._ends[buckets] - counts.cumsum())[owners] + np.arange(len(owners))
        cells = rows[owners] * self._num_centres + self._centres[entries]
        np.add.at(cosines.ravel(), cells, weights[owners] * self._centre_weights[entries])
        return np.asarray(cosines)

    def _weights(self, rows: Ints, buckets: Ints, num_rows: int) -> Floats:
        rarity, blocks = self._rarity[buckets], rows + rows + (buckets >= self._block)
        squares = np.bincount(blocks, rarity * rarity, 2 * num_rows).reshape(-1, 2)
        return np.asarray(rarity * np.sqrt(self._shares / np.maximum(squares, 1e-9), dtype=np.float32).take(blocks))

    def _buckets(self, words: list[tuple[int, frozenset[int]]]) -> set[int]:
        if not words:
            return set()
        hashes, ngrams = zip(*words, strict=True)
        block, factor = self._block, self._multipliers[1]
        pairs = zip((0, *hashes), (*hashes, 0), strict=True)
        return {(before * factor + after) % block + block for before, after in pairs}.union(*ngrams)

    def _hashed(self, spelling: bytes) -> tuple[int, frozenset[int]] | None:
        """A word's own hash, and the buckets of its character 2- to 4-grams. None for punctuation."""
        points, last = np.frombuffer(spelling, "<u4").tolist(), len(self._shifts) - 1
        if not self._is_letter[min(points[0], last)]:
            return None
        letters = [point + self._shifts[min(point, last)] for point in points[: [*points, 0].index(0)]]
        spaced, multipliers = [_EDGE, *letters, _EDGE], self._multipliers
        ngrams = (spaced[start : start + size] for start in range(len(spaced) - 1) for size in (2, 3, 4))
        buckets = frozenset(sum(map(mul, ngram, multipliers)) % self._block for ngram in ngrams)
        return sum(map(mul, letters, multipliers)) % _HASH_PRIME, buckets
