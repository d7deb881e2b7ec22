"""Intents by kernel ridge regression: a text is compared with stored training sentences, its centres.

A softmax must choose some intent. These outputs are near 1 for an intent whose sentences are like the text and near 0
otherwise, so they also tell when the text is like none. Training fits them in closed form, after the network.
"""

import math
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hf_slu.crf.chain import full_precision
from hf_slu.modeling.configuration import SluConfig
from hf_slu.modeling.layers.spelling import BLOCK, hashed_ngrams, tables

BLOCK_SHARES = (0.8, 0.2)  # of character n-grams and of word pairs
LAYER_SHARES = (0.3, 0.7)  # of an encoder's middle layer and of its last
NGRAMS_BESIDE_AN_ENCODER = 0.1
# From outputs to logits: where the curve bends, how steep it is, and the output of "none of these". They are the same
# for every model, since fitting them to a small file goes wrong wherever its sentences come from templates.
_LINK, _LINK_WITH_AN_ENCODER = (0.2, 6.5, 0.12), (0.3, 7.5, 0.2)


class Texts(NamedTuple):
    """Sentences as the kernel sees them."""

    rows: Tensor  # (n-grams,), sorted
    buckets: Tensor  # (n-grams,)
    summaries: Tensor  # (sentences, 2, an encoder's width or 0): the means of its middle and last layers

    @classmethod
    def of(cls, char_ids: Tensor, word_starts: Tensor, summaries: Tensor | None) -> "Texts":
        """Skipped words count here: an emoji is in no slot, and yet may tell the intent."""
        blank = torch.zeros(len(char_ids), 2, 0, device=char_ids.device)
        return cls(*hashed_ngrams(char_ids, word_starts), blank if summaries is None else summaries)


class IntentKernel(nn.Module):
    rarity: Tensor  # (buckets,): the weight of each n-gram, which is greatest for those that training never saw
    buckets: Tensor  # those of all the centres, in a row
    sizes: Tensor  # (centres,): how many each has
    summaries: Tensor  # (centres, 2, width)
    origin: Tensor  # (2, width): taken from summaries before they are compared
    intents: Tensor  # (centres,): each one's intent, or -1; kept so that the model can grow
    coefficients: Tensor  # (centres, intents)

    def __init__(self, config: SluConfig, width: int) -> None:
        super().__init__()
        centres = config.num_intent_centres
        self._index: _Index | None = None
        self.register_buffer("rarity", torch.ones(2 * BLOCK))
        self.register_buffer("buckets", torch.zeros(config.num_centre_ngrams, dtype=torch.int32))
        self.register_buffer("sizes", torch.zeros(centres, dtype=torch.long))
        self.register_buffer("summaries", torch.zeros(centres, 2, width))
        self.register_buffer("origin", torch.zeros(2, width))
        self.register_buffer("intents", torch.zeros(centres, dtype=torch.long))
        self.register_buffer("coefficients", torch.zeros(centres, len(config.intents)))

    def forward(self, char_ids: Tensor, word_starts: Tensor, summaries: Tensor | None) -> Tensor:
        """Logits, (sentences, intents), beside a logit of 0 for "none of these"."""
        with full_precision(char_ids):
            if char_ids.is_cpu and (compiled := _compiled_cosines()) is not None:
                cosines = np.zeros((len(char_ids), len(self.sizes)), np.float32)
                scratch = np.empty(2 * BLOCK, np.int32), np.zeros(2 * BLOCK, np.bool_), np.empty(32, np.int64)
                inputs = (np.ascontiguousarray(tensor.numpy()) for tensor in (char_ids, word_starts))
                compiled(*inputs, *self._postings, *scratch, cosines)
                similarities = self._similarities(torch.from_numpy(cosines), summaries)
            else:
                similarities = self.similarities(Texts.of(char_ids, word_starts, summaries))
            return self.link(similarities @ self.coefficients.float())

    @property
    def link_shape(self) -> tuple[float, float, float]:
        return _LINK_WITH_AN_ENCODER if self.origin.numel() else _LINK

    def link(self, outputs: Tensor) -> Tensor:
        knee, steepness, none = self.link_shape
        return steepness * (torch.asinh(outputs / knee) - math.asinh(none / knee))

    def similarities(self, texts: Texts) -> Tensor:
        """(sentences, centres)"""
        return self._similarities(self.cosines(texts), texts.summaries)

    def cosines(self, texts: Texts) -> Tensor:
        """Of the n-grams alone. O(n-grams of all centres) for each sentence."""
        index = self._on(texts.rows.device)
        queries = torch.zeros(index.num_columns, len(texts.summaries), device=texts.rows.device)
        queries[index.columns[texts.buckets], texts.rows] = self._weights(texts)
        return nn.functional.embedding_bag(
            index.centre_columns, queries, index.offsets, mode="sum", per_sample_weights=index.weights
        ).T

    def _similarities(self, cosines: Tensor, summaries: Tensor | None) -> Tensor:
        if summaries is None or not summaries.numel():
            return _bent(cosines)
        directions = self._on(cosines.device).directions
        return _bent(self._directions(summaries) @ directions.T) + NGRAMS_BESIDE_AN_ENCODER * cosines

    def centres(self) -> Texts:
        return Texts(torch.repeat_interleave(self.sizes), self.buckets.long(), self.summaries.float())

    def _weights(self, texts: Texts) -> Tensor:
        """Each block of each sentence is scaled to its share. Unseen n-grams count, so gibberish matches little."""
        weights, blocks = self.rarity[texts.buckets].float(), 2 * texts.rows + texts.buckets // BLOCK
        squares = weights.new_zeros(2 * len(texts.summaries)).index_add_(0, blocks, weights.square())
        return weights * (weights.new_tensor(BLOCK_SHARES) / squares.view(-1, 2)).sqrt().flatten()[blocks]

    def _directions(self, summaries: Tensor) -> Tensor:
        units = nn.functional.normalize(summaries.float() - self.origin.float(), dim=-1)
        return (units * units.new_tensor(LAYER_SHARES).sqrt()[:, None]).flatten(1)

    @cached_property
    def _postings(self) -> tuple[np.ndarray, ...]:
        """The compiled kernel's tables, and for each bucket the centres that have it."""
        centres = self.centres()
        buckets, order = centres.buckets.sort(stable=True)
        firsts = torch.searchsorted(buckets, torch.arange(2 * BLOCK + 1))
        given = (*tables(buckets.device)[1:], self.rarity.float(), torch.tensor(BLOCK_SHARES))
        unsigned = (one.numpy().astype(np.uint32) for one in (firsts, centres.rows[order]))  # which index faster
        return *(one.numpy() for one in given), *unsigned, self._weights(centres)[order].numpy()

    def _on(self, device: torch.device) -> "_Index":
        if self._index is not None and self._index.columns.device == device:
            return self._index
        centres = self.centres()
        used, centre_columns = centres.buckets.unique(return_inverse=True)
        columns = torch.full_like(self.rarity, len(used), dtype=torch.long)  # the last column is read by no centre
        columns[used] = torch.arange(len(used), device=used.device)
        offsets, directions = self.sizes.cumsum(0) - self.sizes, self._directions(centres.summaries)
        self._index = _Index(len(used) + 1, columns, centre_columns, offsets, self._weights(centres), directions)
        return self._index


class _Index(NamedTuple):
    """The centres, in the form that a batch is compared with."""

    num_columns: int
    columns: Tensor  # (buckets,)
    centre_columns: Tensor
    offsets: Tensor
    weights: Tensor
    directions: Tensor


@cache
def _compiled_cosines() -> Any:
    try:
        from hf_slu.crf.kernels.ngram_numba import ngram_cosines
    except ImportError:
        return None
    return ngram_cosines


def _bent(cosines: Tensor) -> Tensor:
    """A radial kernel on unit vectors, moved to be 0 at 0 and 1 at 1."""
    return torch.expm1(2 * cosines) / math.expm1(2)


def blend(kernel_logits: Tensor, network_logits: Tensor, kernel_share: float) -> Tensor:
    """The kernel alone says how likely "none of these" is. The two divide the rest among the intents."""
    if kernel_share == 1:
        return kernel_logits
    spread = kernel_logits.logsumexp(-1, keepdim=True) + network_logits.log_softmax(-1)
    if kernel_share == 0:
        return spread
    return torch.logaddexp(kernel_logits + math.log(kernel_share), spread + math.log(1 - kernel_share))
