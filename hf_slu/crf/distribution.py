"""Inference on a batch of scored chains, by whichever kernels suit the device."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hf_slu.crf.beam_search import Expansion, Paths, State, beam_search
from hf_slu.crf.reference import (
    Scores,
    Sums,
    backward_scores,
    forward_backward,
    log_sums,
    span_probabilities,
    viterbi,
    widen,
)

BACKENDS = ("auto", "torch", "numba", "triton")
_NO_PATH = (
    "Sequence {} has no possible path: its allowed labels contradict the allowed transitions, or its scores hold NaN."
)


class _Kernels(NamedTuple):
    forward_backward: Callable[[Scores], Sums]
    viterbi: Callable[[Scores], tuple[Tensor, Tensor]]


@cache
def _load_kernels(backend: str) -> _Kernels:
    if backend == "triton":
        from hf_slu.crf.kernels.crf_triton import forward_backward as triton_sums
        from hf_slu.crf.kernels.crf_triton import viterbi as triton_viterbi

        return _Kernels(triton_sums, triton_viterbi)
    if backend in ("auto", "numba"):
        try:
            from hf_slu.crf.kernels.crf_numba import forward_backward as numba_sums
            from hf_slu.crf.kernels.viterbi_numba import viterbi as numba_viterbi

            return _Kernels(numba_sums, numba_viterbi)
        except ImportError:
            if backend == "numba":
                raise
    return _Kernels(forward_backward, viterbi)


def _choose_kernels(emissions: Tensor, backend: str | None) -> _Kernels:
    backend = backend or os.environ.get("HF_SLU_CRF_BACKEND", "auto")
    if backend not in BACKENDS:
        raise ValueError(f"The CRF backend must be one of {', '.join(BACKENDS)}; got {backend!r}.")
    on_device = (emissions.is_cuda or "TRITON_INTERPRET" in os.environ) if backend == "triton" else emissions.is_cpu
    return _load_kernels(backend if on_device and emissions.dtype == torch.float32 else "torch")


class CrfDistribution:
    """The distribution over label paths that some scores define (Noravesh, eq. 2.2). Only `loss` has a gradient."""

    def __init__(self, scores: Scores, backend: str | None = None) -> None:
        self.scores = scores
        self._backend = backend
        self._kernels = _choose_kernels(scores.emissions, backend)

    def at_temperature(self, temperature: float) -> "CrfDistribution":
        emissions, lengths, *steps = self.scores
        return CrfDistribution(
            Scores(emissions / temperature, lengths, *(scores / temperature for scores in steps)), self._backend
        )

    def loss(self, labels: Tensor | None = None) -> Tensor:
        """log Z, less the score of `labels` if they are given: (batch,), in the widest float."""
        loss: Tensor = _Loss.apply(self, labels, *self.scores)
        return loss

    @cached_property
    def sums(self) -> Sums:
        with torch.no_grad(), full_precision(self.scores.emissions):
            fast = self._kernels.forward_backward(self.scores)
            if fast.inexact is None or not fast.inexact.any():
                return fast
            return _redo_in_log_space(self.scores, fast, fast.inexact)

    def marginals(self) -> Tensor:
        self.require_a_path()
        return self.sums.marginals

    def require_a_path(self) -> None:
        _require(self.sums.log_partition != -torch.inf)

    @torch.no_grad()
    def best(self) -> Tensor:
        labels, finite = self._kernels.viterbi(self.scores)
        _require(finite)
        return labels

    @torch.no_grad()
    def top_k(self, k: int) -> Paths:
        """Exact: a beam of k that ranks each prefix by its best completion never drops one of the k best paths."""
        scores = self.scores.widened()
        words, ahead = scores.word_scores(), backward_scores(scores, torch.amax)

        def expand(t: int, previous: Tensor, _: State) -> Expansion:
            return Expansion(words[:, t, None] + (scores.transitions[previous] if t else 0), (), ahead[:, t, None])

        labels, totals = beam_search(expand, (), scores.lengths, words.shape[1], k)
        _require(totals[:, 0].isfinite())
        log_probabilities = (totals - self.sums.log_partition[:, None]).clamp(max=0)
        return Paths(labels, log_probabilities.to(self.scores.emissions.dtype))

    def path_score(self, labels: Tensor) -> Tensor:
        """Noravesh, eq. 2.1."""
        emissions, lengths, transitions, start, end = self.scores
        mask, labels = self.scores.mask, labels.clamp(min=0)
        steps = torch.cat([start[labels[:, :1]], transitions[labels[:, :-1], labels[:, 1:]]], 1)
        terms = widen(emissions.gather(2, labels[..., None])[..., 0]) + steps
        last = end[labels.gather(1, (lengths[:, None] - 1).clamp(min=0))]
        terms[:, :1] += last
        return torch.where(mask, terms, 0).sum(1)

    def span_probabilities(self, spans: Tensor) -> Tensor:
        """For rows of (sequence, start, end, first label, inside label or -1), the probability of just that span."""
        self.require_a_path()
        if self.sums.span_probabilities is not None:
            return self.sums.span_probabilities(spans)
        return span_probabilities(self.scores, self.sums, spans)


class _Loss(torch.autograd.Function):
    """The gradient of log Z is the marginals, and that of a path's score is its counts. No graph is kept."""

    @staticmethod
    def forward(ctx: Any, chain: CrfDistribution, labels: Tensor | None, *scores: Tensor) -> Tensor:
        ctx.sums, ctx.lengths, ctx.labels = chain.sums, chain.scores.lengths, labels
        log_partition = chain.sums.log_partition
        return log_partition.clone() if labels is None else log_partition - chain.path_score(labels)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        weights = weights.to(ctx.sums.marginals.dtype)
        emissions = ctx.sums.marginals * weights[:, None, None]
        with full_precision(emissions):
            transitions = ctx.sums.transition_counts(weights).contiguous()
        if ctx.labels is not None:
            taken, labels = (ctx.labels >= 0) * -weights[:, None], ctx.labels.clamp(min=0)
            emissions.scatter_add_(2, labels[..., None], taken[..., None])
            steps = labels[:, :-1] * len(transitions) + labels[:, 1:]
            transitions.view(-1).scatter_add_(0, steps.flatten(), taken[:, 1:].flatten())
        last = emissions[torch.arange(len(emissions), device=emissions.device), (ctx.lengths - 1).clamp(min=0)]
        return None, None, emissions, None, transitions, emissions[:, 0].sum(0), last.sum(0)


def _redo_in_log_space(scores: Scores, fast: Sums, inexact: Tensor) -> Sums:
    exact = log_sums(scores._replace(emissions=scores.emissions[inexact], lengths=scores.lengths[inexact]))
    fast.log_partition[inexact], fast.marginals[inexact] = exact.log_partition, exact.marginals
    places = (inexact.cumsum(0) - 1).clamp(min=0)

    def log_alpha(rows: Tensor, positions: Tensor) -> Tensor:
        redone = exact.log_alpha(places[rows], positions)
        return torch.where(inexact[rows, None], redone, fast.log_alpha(rows, positions))

    def transition_counts(weights: Tensor) -> Tensor:
        return fast.transition_counts(weights) + exact.transition_counts(weights[inexact])

    return Sums(fast.log_partition, fast.marginals, log_alpha, transition_counts)


def full_precision(tensor: Tensor) -> AbstractContextManager[Any]:
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()


def _require(possible: Tensor) -> None:
    if not all(flags := possible.tolist()):
        raise ValueError(_NO_PATH.format(flags.index(False)))
