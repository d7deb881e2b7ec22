"""The label scheme: BIO labels mark spans and constrain one another; any other labels are plain tags."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

IGNORED = -100
OUTSIDE = "O"


class Span(NamedTuple):
    """A labelled run of words or characters. `end` is exclusive."""

    start: int
    end: int
    label: str


def is_bio(labels: Iterable[str]) -> bool:
    return all(label == OUTSIDE or (label[:2] in ("B-", "I-") and len(label) > 2) for label in labels)


def sorted_labels(labels: Iterable[str]) -> list[str]:
    """Distinct labels in a fixed order, with `O` first."""
    return sorted(set(labels), key=lambda label: (label != OUTSIDE, label))


def spans_of(tags: Sequence[str]) -> list[Span]:
    """The spans of BIO tags. As in conlleval, an `I-` tag that continues nothing opens a span."""
    spans = []
    start = 0
    name = None  # of the span that is open
    for position, tag in enumerate(tags):
        if name is not None:
            if tag[0] == "I" and tag[2:] == name:
                continue
            spans.append(Span(start, position, name))
        start = position
        name = None if tag == OUTSIDE else tag[2:]
    if name is not None:
        spans.append(Span(start, len(tags), name))
    return spans


def tags_of(spans: Iterable[Span], length: int) -> list[str]:
    tags = [OUTSIDE] * length
    for start, end, name in spans:
        tags[start:end] = [f"B-{name}"] + [f"I-{name}"] * (end - start - 1)
    return tags


class LabelScheme:
    """What a list of labels implies."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)
        self.ids = {label: index for index, label in enumerate(labels)}
        self.has_spans = is_bio(labels)
        self.slot_names = sorted({label[2:] for label in labels if label != OUTSIDE}) if self.has_spans else []
        self.names = self.slot_names if self.has_spans else self.labels  # what a slot's `label` can be
        # For each label, the `I-` label that would continue its span, or -1.
        self.inside_ids = [
            self.ids.get(f"I-{label[2:]}", -1) if self.has_spans and label != OUTSIDE else -1 for label in labels
        ]
        continues = np.array(self.inside_ids)[:, None] == np.arange(len(labels))  # [from, to]
        self.allowed_start = ~continues.diagonal()  # only an `I-` label continues itself
        self.allowed_transitions = self.allowed_start | continues

    def only(self, slot_names: Iterable[str]) -> NDArray[np.bool_]:
        """Which labels remain, shape (labels,), when slots are limited to the given names."""
        names = set(slot_names)
        prefix_length = len("B-") if self.has_spans else 0
        return np.array([label == OUTSIDE or label[prefix_length:] in names for label in self.labels])
