"""A torch model as the Tagger's backend."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from hf_slu.modeling.layers.decoder import Decoding
from hf_slu.tagging.backend import Floats, Ints


class TorchBackend:
    def __init__(self, model: Any) -> None:
        self.model, self.config, self.scheme = model.eval(), model.config, model.scheme

    @cached_property
    def seen_values(self) -> set[int]:
        return set(self.model.seen_values.tolist())

    @torch.inference_mode()
    def read(self, inputs: Mapping[str, Ints]) -> "_Reading":
        device = self.model.seen_values.device
        return _Reading(self.model._read(**{name: _tensor(array, device) for name, array in inputs.items()}), device)


class _Reading:
    def __init__(self, reading: Any, device: torch.device) -> None:
        self._reading, self._device = reading, device
        self.intent_logits = None if reading.intent_logits is None else reading.intent_logits.numpy(force=True)
        self.slot_prior = None if reading.slot_prior is None else reading.slot_prior.numpy(force=True)

    @torch.inference_mode()
    def decode(self, bias: Floats | None, num_beams: int | None, num_paths: int) -> "_Decoding":
        steering = None if bias is None else _tensor(bias, self._device)
        return _Decoding(self._reading.decode(steering, num_beams, num_paths), self._device)


class _Decoding:
    def __init__(self, decoding: Decoding, device: torch.device) -> None:
        self._decoding, self._device = decoding, device

    @torch.inference_mode()
    def best(self) -> Ints:
        return self._decoding.best().numpy(force=True)

    @torch.inference_mode()
    def top_k(self, k: int) -> tuple[Ints, Floats]:
        labels, log_probabilities = self._decoding.top_k(k)
        return labels.numpy(force=True), log_probabilities.numpy(force=True)

    @torch.inference_mode()
    def span_probabilities(self, spans: Ints) -> Floats:
        return self._decoding.span_probabilities(_tensor(spans, self._device)).numpy(force=True)

    @torch.inference_mode()
    def at_temperature(self, temperature: float) -> "_Decoding":
        return _Decoding(self._decoding.at_temperature(temperature), self._device)


def _tensor(array: Ints | Floats, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device)
