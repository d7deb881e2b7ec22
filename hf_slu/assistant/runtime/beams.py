"""Beam search in numpy. `crf/beam_search.py` defines it."""

from collections.abc import Callable

import numpy as np

from hf_slu.core.text.arrays import Floats, Ints
from hf_slu.core.text.labels import IGNORED

START = -1  # the label before the first word; tables keep their last row for it

State = tuple[np.ndarray, ...]  # each (batch, beams, ...)
# An expansion holds the scores of the next labels, (batch, beams, labels), the next state, and the lookahead. That is
# the best score that can still follow each label, or None if it is not known.
Expansion = tuple[Floats, State, Floats | None]


def beam_search(
    expand: Callable[[int, Ints, State], Expansion], state: State, lengths: Ints, length: int, width: int
) -> tuple[Ints, Floats]:
    """Keep the `width` best prefixes at each word (Liu and Lane, section 3), in O(length x width x labels).

    `expand(position, previous_labels, state)` scores the next label of each beam. The results are the best paths,
    (batch, width, length), and their scores, (batch, width). Where paths run out, they are -100 and -inf.
    """
    batch = len(lengths)
    shortest = lengths.min()
    rows = np.arange(batch)[:, None]
    previous_labels = np.full((batch, 1), START)  # (batch, beams)
    totals: Floats = np.zeros((batch, 1), np.float32)  # (batch, beams), the score of each prefix
    back_pointers = []
    for position in range(length):
        scores, state, lookahead = expand(position, previous_labels, state)
        num_labels = scores.shape[-1]
        if position >= shortest:
            # The beams of a finished sentence continue in one way only, at no cost.
            finished = (lengths <= position)[:, None, None]
            only_label_zero = np.where(np.arange(num_labels) == 0, np.float32(0), -np.inf)
            scores = np.where(finished, only_label_zero, scores)
            if lookahead is not None:
                lookahead = np.where(finished, 0, lookahead)
        candidates = totals[..., None] + scores  # (batch, beams, labels)
        priorities = (candidates if lookahead is None else candidates + lookahead).reshape(batch, -1)
        num_kept = min(width, priorities.shape[1])
        best = np.argpartition(-priorities, num_kept - 1)[:, :num_kept]  # (batch, beams)
        totals = candidates.reshape(batch, -1)[rows, best]
        parents, previous_labels = np.divmod(best, num_labels)
        state = tuple(array[rows, parents] for array in state)
        back_pointers.append((parents, previous_labels))

    beams = np.argsort(-totals, kind="stable")
    totals = totals[rows, beams]
    num_found = beams.shape[1]
    labels = np.full((batch, width, length), IGNORED)
    for position in reversed(range(length)):
        parents, chosen_labels = back_pointers[position]
        labels[:, :num_found, position] = chosen_labels[rows, beams]
        beams = parents[rows, beams]
    totals = np.pad(totals, ((0, 0), (0, width - num_found)), constant_values=-np.inf)
    past_end = np.arange(length) >= lengths[:, None, None]  # (batch, 1, length)
    labels[past_end | np.isneginf(totals)[..., None]] = IGNORED
    return labels, totals


def log_softmax(scores: Floats) -> Floats:
    """Normalise the last axis."""
    shifted = scores - scores.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))
