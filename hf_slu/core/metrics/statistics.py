"""How far a score can be trusted: confidence intervals, a paired test, and calibration."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_CALIBRATION_BINS = 10
_RESAMPLES = 1000  # the usual number for a percentile interval
_SHUFFLES = 10_000  # enough for a p-value with four decimals
_SEED = 0  # so that the same outcomes always get the same interval and p-value
_QUANTILES_95 = [0.025, 0.975]
_Z_95 = 1.959964  # the normal distribution's quantile at 0.975
_ROUNDING_ERROR = 1e-12

# (sentences, 2): each one's part in a score's numerator and in its denominator. F1 and accuracy are both such ratios.
RatioCounts = NDArray[np.int64]


class Prediction(NamedTuple):
    """A slot, an intent or an action, as calibration sees it."""

    confidence: float
    is_right: bool


class Bin(NamedTuple):
    """A point of a reliability diagram."""

    confidence: float
    accuracy: float
    size: int


def bootstrap_interval(counts: RatioCounts) -> list[float]:
    """The 95% percentile interval over resampled sentences."""
    # Sentences with equal counts are drawn together, so the cost does not grow with their number.
    distinct, frequencies = np.unique(counts, axis=0, return_counts=True)
    draws = np.random.default_rng(_SEED).multinomial(len(counts), frequencies / len(counts), _RESAMPLES)
    return [float(bound) for bound in np.quantile(_ratios(draws @ distinct), _QUANTILES_95)]


def paired_p_value(first: RatioCounts, second: RatioCounts) -> float:
    """Approximate randomisation (Yeh 2000): how often swapping the models on random sentences gives as wide a gap."""
    differences, frequencies = np.unique(second - first, axis=0, return_counts=True)
    swaps = np.random.default_rng(_SEED).binomial(frequencies, 0.5, (_SHUFFLES, len(frequencies)))
    moved = swaps @ differences  # (shuffles, 2): what the first model's sums gain from the second's
    gaps = np.abs(_ratios(first.sum(0) + moved) - _ratios(second.sum(0) - moved))
    observed_gap = np.abs(_ratios(first.sum(0)) - _ratios(second.sum(0)))
    num_as_wide = (gaps >= observed_gap - _ROUNDING_ERROR).sum()
    return float((num_as_wide + 1) / (_SHUFFLES + 1))


def auroc(positives: Sequence[float], negatives: Sequence[float]) -> float:
    """How often a positive's score is above a negative's. A tie counts for half."""
    ordered = np.sort(negatives)
    num_below = np.searchsorted(ordered, positives, "left")
    num_below_or_equal = np.searchsorted(ordered, positives, "right")
    return float((num_below + num_below_or_equal).mean() / (2 * len(ordered)))


def proportion_interval(right: int, total: int) -> list[float]:
    """Wilson's 95% interval. Unlike the bootstrap's, it stays wide where a few sentences are all right."""
    centre = right + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(right * (total - right) / total + _Z_95**2 / 4)
    scale = total + _Z_95**2
    return [max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)]


def reliability(predictions: Sequence[Prediction]) -> list[Bin]:
    """The mean confidence and the accuracy in each of ten equal ranges of confidence that holds any prediction."""
    confidences, is_right = np.array(predictions, float).reshape(-1, 2).T
    bin_indices = np.minimum((confidences * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins = []
    for index in np.unique(bin_indices):
        in_bin = bin_indices == index
        bins.append(Bin(float(confidences[in_bin].mean()), float(is_right[in_bin].mean()), int(in_bin.sum())))
    return bins


def calibration_error(predictions: Sequence[Prediction]) -> float:
    """Expected calibration error (Guo et al. 2017)."""
    weighted_gaps = sum(abs(confidence - accuracy) * size for confidence, accuracy, size in reliability(predictions))
    return weighted_gaps / max(1, len(predictions))


def _ratios(sums: RatioCounts) -> NDArray[np.float64]:
    return sums[..., 0] / np.maximum(sums[..., 1], 1)
