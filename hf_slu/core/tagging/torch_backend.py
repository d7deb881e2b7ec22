"""A torch model as the Tagger's backend."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from hf_slu.assistant.intents.kernel import IntentKernel
from hf_slu.core.models.layers.decoder import Decoding
from hf_slu.core.tagging.backend import NetworkOutput
from hf_slu.core.text.arrays import Floats, Ints


class TorchBackend:
    def __init__(self, model: Any) -> None:
        self.model, self.config, self.scheme = model.eval(), model.config, model.scheme

    @cached_property
    def seen_values(self) -> set[int]:
        return set(self.model.seen_values.tolist())

    @property
    def kernel(self) -> IntentKernel | None:
        return self.model.intent_kernel and self.model.intent_kernel.kernel

    @torch.inference_mode()
    def read(self, inputs: Mapping[str, Ints]) -> NetworkOutput:
        device, chain = self.model.seen_values.device, self.model.command_chain
        found = self.model.word_features(**{name: _tensor(array, device) for name, array in inputs.items()})

        @torch.inference_mode()
        def decode(bias: Floats | None, num_beams: int | None, num_paths: int) -> _Decoding:
            return _Decoding(
                found.decode(None if bias is None else _tensor(bias, device), num_beams, num_paths), device
            )

        commands = None if chain is None else chain.decode(found.states, found.layout.words.mask)
        return NetworkOutput(decode, as_array(found.head_logits), as_array(found.state_sums), commands)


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


def as_array(tensor: Tensor | None) -> Floats | None:
    return None if tensor is None else tensor.float().numpy(force=True)


def _tensor(array: Ints | Floats, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device)
