"""The CRF's distribution over label paths, computed by whichever kernels suit the device."""

import math
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hf_slu.core.crf.beam_search import Expansion, Paths, State, beam_search
from hf_slu.core.crf.reference import (
    Constraints,
    Posteriors,
    Scores,
    backward_scores,
    forward_backward,
    log_forward_backward,
    span_probabilities,
    viterbi,
    widen,
)

BACKENDS = ("auto", "torch", "numba", "triton")


class CrfDistribution:
    """The distribution over label paths that a batch of scores defines (Noravesh, eq. 2.2).

    `CRF.distribution` makes it. Only `loss` has a gradient.
    """

    def __init__(self, scores: Scores, backend: str | None = None) -> None:
        self.scores = scores
        self._backend = backend
        self._kernels = _choose_kernels(scores.emissions, backend)

    def at_temperature(self, temperature: float) -> "CrfDistribution":
        """Return the distribution that has every score divided by `temperature`."""
        emissions, lengths, transitions, start, end = self.scores
        scores = Scores(
            emissions / temperature, lengths, transitions / temperature, start / temperature, end / temperature
        )
        return CrfDistribution(scores, self._backend)

    def loss(self, labels: Tensor | None = None) -> Tensor:
        """Return log Z, less the score of `labels` if there are any. It is (batch,), in the widest float."""
        loss: Tensor = _Loss.apply(self, labels, *self.scores)
        return loss

    def path_score(self, labels: Tensor) -> Tensor:
        """Return the score, (batch,), of the paths `labels`, (batch, length) (Noravesh, eq. 2.1)."""
        emissions, lengths, transitions, start, end = self.scores
        labels = labels.clamp(min=0)  # what padding adds is dropped at the end
        transition_scores = torch.cat([start[labels[:, :1]], transitions[labels[:, :-1], labels[:, 1:]]], 1)
        emission_scores = emissions.gather(2, labels[..., None])[..., 0]
        terms = widen(emission_scores) + transition_scores  # (batch, length)
        last_labels = labels.gather(1, (lengths[:, None] - 1).clamp(min=0))  # (batch, 1)
        terms[:, :1] += end[last_labels]
        return torch.where(self.scores.mask, terms, 0).sum(1)

    @cached_property
    def posteriors(self) -> Posteriors:
        """The results of forward-backward. A sequence that the fast pass may have got wrong is redone exactly."""
        with torch.no_grad(), _without_autocast(self.scores.emissions):
            fast = self._kernels.forward_backward(self.scores)
            if fast.inexact is None or not fast.inexact.any():
                return fast
            return _redo_in_log_space(self.scores, fast, fast.inexact)

    def marginals(self) -> Tensor:
        """Return the probability of each label at each position, (batch, length, labels)."""
        self.require_a_path()
        return self.posteriors.marginals

    def require_a_path(self) -> None:
        """Raise a ValueError if the constraints leave a sequence with no path."""
        _require_paths(self.posteriors.log_partition != -torch.inf)

    @torch.no_grad()
    def best(self) -> Tensor:
        """Return the labels of the best path, (batch, length), with -100 on padding."""
        labels, is_finite = self._kernels.viterbi(self.scores)
        _require_paths(is_finite)
        return labels

    @torch.no_grad()
    def top_k(self, k: int, num_beams: int | None = None) -> Paths:
        """Return exactly the k best paths, at the cost of Viterbi and of a beam search of width k.

        The beam ranks each prefix by its best completion, so it never drops one of the k best paths. With
        `num_beams`, it is an ordinary beam of that width instead, which ranks a prefix by its own score.
        """
        scores = self.scores.widened()
        word_scores = scores.word_scores()  # (batch, length, labels)
        best_completions = backward_scores(scores, torch.amax) if num_beams is None else None  # as `word_scores`

        def expand(t: int, previous_labels: Tensor, _: State) -> Expansion:
            transition_scores = scores.transitions[previous_labels] if t > 0 else 0  # (batch, beams, labels)
            lookahead = None if best_completions is None else best_completions[:, t, None]
            return Expansion(word_scores[:, t, None] + transition_scores, lookahead=lookahead)

        labels, path_scores = beam_search(expand, (), scores.lengths, word_scores.shape[1], num_beams or k)
        _require_paths(path_scores[:, 0].isfinite())
        log_probabilities = (path_scores[:, :k] - self.posteriors.log_partition[:, None]).clamp(max=0)
        return Paths(labels[:, :k], log_probabilities.to(self.scores.emissions.dtype))

    def span_probabilities(self, spans: Tensor) -> Tensor:
        """Return the probability of each exact span, for rows as `CRF.span_probabilities` takes them."""
        self.require_a_path()
        if self.posteriors.span_probabilities is not None:
            return self.posteriors.span_probabilities(spans)
        return span_probabilities(self.scores, self.posteriors, spans)


class _Loss(torch.autograd.Function):
    """The gradient of log Z is the marginals, and that of a path's score is its counts. So no graph is kept."""

    @staticmethod
    def forward(ctx: Any, distribution: CrfDistribution, labels: Tensor | None, *scores: Tensor) -> Tensor:
        ctx.posteriors = distribution.posteriors
        ctx.lengths = distribution.scores.lengths
        ctx.labels = labels
        log_partition = distribution.posteriors.log_partition
        return log_partition.clone() if labels is None else log_partition - distribution.path_score(labels)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        grad_loss = grad_loss.to(ctx.posteriors.marginals.dtype)  # (batch,)
        grad_emissions = ctx.posteriors.marginals * grad_loss[:, None, None]  # (batch, length, labels)
        with _without_autocast(grad_emissions):
            grad_transitions = ctx.posteriors.transition_counts(grad_loss).contiguous()  # (labels, labels)
        if ctx.labels is not None:
            gold_weights = torch.where(ctx.labels >= 0, -grad_loss[:, None], 0)  # (batch, length), zero on padding
            labels = ctx.labels.clamp(min=0)
            grad_emissions.scatter_add_(2, labels[..., None], gold_weights[..., None])
            gold_cells = labels[:, :-1] * len(grad_transitions) + labels[:, 1:]  # (batch, length - 1)
            grad_transitions.view(-1).scatter_add_(0, gold_cells.flatten(), gold_weights[:, 1:].flatten())
        # The start and end scores act as emissions of the first and last words.
        rows = torch.arange(len(grad_emissions), device=grad_emissions.device)
        grad_start = grad_emissions[:, 0].sum(0)
        grad_end = grad_emissions[rows, (ctx.lengths - 1).clamp(min=0)].sum(0)
        return None, None, grad_emissions, None, grad_transitions, grad_start, grad_end


class _Kernels(NamedTuple):
    forward_backward: Callable[[Scores], Posteriors]
    viterbi: Callable[[Scores], tuple[Tensor, Tensor]]
    fused_loss: Callable[..., Tensor] | None = None


def fused_loss(
    emissions: Tensor, labels: Tensor, constraints: Constraints, parameters: list[Tensor], backend: str | None
) -> Tensor | None:
    """Return `CrfDistribution.loss` from one operation, or None unless the backend has one that serves this batch.

    `parameters` are the transition, start and end scores, in the order of their `constraints`.
    """
    operation = _choose_kernels(emissions, backend).fused_loss
    if operation is None:
        return None
    loss = operation(emissions, labels, constraints, *parameters)
    return loss if all(map(math.isfinite, loss.tolist())) else None


def _choose_kernels(emissions: Tensor, backend: str | None) -> _Kernels:
    backend = backend or os.environ.get("HF_SLU_CRF_BACKEND", "auto")
    if backend not in BACKENDS:
        raise ValueError(f"The CRF backend must be one of {', '.join(BACKENDS)}; got {backend!r}.")
    suits_device = emissions.is_cpu
    if backend == "triton":
        suits_device = emissions.is_cuda or "TRITON_INTERPRET" in os.environ
    return _load_kernels(backend if suits_device and emissions.dtype == torch.float32 else "torch")


@cache
def _load_kernels(backend: str) -> _Kernels:
    """The kernels are imported here, because a saved model may lack their modules, and a host their libraries."""
    if backend == "triton":
        from hf_slu.core.crf.kernels.crf_triton import forward_backward as triton_forward_backward
        from hf_slu.core.crf.kernels.crf_triton import viterbi as triton_viterbi

        return _Kernels(triton_forward_backward, triton_viterbi)
    if backend in ("auto", "numba"):
        try:
            from hf_slu.core.crf.kernels.crf_numba import forward_backward as numba_forward_backward
            from hf_slu.core.crf.kernels.loss_numba import FusedLoss
            from hf_slu.core.crf.kernels.viterbi_numba import viterbi as numba_viterbi

            return _Kernels(numba_forward_backward, numba_viterbi, FusedLoss.apply)
        except ImportError:
            if backend == "numba":
                raise
    return _Kernels(forward_backward, viterbi)


def _redo_in_log_space(scores: Scores, fast: Posteriors, inexact: Tensor) -> Posteriors:
    exact = log_forward_backward(scores._replace(emissions=scores.emissions[inexact], lengths=scores.lengths[inexact]))
    fast.log_partition[inexact] = exact.log_partition
    fast.marginals[inexact] = exact.marginals
    exact_rows = (inexact.cumsum(0) - 1).clamp(min=0)  # (batch,), the row of each inexact sequence in `exact`

    def log_alpha(rows: Tensor, positions: Tensor) -> Tensor:
        redone = exact.log_alpha(exact_rows[rows], positions)
        return torch.where(inexact[rows, None], redone, fast.log_alpha(rows, positions))

    def transition_counts(sequence_weights: Tensor) -> Tensor:
        return fast.transition_counts(sequence_weights) + exact.transition_counts(sequence_weights[inexact])

    return Posteriors(fast.log_partition, fast.marginals, log_alpha, transition_counts)


def _without_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()


def _require_paths(has_path: Tensor) -> None:
    flags = has_path.tolist()
    if not all(flags):
        raise ValueError(
            f"Sequence {flags.index(False)} has no possible path: its allowed labels contradict the allowed "
            "transitions, or its scores hold NaN."
        )
