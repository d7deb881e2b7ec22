"""The LSTM, dropout and the intent head."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.text.labels import IGNORED

_FEW_WORDS = 48  # in a batch; up to here the numba kernel for inference beats torch's


class Lstm(nn.Module):
    """A one-way or two-way LSTM whose states do not depend on padding.

    The backward direction reads each sentence reversed in place. Packed sequences give the same states, but miss
    torch's fused CPU kernel and take over twice as long.

    As in `nn.LSTM`, each layer above the first reads both directions of the one below, after `dropout`.
    """

    def __init__(
        self, input_size: int, hidden_size: int, bidirectional: bool, num_layers: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.output_size = 2 * hidden_size if bidirectional else hidden_size
        self.left_to_right = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.right_to_left = nn.LSTM(input_size, hidden_size, batch_first=True) if bidirectional else None
        self.dropout = Dropout(dropout)
        self.upper_layers = nn.ModuleList(
            Lstm(self.output_size, hidden_size, bidirectional) for _ in range(num_layers - 1)
        )

    @property
    def directions(self) -> list[nn.LSTM]:
        """Those of the first layer."""
        return [self.left_to_right] if self.right_to_left is None else [self.left_to_right, self.right_to_left]

    def forward(self, inputs: Tensor, lengths: Tensor, record: Callable[[Tensor], None] | None = None) -> Tensor:
        """(batch, words, input size) to (batch, words, output size). `record` gets the states between the layers."""
        states = self._first_layer(inputs, lengths)
        for layer in self.upper_layers:
            if record is not None:
                record(states)
            states = layer(self.dropout(states), lengths)
        return states

    def _first_layer(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        if self._suits_numba(inputs):
            states = _numba_lstm(self.training)(self.directions, inputs, lengths)
            if states is not None:
                return states
        states = _states(self.left_to_right, inputs)
        if self.right_to_left is None:
            return states
        batch, width, _ = inputs.shape
        mirrored_positions = (lengths[:, None] - torch.arange(1, width + 1, device=inputs.device)) % width
        sentence_starts = width * torch.arange(batch, device=inputs.device)[:, None]
        order = (sentence_starts + mirrored_positions).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, order).view(values.shape)

        backward_states = reverse(_states(self.right_to_left, reverse(inputs)))
        return torch.cat([states, backward_states], -1)

    def _suits_numba(self, inputs: Tensor) -> bool:
        if torch.is_autocast_enabled("cpu") or not inputs.is_cpu or inputs.dtype != torch.float32:
            return False
        if self.training:
            return not torch.compiler.is_compiling()
        return not torch.is_grad_enabled() and inputs.shape[0] * inputs.shape[1] <= _FEW_WORDS


@cache
def _numba_lstm(for_training: bool) -> Callable[..., Tensor | None]:
    try:
        from hf_slu.core.models.layers.lstm_numba import states_of
        from hf_slu.core.models.layers.lstm_training_numba import training_states_of
    except ImportError:
        return lambda *_: None
    return training_states_of if for_training else states_of


def _states(lstm: nn.LSTM, inputs: Tensor) -> Tensor:
    """In float32 on a CPU, since oneDNN has a half-precision LSTM only for some processors."""
    weights = lstm.all_weights[0]
    is_half_precision = torch.is_autocast_enabled("cpu") or weights[0].dtype.itemsize < 4
    if not (inputs.is_cpu and is_half_precision):
        return lstm(inputs)[0]
    with torch.autocast("cpu", enabled=False):
        start = torch.zeros(1, len(inputs), lstm.hidden_size)
        widened = [weight.float() for weight in weights]
        states = torch.lstm(inputs.float(), (start, start), widened, True, 1, 0.0, lstm.training, False, True)[0]
    return states.to(weights[0].dtype)


class Dropout(nn.Dropout):
    """`nn.Dropout` drawn with `rand`, which on a CPU is several times faster than its Bernoulli draws."""

    def forward(self, input: Tensor) -> Tensor:  # noqa: A002
        if not self.training or not input.is_cpu or not 0 < self.p < 1:
            return super().forward(input)
        scaled_mask = torch.rand(input.shape).ge_(self.p).div_(1 - self.p)
        return input * scaled_mask.to(input.dtype)


class IntentHead(nn.Module):
    """Intent logits, (batch, intents), from the maximum and the mean of a sentence's word features."""

    labels_each_word = False  # a subclass may give each word logits of its own

    def __init__(self, input_size: int, num_intents: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.maximum = nn.Linear(input_size, num_intents)
        self.mean = nn.Linear(input_size, num_intents, bias=False)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        if not self.training and mask.all():  # as one sentence is, whose time goes to the number of operations
            return self.maximum(features.amax(1)) + self.mean(features.mean(1))
        counts = mask.sum(1, keepdim=True)
        # Adding and multiplying take a fraction of the time of `masked_fill` on a CPU.
        penalties = torch.where(mask, 0, -torch.inf).to(features.dtype)
        largest = (features + penalties[..., None]).amax(1).masked_fill(counts == 0, 0)
        word_weights = (mask / counts.clamp(min=1)).to(features.dtype)
        mean = (word_weights[:, None] @ features)[:, 0]
        return self.maximum(self.dropout(largest)) + self.mean(self.dropout(mean))

    def loss(self, logits: Tensor, intent_ids: Tensor | None, layout: Layout, label_smoothing: float) -> Tensor:
        """Each utterance's cross-entropy, (batch,)."""
        if intent_ids is None:
            intent_ids = torch.full_like(layout.words.lengths, IGNORED)
        return nn.functional.cross_entropy(logits, intent_ids, reduction="none", label_smoothing=label_smoothing)
