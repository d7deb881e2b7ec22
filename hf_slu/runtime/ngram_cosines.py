"""The cosines between sentences' n-grams and the intent kernel's centres. `IntentKernel.cosines` defines them."""

from collections.abc import Mapping
from functools import lru_cache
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

    def __call__(self, spellings: Ints, ids: Ints, word_starts: Ints) -> Floats:
        """(sentences, centres). `ids`, (sentences, tokens), are rows of `spellings`."""
        rows, buckets = self._buckets(spellings, ids, word_starts)
        weights = self._weights(rows, buckets, len(ids))
        if len(ids) == 1:
            cosines = (weights @ self._common.take(self._common_rows[buckets], 0))[None]
        else:
            queries = np.zeros((len(ids), len(self._common)), np.float32)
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

    def _buckets(self, spellings: Ints, ids: Ints, word_starts: Ints) -> tuple[Ints, Ints]:
        """The distinct buckets of each sentence, in a row, and the sentence of each."""
        hashes, ngrams = zip(*map(self._word, spellings.view(f"V{spellings[0].nbytes}").ravel().tolist()), strict=True)
        has_ngrams = np.array(list(map(bool, ngrams)))
        rows, tokens = (word_starts * has_ngrams[ids]).nonzero()
        words = ids[rows, tokens]
        # Each sentence's hashes stand between zeros, and each two neighbours but two zeros make a pair.
        line = np.zeros(len(words) + len(ids) + 1, np.int64)
        line[places := rows + np.arange(1, len(rows) + 1)] = np.array(hashes)[words]
        pairs = (line[:-1] * self._multipliers[1] + line[1:]) % self._block + self._block
        found = np.frombuffer(b"".join(map(ngrams.__getitem__, words.tolist())), np.uint16)
        sizes, rows = np.array(list(map(len, ngrams)))[words] // 2, rows << 16
        parts = rows.repeat(sizes) + found, rows + pairs[places - 1], rows + pairs[places]
        keys = np.concatenate(parts, dtype=np.int32 if len(ids) < 1 << 15 else np.int64)  # the narrower sorts faster
        keys.sort()
        keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]], dtype=np.int64)
        return keys >> 16, keys & 0xFFFF

    def _hashed(self, spelling: bytes) -> tuple[int, bytes]:
        """A word's own hash, and the buckets of its character 2- to 4-grams in 16 bits each. Punctuation has none."""
        points, last = np.frombuffer(spelling, np.int64).tolist(), len(self._shifts) - 1
        if not self._is_letter[min(points[0], last)]:
            return 0, b""
        letters = [point + self._shifts[min(point, last)] for point in points[: [*points, 0].index(0)]]
        spaced, multipliers = [_EDGE, *letters, _EDGE], self._multipliers
        ngrams = (spaced[start : start + size] for start in range(len(spaced) - 1) for size in (2, 3, 4))
        buckets = {sum(map(mul, ngram, multipliers)) % self._block for ngram in ngrams}
        return sum(map(mul, letters, multipliers)) % _HASH_PRIME, np.fromiter(buckets, np.uint16).tobytes()
