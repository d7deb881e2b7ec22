"""How far a score can be trusted: bootstrap intervals, a paired test, and calibration."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BINS = 10
_RESAMPLES = 1000
_SHUFFLES = 10_000
_Z = 1.959964

# A row for each sentence: its part of a score's numerator and of its denominator. F1 and accuracy are both such ratios.
Parts = NDArray[np.int64]


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    size: int


def bootstrap_interval(parts: Parts) -> list[float]:
    """The 95% percentile interval over resampled sentences."""
    kinds, counts = np.unique(parts, axis=0, return_counts=True)  # equal sentences are drawn together
    draws = np.random.default_rng(0).multinomial(len(parts), counts / len(parts), _RESAMPLES)
    return [float(bound) for bound in np.quantile(_ratios(draws @ kinds), [0.025, 0.975])]


def paired_p_value(first: Parts, second: Parts) -> float:
    """Approximate randomisation (Yeh 2000): how often swapping the models on random sentences gives as wide a gap."""
    kinds, counts = np.unique(second - first, axis=0, return_counts=True)
    moved = np.random.default_rng(0).binomial(counts, 0.5, (_SHUFFLES, len(counts))) @ kinds
    gaps = np.abs(_ratios(first.sum(0) + moved) - _ratios(second.sum(0) - moved))
    observed = np.abs(_ratios(first.sum(0)) - _ratios(second.sum(0)))
    return float(((gaps >= observed - 1e-12).sum() + 1) / (_SHUFFLES + 1))


def auroc(high: Sequence[float], low: Sequence[float]) -> float:
    """How often a score that should be high is above one that should be low. A tie counts for half."""
    ordered = np.sort(low)
    below = np.searchsorted(ordered, high, "left") + np.searchsorted(ordered, high, "right")
    return float(below.mean() / (2 * len(ordered)))


def proportion_interval(right: int, total: int) -> list[float]:
    """Wilson's 95% interval. Unlike the bootstrap's, it stays wide where a few sentences are all right."""
    centre, spread = right + _Z**2 / 2, _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return [max(0.0, (centre - spread) / (total + _Z**2)), min(1.0, (centre + spread) / (total + _Z**2))]


def reliability(outcomes: Sequence[tuple[float, bool]]) -> list[Bin]:
    """Mean confidence and accuracy in each occupied one of ten equal ranges of confidence."""
    scores, right = np.array(outcomes, float).reshape(-1, 2).T
    bins = np.minimum((scores * BINS).astype(int), BINS - 1)
    members = (bins == index for index in np.unique(bins))
    return [Bin(float(scores[mask].mean()), float(right[mask].mean()), int(mask.sum())) for mask in members]


def calibration_error(outcomes: Sequence[tuple[float, bool]]) -> float:
    """Expected calibration error (Guo et al. 2017)."""
    return sum(abs(one.confidence - one.accuracy) * one.size for one in reliability(outcomes)) / max(1, len(outcomes))


def _ratios(sums: Parts) -> NDArray[np.float64]:
    return sums[..., 0] / np.maximum(sums[..., 1], 1)
