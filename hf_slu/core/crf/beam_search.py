"""Batched beam search over label sequences. It takes one Python step for each word, and none for sentences or beams."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from hf_slu.core.text.labels import IGNORED

START = -1  # the label before the first word; tables keep their last row for it

State = tuple[Tensor, ...]  # each (batch, beams, ...)


class Paths(NamedTuple):
    """Label paths, best first. Where paths run out, the labels are -100 and the log-probability is -inf."""

    labels: Tensor  # (batch, paths, length), -100 where masked
    log_probabilities: Tensor  # (batch, paths)


class Expansion(NamedTuple):
    """The ways in which each beam can continue at one word."""

    scores: Tensor  # (batch, beams, labels)
    state: State = ()
    # The best score that can still follow each label. Ranking by it makes the search exact, as in A*.
    lookahead: Tensor | None = None


def beam_search(
    expand: Callable[[int, Tensor, State], Expansion], state: State, lengths: Tensor, length: int, width: int
) -> Paths:
    """Keep the `width` best prefixes at each word (Liu and Lane, section 3), in O(length x width x labels).

    `expand(position, previous_labels, state)` scores the next label of each beam. The search begins with one beam.
    """
    batch = len(lengths)
    device = lengths.device
    rows = torch.arange(batch, device=device)[:, None]
    previous_labels = torch.full((batch, 1), START, device=device)  # (batch, beams)
    totals = torch.zeros(batch, 1, device=device)  # (batch, beams), the score of each prefix
    shortest = int(lengths.min()) if batch else 0
    back_pointers = []
    for position in range(length):
        scores, state, lookahead = expand(position, previous_labels, state)
        num_labels = scores.shape[-1]
        if position >= shortest:
            # The beams of a finished sentence continue in one way only, at no cost.
            finished = (lengths <= position)[:, None, None]
            only_label_zero = torch.where(torch.arange(num_labels, device=device) == 0, 0.0, -torch.inf)
            scores = torch.where(finished, only_label_zero, scores)
            if lookahead is not None:
                lookahead = lookahead.masked_fill(finished, 0)
        candidates = totals[..., None] + scores  # (batch, beams, labels)
        priorities = (candidates if lookahead is None else candidates + lookahead).flatten(1)
        best = priorities.topk(min(width, priorities.shape[1])).indices  # (batch, beams)
        totals = candidates.flatten(1).gather(1, best)
        parents = best // num_labels
        previous_labels = best % num_labels
        state = tuple(tensor[rows, parents] for tensor in state)
        back_pointers.append((parents, previous_labels))

    totals, beams = totals.sort(descending=True, stable=True)
    num_found = totals.shape[1]
    labels = lengths.new_full((batch, width, length), IGNORED)
    for position in reversed(range(length)):
        parents, chosen_labels = back_pointers[position]
        labels[:, :num_found, position] = chosen_labels.gather(1, beams)
        beams = parents.gather(1, beams)
    totals = torch.nn.functional.pad(totals, (0, width - num_found), value=-torch.inf)
    past_end = torch.arange(length, device=device) >= lengths[:, None, None]  # (batch, 1, length)
    return Paths(labels.masked_fill(past_end | totals.isneginf()[..., None], IGNORED), totals)
