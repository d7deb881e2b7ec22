"""Kernel ridge regression on a subset of the rows, its centres (Nyström's method), in closed form."""

import numpy as np

from hf_slu.core.text.arrays import Floats

_RIDGE = 0.1  # the penalty on the fitted function's norm, beside a squared error of 1 for a wholly wrong row
_JITTER = 1e-5  # keeps the equations solvable when two centres are alike
_ROWS_AT_ONCE = 4096  # bounds the memory of their copy in double precision


def fit_ridge(similarities: Floats, centres: list[int], targets: Floats, num_left_out: int) -> tuple[Floats, Floats]:
    """The coefficients, (centres, outputs), and leave-one-out outputs, (num_left_out, outputs).

    Args:
        similarities: (rows, centres).
        centres: The row of each centre.
        targets: (rows, outputs).
        num_left_out: For each of this many first rows, the hat matrix gives the outputs of a fit without that row.
    """
    among_centres = similarities[centres].astype(float)
    normal_matrix = _RIDGE * (among_centres + among_centres.T) / 2 + _JITTER * np.eye(len(centres))
    moments = np.zeros((len(centres), targets.shape[1]))
    for start in range(0, len(targets), _ROWS_AT_ONCE):
        rows = similarities[start : start + _ROWS_AT_ONCE].astype(float)
        normal_matrix += rows.T @ rows
        moments += rows.T @ targets[start : start + _ROWS_AT_ONCE]

    first_rows = similarities[:num_left_out].astype(float)
    solution = np.linalg.solve(normal_matrix, np.hstack([moments, first_rows.T]))  # one factorisation serves both
    coefficients, solved_rows = np.hsplit(solution, [targets.shape[1]])
    leverage = (first_rows * solved_rows.T).sum(1, keepdims=True)  # how much a row's own target moves its output
    left_out = (first_rows @ coefficients - leverage * targets[:num_left_out]) / (1 - leverage)
    return coefficients, left_out
