"""What a decoder over words answers, and the CRF's way of answering it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from .beam_search import Paths
from .chain import Chain
from .configuration import SluConfig
from .crf import CRF
from .labels import IGNORED


@dataclass(frozen=True)
class LossOptions:
    """How a loss is taken. Scheduled sampling concerns label feedback alone."""

    true_label_probability: float = 1.0
    sample_labels: bool = False  # whether the model's own label is drawn from its distribution, or is its argmax
    label_smoothing: float = 0.0


class Decoding(Protocol):
    """A distribution over the label paths of a batch."""

    def best(self) -> Tensor: ...

    def top_k(self, k: int) -> Paths: ...

    def marginals(self) -> Tensor: ...

    def span_probabilities(self, spans: Tensor) -> Tensor: ...

    def at_temperature(self, temperature: float) -> "Decoding": ...


class Decoder(nn.Module, ABC):
    """Takes word features, (batch, words, size), padded on the right as `mask` says."""

    @abstractmethod
    def loss(self, features: Tensor, labels: Tensor, options: LossOptions) -> Tensor:
        """The negative log-likelihood of each sentence's labels, which are -100 on padding."""

    @abstractmethod
    def decode(
        self, features: Tensor, mask: Tensor, allowed: Tensor | None = None, num_beams: int | None = None
    ) -> Decoding:
        """`allowed`, (batch, 1, labels), limits each sentence's labels."""

    def generate(self, features: Tensor, mask: Tensor, num_paths: int, num_beams: int | None) -> Paths:
        return self.decode(features, mask).top_k(num_paths)


class CrfDecoder(Decoder):
    def __init__(self, config: SluConfig, emissions: nn.Module) -> None:
        super().__init__()
        self.config = config
        self.emissions = emissions
        self.crf = CRF.from_labels(config.labels) if config.constrain_transitions else CRF(config.num_labels)

    def loss(self, features: Tensor, labels: Tensor, options: LossOptions) -> Tensor:
        emissions = self.emissions(features)
        loss = self.crf._loss(emissions, labels, None, temperature=self.config.slot_temperature)
        return smoothed(loss, emissions, labels, options.label_smoothing)

    def decode(
        self, features: Tensor, mask: Tensor, allowed: Tensor | None = None, num_beams: int | None = None
    ) -> Chain:
        return self.crf._chain(self.emissions(features), mask, allowed, self.config.slot_temperature)[0]


def smoothed(loss: Tensor, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Mix in each word's cross-entropy against the uniform distribution."""
    if not smoothing:
        return loss
    uniform = -torch.where(labels == IGNORED, 0, logits.float().log_softmax(-1).mean(-1)).sum(1)
    return (1 - smoothing) * loss + smoothing * uniform
