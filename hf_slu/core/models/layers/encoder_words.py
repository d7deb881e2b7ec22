"""A pretrained encoder's states for each word, and its summary of each sentence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hf_slu.assistant.constants import Constants
from hf_slu.core.crf.packing import Packing
from hf_slu.core.models.configuration import BertLstmCrfConfig
from hf_slu.core.models.layers.features import Dropout
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.models.layers.windows import encode

_MOST_REMEMBERED = 500_000_000  # numbers: 2 GB

Key = tuple[int, ...]


class Encoded(NamedTuple):
    states: Tensor  # (batch, words, width)
    sums: Tensor  # of a middle layer and the last, as `stretches.summary` takes them


Memory = dict[Key, Encoded]  # one sentence's each


class EncoderWords:
    """As in the paper, a word is the last layer's state on its first subword.

    With `projection_size`, it is the mean of its subwords in three layers, each normalised, side by side.
    """

    def __init__(self, config: BertLstmCrfConfig) -> None:
        self._config = config
        self.layers: list[int] | None = None
        self.memory: Memory | None = None  # while the encoder is frozen and in training's hands
        self._kept_words = 0
        self.width = self._hidden = config.encoder_config.hidden_size
        if config.projection_size:
            depth = config.encoder_config.num_hidden_layers
            self.layers = [
                max(1, round(share * depth)) for share in (*Constants.of(config.constants).encoder_depths, 1)
            ]
            self.width *= len(self.layers) - 2

    def __call__(self, encoder: nn.Module, input_ids: Tensor, layout: Layout, keep: bool) -> Encoded:
        """With `keep`, sentences that the memory lacks are added to it, while there is room."""
        tokens = Packing(layout.read_tokens, trim=True)
        input_ids, starts = tokens.pack(input_ids), tokens.pack(layout.words.kept) & tokens.mask
        if (memory := self.memory) is not None:
            keys = _keys(input_ids, starts, tokens.lengths)
            new = list({key: row for row, key in enumerate(keys) if key not in memory}.values())
            if new and keep and not self.is_full:
                encoded, sizes = self._encoded(encoder, input_ids[new], starts[new], tokens.lengths[new]), starts.sum(1)
                for row, states, sums in zip(new, *encoded, strict=True):
                    size = max(1, int(sizes[row]))
                    memory[keys[row]] = Encoded(states[:size].clone(), sums[: 1 + size].clone())
                self._kept_words, new = self._kept_words + int(sizes[new].sum()), []
            if not new:
                parts = zip(*map(memory.__getitem__, keys), strict=True)
                return Encoded(*(nn.utils.rnn.pad_sequence(list(part), batch_first=True) for part in parts))
        return self._encoded(encoder, input_ids, starts, tokens.lengths)

    @property
    def is_full(self) -> bool:
        return self._kept_words * self.width > _MOST_REMEMBERED

    def use(self, memory: Memory | None) -> None:
        self.memory, self._kept_words = memory, sum(len(one.states) for one in (memory or {}).values())

    def _encoded(self, encoder: nn.Module, input_ids: Tensor, starts: Tensor, lengths: Tensor) -> Encoded:
        states = encode(encoder, input_ids, lengths, self._config, self.layers)
        places = torch.arange(states.shape[1], device=states.device)
        words, is_token = Packing(starts, trim=True), places < lengths[:, None]
        # 0 is for the tokens of no word.
        owners = starts.cumsum(1) * (places < (lengths - self._config.num_suffix_tokens)[:, None])

        def by_word(values: Tensor) -> Tensor:
            sums = values.new_zeros(len(values), 1 + words.width, values.shape[2])
            return sums.scatter_add(1, owners[..., None].expand_as(values), values)

        last = states[..., -2 * self._hidden :].detach().float()
        counted = nn.functional.pad(last.repeat(1, 1, 1 + (self.layers is None)), (0, 1), value=1) * is_token[..., None]
        sums = by_word(counted) if self._config.commands else counted.sum(1, keepdim=True)
        if self.layers is None:
            return Encoded(words.pack(states), sums)
        layers = by_word(states[..., : self.width])[:, 1:].unflatten(2, (-1, self._hidden))
        return Encoded(nn.functional.layer_norm(layers, (self._hidden,)).flatten(2), sums)


def _keys(input_ids: Tensor, starts: Tensor, lengths: Tensor) -> list[Key]:
    marked = (2 * input_ids + starts).tolist()  # equal tokens may be divided into words in different ways
    return [tuple(ids[:length]) for ids, length in zip(marked, lengths.tolist(), strict=True)]


class Projection(nn.Module):
    """Standardised states, narrowed. A few of an encoder's dimensions are far larger than the rest."""

    mean: Tensor
    scale: Tensor

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(input_size))
        self.register_buffer("scale", torch.ones(input_size))
        self.dropout, self.linear = Dropout(dropout / 3), nn.Linear(input_size, size)

    def standardise(self, states: Tensor) -> None:
        """Once, from (words, input size): trained weights depend on it."""
        if len(states) > 1 and not self.mean.any():
            self.mean.copy_(states.float().mean(0))
            self.scale.copy_(1 / states.float().std(0).clamp(min=0.05))

    def forward(self, states: Tensor) -> Tensor:
        projected: Tensor = self.linear(self.dropout((states - self.mean) * self.scale))
        return projected
