"""The spans of a text that each have one intent: the whole text, or in a model with commands, each command.

A second CRF over the words finds them, and gives each a kind:

- `do` is a command.
- `again` is a command that leaves out the opening words of the one before it, as in `and one to Bath`.
- `void` asks for nothing, because it is negated, talked about or taken back.

Beside the CRF, one more output marks the words of a value that is retracted: taken back, or ruled out.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hf_slu.core.text.arrays import Floats, Ints
from hf_slu.core.text.labels import IGNORED, OUTSIDE, spans_of

DO = "do"
AGAIN = "again"
VOID = "void"
KINDS = (DO, AGAIN, VOID)
COMMAND_LABELS = [OUTSIDE, *(f"{prefix}-{kind}" for kind in KINDS for prefix in "BI")]
_IS_BEGINNING = np.array([label[0] == "B" for label in COMMAND_LABELS])
_IS_REQUEST = np.array([label[2:] in (DO, AGAIN) for label in COMMAND_LABELS])
_TINY = 1e-6  # keeps a divisor above 0


class CommandSpan(NamedTuple):
    """`start` and `end` count the words that are read."""

    row: int  # its text's, in the batch
    start: int
    end: int
    kind: str = DO
    request_probability: float = 1.0  # that its words ask for something
    structure_confidence: float = 1.0  # that its edges are right, and so is which of its values are retracted


class CommandScores(NamedTuple):
    """What the network says of a batch's commands."""

    paths: Ints  # (batch, words): the CRF's best
    marginals: Floats  # (batch, words, command labels)
    retraction_logits: Floats  # (batch, words)


def retraction_probability(logits: Floats) -> float:
    """That a value is retracted, from the logits of its words."""
    if not len(logits):
        return 0.0
    return 0.5 + math.tanh(float(logits.mean()) / 2) / 2  # the sigmoid, in a form that cannot overflow


def find_command_spans(paths: Ints, marginals: Floats) -> list[CommandSpan]:
    """Those of all the texts, in order. A text in which the CRF finds nothing is one span, which is no request."""
    in_request = marginals @ _IS_REQUEST  # (batch, words): each of these three is a probability
    in_any_span = 1 - marginals[..., 0]
    begins_span = marginals @ _IS_BEGINNING
    command_spans = []
    for row, path in enumerate(paths.tolist()):
        tags = [COMMAND_LABELS[label_id] for label_id in path if label_id != IGNORED]
        if not tags:
            command_spans.append(CommandSpan(row, 0, 0, VOID))
            continue
        spans = spans_of(tags)
        # The edges are uncertain by as much as the CRF's expected number of spans differs from the best path's.
        num_spans = max(1, len(spans))
        expected_num_spans = float(begins_span[row, : len(tags)].sum())
        confidence = max(0.0, 1 - abs(expected_num_spans - num_spans) / num_spans)
        if not spans:
            command_spans.append(CommandSpan(row, 0, len(tags), VOID, 0.0, confidence))
        for start, end, kind in spans:
            request_share = in_request[row, start:end].sum() / max(_TINY, in_any_span[row, start:end].sum())
            command_spans.append(CommandSpan(row, start, end, kind, min(1.0, float(request_share)), confidence))
    return command_spans


def pooled(logits_by_word: Floats, row: int, words: Sequence[int]) -> Floats:
    """The intent head's logits for some words of a text: the mean of each word's."""
    return np.asarray(logits_by_word[row, words].sum(0) / max(1, len(words)))


def summary(sums: Floats, row: int, words: Sequence[int], is_alone: bool) -> Floats:
    """The means of an encoder's middle and last layers over some words of a text, (2, width).

    Args:
        sums: (batch, 1 + words, 2 x width + 1). For the special tokens and then for each word, the summed states of
            the tokens, and their number. A model without commands has only the first row, with every token in it.
        is_alone: Whether the words are the text's only command. Only then do the special tokens count, since they have
            read all of the text.
    """
    if sums.shape[1] == 1:
        total = sums[row, 0]
    else:
        positions = [1 + word for word in words]
        total = sums[row, [0, *positions] if is_alone else positions].sum(0)
    num_tokens = max(1.0, float(total[-1]))
    return np.asarray(total[:-1].reshape(2, -1) / num_tokens)
