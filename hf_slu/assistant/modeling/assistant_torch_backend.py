"""The torch backend, with what the assistant's stages need of a model: its intents, commands and seen values."""

from functools import cached_property
from typing import TYPE_CHECKING, Protocol, cast

from torch import Tensor

from hf_slu.assistant.intents.command_spans import CommandScores
from hf_slu.assistant.intents.kernel import IntentKernel
from hf_slu.assistant.tagging.assistant_backend import AssistantOutput, ModelFacts
from hf_slu.core.tagging.torch_backend import Features, Network, TorchBackend, as_array

if TYPE_CHECKING:
    from hf_slu.core.models.layers.layout import Layout


class _AssistantFeatures(Features, Protocol):
    layout: "Layout"
    states: Tensor
    head_logits: Tensor | None
    state_sums: Tensor | None


class _StoredKernel(Protocol):
    kernel: IntentKernel


class _CommandCrf(Protocol):
    def decode(self, features: Tensor, mask: Tensor) -> CommandScores: ...


class _AssistantNetwork(Network, Protocol):
    config: ModelFacts
    seen_values: Tensor
    intent_kernel: _StoredKernel | None
    command_chain: _CommandCrf | None


class AssistantTorchBackend(TorchBackend):
    """It meets the `AssistantBackend` protocol."""

    model: _AssistantNetwork
    if TYPE_CHECKING:

        def read(self, inputs: object) -> AssistantOutput: ...  # it returns what `output_of` does

    @property
    def config(self) -> ModelFacts:
        return self.model.config

    @cached_property
    def seen_values(self) -> set[int]:
        return set(self.model.seen_values.tolist())

    @property
    def kernel(self) -> IntentKernel | None:
        stored = self.model.intent_kernel
        return None if stored is None else stored.kernel

    def output_of(self, features: Features) -> AssistantOutput:
        found = cast(_AssistantFeatures, features)
        command_crf = self.model.command_chain
        commands = None if command_crf is None else command_crf.decode(found.states, found.layout.words.mask)
        decode = super().output_of(features).decode
        return AssistantOutput(decode, as_array(found.head_logits), as_array(found.state_sums), commands)
