"""A pretrained encoder's states for each word, and its summary of each sentence."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hf_slu.crf.packing import Packing
from hf_slu.modeling.configuration import BertLstmCrfConfig
from hf_slu.modeling.features import Dropout
from hf_slu.modeling.layout import Layout
from hf_slu.modeling.windows import encode

_MIXED_DEPTHS = (1 / 6, 1 / 2, 3 / 4)  # the last layer of a sentence encoder has forgotten much about single words
_MIDDLE_DEPTH = 2 / 3
_MOST_REMEMBERED = 500_000_000  # numbers: 2 GB

Key = tuple[int, ...]


class Encoded(NamedTuple):
    states: Tensor  # (batch, words, width)
    summaries: Tensor  # (batch, 2, hidden): the means of a middle layer and the last, over all tokens


class EncoderWords:
    """As in the paper, a word is the last layer's state on its first subword.

    With `projection_size`, it is the mean of its subwords in three layers, each normalised, side by side.
    """

    def __init__(self, config: BertLstmCrfConfig) -> None:
        self._config = config
        self._layers: list[int] | None = None
        self._remembered: dict[Key, Encoded] = {}
        self.width = self._hidden = config.encoder_config.hidden_size
        if config.projection_size:
            depth = config.encoder_config.num_hidden_layers
            self._layers = [max(1, round(share * depth)) for share in (*_MIXED_DEPTHS, _MIDDLE_DEPTH, 1)]
            self.width *= len(_MIXED_DEPTHS)

    def __call__(self, encoder: nn.Module, input_ids: Tensor, layout: Layout) -> Encoded:
        tokens = Packing(layout.read_tokens, trim=True)
        input_ids, starts = tokens.pack(input_ids), tokens.pack(layout.words.kept) & tokens.mask
        if self._remembered and all(found := list(map(self._remembered.get, _keys(input_ids, starts, tokens)))):
            states, summaries = zip(*filter(None, found), strict=True)
            return Encoded(nn.utils.rnn.pad_sequence(list(states), batch_first=True), torch.stack(summaries))

        states = encode(encoder, input_ids, tokens.lengths, self._config, self._layers)
        shares = (tokens.mask / tokens.lengths.clamp(min=1)[:, None]).to(states.dtype)
        means = (shares[:, None] @ states[..., -2 * self._hidden :].detach()).view(len(states), -1, self._hidden)
        words = Packing(starts, trim=True)
        mixed = words.pack(states) if self._layers is None else self._mixed(states, starts, tokens, words.width)
        return Encoded(mixed, means.expand(-1, 2, -1))

    @torch.no_grad()
    def remember(self, encoder: nn.Module, batches: Iterable[tuple[Tensor, Layout]]) -> list[Tensor]:
        """Keep a frozen encoder's output for these texts, in place of any kept before. Returns each one's states."""
        self._remembered, kept, room = {}, {}, _MOST_REMEMBERED // self.width
        for input_ids, layout in batches:
            if (room := room - int(layout.words.lengths.sum())) < 0:
                break
            tokens = Packing(layout.read_tokens, trim=True)
            keys = _keys(tokens.pack(input_ids), tokens.pack(layout.words.kept), tokens)
            rows = zip(keys, *self(encoder, input_ids, layout), layout.words.lengths.tolist(), strict=True)
            kept.update({key: Encoded(one[: max(1, size)].clone(), summary) for key, one, summary, size in rows})
        self._remembered = kept
        return [one.states for one in kept.values()]

    def _mixed(self, states: Tensor, starts: Tensor, tokens: Packing, width: int) -> Tensor:
        places = torch.arange(states.shape[1], device=states.device)
        in_a_word = places < (tokens.lengths - self._config.num_suffix_tokens)[:, None]
        owners = starts.cumsum(1) * in_a_word  # 0 is for the tokens of no word
        sums = states.new_zeros(len(states), width + 1, self.width)
        sums = sums.scatter_add(1, owners[..., None].expand(-1, -1, self.width), states[..., : self.width])[:, 1:]
        return nn.functional.layer_norm(sums.unflatten(2, (-1, self._hidden)), (self._hidden,)).flatten(2)


def _keys(input_ids: Tensor, starts: Tensor, tokens: Packing) -> list[Key]:
    marked = (2 * input_ids + starts).tolist()  # equal tokens may be divided into words in different ways
    return [tuple(ids[:length]) for ids, length in zip(marked, tokens.lengths.tolist(), strict=True)]


class Projection(nn.Module):
    """Standardised states, narrowed. A few of an encoder's dimensions are far larger than the rest."""

    mean: Tensor
    scale: Tensor

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(input_size))
        self.register_buffer("scale", torch.ones(input_size))
        self.dropout, self.linear = Dropout(0.1), nn.Linear(input_size, size)

    def standardise(self, states: Tensor) -> None:
        """Once, from (words, input size): trained weights depend on it."""
        if len(states) > 1 and not self.mean.any():
            self.mean.copy_(states.float().mean(0))
            self.scale.copy_(1 / states.float().std(0).clamp(min=0.05))

    def forward(self, states: Tensor) -> Tensor:
        projected: Tensor = self.linear(self.dropout((states - self.mean) * self.scale))
        return projected
