"""Rows of label scores for the CPU kernels, padded to a `width` of whole vector pairs."""

import numpy as np

from hf_slu.crf.kernels.simd import (
    LANES,
    Array,
    helper,
    load,
    splat,
    store,
)
from hf_slu.crf.reference import Scores

NONE = np.float32(-np.inf)


def as_arrays(scores: Scores) -> list[Array]:
    return [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in scores]


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@helper
def fill(row: Array, value: float) -> None:
    for at in range(0, len(row), LANES):
        store(row, at, splat(value))


@helper
def copy(target: Array, source: Array, count: int) -> None:
    if count < LANES:
        for at in range(count):
            target[at] = source[at]
    else:
        for at in range(0, count - LANES, LANES):
            store(target, at, load(source, at))
        store(target, count - LANES, load(source, count - LANES))


@helper
def pad(target: Array, source: Array) -> None:
    """Copy scores into a padded row, where the extra labels are impossible."""
    for at in range(len(source) // LANES * LANES, len(target), LANES):
        store(target, at, splat(NONE))
    copy(target, source, len(source))


@helper
def transpose(target: Array, source: Array, size: int, padding: float) -> None:
    for j in range(size):
        fill(target[j], padding)
        for i in range(size):
            target[j, i] = source[i, j]
