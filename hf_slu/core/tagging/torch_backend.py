"""A torch model as the Tagger's backend."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor

from hf_slu.core.tagging.backend import NetworkOutput
from hf_slu.core.text.arrays import Floats, Ints
from hf_slu.core.text.labels import LabelScheme

if TYPE_CHECKING:
    from hf_slu.core.models.layers.decoder import Decoding


class Features(Protocol):
    """A batch that has been through all of a model but its decoder."""

    def decode(self, bias: Tensor | None, num_beams: int | None, num_paths: int) -> "Decoding": ...


class Network(Protocol):
    """What the backend asks of a model."""

    scheme: LabelScheme

    @property
    def word_features(self) -> Callable[..., Features]: ...

    def eval(self) -> object: ...

    def parameters(self) -> Iterator[Tensor]: ...


class TorchBackend:
    """An extension point: a subclass may override `output_of`, to give its Tagger more of what the model computed."""

    def __init__(self, model: Network) -> None:
        model.eval()
        self.model = model
        self.scheme = model.scheme
        self._weight = next(model.parameters())  # it follows the model to another device, and is quick to ask

    @torch.inference_mode()
    def read(self, inputs: Mapping[str, Ints]) -> NetworkOutput:
        device = self._weight.device
        tensors = {name: _as_tensor(array, device) for name, array in inputs.items()}
        return self.output_of(self.model.word_features(**tensors))

    def output_of(self, features: Features) -> NetworkOutput:
        device = self._weight.device

        @torch.inference_mode()
        def decode(bias: Floats | None, num_beams: int | None, num_paths: int) -> _NumpyDecoding:
            bias_tensor = None if bias is None else _as_tensor(bias, device)
            return _NumpyDecoding(features.decode(bias_tensor, num_beams, num_paths), device)

        return NetworkOutput(decode)


class _NumpyDecoding:
    def __init__(self, decoding: "Decoding", device: torch.device) -> None:
        self._decoding = decoding
        self._device = device

    @torch.inference_mode()
    def best(self) -> Ints:
        return self._decoding.best().numpy(force=True)

    @torch.inference_mode()
    def top_k(self, k: int) -> tuple[Ints, Floats]:
        labels, log_probabilities = self._decoding.top_k(k)
        return labels.numpy(force=True), log_probabilities.numpy(force=True)

    @torch.inference_mode()
    def span_probabilities(self, spans: Ints) -> Floats:
        return self._decoding.span_probabilities(_as_tensor(spans, self._device)).numpy(force=True)

    @torch.inference_mode()
    def at_temperature(self, temperature: float) -> "_NumpyDecoding":
        return _NumpyDecoding(self._decoding.at_temperature(temperature), self._device)


def as_array(tensor: Tensor | None) -> Floats | None:
    return None if tensor is None else tensor.float().numpy(force=True)


def _as_tensor(array: Ints | Floats, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device)
