"""A float32 CPU kernel for Viterbi (Noravesh, eq. 2.4 and 2.5). `viterbi` in `reference.py` defines what it computes.

It costs O(batch x length x labels^2) at worst, and close to O(batch x length x labels) when one label of each word is
far ahead. That is because it skips each previous label that is sure to lose to the best one, whichever label follows.

A *sparse* label, such as any `I-` label, has so few allowed predecessors that it would defeat that test. So it is
left out of the test and computed by itself. The other labels are *dense*.

In the loops, `b` counts sequences, `t` words, `i` previous labels and `j` next labels.
"""

import numpy as np
import torch
from torch import Tensor

from hf_slu.core.crf.kernels.rows import IMPOSSIBLE, as_arrays, fill, pad, padded_width, transpose
from hf_slu.core.crf.kernels.simd import (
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
from hf_slu.core.crf.reference import Scores
from hf_slu.core.text.labels import IGNORED

_SPARSE_PREDECESSORS = 2  # a sparse label has no more than this: `I-x` follows only `B-x` and `I-x`
_SCRATCH_ROWS = 4  # the named rows at the start of `_viterbi`
_LOWEST_FINITE = np.float32(-3e38)


def viterbi(scores: Scores) -> tuple[Tensor, Tensor]:
    """Return the best path, (batch, length), and whether its score is finite, (batch,)."""
    batch, length, num_labels = scores.emissions.shape
    width = padded_width(num_labels)
    matrices = empty(2, width, width)
    scratch = empty(_SCRATCH_ROWS + length, width)
    label_lists = np.empty((_SPARSE_PREDECESSORS + 2, width), np.uint32)
    labels = np.full((batch, length), IGNORED)
    is_finite = np.ones(batch, np.bool_)
    _viterbi(*as_arrays(scores), matrices, scratch, label_lists, labels, is_finite)
    return torch.from_numpy(labels), torch.from_numpy(is_finite)


@kernel
def _viterbi(
    emissions: Array,  # (batch, length, labels)
    lengths: Array,  # (batch,)
    transitions: Array,  # (labels, labels)
    start: Array,  # (labels,)
    end: Array,  # (labels,)
    matrices: Array,  # (2, width, width); this and all below are written
    scratch: Array,  # (4 + length, width)
    label_lists: Array,  # (4, width)
    labels: Array,  # (batch, length), all -100
    is_finite: Array,  # (batch,), all true
) -> None:
    batch, _, num_labels = emissions.shape
    outgoing = matrices[0]  # the transitions as [from, to]
    incoming = matrices[1]  # and as [to, from]
    sparse_mask = scratch[0]  # -inf for a dense label, and +inf for a sparse label or padding
    best_exits = scratch[1]  # each label's best transition to a dense label
    zeros = scratch[2]
    word = scratch[3]
    prefix_scores = scratch[_SCRATCH_ROWS:]  # (length, width), of the best path to each label, up to a constant
    sparse_labels = label_lists[:-1]  # a column for each: the label, and then its predecessors
    rivals = label_lists[-1]

    for i in range(num_labels):
        pad(outgoing[i], transitions[i])
    transpose(incoming, outgoing, num_labels, IMPOSSIBLE)
    num_sparse = _find_sparse_labels(incoming, num_labels, sparse_labels, sparse_mask)
    _find_best_exits(outgoing, num_labels, sparse_mask, best_exits)
    fill(zeros, 0)

    for b in range(batch):
        if lengths[b] == 0:
            continue
        nan_check = splat(0)
        for t in range(lengths[b]):
            current = prefix_scores[t]
            shift = np.float32(0)  # it keeps the scores near zero, where float32 is precise
            if t == 0:
                pad(current, start)
            else:
                previous = prefix_scores[t - 1]
                leader, shift = _argmax_of_sum(previous, zeros)
                bar = shift + _worst_dense_exit(outgoing[leader], sparse_mask)
                num_rivals = _find_rivals(previous, best_exits, bar, rivals)
                _maximise_over_rivals(previous, current, outgoing, rivals, num_rivals)
                _maximise_sparse_labels(previous, current, outgoing, sparse_labels, num_sparse)
            pad(word, emissions[b, t])
            for offset in range(0, len(word), LANES):
                nan_check += splat(0) * larger(splat(0), load(word, offset))  # NaN after any NaN or +inf
                store(current, offset, load(current, offset) - splat(shift) + load(word, offset))

        pad(word, end)
        label, path_score = _argmax_of_sum(prefix_scores[lengths[b] - 1], word)
        is_finite[b] = path_score > IMPOSSIBLE and total(nan_check) == 0
        for t in range(lengths[b] - 1, -1, -1):  # back-pointers are recomputed, along the chosen path alone
            labels[b, t] = label
            if t > 0:
                label, _ = _argmax_of_sum(prefix_scores[t - 1], incoming[label])


@helper
def _find_sparse_labels(incoming: Array, num_labels: int, sparse_labels: Array, sparse_mask: Array) -> int:
    """Write `sparse_labels` and `sparse_mask`, and return the number of sparse labels."""
    num_sparse = 0
    fill(sparse_mask, np.inf)
    for j in range(num_labels):
        for k in range(_SPARSE_PREDECESSORS):
            sparse_labels[1 + k, num_sparse] = 0  # label 0 is harmless in a place that stays unused
        num_predecessors = 0
        for i in range(num_labels):
            if incoming[j, i] > IMPOSSIBLE:
                num_predecessors += 1
                if num_predecessors > _SPARSE_PREDECESSORS:
                    sparse_mask[j] = -np.inf
                    break
                sparse_labels[num_predecessors, num_sparse] = i
        if num_predecessors <= _SPARSE_PREDECESSORS:
            sparse_labels[0, num_sparse] = j
            num_sparse += 1
    return num_sparse


@helper
def _find_best_exits(outgoing: Array, num_labels: int, sparse_mask: Array, best_exits: Array) -> None:
    fill(best_exits, IMPOSSIBLE)
    for i in range(num_labels):
        highest = splat(IMPOSSIBLE)
        for offset in range(0, len(sparse_mask), LANES):
            to_dense_labels = smaller(load(outgoing[i], offset), splat(0) - load(sparse_mask, offset))
            highest = larger(to_dense_labels, highest)
        best_exits[i] = largest(highest)


@helper
def _worst_dense_exit(exits: Array, sparse_mask: Array) -> float:
    """Return the lowest of one label's transitions to the dense labels."""
    lowest = splat(np.inf)
    for offset in range(0, len(exits), LANES):
        lowest = smaller(larger(load(exits, offset), load(sparse_mask, offset)), lowest)
    return smallest(lowest)


@helper
def _find_rivals(previous: Array, best_exits: Array, bar: float, rivals: Array) -> int:
    """List the previous labels whose best exit reaches `bar`, which is the leader's worst. Return their number."""
    num_rivals = 0
    finite_bar = splat(max(bar, _LOWEST_FINITE))  # so that an impossible label is never a rival
    for offset in range(0, len(previous), LANES):
        bits = at_least(load(previous, offset) + load(best_exits, offset), finite_bar)
        while bits:
            rivals[num_rivals] = offset + lowest_bit(bits)
            num_rivals += 1
            bits &= bits - 1  # this clears the lowest bit
    return num_rivals


@helper
def _maximise_over_rivals(previous: Array, current: Array, outgoing: Array, rivals: Array, num_rivals: int) -> None:
    """Compute `current[j]`, the maximum over rivals i of `previous[i] + outgoing[i, j]`. It is exact for a dense j."""
    for offset in range(0, len(current), 2 * LANES):
        low = high = splat(IMPOSSIBLE)
        for k in range(num_rivals):
            i = rivals[k]
            low = larger(splat(previous[i]) + load(outgoing[i], offset), low)
            high = larger(splat(previous[i]) + load(outgoing[i], offset + LANES), high)
        store(current, offset, low)
        store(current, offset + LANES, high)


@helper
def _maximise_sparse_labels(
    previous: Array, current: Array, outgoing: Array, sparse_labels: Array, num_sparse: int
) -> None:
    for k in range(num_sparse):
        j = sparse_labels[0, k]
        first = sparse_labels[1, k]
        second = sparse_labels[2, k]
        current[j] = max(previous[first] + outgoing[first, j], previous[second] + outgoing[second, j])


@helper
def _argmax_of_sum(left: Array, right: Array) -> tuple[int, float]:
    """Return the first index at which `left + right` is largest, and that sum."""
    highest = splat(IMPOSSIBLE)
    for offset in range(0, len(left), LANES):
        highest = larger(load(left, offset) + load(right, offset), highest)
    best_sum = largest(highest)
    for offset in range(0, len(left), LANES):
        bits = at_least(load(left, offset) + load(right, offset), splat(best_sum))
        if bits:
            index = offset + lowest_bit(bits) if best_sum > IMPOSSIBLE else 0
            return index, best_sum
    return 0, best_sum
