"""The loss of labelled sequences as one operation, for float32 on a CPU. `CrfDistribution.loss` defines it.

That method takes some sixty small torch operations, which on a usual batch cost as much as forward-backward does.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hf_slu.core.crf.kernels.crf_numba import Passes
from hf_slu.core.crf.kernels.rows import IMPOSSIBLE, as_array
from hf_slu.core.crf.kernels.simd import Array, kernel
from hf_slu.core.crf.reference import Constraints
from hf_slu.core.text.labels import IGNORED


class FusedLoss(torch.autograd.Function):
    """The negative log-likelihood, (batch,), of labels that are padded on the right with -100.

    It is not finite where `CrfDistribution.loss` is needed: for a masked position before a kept one, a label that is
    out of range or forbidden, or a sequence that must be redone in log space.
    """

    @staticmethod
    def forward(ctx: Any, emissions: Tensor, labels: Tensor, constraints: Constraints, *parameters: Tensor) -> Tensor:
        """`parameters` are the transition, start and end scores."""
        emission_scores = as_array(emissions)
        transitions, start, end = map(_constrained_array, parameters, constraints)
        ctx.labels = labels.numpy().copy()
        lengths = np.zeros(len(labels), np.int64)
        path_scores = np.zeros(len(labels))
        if not _score_paths(emission_scores, ctx.labels, transitions, start, end, lengths, path_scores):
            return torch.full((len(labels),), torch.nan)
        ctx.passes = Passes(emission_scores, lengths, transitions, start, end)
        with np.errstate(all="ignore"):  # both terms are -inf where no path is possible
            loss = (ctx.passes.log_partition - path_scores).astype(np.float32)
        loss[ctx.passes.inexact] = np.nan
        return torch.from_numpy(loss)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        """The gradient of log Z is the marginals, and that of a path's score is its counts."""
        passes = ctx.passes
        weights = as_array(grad_loss)
        num_labels = passes.marginals.shape[2]
        gradients = (
            np.empty_like(passes.marginals),
            passes.transition_counts(weights),
            np.zeros(num_labels, np.float32),
            np.zeros(num_labels, np.float32),
        )
        _fill_gradients(passes.marginals, passes.lengths, ctx.labels, weights, *gradients)
        grad_emissions, *grad_parameters = map(torch.from_numpy, gradients)
        return grad_emissions, None, None, *grad_parameters


def _constrained_array(scores: Tensor, allowed: Tensor | None) -> Array:
    return as_array(scores) if allowed is None else np.where(as_array(allowed.bool()), as_array(scores), IMPOSSIBLE)


@kernel
def _score_paths(
    emissions: Array,  # (batch, length, labels)
    labels: Array,  # (batch, length)
    transitions: Array,  # (labels, labels)
    start: Array,  # (labels,)
    end: Array,  # (labels,)
    lengths: Array,  # (batch,), zeros; a result
    path_scores: Array,  # (batch,), float64 zeros; a result
) -> bool:
    """Return whether all labels are in range, and padded only on the right. If not, the results are void."""
    batch, length, num_labels = emissions.shape
    for b in range(batch):
        for t in range(length):
            label = labels[b, t]
            if label == IGNORED:
                continue
            if lengths[b] < t or not 0 <= label < num_labels:
                return False
            lengths[b] += 1
            path_scores[b] += emissions[b, t, label]
            path_scores[b] += transitions[labels[b, t - 1], label] if t > 0 else start[label]
        if lengths[b] > 0:
            path_scores[b] += end[labels[b, lengths[b] - 1]]
    return True


@kernel
def _fill_gradients(
    marginals: Array,  # (batch, length, labels)
    lengths: Array,  # (batch,)
    labels: Array,  # (batch, length)
    weights: Array,  # (batch,)
    grad_emissions: Array,  # as `marginals`; this and all below are written
    grad_transitions: Array,  # (labels, labels), the expected counts
    grad_start: Array,  # (labels,), zeros
    grad_end: Array,  # (labels,), zeros
) -> None:
    batch, length, num_labels = marginals.shape
    for b in range(batch):
        weight = weights[b]
        for t in range(length):
            for j in range(num_labels):
                grad_emissions[b, t, j] = weight * marginals[b, t, j]
        for t in range(lengths[b]):
            grad_emissions[b, t, labels[b, t]] -= weight
            if t > 0:
                grad_transitions[labels[b, t - 1], labels[b, t]] -= weight
        if lengths[b] > 0:  # the start and end scores act as emissions of the first and last words
            for j in range(num_labels):
                grad_start[j] += grad_emissions[b, 0, j]
                grad_end[j] += grad_emissions[b, lengths[b] - 1, j]
