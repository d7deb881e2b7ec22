"""Beam search in numpy. `crf/beam_search.py` defines it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_slu.text.arrays import Floats, Ints
from hf_slu.text.labels import IGNORED

START = -1  # the label before the first word; tables keep their last row for it

State = tuple[NDArray[Any], ...]  # each (batch, beams, ...)
# From a position, each beam's last label and its state: the scores of the next labels, (batch, beams, labels), the next
# state, and if it is known, the best score that can follow each label.
Expand = Callable[[int, Ints, State], tuple[Floats, State, Floats | None]]


def beam_search(expand: Expand, state: State, lengths: Ints, length: int, width: int) -> tuple[Ints, Floats]:
    """The best paths, (batch, width, length), and their scores. Where paths run out, they are -100 and -inf."""
    batch, shortest = len(lengths), lengths.min()
    rows, previous = np.arange(batch)[:, None], np.full((batch, 1), START)
    totals: Floats = np.zeros((batch, 1), np.float32)
    history = []
    for position in range(length):
        scores, state, lookahead = expand(position, previous, state)
        num_labels = scores.shape[-1]
        if position >= shortest:  # the beams of a finished sentence go on in one way only, at no cost
            finished = (lengths <= position)[:, None, None]
            scores = np.where(finished, np.where(np.arange(num_labels), -np.inf, np.float32(0)), scores)
            lookahead = None if lookahead is None else np.where(finished, 0, lookahead)
        candidates = totals[..., None] + scores
        ranks = (candidates if lookahead is None else candidates + lookahead).reshape(batch, -1)
        kept = min(width, ranks.shape[1])
        best = np.argpartition(-ranks, kept - 1)[:, :kept]
        totals = candidates.reshape(batch, -1)[rows, best]
        parents, previous = np.divmod(best, num_labels)
        state = tuple(array[rows, parents] for array in state)
        history.append((parents, previous))

    beams = np.argsort(-totals, kind="stable")
    totals, found = totals[rows, beams], beams.shape[1]
    labels = np.full((batch, width, length), IGNORED)
    for position, (parents, chosen) in reversed(list(enumerate(history))):
        labels[:, :found, position], beams = chosen[rows, beams], parents[rows, beams]
    totals = np.pad(totals, ((0, 0), (0, width - found)), constant_values=-np.inf)
    labels[(np.arange(length) >= lengths[:, None, None]) | np.isneginf(totals)[..., None]] = IGNORED
    return labels, totals


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))
