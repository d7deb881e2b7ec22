"""Operations on rows of label scores, for the CPU kernels. A padded row's length is a whole number of vector pairs."""

import numpy as np

from hf_slu.core.crf.kernels.simd import LANES, Array, helper, load, splat, store
from hf_slu.core.crf.reference import Scores

IMPOSSIBLE = np.float32(-np.inf)


def as_arrays(scores: Scores) -> list[Array]:
    """Return the emissions, lengths, transitions, start and end scores as contiguous numpy arrays."""
    return [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in scores]


def round_up(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


def padded_width(num_labels: int) -> int:
    """The inner loops take two vectors at a time."""
    return round_up(num_labels, 2 * LANES)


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
