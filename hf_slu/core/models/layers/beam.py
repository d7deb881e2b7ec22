"""The paths of a beam as a distribution: their probabilities, rescaled to sum to one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn

from hf_slu.core.crf.beam_search import Paths
from hf_slu.core.tagging.backend import FEWEST_BEAMS_FOR_SCORES
from hf_slu.core.text.labels import IGNORED


@dataclass
class Beam:
    """The label-feedback decoder's `Decoding`."""

    search: Callable[[int], Paths]  # from a beam width
    width: int
    num_labels: int
    temperature: float

    def at_temperature(self, temperature: float) -> "Beam":
        return replace(self, temperature=self.temperature * temperature)

    def best(self) -> Tensor:
        return self.search(self.width).labels[:, 0]

    def top_k(self, k: int) -> Paths:
        labels, log_probabilities = self._paths
        return Paths(labels[:, :k], log_probabilities[:, :k])

    def marginals(self) -> Tensor:
        labels, log_probabilities = self._paths
        weights = torch.where(labels == IGNORED, 0, log_probabilities.exp()[..., None])  # (batch, beams, words)
        marginals = weights.new_zeros(len(labels), labels.shape[2], self.num_labels)
        return marginals.scatter_add_(2, labels.clamp(min=0).mT, weights.mT)

    def span_probabilities(self, spans: Tensor) -> Tensor:
        labels, log_probabilities = self._paths
        rows, starts, ends, first_labels, inside_labels = spans.T
        padded = nn.functional.pad(labels, (0, 1), value=IGNORED)
        # Where the run of equal labels that holds each word ends, so that a span is checked at its ends alone.
        positions = torch.arange(padded.shape[2], device=labels.device)
        changes = torch.where(padded != padded.roll(-1, 2), positions + 1, padded.shape[2])
        run_ends = changes.flip(2).cummin(2).values.flip(2)
        goes_on = padded[rows, :, starts + 1] == inside_labels[:, None]  # (spans, beams)
        found_ends = torch.where(goes_on, run_ends[rows, :, starts + 1], starts[:, None] + 1)
        holds_span = (padded[rows, :, starts] == first_labels[:, None]) & (found_ends == ends[:, None])
        return torch.where(holds_span, log_probabilities[rows].exp(), 0).sum(1).clamp(max=1)

    @cached_property
    def _paths(self) -> Paths:
        labels, scores = self.search(max(self.width, FEWEST_BEAMS_FOR_SCORES))
        return Paths(labels, (scores / self.temperature).log_softmax(1))
