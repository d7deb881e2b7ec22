"""Intents by kernel ridge regression: a text is compared with stored training sentences, its centres.

A softmax must choose some intent. These outputs are near 1 for an intent whose sentences are like the text and near 0
otherwise, so they also tell when the text is like none. `fitting.py` fits them in closed form, after the network.
"""

import math
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.negation import NegationDetector, NegationTables
from hf_slu.assistant.intents.ngrams import BLOCK, NgramIndex, Ngrams
from hf_slu.core.text.arrays import Floats, Ints

NO_INTENT = -1


class KernelTables(NamedTuple):
    """What a model or an export stores, under these names."""

    rarity: Floats  # (buckets,): the weight of each n-gram
    buckets: Ints  # those of all the centres, in a row
    sizes: Ints  # (centres,): how many each has
    summaries: Floats  # (centres, 2, an encoder's width or 0): the means of its middle and last layers
    origin: Floats  # (2, width): taken from summaries before they are compared
    intents: Ints  # (centres,): each one's intent, or NO_INTENT
    coefficients: Floats  # (centres, intents)
    choices: Floats | None = None  # (centres, options): the coefficients for what commands imply of tools' arguments
    negation_features: Ints | None = None  # the tables of `negation.py`, in a model that was taught negation by them
    negation_weights: Floats | None = None


class IntentKernel:
    def __init__(self, tables: KernelTables, constants: Constants) -> None:
        self.tables, self._constants, self._has_encoder = tables, constants, bool(tables.origin.size)
        self._centres = Ngrams(tables.buckets, tables.sizes)
        self._index = NgramIndex(self._centres, tables.rarity, constants.block_shares)
        self._directions = self._direction(tables.summaries).T
        self.negation: NegationDetector | None = None
        if tables.negation_features is not None and tables.negation_weights is not None:
            self.negation = NegationDetector(NegationTables(tables.negation_features, tables.negation_weights))

    def __call__(self, texts: Ngrams, summaries: Floats | None) -> Floats:
        """Logits, (sentences, intents), beside a logit of 0 for "none of these"."""
        weights = self._index.weights(texts)
        return self.link(self.similarities(texts, summaries, weights) @ self.tables.coefficients, texts, weights)

    def similarities(self, texts: Ngrams, summaries: Floats | None, weights: Floats | None = None) -> Floats:
        """(sentences, centres)"""
        cosines = self._index.cosines(texts, self._index.weights(texts) if weights is None else weights)
        if summaries is None or not self._has_encoder:
            return self._bent(cosines)
        return (
            self._bent(self._direction(summaries) @ self._directions) + self._constants.ngrams_beside_encoder * cosines
        )

    def choose(self, texts: Ngrams, summaries: Floats | None) -> Floats:
        """Logits, (sentences, options)."""
        assert self.tables.choices is not None
        return np.asarray(self._constants.choice_steepness * self.likeness(texts, summaries) @ self.tables.choices)

    def likeness(self, texts: Ngrams, summaries: Floats | None) -> Floats:
        """For choices, n-grams count as much as an encoder, which hardly tells `on` from `off`."""
        cosines = self._index.cosines(texts, self._index.weights(texts))
        if summaries is None or not self._has_encoder:
            return cosines
        return np.asarray(cosines + self._bent(self._direction(summaries) @ self._directions)) / 2

    def link(self, outputs: Floats, texts: Ngrams, weights: Floats | None = None, own: Ints | None = None) -> Floats:
        """From outputs to logits. Texts that are centres of their `own` intents get no credit for their own n-grams."""
        knee, steepness, none = self._constants.link_with_encoder if self._has_encoder else self._constants.link
        logits: Floats = steepness * (np.arcsinh(outputs / knee) - math.asinh(none / knee))
        gain, usual = self._constants.coverage
        if not gain:
            return logits
        # A near miss shares its frame with an intent, and has words that none of the intent's sentences has.
        rows, counts = self._intents_by_bucket
        counts = counts.take(rows.take(texts.buckets), 0)
        weights = self._index.weights(texts) if weights is None else weights
        if own is not None:
            counts[np.arange(len(counts)), own[texts.rows]] //= 2
        squares, is_known, edges = weights * weights, counts > 0, [0, *accumulate(texts.sizes.tolist())]
        shares = np.array([squares[start:end].dot(is_known[start:end]) for start, end in pairwise(edges)])
        return logits + gain * (shares.reshape(logits.shape) - usual)

    def has_word(self, word: Ngrams, intent: int) -> bool:
        """Whether the intent's centres have every character n-gram of a word, as they do if one has the word."""
        rows, counts = self._intents_by_bucket
        return bool(counts[rows[word.buckets[word.buckets < BLOCK]], intent].all())

    @cached_property
    def _intents_by_bucket(self) -> tuple[Ints, np.ndarray]:
        """Each bucket's row, and in each row, whether none, one or more of an intent's centres have the bucket."""
        is_used = np.bincount(self.tables.buckets, minlength=2 * BLOCK) > 0
        rows, num_intents = is_used.cumsum() * is_used, self.tables.coefficients.shape[1]
        counts = np.zeros((1 + is_used.sum(), num_intents + 1), np.uint16)  # the last column is NO_INTENT's
        np.add.at(counts, (rows[self.tables.buckets], self.tables.intents[self._centres.rows]), 1)
        return rows, np.minimum(counts[:, :-1], 2).astype(np.uint8)

    def _direction(self, summaries: Floats) -> Floats:
        centred = summaries - self.tables.origin
        units = centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-12)
        shares = np.sqrt(self._constants.layer_shares, dtype=np.float32)[:, None]
        return np.asarray(units * shares).reshape(len(units), self.tables.origin.size)

    def _bent(self, cosines: Floats) -> Floats:
        """A radial kernel on unit vectors, moved to be 0 at 0 and 1 at 1."""
        return np.asarray((np.exp(self._constants.bend * cosines) - 1) / math.expm1(self._constants.bend))
