"""Operations on rows of label scores, for the CPU kernels. A padded row's length is a whole number of vector pairs."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from hf_slu.core.crf.kernels.simd import LANES, Array, Vector, helper, largest, load, splat, store
from hf_slu.core.crf.reference import Scores

IMPOSSIBLE = np.float32(-np.inf)
GROUP = 4  # this many rows share each load of a matrix; `multiply_panel` is unrolled for it
PANEL = 2 * LANES  # the inner loops take this many columns at a time


def as_array(tensor: Tensor) -> Array:
    """A contiguous numpy array, which shares the tensor's memory if it can. Gradients must be turned off."""
    return np.ascontiguousarray(tensor.numpy())


def as_arrays(scores: Scores) -> list[Array]:
    """Return the emissions, lengths, transitions, start and end scores as contiguous numpy arrays."""
    return [as_array(tensor) for tensor in scores]


def round_up(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


def padded_width(num_labels: int) -> int:
    return round_up(num_labels, PANEL)


@helper
def fill(row: Array, value: float) -> None:
    """Set every element of a padded row."""
    for offset in range(0, len(row), LANES):
        store(row, offset, splat(value))


@helper
def copy(target: Array, source: Array, count: int) -> None:
    """Copy the first `count` elements, and touch no others. The rows need not be padded."""
    if count < LANES:
        for index in range(count):
            target[index] = source[index]
    else:
        for offset in range(0, count - LANES, LANES):
            store(target, offset, load(source, offset))
        store(target, count - LANES, load(source, count - LANES))  # it may overlap the vector before it


@helper
def pad(target: Array, source: Array) -> None:
    """Copy scores into a padded row, where the extra labels are impossible."""
    for offset in range(len(source) // LANES * LANES, len(target), LANES):
        store(target, offset, splat(IMPOSSIBLE))
    copy(target, source, len(source))


@helper
def transpose(target: Array, source: Array, num_labels: int, padding: float) -> None:
    """Transpose a matrix of padded rows. The rest of each row of `target` is set to `padding`."""
    for j in range(num_labels):
        fill(target[j], padding)
        for i in range(num_labels):
            target[j, i] = source[i, j]


@helper
def list_used_rows(matrix: Array, num_rows: int, used_rows: Array, num_used: Array) -> None:
    """For each panel of a matrix of weights, list the rows that are not all zero there, in whole groups."""
    for panel in range(len(used_rows)):
        count = 0
        for first in range(0, num_rows, GROUP):
            sums = splat(0)
            for i in range(first, first + GROUP):
                sums += load(matrix[i], panel * PANEL) + load(matrix[i], panel * PANEL + LANES)
            if largest(sums) > 0:
                for i in range(first, first + GROUP):
                    used_rows[panel, count] = i
                    count += 1
        num_used[panel] = count


@helper
def multiply(out: Array, left: Array, right: Array) -> None:
    """Compute `out = left @ right` for four rows."""
    for offset in range(0, right.shape[1], PANEL):
        multiply_panel(out, left, right, range(left.shape[1]), offset, 1, False)


@helper
def multiply_sparse(out: Array, left: Array, right: Array, used_rows: Array, num_used: Array) -> None:
    """Compute `out = left @ right` for four rows, from the rows of `right` that `list_used_rows` found."""
    for panel in range(len(used_rows)):
        multiply_panel(out, left, right, used_rows[panel, : num_used[panel]], panel * PANEL, 1, False)


@helper
def multiply_panel(
    out: Array, left: Array, right: Array, rows: Iterable[int], offset: int, weight: float, accumulate: bool
) -> None:
    """`multiply` for the panel of columns that begins at `offset`, where only these `rows` of `right` count.

    With `accumulate`, it computes `out += weight * left @ right`. A block of four rows by two vectors stays in
    registers, so each of its eight sums needs a variable.
    """
    low0 = low1 = low2 = low3 = splat(0)
    high0 = high1 = high2 = high3 = splat(0)
    for k in rows:
        low = load(right[k], offset)
        high = load(right[k], offset + LANES)
        x0, x1, x2, x3 = splat(left[0, k]), splat(left[1, k]), splat(left[2, k]), splat(left[3, k])
        low0 += x0 * low
        low1 += x1 * low
        low2 += x2 * low
        low3 += x3 * low
        high0 += x0 * high
        high1 += x1 * high
        high2 += x2 * high
        high3 += x3 * high
    _store_pair(out[0], offset, low0, high0, weight, accumulate)
    _store_pair(out[1], offset, low1, high1, weight, accumulate)
    _store_pair(out[2], offset, low2, high2, weight, accumulate)
    _store_pair(out[3], offset, low3, high3, weight, accumulate)


@helper
def _store_pair(row: Array, offset: int, low: Vector, high: Vector, weight: float, accumulate: bool) -> None:
    if accumulate:
        low = load(row, offset) + splat(weight) * low
        high = load(row, offset + LANES) + splat(weight) * high
    store(row, offset, low)
    store(row, offset + LANES, high)
