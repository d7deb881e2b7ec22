"""A float32 CPU kernel for forward-backward. `reference.py` defines what it computes."""

import math

import numpy as np
import torch
from torch import Tensor

from hf_slu.crf.kernels.rows import NONE, as_arrays, copy, fill, pad, round_up, transpose
from hf_slu.crf.kernels.simd import (
    LANES,
    Array,
    Vector,
    empty,
    exp,
    helper,
    kernel,
    larger,
    largest,
    load,
    smaller,
    smallest,
    splat,
    store,
    total,
    where_positive,
)
from hf_slu.crf.reference import FLOOR, LOG_FLOOR, WIDEST_TRANSITIONS, Scores, Sums

_ROWS = 4  # sequences that share each load of the transition matrix
_TOLERANCE = float(np.finfo(np.float32).eps) / 8


def forward_backward(scores: Scores) -> Sums:
    batch, length, num_labels = scores.emissions.shape
    width = round_up(num_labels, 2 * LANES)
    arrays = as_arrays(scores)
    alpha, ahead = empty(2, round_up(batch, _ROWS), length, width)
    steps = empty(2, width, width)
    marginals = empty(batch, length, num_labels)
    log_partition, inexact = np.zeros(batch), np.zeros(batch, np.bool_)
    scratch = empty(_ROWS, length), empty(_ROWS + 2, width)
    _forward_backward(*arrays, steps, alpha, ahead, *scratch, marginals, log_partition, inexact)

    def transition_counts(weights: Tensor) -> Tensor:
        counts = empty(width, width)
        _count_transitions(alpha, ahead, arrays[1], inexact, weights.contiguous().numpy(), steps[0], num_labels, counts)
        return torch.from_numpy(counts[:num_labels, :num_labels])

    def span_probabilities(spans: Tensor) -> Tensor:
        found = np.empty(len(spans), np.float32)
        _span_probabilities(alpha, marginals, arrays[1], steps[1], np.ascontiguousarray(spans.numpy()), found)
        return torch.from_numpy(found)

    return Sums(
        torch.from_numpy(log_partition),
        torch.from_numpy(marginals),
        lambda rows, positions: torch.from_numpy(alpha[rows.numpy(), positions.numpy(), :num_labels]).log(),
        transition_counts,
        torch.from_numpy(inexact) if inexact.any() else None,
        span_probabilities,
    )


@helper
def _exp(x: Vector) -> Vector:
    """exp(x), raised to FLOOR unless x is -inf."""
    return where_positive(x - splat(NONE), exp(larger(x, splat(LOG_FLOOR))))


@helper
def _floored(left: Vector, right: Vector) -> Vector:
    return where_positive(smaller(left, right), larger(left * right, splat(FLOOR)))


@helper
def _accumulate(row: Array, at: int, low: Vector, high: Vector, weight: float, add: bool) -> None:
    if add:
        low, high = load(row, at) + splat(weight) * low, load(row, at + LANES) + splat(weight) * high
    store(row, at, low)
    store(row, at + LANES, high)


@helper
def _multiply(out: Array, left: Array, right: Array, weight: float, add: bool) -> None:
    """`out = left @ right` for four rows, or with `add`, `out += weight * left @ right`."""
    for at in range(0, right.shape[1], 2 * LANES):
        low0 = low1 = low2 = low3 = high0 = high1 = high2 = high3 = splat(0)
        for k in range(left.shape[1]):
            low, high = load(right[k], at), load(right[k], at + LANES)
            x0, x1, x2, x3 = splat(left[0, k]), splat(left[1, k]), splat(left[2, k]), splat(left[3, k])
            low0, low1, low2, low3 = low0 + x0 * low, low1 + x1 * low, low2 + x2 * low, low3 + x3 * low
            high0, high1, high2, high3 = high0 + x0 * high, high1 + x1 * high, high2 + x2 * high, high3 + x3 * high
        _accumulate(out[0], at, low0, high0, weight, add)
        _accumulate(out[1], at, low1, high1, weight, add)
        _accumulate(out[2], at, low2, high2, weight, add)
        _accumulate(out[3], at, low3, high3, weight, add)


@helper
def _exponentiate_transitions(transitions: Array, steps: Array) -> tuple[float, bool]:
    """Fill `steps` with exp(transitions - top) and its transpose. Returns top, and whether the range is usable."""
    size, width = len(transitions), steps.shape[1]
    high, low, check = splat(NONE), splat(0), splat(0)
    for i in range(size):
        pad(steps[0, i], transitions[i])
        for at in range(0, width, LANES):
            high = larger(load(steps[0, i], at), high)
    top = largest(high)
    for i in range(size):
        for at in range(0, width, LANES):
            shifted = load(steps[0, i], at) - splat(top)
            weights = _exp(shifted)
            low, check = smaller(where_positive(weights, shifted), low), check + larger(splat(0), shifted)
            store(steps[0, i], at, weights)
    transpose(steps[1], steps[0], size, 0)
    return top, smallest(low) >= -WIDEST_TRANSITIONS and total(check) == 0  # a NaN fails the second test


@helper
def _forward_word(emissions: Array, edges: Array, alpha: Array, weights: Array) -> tuple[float, float]:
    """Turn the weight that reaches each label, held in `alpha`, into scaled forward weights."""
    pad(weights, emissions)
    high, mass = splat(NONE), splat(0)
    for at in range(0, len(alpha), LANES):
        high = larger(load(weights, at) + load(edges, at), high)
    shift = largest(high)
    for at in range(0, len(alpha), LANES):
        shifted = load(weights, at) - splat(shift) + load(edges, at)
        store(weights, at, _exp(shifted))
        unscaled = _floored(load(alpha, at), load(weights, at))
        store(alpha, at, unscaled)
        mass += unscaled + splat(0) * larger(splat(0), shifted)  # the second term carries a NaN through
    scale = total(mass)
    for at in range(0, len(alpha), LANES):
        store(alpha, at, load(alpha, at) * splat(1 / scale))
    return shift, scale


@helper
def _backward_word(alpha: Array, beta: Array, weights: Array, scale: float, marginals: Array) -> float:
    """Write the marginals, and turn `weights` into the message for the word before. Returns the floor's leverage."""
    leverage = splat(0)
    for at in range(0, len(alpha), LANES):
        scaled = where_positive(load(alpha, at), load(beta, at) * splat(1 / scale))
        leverage += scaled
        store(weights, at, _floored(scaled, load(weights, at)))
        marginal = load(alpha, at) * load(beta, at)
        store(beta, at, where_positive(marginal - splat(FLOOR), marginal))  # denormals would slow the layers below
    copy(marginals, beta, len(marginals))
    return total(leverage)


@helper
def _longest(lengths: Array, first: int) -> int:
    longest = 0
    for b in range(first, min(first + _ROWS, len(lengths))):
        longest = max(longest, lengths[b])
    return longest


@kernel
def _forward_backward(
    emissions: Array,
    lengths: Array,
    transitions: Array,
    start: Array,
    end: Array,
    steps: Array,
    alpha: Array,
    ahead: Array,
    scales: Array,
    rows: Array,
    marginals: Array,
    log_partition: Array,
    inexact: Array,
) -> None:
    batch, length, size = emissions.shape
    beta, edges, no_edges = rows[:_ROWS], rows[_ROWS], rows[_ROWS + 1]
    fill(no_edges, 0)
    top, usable = _exponentiate_transitions(transitions, steps)
    for first in range(0, batch, _ROWS):
        last, longest = first + _ROWS, _longest(lengths, first)
        for t in range(longest):
            if t:
                _multiply(alpha[first:last, t], alpha[first:last, t - 1, :size], steps[0], 1, False)
            for b in range(first, last):
                if b >= batch or t >= lengths[b]:
                    fill(alpha[b, t], 0)
                    fill(ahead[b, t], 0)
                    continue
                if t == 0:
                    fill(alpha[b, t], 1)
                on_edge = t == 0 or t == lengths[b] - 1
                if on_edge:
                    fill(edges, 0)
                    for j in range(size):
                        edges[j] = (start[j] if t == 0 else 0) + (end[j] if t == lengths[b] - 1 else 0)
                shift, scale = _forward_word(emissions[b, t], edges if on_edge else no_edges, alpha[b, t], ahead[b, t])
                scales[b - first, t] = scale
                log_partition[b] += np.float64(shift) + math.log(np.float64(scale)) + (np.float64(top) if t else 0.0)
        for t in range(length - 1, -1, -1):
            if t + 1 < longest:
                _multiply(beta, ahead[first:last, t + 1, :size], steps[1], 1, False)
            for b in range(first, min(last, batch)):
                if t >= lengths[b]:
                    copy(marginals[b, t], no_edges, size)
                    continue
                if t == lengths[b] - 1:
                    fill(beta[b - first], 1)
                scale = scales[b - first, t]
                leverage = _backward_word(alpha[b, t], beta[b - first], ahead[b, t], scale, marginals[b, t])
                if not (usable and scale > 0 and 2 * FLOOR * leverage * lengths[b] < _TOLERANCE):
                    inexact[b] = True


@kernel
def _count_transitions(
    alpha: Array, ahead: Array, lengths: Array, inexact: Array, weights: Array, steps: Array, size: int, counts: Array
) -> None:
    for i in range(len(counts)):
        fill(counts[i], 0)
    for b in range(len(lengths)):
        for t in range(0, 0 if inexact[b] else lengths[b] - 1, 32):  # in stretches that fit the first-level cache
            stop = min(t + 32, lengths[b] - 1)
            for i in range(0, size, _ROWS):
                left = alpha[b, t:stop, i : i + _ROWS].T
                _multiply(counts[i : i + _ROWS], left, ahead[b, t + 1 : stop + 1], weights[b], True)
    for i in range(size):
        for at in range(0, counts.shape[1], LANES):
            store(counts[i], at, where_positive(load(steps[i], at), load(counts[i], at) * load(steps[i], at)))


@helper
def _given_next(alpha: Array, arrivals: Array, label: int) -> float:
    """The probability of a word's label, given the label whose incoming transition weights are `arrivals`."""
    reach = splat(0)
    for at in range(0, len(alpha), LANES):
        reach += load(alpha, at) * load(arrivals, at)
    return alpha[label] * arrivals[label] / total(reach) if alpha[label] * arrivals[label] > 0 else 0.0


@kernel
def _span_probabilities(
    alpha: Array, marginals: Array, lengths: Array, arrivals: Array, spans: Array, found: Array
) -> None:
    for n in range(len(spans)):
        b, start, end, label, inside = spans[n, 0], spans[n, 1], spans[n, 2], spans[n, 3], spans[n, 4]
        probability = 1.0
        for t in range(start, end - 1):
            probability *= _given_next(alpha[b, t], arrivals[max(inside, 0)], label)
            label = max(inside, 0)
        stops = marginals[b, end - 1, label]
        if inside >= 0 and end < lengths[b]:
            stops -= marginals[b, end, inside] * _given_next(alpha[b, end - 1], arrivals[inside], label)
        found[n] = probability * min(max(stops, 0.0), 1.0)
