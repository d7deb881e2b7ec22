"""Float32 CPU kernels for forward-backward and Viterbi. `crf_torch.py` defines what they compute.

Label axes are padded to a `width` of whole vector pairs. Kernels allocate nothing, and release the GIL.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .crf_torch import FLOOR, LOG_FLOOR, WIDEST_TRANSITIONS, Scores, Sums
from .labels import IGNORED
from .simd import (
    LANES,
    at_least,
    larger,
    largest,
    load,
    lowest_bit,
    power_of_two,
    rounded,
    smaller,
    smallest,
    splat,
    store,
    total,
    where_positive,
)

try:  # inside `try`, or transformers would require numba of everyone who loads a saved model
    from numba import njit
except ImportError as error:
    raise ImportError("The CRF's CPU kernels need numba.") from error

Array = Any  # a numpy array, as numba sees it
_ROWS = 4  # sequences that share each load of the transition matrix
_FEW = 2  # a label with no more predecessors than this (any `I-` label) is treated apart in Viterbi
_TOLERANCE = float(np.finfo(np.float32).eps) / 8
_NONE = np.float32(-np.inf)

_kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
_helper = njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


def forward_backward(scores: Scores) -> Sums:
    batch, length, num_labels = scores.emissions.shape
    width = _round_up(num_labels, 2 * LANES)
    arrays = _arrays(scores)
    alpha, ahead = _empty(2, _round_up(batch, _ROWS), length, width)
    steps = _empty(2, width, width)
    marginals = _empty(batch, length, num_labels)
    log_partition, inexact = np.zeros(batch), np.zeros(batch, np.bool_)
    scratch = _empty(_ROWS, length), _empty(_ROWS + 2, width)
    _forward_backward(*arrays, steps, alpha, ahead, *scratch, marginals, log_partition, inexact)

    def transition_counts(weights: Tensor) -> Tensor:
        counts = _empty(width, width)
        _count_transitions(alpha, ahead, arrays[1], inexact, weights.contiguous().numpy(), steps[0], num_labels, counts)
        return torch.from_numpy(counts[:num_labels, :num_labels])

    return Sums(
        torch.from_numpy(log_partition),
        torch.from_numpy(marginals),
        lambda rows, positions: torch.from_numpy(alpha[rows.numpy(), positions.numpy(), :num_labels]).log(),
        transition_counts,
        torch.from_numpy(inexact) if inexact.any() else None,
    )


def viterbi(scores: Scores) -> tuple[Tensor, Tensor]:
    batch, length, num_labels = scores.emissions.shape
    width = _round_up(num_labels, 2 * LANES)
    labels, finite = np.full((batch, length), IGNORED), np.ones(batch, np.bool_)
    scratch = _empty(2, width, width), _empty(length + 4, width), np.empty((_FEW + 2, width), np.uint32)
    _viterbi(*_arrays(scores), *scratch, labels, finite)
    return torch.from_numpy(labels), torch.from_numpy(finite)


def _arrays(scores: Scores) -> list[Array]:
    return [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in scores]


def _empty(*shape: int) -> Array:
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()  # unlike numpy, aligned to cache lines


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@_helper
def _fill(row: Array, value: float) -> None:
    for at in range(0, len(row), LANES):
        store(row, at, splat(value))


@_helper
def _copy(target: Array, source: Array, count: int) -> None:
    if count < LANES:
        for at in range(count):
            target[at] = source[at]
    else:
        for at in range(0, count - LANES, LANES):
            store(target, at, load(source, at))
        store(target, count - LANES, load(source, count - LANES))


@_helper
def _pad(target: Array, source: Array) -> None:
    """Copy scores into a padded row, where the extra labels are impossible."""
    for at in range(len(source) // LANES * LANES, len(target), LANES):
        store(target, at, splat(_NONE))
    _copy(target, source, len(source))


@_helper
def _exp(x: Any) -> Any:
    """exp(x), raised to FLOOR unless x is -inf: 2^n times a Taylor series of the remainder."""
    clamped = larger(x, splat(LOG_FLOOR))
    n = rounded(clamped * splat(1 / math.log(2)))
    rest = clamped - n * splat(0.693359375) - n * splat(math.log(2) - 0.693359375)
    series = splat(1 / 5040)
    for coefficient in (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + splat(coefficient)
    return where_positive(x - splat(_NONE), series * power_of_two(n))


@_helper
def _floored(left: Any, right: Any) -> Any:
    return where_positive(smaller(left, right), larger(left * right, splat(FLOOR)))


@_helper
def _accumulate(row: Array, at: int, low: Any, high: Any, weight: float, add: bool) -> None:
    if add:
        low, high = load(row, at) + splat(weight) * low, load(row, at + LANES) + splat(weight) * high
    store(row, at, low)
    store(row, at + LANES, high)


@_helper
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


@_helper
def _transpose(target: Array, source: Array, size: int, padding: float) -> None:
    for j in range(size):
        _fill(target[j], padding)
        for i in range(size):
            target[j, i] = source[i, j]


@_helper
def _exponentiate_transitions(transitions: Array, steps: Array) -> tuple[float, bool]:
    """Fill `steps` with exp(transitions - top) and its transpose. Returns top, and whether the range is usable."""
    size, width = len(transitions), steps.shape[1]
    high, low, check = splat(_NONE), splat(0), splat(0)
    for i in range(size):
        _pad(steps[0, i], transitions[i])
        for at in range(0, width, LANES):
            high = larger(load(steps[0, i], at), high)
    top = largest(high)
    for i in range(size):
        for at in range(0, width, LANES):
            shifted = load(steps[0, i], at) - splat(top)
            weights = _exp(shifted)
            low, check = smaller(where_positive(weights, shifted), low), check + larger(splat(0), shifted)
            store(steps[0, i], at, weights)
    _transpose(steps[1], steps[0], size, 0)
    return top, smallest(low) >= -WIDEST_TRANSITIONS and total(check) == 0  # a NaN fails the second test


@_helper
def _forward_word(emissions: Array, edges: Array, alpha: Array, weights: Array) -> tuple[float, float]:
    """Turn the weight that reaches each label, held in `alpha`, into scaled forward weights."""
    _pad(weights, emissions)
    high, mass = splat(_NONE), splat(0)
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


@_helper
def _backward_word(alpha: Array, beta: Array, weights: Array, scale: float, marginals: Array) -> float:
    """Write the marginals, and turn `weights` into the message for the word before. Returns the floor's leverage."""
    leverage = splat(0)
    for at in range(0, len(alpha), LANES):
        scaled = where_positive(load(alpha, at), load(beta, at) * splat(1 / scale))
        leverage += scaled
        store(weights, at, _floored(scaled, load(weights, at)))
        marginal = load(alpha, at) * load(beta, at)
        store(beta, at, where_positive(marginal - splat(FLOOR), marginal))  # denormals would slow the layers below
    _copy(marginals, beta, len(marginals))
    return total(leverage)


@_helper
def _longest(lengths: Array, first: int) -> int:
    longest = 0
    for b in range(first, min(first + _ROWS, len(lengths))):
        longest = max(longest, lengths[b])
    return longest


@_kernel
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
    _fill(no_edges, 0)
    top, usable = _exponentiate_transitions(transitions, steps)
    for first in range(0, batch, _ROWS):
        last, longest = first + _ROWS, _longest(lengths, first)
        for t in range(longest):
            if t:
                _multiply(alpha[first:last, t], alpha[first:last, t - 1, :size], steps[0], 1, False)
            for b in range(first, last):
                if b >= batch or t >= lengths[b]:
                    _fill(alpha[b, t], 0)
                    _fill(ahead[b, t], 0)
                    continue
                if t == 0:
                    _fill(alpha[b, t], 1)
                on_edge = t == 0 or t == lengths[b] - 1
                if on_edge:
                    _fill(edges, 0)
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
                    _copy(marginals[b, t], no_edges, size)
                    continue
                if t == lengths[b] - 1:
                    _fill(beta[b - first], 1)
                scale = scales[b - first, t]
                leverage = _backward_word(alpha[b, t], beta[b - first], ahead[b, t], scale, marginals[b, t])
                if not (usable and scale > 0 and 2 * FLOOR * leverage * lengths[b] < _TOLERANCE):
                    inexact[b] = True


@_kernel
def _count_transitions(
    alpha: Array, ahead: Array, lengths: Array, inexact: Array, weights: Array, steps: Array, size: int, counts: Array
) -> None:
    for i in range(len(counts)):
        _fill(counts[i], 0)
    for b in range(len(lengths)):
        for t in range(0, 0 if inexact[b] else lengths[b] - 1, 32):  # in stretches that fit the first-level cache
            stop = min(t + 32, lengths[b] - 1)
            for i in range(0, size, _ROWS):
                left = alpha[b, t:stop, i : i + _ROWS].T
                _multiply(counts[i : i + _ROWS], left, ahead[b, t + 1 : stop + 1], weights[b], True)
    for i in range(size):
        for at in range(0, counts.shape[1], LANES):
            store(counts[i], at, where_positive(load(steps[i], at), load(counts[i], at) * load(steps[i], at)))


@_helper
def _argmax(left: Array, right: Array) -> tuple[int, float]:
    """The first place where `left + right` is largest, and that sum."""
    high = splat(_NONE)
    for at in range(0, len(left), LANES):
        high = larger(load(left, at) + load(right, at), high)
    top = largest(high)
    for at in range(0, len(left), LANES):
        bits = at_least(load(left, at) + load(right, at), splat(top))
        if bits:
            return (at + lowest_bit(bits) if top > _NONE else 0), top
    return 0, top


@_helper
def _find_sparse_labels(columns: Array, size: int, sparse: Array, exempt: Array) -> int:
    """List the labels with few predecessors in `sparse[0]`, and those predecessors in the rows below."""
    count = 0
    _fill(exempt, np.inf)
    for j in range(size):
        found = 0
        for k in range(_FEW):
            sparse[1 + k, count] = 0
        for i in range(size):
            if columns[j, i] > _NONE:
                found += 1
                if found > _FEW:
                    exempt[j] = _NONE
                    break
                sparse[found, count] = i
        if found <= _FEW:
            sparse[0, count] = j
            count += 1
    return count


@_helper
def _viterbi_word(before: Array, now: Array, matrix: Array, bounds: Array, sparse: Array, num_sparse: int) -> float:
    """`now[j] = max_i(before[i] + matrix[i, j])`, skipping each i that is sure to lose to the best one at every j."""
    exempt, row_tops, zeros, rivals = bounds[0], bounds[1], bounds[2], sparse[_FEW + 1]
    best, top = _argmax(before, zeros)
    low = splat(np.inf)
    for at in range(0, len(now), LANES):
        low = smaller(larger(load(matrix[best], at), load(exempt, at)), low)
    weakest, count = top + smallest(low), 0
    for at in range(0, len(now), LANES):
        bits = at_least(load(before, at) + load(row_tops, at), splat(max(weakest, np.float32(-3e38))))
        while bits:
            rivals[count] = at + lowest_bit(bits)
            bits, count = bits & (bits - 1), count + 1
    for at in range(0, len(now), 2 * LANES):
        first = second = splat(_NONE)
        for k in range(count):
            i = rivals[k]
            first = larger(splat(before[i]) + load(matrix[i], at), first)
            second = larger(splat(before[i]) + load(matrix[i], at + LANES), second)
        store(now, at, first)
        store(now, at + LANES, second)
    for k in range(num_sparse):
        j, one, other = sparse[0, k], sparse[1, k], sparse[2, k]
        now[j] = max(before[one] + matrix[one, j], before[other] + matrix[other, j])
    return top


@_kernel
def _viterbi(
    emissions: Array,
    lengths: Array,
    transitions: Array,
    start: Array,
    end: Array,
    matrices: Array,
    rows: Array,
    sparse: Array,
    labels: Array,
    finite: Array,
) -> None:
    batch, _, size = emissions.shape
    matrix, columns, bounds, word, scores = matrices[0], matrices[1], rows[:3], rows[3], rows[4:]
    width = len(matrix)
    for i in range(size):
        _pad(matrix[i], transitions[i])
    _transpose(columns, matrix, size, _NONE)
    num_sparse = _find_sparse_labels(columns, size, sparse, bounds[0])
    _fill(bounds[1], _NONE)
    _fill(bounds[2], 0)
    for i in range(size):
        high = splat(_NONE)
        for at in range(0, width, LANES):
            high = larger(smaller(load(matrix[i], at), splat(0) - load(bounds[0], at)), high)
        bounds[1, i] = largest(high)

    for b in range(batch):
        if lengths[b] == 0:
            continue
        check = splat(0)
        for t in range(lengths[b]):
            top = np.float32(0)
            if t:
                top = _viterbi_word(scores[t - 1], scores[t], matrix, bounds, sparse, num_sparse)
            else:
                _pad(scores[0], start)
            _pad(word, emissions[b, t])
            for at in range(0, width, LANES):
                check += splat(0) * larger(splat(0), load(word, at))  # NaN after any NaN or +inf
                store(scores[t], at, load(scores[t], at) - splat(top) + load(word, at))
        _pad(word, end)
        label, top = _argmax(scores[lengths[b] - 1], word)
        finite[b] = top > _NONE and total(check) == 0
        for t in range(lengths[b] - 1, -1, -1):  # back-pointers are recomputed, along the chosen path alone
            labels[b, t] = label
            if t:
                label, _ = _argmax(scores[t - 1], columns[label])
