"""The CRF's inference in numpy. `crf/reference.py` defines it.

One more label, the edge, stands before each sentence and after it. So the start and end scores are transitions, and
padding needs no mask. Arrays are (words + 1, batch, labels + 1).
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hf_slu.runtime.beams import State, beam_search
from hf_slu.text.arrays import Floats, Ints
from hf_slu.text.labels import IGNORED

_EDGE = -1
_RESCALED_EVERY = 4  # words
# With every scale and weight within this factor of 1, what underflows cannot matter.
_WIDEST: dict[type[np.floating], float] = {np.float32: 1e13, np.float64: 1e130}
_MOST_DOUBT = 0.499
_UNLIKELY = 0.01
_MOST_CELLS = 1 << 18  # of any (sentences, labels, labels) temporary


class Steps:
    """Transition scores, [from, to], in the forms that the algorithms read."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores.astype(np.float64)
        self.top = self.scores.max()
        weights = np.exp(self.scores - self.top)
        self.weights = {kind: (weights.astype(kind), weights.T.astype(kind, order="C")) for kind in _WIDEST}
        self.ones = {kind: np.ones((len(scores), 1), kind) for kind in _WIDEST}


class ChainDecoder:
    def __init__(self, transitions: Floats, temperature: float, emit: Callable[[Floats], Floats] | None) -> None:
        """`emit` turns features into emissions, unless that is what they are."""
        self._steps, self._temperature, self._emit = Steps(transitions / temperature), temperature, emit

    def decode(self, features: Floats, lengths: Ints, bias: Floats | None, *_: object) -> "Chain":
        emissions = features if self._emit is None else self._emit(features)
        batch, length, num_labels = emissions.shape
        words = np.full((length + 1, batch, num_labels + 1), -np.inf, emissions.dtype)
        limited = emissions if bias is None else emissions + bias
        np.divide(limited.swapaxes(0, 1), self._temperature, out=words[:-1, :, :-1])
        words[-1, :, _EDGE] = 0
        if min(lengths.tolist()) < length:
            words[np.arange(length + 1)[:, None] >= lengths] = words[-1, 0]
        return Chain(words, lengths, self._steps)


class _Sums(NamedTuple):
    log_partition: Callable[[], Floats]  # (batch,)
    marginals: Floats  # (words, batch, labels + 1)
    given: Callable[[int, int, int, int], float]  # (t, sentence, i, j) -> P(label j at t | label i before it)


class Chain:
    def __init__(self, words: Floats, lengths: Ints, steps: Steps) -> None:
        self._words, self._lengths, self._steps = words, lengths, steps

    def at_temperature(self, temperature: float) -> "Chain":
        return Chain(self._words / temperature, self._lengths, Steps(self._steps.scores / temperature))

    def best(self) -> Ints:
        """If the likeliest labels of the words leave under half to all others, theirs is the best path."""
        marginals = self._sums.marginals
        path = marginals.argmax(-1)
        if len(unsure := (marginals.max(2).sum(0, float) <= len(path) - _MOST_DOUBT).nonzero()[0]):
            path[:, unsure] = self._searched(unsure)[:-1]
        path[path == marginals.shape[2] - 1] = IGNORED
        return np.asarray(path.T)

    def marginals(self) -> Floats:
        """(batch, words, labels)"""
        return self._sums.marginals[..., :_EDGE].swapaxes(0, 1)

    def top_k(self, k: int) -> tuple[Ints, Floats]:
        """Exact: a beam of k that ranks each prefix by its best completion never drops one of the k best paths."""
        log_partition, words, transitions = self._sums.log_partition(), self._words, self._steps.scores
        ahead = backward_scores(words, transitions, np.maximum)

        def expand(t: int, previous: Ints, _: State) -> tuple[Floats, State, Floats]:
            return words[t, :, None] + transitions[previous], (), ahead[t, :, None]

        labels, totals = beam_search(expand, (), self._lengths + 1, len(words), k)
        labels[labels == len(transitions) - 1] = IGNORED
        return labels[..., :-1], np.minimum(totals - log_partition[:, None], 0)

    def span_probabilities(self, spans: Ints) -> Floats:
        """Given the words, the labels form a Markov chain."""
        _, marginals, given = self._sums
        found = []
        for row, start, end, label, inside in spans.tolist():
            probability = marginals.item(start, row, label)
            for t in range(start + 1, end):
                probability, label = probability * given(t, row, label, inside), inside
            if inside >= 0:
                probability *= 1 - given(end, row, label, inside)
            found.append(min(1.0, max(0.0, probability)))
        return np.array(found)

    def _searched(self, rows: Ints) -> Ints:
        """First among the likely labels alone. No path is likelier than any one of its labels."""
        words, transitions = self._words[:, rows], self._steps.scores
        is_likely = self._sums.marginals[:, rows].max((0, 1)) > _UNLIKELY / 2
        likely = np.append(is_likely[:_EDGE].nonzero()[0], len(transitions) - 1)
        among, scores = _viterbi(words[..., likely], transitions[likely[:, None], likely])
        paths = likely[among]
        if (is_open := scores - self._sums.log_partition()[rows] < np.log(_UNLIKELY)).any():
            paths[:, is_open] = _viterbi(words[:, is_open], transitions)[0]
        return paths

    @cached_property
    def _sums(self) -> _Sums:
        with np.errstate(all="ignore"):
            scaled = (_scaled_sums(self._words, self._steps, kind) for kind in _WIDEST)
            return next(filter(None, scaled), None) or _log_sums(self._words.astype(float), self._steps.scores)


def _scaled_sums(words: Floats, steps: Steps, kind: type[np.floating]) -> _Sums | None:
    """Forward-backward in probability space (Rabiner 1989), a matrix product a step. None if scores are too wide."""
    (onward, backward), shifts = steps.weights[kind], words.max(2, keepdims=True)
    weights = np.exp(words - shifts, dtype=kind)
    alpha, beta = np.empty_like(weights), np.empty_like(weights)
    scales = np.empty((1 + (len(words) - 1) // _RESCALED_EVERY, words.shape[1], 1), kind)
    beta[-1] = 1
    for t in reversed(range(len(words))):
        ahead = weights[t] * beta[t]
        if t % _RESCALED_EVERY == 0:
            scale = ahead.dot(steps.ones[kind] if t else backward[:, _EDGE:], scales[t // _RESCALED_EVERY])
            weights[t] /= scale
            ahead /= scale
        if t:
            ahead.dot(backward, beta[t - 1])
    reach = onward[_EDGE]
    for t in range(len(words) - 1):
        reach = np.multiply(reach, weights[t], alpha[t]).dot(onward)
    alpha = alpha[:-1]
    if not (alpha.max() < _WIDEST[kind] and scales.min() > 1 / _WIDEST[kind]):
        return None

    def given(t: int, row: int, before: int, label: int) -> float:
        through = onward.item(before, label) * weights.item(t, row, label) * beta.item(t, row, label)
        return float(through and through / (beta.item(t - 1, row, before) or 1))

    def log_partition() -> Floats:
        return np.asarray(np.log(scales, dtype=float).sum((0, 2)) + shifts.sum((0, 2), float) + len(words) * steps.top)

    return _Sums(log_partition, np.multiply(alpha, beta[:-1], alpha), given)


def _log_sums(words: Floats, transitions: Floats) -> _Sums:
    """Exact at any scale (Noravesh, eq. 2.3)."""
    beta, alpha = backward_scores(words, transitions, np.logaddexp), words.copy()
    alpha[0] += transitions[_EDGE]
    for t in range(1, len(words)):
        alpha[t] += _step(alpha[t - 1], transitions, np.logaddexp)
    log_partition = np.logaddexp.reduce(alpha[0] + beta[0], 1)
    if not np.isfinite(log_partition).all():
        raise ValueError("A text has no possible path: its allowed labels contradict the allowed transitions.")

    def given(t: int, row: int, before: int, label: int) -> float:
        onward = transitions[before, label] + words[t, row, label] + beta[t, row, label]
        return float(np.exp(onward - beta[t - 1, row, before])) if onward > -np.inf else 0.0

    return _Sums(lambda: log_partition, np.exp(alpha + beta - log_partition[:, None])[:-1], given)


def _viterbi(words: Floats, transitions: Floats) -> tuple[Ints, Floats]:
    """The best paths and their scores (Noravesh, eq. 2.4 and 2.5). It runs backwards, so they are read off forwards."""
    best, labels = words + backward_scores(words, transitions, np.maximum), [np.full(words.shape[1], _EDGE)]
    for scores in best:
        labels.append((transitions[labels[-1]] + scores).argmax(1))
    return np.array(labels[1:]), (transitions[_EDGE] + best[0]).max(1)


def backward_scores(words: Floats, transitions: Floats, combine: np.ufunc) -> Floats:
    """For each word and label, the total (`logaddexp`) or best (`maximum`) score of what follows it."""
    beta, reverse = np.zeros(words.shape), np.ascontiguousarray(transitions.T)
    for t in reversed(range(1, len(words))):
        beta[t - 1] = _step(words[t] + beta[t], reverse, combine)
    return beta


def _step(vectors: Floats, matrix: Floats, combine: np.ufunc) -> Floats:
    size = max(1, _MOST_CELLS // matrix.size)
    parts = (vectors[at : at + size, :, None] for at in range(0, len(vectors), size))
    return np.concatenate([combine.reduce(part + matrix, 1) for part in parts])
