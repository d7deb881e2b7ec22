"""Sentences as hashed n-grams, and the cosines between them. Saved models hold the buckets, so the hash is fixed."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from operator import mul
from typing import NamedTuple

import numpy as np

from hf_slu.text.arrays import Floats, Ints

BLOCK = 32749  # buckets for character n-grams, and as many for pairs of words: a prime
_PRIME = 2**31 - 1
_MULTIPLIERS = [pow(48271, place + 1, _PRIME) for place in range(20)]
_CASELESS_FROM = "\u3100"  # past the cased alphabets and the common punctuation
_EDGE = ord(" ")
_COMMON = 40  # a bucket that one centre in so many has is cheaper in a dense product than in a list


class Ngrams(NamedTuple):
    buckets: Ints  # the distinct ones of each sentence, in a row, each below 2 x BLOCK
    sizes: Ints  # (sentences,): how many each has

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "Ngrams":
        """The character 2- to 4-grams of each word between two spaces, and each pair of neighbouring words.

        Words are as `WordEncoder.spelled` gives them. Case and punctuation count for nothing.
        """
        every: list[set[int]] = []
        for words in sentences:
            found = list(filter(None, map(_hashed, words)))
            hashes = [0, *(own for own, _ in found), 0] if found else []
            buckets = {(before * _MULTIPLIERS[1] + after) % BLOCK + BLOCK for before, after in pairwise(hashes)}
            buckets.update(*(ngrams for _, ngrams in found))
            every.append(buckets)
        sizes = list(map(len, every))
        return cls(np.fromiter(chain.from_iterable(every), np.int64, sum(sizes)), np.array(sizes, np.int64))

    @property
    def rows(self) -> Ints:
        """The sentence of each bucket."""
        return np.arange(len(self.sizes)).repeat(self.sizes)


@lru_cache(10_000)
def _hashed(word: str) -> tuple[int, tuple[int, ...]] | None:
    word = word.partition("\0")[0]
    if not word or (word[0] < _CASELESS_FROM and unicodedata.category(word[0])[0] == "P"):
        return None
    letters = [ord(one.lower()[0] if one < _CASELESS_FROM else one) for one in word]
    spaced = [_EDGE, *letters, _EDGE]
    ngrams = (spaced[start : start + size] for start in range(len(spaced) - 1) for size in (2, 3, 4))
    buckets = {sum(map(mul, ngram, _MULTIPLIERS)) % BLOCK for ngram in ngrams}
    return sum(map(mul, letters, _MULTIPLIERS)) % _PRIME, tuple(buckets)


class NgramIndex:
    """Stored sentences, its centres, in the form that a batch is compared with."""

    def __init__(self, centres: Ngrams, importance: Floats, block_shares: Sequence[float]) -> None:
        """`importance`, (2 x BLOCK,), is the weight of each bucket."""
        self._importance, self._shares = importance, np.array(block_shares, np.float32)
        self._num_centres, buckets, rows = len(centres.sizes), centres.buckets, centres.rows
        weights, counts = self.weights(centres), np.bincount(buckets, minlength=2 * BLOCK)
        is_common = counts * _COMMON > self._num_centres
        self._common_rows = is_common.cumsum() * is_common  # row 0 is for the rest, and stays zero
        self._common = np.zeros((1 + is_common.sum(), self._num_centres), np.float32)
        self._common[self._common_rows[buckets], rows] = weights * is_common[buckets]
        # For each rare bucket, the centres that have it stand in a row.
        rare = np.flatnonzero(~is_common[buckets])
        rare = rare[np.argsort(buckets[rare], kind="stable")]
        self._counts, self._centres, self._centre_weights = counts * ~is_common, rows[rare], weights[rare]
        self._ends = self._counts.cumsum()

    def weights(self, texts: Ngrams) -> Floats:
        """Each block of each sentence is scaled to its share. Unseen n-grams count, so gibberish matches little."""
        weights, blocks = self._importance[texts.buckets], 2 * texts.rows + (texts.buckets >= BLOCK)
        squares = np.bincount(blocks, weights * weights, 2 * len(texts.sizes)).reshape(-1, 2)
        return np.asarray(weights * np.sqrt(self._shares / np.maximum(squares, 1e-9), dtype=np.float32).take(blocks))

    def cosines(self, texts: Ngrams, weights: Floats) -> Floats:
        """(sentences, centres)"""
        buckets, rows = texts.buckets, texts.rows
        if len(texts.sizes) == 1:
            cosines = (weights @ self._common.take(self._common_rows[buckets], 0))[None]
        else:
            queries = np.zeros((len(texts.sizes), len(self._common)), np.float32)
            queries[rows, self._common_rows[buckets]] = weights
            cosines = queries @ self._common
        counts = self._counts[buckets]
        owners = np.arange(len(buckets)).repeat(counts)  # for each entry to add, the n-gram that it is added for
        entries = (self._ends[buckets] - counts.cumsum())[owners] + np.arange(len(owners))
        cells = rows[owners] * self._num_centres + self._centres[entries]
        np.add.at(cosines.ravel(), cells, weights[owners] * self._centre_weights[entries])
        return np.asarray(cosines)
