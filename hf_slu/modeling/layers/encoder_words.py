"""A pretrained encoder's states for each word, and its summary of each sentence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hf_slu.crf.packing import Packing
from hf_slu.modeling.configuration import BertLstmCrfConfig
from hf_slu.modeling.layers.features import Dropout
from hf_slu.modeling.layers.layout import Layout
from hf_slu.modeling.layers.windows import encode

_MIXED_DEPTHS = (1 / 6, 1 / 2, 3 / 4)  # the last layer of a sentence encoder has forgotten much about single words
_MIDDLE_DEPTH = 2 / 3
_MOST_REMEMBERED = 500_000_000  # numbers: 2 GB

Key = tuple[int, ...]


class Encoded(NamedTuple):
    states: Tensor  # (batch, words, width)
    summaries: Tensor  # (batch, 2, hidden): the means of a middle layer and the last, over all tokens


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
            self.layers = [max(1, round(share * depth)) for share in (*_MIXED_DEPTHS, _MIDDLE_DEPTH, 1)]
            self.width *= len(_MIXED_DEPTHS)

    def __call__(self, encoder: nn.Module, input_ids: Tensor, layout: Layout, keep: bool) -> Encoded:
        """With `keep`, sentences that the memory lacks are added to it, while there is room."""
        tokens = Packing(layout.read_tokens, trim=True)
        input_ids, starts = tokens.pack(input_ids), tokens.pack(layout.words.kept) & tokens.mask
        if (memory := self.memory) is not None:
            keys = _keys(input_ids, starts, tokens.lengths)
            new = list({key: row for row, key in enumerate(keys) if key not in memory}.values())
            if new and keep and not self.is_full:
                encoded, sizes = self._encoded(encoder, input_ids[new], starts[new], tokens.lengths[new]), starts.sum(1)
                for row, states, summary in zip(new, *encoded, strict=True):
                    memory[keys[row]] = Encoded(states[: max(1, int(sizes[row]))].clone(), summary)
                self._kept_words, new = self._kept_words + int(sizes[new].sum()), []
            if not new:
                every, summaries = zip(*map(memory.__getitem__, keys), strict=True)
                return Encoded(nn.utils.rnn.pad_sequence(list(every), batch_first=True), torch.stack(summaries))
        return self._encoded(encoder, input_ids, starts, tokens.lengths)

    @property
    def is_full(self) -> bool:
        return self._kept_words * self.width > _MOST_REMEMBERED

    def use(self, memory: Memory | None) -> None:
        self.memory, self._kept_words = memory, sum(len(one.states) for one in (memory or {}).values())

    def _encoded(self, encoder: nn.Module, input_ids: Tensor, starts: Tensor, lengths: Tensor) -> Encoded:
        states = encode(encoder, input_ids, lengths, self._config, self.layers)
        places = torch.arange(states.shape[1], device=states.device)
        shares = ((places < lengths[:, None]) / lengths.clamp(min=1)[:, None]).to(states.dtype)
        means = (shares[:, None] @ states[..., -2 * self._hidden :].detach()).view(len(states), -1, self._hidden)
        words = Packing(starts, trim=True)
        if self.layers is None:
            return Encoded(words.pack(states), means.expand(-1, 2, -1))
        # 0 is for the tokens of no word.
        owners = starts.cumsum(1) * (places < (lengths - self._config.num_suffix_tokens)[:, None])
        sums = states.new_zeros(len(states), 1 + words.width, self.width)
        sums = sums.scatter_add(1, owners[..., None].expand(-1, -1, self.width), states[..., : self.width])[:, 1:]
        normalised = nn.functional.layer_norm(sums.unflatten(2, (-1, self._hidden)), (self._hidden,))
        return Encoded(normalised.flatten(2), means)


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
