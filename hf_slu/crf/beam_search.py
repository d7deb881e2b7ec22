"""Batched beam search over label sequences: one Python step for each word, none for sentences or beams."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from hf_slu.text.labels import IGNORED

START = -1  # the label before the first word; tables keep their last row for it

State = tuple[Tensor, ...]  # each (batch, beams, ...)


class Paths(NamedTuple):
    """Label paths, best first. Where paths run out, the labels are -100 and the log-probability is -inf."""

    labels: Tensor  # (batch, paths, length), -100 where masked
    log_probabilities: Tensor  # (batch, paths)


class Expansion(NamedTuple):
    """What each beam offers at one word."""

    scores: Tensor  # (batch, beams, labels)
    state: State = ()
    # The best score that can still follow each label. Ranking by it makes the search exact, as in A*.
    lookahead: Tensor | None = None


def beam_search(
    expand: Callable[[int, Tensor, State], Expansion], state: State, lengths: Tensor, length: int, width: int
) -> Paths:
    """Keep the `width` best prefixes at each word (Liu and Lane, section 3). O(length x width x labels).

    `expand(position, previous_labels, state)` scores the next label of each beam. The search begins with one beam.
    """
    batch = len(lengths)
    rows = torch.arange(batch, device=lengths.device)[:, None]
    previous = torch.full((batch, 1), START, device=lengths.device)
    totals = torch.zeros(batch, 1, device=lengths.device)
    shortest = int(lengths.min()) if batch else 0
    history = []
    for position in range(length):
        scores, state, lookahead = expand(position, previous, state)
        num_labels = scores.shape[-1]
        if position >= shortest:
            # The beams of a finished sentence go on in one way only, at no cost.
            finished = (lengths <= position)[:, None, None]
            stay = torch.where(torch.arange(num_labels, device=lengths.device) == 0, 0.0, -torch.inf)
            scores = torch.where(finished, stay, scores)
            lookahead = None if lookahead is None else lookahead.masked_fill(finished, 0)
        candidates = totals[..., None] + scores
        ranks = (candidates if lookahead is None else candidates + lookahead).flatten(1)
        best = ranks.topk(min(width, ranks.shape[1])).indices
        totals = candidates.flatten(1).gather(1, best)
        parents, previous = best // num_labels, best % num_labels
        state = tuple(tensor[rows, parents] for tensor in state)
        history.append((parents, previous))

    totals, beams = totals.sort(descending=True, stable=True)
    found = totals.shape[1]
    labels = lengths.new_full((batch, width, length), IGNORED)
    for position, (parents, chosen) in reversed(list(enumerate(history))):
        labels[:, :found, position] = chosen.gather(1, beams)
        beams = parents.gather(1, beams)
    totals = torch.nn.functional.pad(totals, (0, width - found), value=-torch.inf)
    past_end = torch.arange(length, device=lengths.device) >= lengths[:, None, None]
    return Paths(labels.masked_fill(past_end | totals.isneginf()[..., None], IGNORED), totals)
