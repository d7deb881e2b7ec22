"""What the Tagger asks of a network. Arrays are numpy's, and leave out the words that are skipped."""

from collections.abc import Container, Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hf_slu.text.labels import LabelScheme

FEWEST_BEAMS_FOR_SCORES = 8  # one beam would call its every slot certain

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]


class Facts(Protocol):
    """The part of a model's config that tagging needs."""

    format_version: int
    intents: list[str]
    intent_slots: dict[str, list[str]]
    intent_threshold: float | None
    patterned_slots: list[str]

    @property
    def model_type(self) -> str: ...


class Decoding(Protocol):
    """A distribution over the label paths of a batch. Paths hold -100 past a sentence's end."""

    def best(self) -> Ints:
        """(batch, words)"""

    def top_k(self, k: int) -> tuple[Ints, Floats]:
        """Paths, (batch, k, words), and their log-probabilities, (batch, k), which are -inf where paths run out."""

    def span_probabilities(self, spans: Ints) -> Floats:
        """For rows of (sentence, start, end, first label, inside label or -1), the probability of just that span."""

    def at_temperature(self, temperature: float) -> "Decoding": ...


class Reading(Protocol):
    """A batch that the network has read."""

    @property
    def intent_logits(self) -> Floats | None:
        """(batch, intents), after the temperature."""

    @property
    def slot_prior(self) -> Floats | None:
        """(batch, 1, labels): the bias that the likely intents give. It counts only if it is passed to `decode`."""

    def decode(self, bias: Floats | None, num_beams: int | None, num_paths: int) -> Decoding:
        """`bias`, (batch, words or 1, labels), is added to the labels' scores. With -inf it forbids a label."""


class Backend(Protocol):
    @property
    def config(self) -> Facts: ...

    @property
    def scheme(self) -> LabelScheme: ...

    @property
    def seen_values(self) -> Container[int]:
        """The digests of the slot values in the training data."""

    def read(self, inputs: Mapping[str, Ints]) -> Reading: ...
