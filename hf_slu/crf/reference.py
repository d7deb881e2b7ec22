"""The CRF's dynamic programs in plain torch: the reference for the kernels, and the path for any device.

Each costs O(batch x length x labels^2) time and O(batch x length x labels + labels^2) memory.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from hf_slu.text.labels import IGNORED

# Scaled forward-backward raises smaller weights to FLOOR instead of letting them underflow. That can only add
# weight, and the backward pass measures how much, so a sequence is either provably accurate or redone in log space.
LOG_FLOOR = -50.0
FLOOR = math.exp(LOG_FLOOR)
WIDEST_TRANSITIONS = 25.0  # past this range, a floored weight times a transition's would underflow
_MOST_CELLS = 1 << 20  # the size of any (sequences, labels, labels) temporary


class Scores(NamedTuple):
    """A batch of chains, padded on the right. Forbidden entries are -inf; padding may hold anything."""

    emissions: Tensor  # (batch, length, labels), length >= 1
    lengths: Tensor  # (batch,)
    transitions: Tensor  # (labels, labels), [from, to]
    start: Tensor  # (labels,)
    end: Tensor  # (labels,)

    @property
    def mask(self) -> Tensor:
        return torch.arange(self.emissions.shape[1], device=self.lengths.device) < self.lengths[:, None]

    def widened(self) -> "Scores":
        emissions, transitions, start, end = map(widen, (self.emissions, self.transitions, self.start, self.end))
        return Scores(emissions, self.lengths, transitions, start, end)

    def edge_scores(self) -> Tensor:
        """Start and end scores as extra emissions on the first and last words."""
        edges = torch.zeros_like(self.emissions)
        edges[:, 0] = self.start
        edges[torch.arange(len(edges), device=edges.device), (self.lengths - 1).clamp(min=0)] += self.end
        return edges

    def word_scores(self) -> Tensor:
        """Emissions with the start and end scores folded in, and zeros for padding."""
        return (self.emissions + self.edge_scores()).masked_fill(~self.mask[..., None], 0)


class Sums(NamedTuple):
    """The results of forward-backward."""

    log_partition: Tensor  # (batch,), in the widest float
    marginals: Tensor  # (batch, length, labels), zero on padding
    # (rows, positions) -> their forward scores, each up to a constant, (n, labels)
    log_alpha: Callable[[Tensor, Tensor], Tensor]
    # a weight for each sequence -> the weighted sum of expected transition counts, (labels, labels)
    transition_counts: Callable[[Tensor], Tensor]
    # (batch,): sequences whose results are void, and count for nothing in `transition_counts`
    inexact: Tensor | None = None
    # a kernel's own form of `span_probabilities`
    span_probabilities: Callable[[Tensor], Tensor] | None = None


def widen(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.device.type == "mps" else tensor.double()


def log_sums(scores: Scores) -> Sums:
    """Forward-backward in log space (Noravesh, eq. 2.3). Exact at any scale."""
    dtype = scores.emissions.dtype
    scores = scores.widened()
    words, mask = scores.word_scores(), scores.mask
    alpha = words.clone()
    for t in range(1, words.shape[1]):
        alpha[:, t] += _step(alpha[:, t - 1], scores.transitions, torch.logsumexp)
    beta = backward_scores(scores, torch.logsumexp)
    log_partition = (alpha[:, 0] + beta[:, 0]).logsumexp(-1).masked_fill(scores.lengths == 0, 0)
    marginals = (alpha + beta).softmax(-1).masked_fill(~mask[..., None], 0)

    def transition_counts(weights: Tensor) -> Tensor:
        counts = torch.zeros_like(scores.transitions)
        for rows, t in (pairs.T for pairs in mask[:, 1:].nonzero().split(_rows_at_once(scores.transitions))):
            ahead = words[rows, t + 1] + beta[rows, t + 1] - log_partition[rows, None]
            pairs = (alpha[rows, t, :, None] + scores.transitions + ahead[:, None]).exp()
            counts += torch.einsum("n,nij->ij", widen(weights[rows]), pairs)
        return counts.to(dtype)

    def log_alpha(rows: Tensor, positions: Tensor) -> Tensor:
        return alpha[rows, positions].log_softmax(-1).to(dtype)

    return Sums(log_partition, marginals.to(dtype), log_alpha, transition_counts)


def forward_backward(scores: Scores) -> Sums:
    """Forward-backward in scaled probability space (Rabiner 1989), where each step is one matrix product."""
    mask, length = scores.mask, scores.emissions.shape[1]
    padding = ~mask[..., None]
    top = scores.transitions.max()
    steps = (scores.transitions - top).exp()
    too_wide = (scores.transitions.isfinite() & (scores.transitions < top - WIDEST_TRANSITIONS)).any()
    edges = scores.edge_scores()
    shifts = (scores.emissions + edges).amax(-1, keepdim=True)
    shifted = (scores.emissions - shifts + edges).masked_fill(padding, 0)
    weights = shifted.clamp(min=LOG_FLOOR).exp().masked_fill(shifted.isneginf(), 0)

    alpha, scales = torch.empty_like(weights), torch.empty_like(shifts)
    for t in range(length):
        reach = alpha[:, t - 1] @ steps if t else torch.ones_like(weights[:, 0])
        unscaled = _floored(reach, weights[:, t])
        scales[:, t] = unscaled.sum(-1, keepdim=True)
        alpha[:, t] = unscaled / scales[:, t]
    alpha.masked_fill_(padding, 0)
    scales.masked_fill_(padding, 1)

    beta, ahead = torch.ones_like(weights), torch.empty_like(weights)
    for t in reversed(range(length)):
        if t + 1 < length:
            beta[:, t] = torch.where(padding[:, t + 1], 1, ahead[:, t + 1] @ steps.T)
        beta[:, t].masked_fill_(alpha[:, t] == 0, 0)
        ahead[:, t] = _floored(beta[:, t] / scales[:, t], weights[:, t])

    added_weight = 2 * FLOOR * (beta / scales).sum((1, 2))
    inexact = ~(added_weight < torch.finfo(weights.dtype).eps / 8) | too_wide
    terms = (widen(shifts) + widen(scales).log()).masked_fill(padding, 0).sum((1, 2))
    log_partition = terms + torch.where(scores.lengths > 1, (scores.lengths - 1) * widen(top), 0)

    def transition_counts(sequence_weights: Tensor) -> Tensor:
        void = inexact[:, None, None]
        left = (alpha[:, :-1] * sequence_weights[:, None, None]).masked_fill(void, 0)
        return steps.nan_to_num() * (left.flatten(0, 1).T @ ahead[:, 1:].masked_fill(void, 0).flatten(0, 1))

    return Sums(log_partition, alpha * beta, lambda rows, t: alpha[rows, t].log(), transition_counts, inexact)


def viterbi(scores: Scores) -> tuple[Tensor, Tensor]:
    """The best path (Noravesh, eq. 2.4 and 2.5), and whether its score is finite.

    It runs from the last word to the first, so that the path is read off forwards with no table of back-pointers.
    """
    best = scores.word_scores() + backward_scores(scores, torch.amax)
    labels = [best[:, 0].argmax(-1)]
    for t in range(1, best.shape[1]):
        labels.append((scores.transitions[labels[-1]] + best[:, t]).argmax(-1))
    return torch.stack(labels, 1).masked_fill(~scores.mask, IGNORED), best[:, 0].amax(-1).isfinite()


@torch.no_grad()
def span_probabilities(scores: Scores, sums: Sums, spans: Tensor) -> Tensor:
    """For rows of (sequence, start, end, first label, inside label or -1), the probability of just that span.

    Given the words, the labels form a Markov chain. So this is the probability that the span's last label ends
    there, times that of each earlier label given the one after it.
    """
    marginals, lengths = sums.marginals, scores.lengths
    rows, starts, ends, first, inside = spans.T
    sizes = ends - starts
    # One entry for each word of each span, about the step from that word to an inside label on the next.
    span = torch.repeat_interleave(sizes)
    offsets = sizes.cumsum(0)
    within = torch.arange(len(span), device=spans.device) - (offsets - sizes)[span]
    following = inside.clamp(min=0)
    labels = torch.where(within == 0, first[span], following[span])
    arrivals = sums.log_alpha(rows[span], starts[span] + within) + scores.transitions.T[following[span]]
    given_next = arrivals.softmax(1).gather(1, labels[:, None])[:, 0].nan_to_num(0)

    last = offsets - 1
    goes_on = marginals[rows, ends.clamp(max=marginals.shape[1] - 1), following] * given_next[last]
    stops = marginals[rows, ends - 1, labels[last]] - goes_on * ((inside >= 0) & (ends < lengths[rows]))
    given_next[last] = stops.clamp(0, 1)
    return torch.ones_like(stops).scatter_reduce(0, span, given_next, "prod")


def backward_scores(scores: Scores, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    """For each word and label, the total (`logsumexp`) or best (`amax`) score of what follows it."""
    words, mask = scores.word_scores(), scores.mask
    beta = torch.zeros_like(words)
    reverse = scores.transitions.T.contiguous()
    for t in reversed(range(1, words.shape[1])):
        beta[:, t - 1] = _step(words[:, t] + beta[:, t], reverse, reduce).masked_fill(~mask[:, t, None], 0)
    return beta


def _step(vectors: Tensor, matrix: Tensor, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    return torch.cat([reduce(part[:, :, None] + matrix, 1) for part in vectors.split(_rows_at_once(matrix))])


def _rows_at_once(matrix: Tensor) -> int:
    return max(1, _MOST_CELLS // matrix.numel())


def _floored(left: Tensor, right: Tensor) -> Tensor:
    """The product, raised to FLOOR unless a factor is exactly zero, which stands for "impossible"."""
    return (left * right).clamp(min=FLOOR).masked_fill((left == 0) | (right == 0), 0)
