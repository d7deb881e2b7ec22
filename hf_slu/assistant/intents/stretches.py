"""The stretches of a text that each have one intent: the whole text, or in a model with commands, each command.

A second chain of labels over the words finds them. `do` is a command; `again` is one that leaves out the opening words
of the one before it; and `void` asks for nothing, as one does that is negated, talked about or taken back. Beside the
chain, one more output marks the words of a value that is withdrawn: taken back, or ruled out.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hf_slu.core.text.arrays import Floats, Ints
from hf_slu.core.text.labels import IGNORED, OUTSIDE, Span, spans_of

DO, AGAIN, VOID = KINDS = ("do", "again", "void")
COMMAND_LABELS = [OUTSIDE, *(f"{edge}-{kind}" for kind in KINDS for edge in "BI")]
_BEGINS = np.array([label[0] == "B" for label in COMMAND_LABELS])
_IS_MEANT = np.array([label[2:] in (DO, AGAIN) for label in COMMAND_LABELS])


class Stretch(NamedTuple):
    """`start` and `end` count the words that are read."""

    row: int
    start: int
    end: int
    kind: str = DO
    meant: float = 1.0  # the probability that its words ask for something
    whole: float = 1.0  # and that its edges, and which of its values stand, are right


class CommandScores(NamedTuple):
    paths: Ints  # (batch, words): the chain's best
    marginals: Floats  # (batch, words, labels)
    withdrawal: Floats  # (batch, words): logits

    def withdrawn(self, row: int, start: int, end: int) -> float:
        """The probability for a run of words."""
        return 0.5 + math.tanh(float(self.withdrawal[row, start:end].mean()) / 2) / 2 if start < end else 0.0


def found_stretches(paths: Ints, marginals: Floats) -> list[Stretch]:
    """From the second chain. A text in which it finds nothing is one stretch, which is not meant."""
    stretches, meant, inside, begins = [], marginals @ _IS_MEANT, 1 - marginals[..., 0], marginals @ _BEGINS
    for row, path in enumerate(paths.tolist()):
        tags = [COMMAND_LABELS[label] for label in path if label != IGNORED]
        spans = (spans_found := spans_of(tags)) or [Span(0, len(tags), VOID)]
        doubt = abs(float(begins[row, : len(tags)].sum()) - len(spans)) if tags else 0.0
        for start, end, kind in spans:
            own = (
                min(1.0, float(meant[row, start:end].sum() / max(1e-6, inside[row, start:end].sum())))
                if start < end
                else 1.0
            )
            stretches.append(
                Stretch(row, start, end, kind, own * bool(spans_found or not tags), max(0.0, 1 - doubt / len(spans)))
            )
    return stretches


def pooled(by_word: Floats, row: int, words: Sequence[int]) -> Floats:
    """The head's logits for some words, from those of each."""
    return np.asarray(by_word[row, words].sum(0) / max(1, len(words)))


def summary(sums: Floats, row: int, words: Sequence[int], is_alone: bool) -> Floats:
    """An encoder's means over some words, (2, width).

    `sums`, (batch, 1 + words, 2 x width + 1), has the summed states and the number of each word's tokens, after those
    of the special tokens, which have read all the text. A model without commands counts every token with those.
    """
    total = sums[row, [0] * is_alone + [1 + at for at in words]].sum(0) if sums.shape[1] > 1 else sums[row, 0]
    return np.asarray(total[:-1].reshape(2, -1) / max(1.0, float(total[-1])))
