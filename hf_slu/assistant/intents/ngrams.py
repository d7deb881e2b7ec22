"""Sentences as hashed n-grams, and the cosines between them. Saved models hold the buckets, so the hash is fixed."""

import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import mul
from typing import NamedTuple

import numpy as np

from hf_slu.core.text.arrays import Floats, Ints

BLOCK = 32749  # buckets for character n-grams, and as many for pairs of words: a prime
_PRIME = 2**31 - 1
_MULTIPLIERS = [pow(48271, place + 1, _PRIME) for place in range(20)]
_PAIR = _MULTIPLIERS[1]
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
        every: list[bytes] = []
        for words in sentences:
            found = list(filter(None, map(_hashed, words)))
            hashes, ngrams = zip(*found, strict=True) if found else ((), ())
            pairs = zip((0, *hashes), (*hashes, 0), strict=True) if found else ()
            own = array("H", [(before * _PAIR + after) % BLOCK + BLOCK for before, after in pairs])
            every.append(b"".join((*ngrams, own)))
        firsts = np.arange(len(every) + 1) << 16
        keys = firsts[:-1].repeat([len(one) // 2 for one in every]) + np.frombuffer(b"".join(every), np.uint16)
        keys.sort()
        is_new = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], is_new[1:])
        ends = (keys := keys[is_new]).searchsorted(firsts)
        return cls(keys & 0xFFFF, ends[1:] - ends[:-1])

    @property
    def rows(self) -> Ints:
        """The sentence of each bucket."""
        return np.arange(len(self.sizes)).repeat(self.sizes)


@lru_cache(10_000)
def _hashed(word: str) -> tuple[int, bytes] | None:
    """Its own hash, and its buckets in 16 bits each."""
    word = word.partition("\0")[0]
    if not word or (word[0] < _CASELESS_FROM and unicodedata.category(word[0])[0] == "P"):
        return None
    letters = [ord(one.lower()[0] if one < _CASELESS_FROM else one) for one in word]
    spaced = [_EDGE, *letters, _EDGE]
    ngrams = (spaced[start : start + size] for start in range(len(spaced) - 1) for size in (2, 3, 4))
    buckets = {sum(map(mul, ngram, _MULTIPLIERS)) % BLOCK for ngram in ngrams}
    return sum(map(mul, letters, _MULTIPLIERS)) % _PRIME, array("H", buckets).tobytes()


class NgramIndex:
    """Stored sentences, its centres, in the form that a batch is compared with."""

    def __init__(self, centres: Ngrams, importance: Floats, block_shares: Sequence[float]) -> None:
        """`importance`, (2 x BLOCK,), is the weight of each bucket."""
        self._importance, self._shares = importance, np.array(block_shares, np.float32)
        self._num_centres, buckets, rows = len(centres.sizes), centres.buckets, centres.rows
        weights, counts = self.weights(centres), np.bincount(buckets, minlength=2 * BLOCK)
        is_common = counts * _COMMON > self._num_centres
        common_rows = is_common.cumsum() * is_common  # row 0 is for the rest, and stays zero
        self._common = np.zeros((1 + is_common.sum(), self._num_centres), np.float32)
        self._common[common_rows[buckets], rows] = weights * is_common[buckets]
        # For each rare bucket, the centres that have it stand in a row.
        rare = np.flatnonzero(~is_common[buckets])
        rare = rare[np.argsort(buckets[rare], kind="stable")]
        counts, self._centres, self._centre_weights = counts * ~is_common, rows[rare], weights[rare]
        self._by_bucket = np.stack([common_rows, counts, counts.cumsum()], 1, dtype=np.int32)

    def weights(self, texts: Ngrams) -> Floats:
        """Each block of each sentence is scaled to its share. Unseen n-grams count, so gibberish matches little."""
        weights, blocks = self._importance[texts.buckets], 2 * texts.rows + (texts.buckets >= BLOCK)
        squares = np.bincount(blocks, weights * weights, 2 * len(texts.sizes)).reshape(-1, 2)
        return np.asarray(weights * np.sqrt(self._shares / np.maximum(squares, 1e-9), dtype=np.float32).take(blocks))

    def cosines(self, texts: Ngrams, weights: Floats) -> Floats:
        """(sentences, centres)"""
        common_rows, counts, ends = self._by_bucket.take(texts.buckets, 0).T
        entries = (ends - counts.cumsum()).repeat(counts)
        entries += np.arange(len(entries))
        cells = self._centres.take(entries)
        if len(texts.sizes) == 1:
            cosines = weights.dot(self._common.take(common_rows, 0))[None]
        else:
            rows, queries = texts.rows, np.zeros((len(texts.sizes), len(self._common)), np.float32)
            queries.put(rows * len(self._common) + common_rows, weights)
            cosines, cells = queries @ self._common, cells + (rows * self._num_centres).repeat(counts)
        np.add.at(cosines.ravel(), cells, weights.repeat(counts) * self._centre_weights.take(entries))
        return np.asarray(cosines)
