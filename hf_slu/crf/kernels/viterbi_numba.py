"""A float32 CPU kernel for Viterbi. `reference.py` defines what it computes."""

import numpy as np
import torch
from torch import Tensor

from hf_slu.crf.kernels.rows import NONE, as_arrays, fill, pad, round_up, transpose
from hf_slu.crf.kernels.simd import (
    LANES,
    Array,
    at_least,
    empty,
    helper,
    kernel,
    larger,
    largest,
    load,
    lowest_bit,
    smaller,
    smallest,
    splat,
    store,
    total,
)
from hf_slu.crf.reference import Scores
from hf_slu.text.labels import IGNORED

_FEW = 2  # a label with no more predecessors than this (any `I-` label) is treated apart in Viterbi


def viterbi(scores: Scores) -> tuple[Tensor, Tensor]:
    batch, length, num_labels = scores.emissions.shape
    width = round_up(num_labels, 2 * LANES)
    labels, finite = np.full((batch, length), IGNORED), np.ones(batch, np.bool_)
    scratch = empty(2, width, width), empty(length + 4, width), np.empty((_FEW + 2, width), np.uint32)
    _viterbi(*as_arrays(scores), *scratch, labels, finite)
    return torch.from_numpy(labels), torch.from_numpy(finite)


@helper
def _argmax(left: Array, right: Array) -> tuple[int, float]:
    """The first place where `left + right` is largest, and that sum."""
    high = splat(NONE)
    for at in range(0, len(left), LANES):
        high = larger(load(left, at) + load(right, at), high)
    top = largest(high)
    for at in range(0, len(left), LANES):
        bits = at_least(load(left, at) + load(right, at), splat(top))
        if bits:
            return (at + lowest_bit(bits) if top > NONE else 0), top
    return 0, top


@helper
def _find_sparse_labels(columns: Array, size: int, sparse: Array, exempt: Array) -> int:
    """List the labels with few predecessors in `sparse[0]`, and those predecessors in the rows below."""
    count = 0
    fill(exempt, np.inf)
    for j in range(size):
        found = 0
        for k in range(_FEW):
            sparse[1 + k, count] = 0
        for i in range(size):
            if columns[j, i] > NONE:
                found += 1
                if found > _FEW:
                    exempt[j] = NONE
                    break
                sparse[found, count] = i
        if found <= _FEW:
            sparse[0, count] = j
            count += 1
    return count


@helper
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
        first = second = splat(NONE)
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


@kernel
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
        pad(matrix[i], transitions[i])
    transpose(columns, matrix, size, NONE)
    num_sparse = _find_sparse_labels(columns, size, sparse, bounds[0])
    fill(bounds[1], NONE)
    fill(bounds[2], 0)
    for i in range(size):
        high = splat(NONE)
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
                pad(scores[0], start)
            pad(word, emissions[b, t])
            for at in range(0, width, LANES):
                check += splat(0) * larger(splat(0), load(word, at))  # NaN after any NaN or +inf
                store(scores[t], at, load(scores[t], at) - splat(top) + load(word, at))
        pad(word, end)
        label, top = _argmax(scores[lengths[b] - 1], word)
        finite[b] = top > NONE and total(check) == 0
        for t in range(lengths[b] - 1, -1, -1):  # back-pointers are recomputed, along the chosen path alone
            labels[b, t] = label
            if t:
                label, _ = _argmax(scores[t - 1], columns[label])
