"""Kernel ridge regression on a subset of the rows, its centres (Nyström's method), in closed form."""

import numpy as np

from hf_slu.core.text.arrays import Floats

_RIDGE = 0.1  # the penalty on the fitted function's norm, beside a squared error of 1 for a wholly wrong row
_JITTER = 1e-5  # keeps the equations solvable when two centres are alike
_ROWS_AT_ONCE = 512  # bounds the memory of their copy in double precision


def fit_ridge(similarities: Floats, centres: list[int], targets: Floats, num_left_out: int) -> tuple[Floats, Floats]:
    """The coefficients, (centres, outputs), and leave-one-out outputs, (num_left_out, outputs).

    Args:
        similarities: (rows, centres).
        centres: The row of each centre.
        targets: (rows, outputs).
        num_left_out: For each of this many first rows, the hat matrix gives the outputs of a fit without that row.
    """
    from scipy.linalg import blas, lu_factor, lu_solve  # an export has this file, and no scipy

    # Of the arrays that are (centres, centres), there is only this one, which is changed in place.
    normal_matrix = _penalty(similarities, centres)
    moments = np.zeros((len(centres), targets.shape[1]))
    for part in _parts(len(targets)):
        rows = similarities[part].astype(float)
        normal_matrix = blas.dgemm(1, rows.T, rows, beta=1, c=normal_matrix, overwrite_c=True)  # += rows.T @ rows
        moments += rows.T @ targets[part]
    factors = lu_factor(normal_matrix, overwrite_a=True)
    coefficients = lu_solve(factors, moments)

    left_out = np.zeros((num_left_out, targets.shape[1]))
    for part in _parts(num_left_out):
        rows = similarities[part].astype(float)
        solved_rows = lu_solve(factors, rows.T).T
        leverage = (rows * solved_rows).sum(1, keepdims=True)  # how much a row's own target moves its output
        left_out[part] = (rows @ coefficients - leverage * targets[part]) / (1 - leverage)
    return coefficients, left_out


def _penalty(similarities: Floats, centres: list[int]) -> Floats:
    """(centres, centres), in the order of LAPACK's arrays."""
    penalty = np.zeros((len(centres), len(centres)), order="F")
    for part in _parts(len(centres)):
        among_centres = similarities[centres[part]]
        penalty[part] += among_centres
        penalty[:, part] += among_centres.T
    penalty *= _RIDGE / 2
    penalty[np.diag_indices(len(centres))] += _JITTER
    return penalty


def _parts(num_rows: int) -> list[slice]:
    return [slice(start, min(start + _ROWS_AT_ONCE, num_rows)) for start in range(0, num_rows, _ROWS_AT_ONCE)]
