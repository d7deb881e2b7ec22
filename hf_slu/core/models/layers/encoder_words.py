"""A pretrained encoder's states for each word, and their sums over each sentence."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from hf_slu.core.crf.packing import Packing
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.models.layers.encoder_memory import Memory, Remembered
from hf_slu.core.models.layers.features import Dropout
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.models.layers.windows import encode

# The layers that are read, as shares of the encoder's depth: three for words, since the last has forgotten much about
# them, and a middle one for sentences. A config's `constants` may hold others.
ENCODER_DEPTHS = (1 / 6, 1 / 2, 3 / 4, 2 / 3)
_INPUT_DROPOUT_DIVISOR = 3  # a projection's input gets less dropout, since its output gets the full amount
_LEAST_DEVIATION = 0.05  # so that a dimension that hardly varies is not blown up


class Encoded(NamedTuple):
    states: Tensor  # (batch, words, width)
    # (batch, 1, 2 x hidden + 1): the summed states of a middle layer and the last, and the number of tokens. Summed for
    # each word, there is a row for the tokens of no word, and then one for each word.
    sums: Tensor | None


class EncoderWords:
    """As in the paper, a word is the last layer's state on its first subword.

    With `projection_size`, it is the mean of its subwords in three layers, each normalised, side by side.
    """

    def __init__(self, config: SluConfig) -> None:
        self._config = config
        self._hidden_size = config.encoder_config.hidden_size
        self.memory: Memory | None = None  # while the encoder is frozen and in training's hands
        self.layers: list[int] | None = None  # those for words, and then the two for sentences
        self.width = self._hidden_size
        if config.projection_size:
            shares = (*config.constants.get("encoder_depths", ENCODER_DEPTHS), 1)  # 1 is the last layer
            self.layers = [max(1, round(share * config.encoder_config.num_hidden_layers)) for share in shares]
            self.width *= len(self.layers) - 2

    def __call__(
        self, encoder: nn.Module, input_ids: Tensor, layout: Layout, *, keep: bool, with_sums: bool, sum_each_word: bool
    ) -> Encoded:
        """The states of a batch's words, from the memory where it has them.

        Args:
            keep: Whether sentences that the memory lacks are added to it, while there is room.
            with_sums: Whether the sums are needed. If not, a frozen encoder can stop below its top layers.
            sum_each_word: Whether each word has a sum of its own.
        """
        tokens = Packing(layout.read_tokens, trim=True)
        input_ids = tokens.pack(input_ids)
        starts = tokens.pack(layout.words.kept) & tokens.mask
        window, memory = self._config.window, self.memory
        if layout.recording is not None:
            states = layout.recording.encode(encoder, input_ids, tokens, window, self.layers)
            return self._by_word(states, starts, tokens.lengths, True, sum_each_word)
        if memory is None:
            states = encode(encoder, input_ids, tokens.lengths, window, self.layers)
            return self._by_word(states, starts, tokens.lengths, True, sum_each_word)

        marked_ids = (2 * input_ids + starts).tolist()  # equal tokens may be divided into words in different ways
        keys = [tuple(ids[:length]) for ids, length in zip(marked_ids, tokens.lengths.tolist(), strict=True)]
        found = {key: sentence for key in keys if (sentence := memory.recall(key, with_sums))}
        if new_rows := {key: row for row, key in enumerate(keys) if key not in found}:
            rows = list(new_rows.values())
            lengths = tokens.lengths[rows]
            new_ids, new_starts = (values[rows, : max(1, int(lengths.max()))] for values in (input_ids, starts))
            layers = self.layers if with_sums or self.layers is None else self.layers[:-2]
            states = encode(encoder, new_ids, lengths, window, layers)
            encoded = self._by_word(states, new_starts, lengths, with_sums or self.layers is None, sum_each_word)
            found.update(zip(new_rows, _sentences_of(encoded, new_starts.sum(1)), strict=True))
            if keep and memory.has_room:
                for key in new_rows:
                    memory.keep(key, found[key])
        return _batch_of([found[key] for key in keys], with_sums, input_ids.device)

    @property
    def has_room(self) -> bool:
        return self.memory is not None and self.memory.has_room

    def _by_word(
        self, states: Tensor, starts: Tensor, lengths: Tensor, with_sums: bool, sum_each_word: bool
    ) -> Encoded:
        """`states` are (batch, tokens, size)."""
        positions = torch.arange(states.shape[1], device=states.device)
        words = Packing(starts, trim=True)
        is_before_suffix = positions < (lengths - self._config.num_suffix_tokens)[:, None]
        owners = torch.where(is_before_suffix, starts.cumsum(1), 0)  # each token's word, from 1; 0 is no word

        def summed_by_word(values: Tensor) -> Tensor:
            sums = values.new_zeros(len(values), 1 + words.width, values.shape[2])
            return sums.scatter_add(1, owners[..., None].expand_as(values), values)

        sums = None
        if with_sums:
            for_sentences = states[..., -2 * self._hidden_size :].detach().float()
            if self.layers is None:  # the last layer stands for the middle one too
                for_sentences = for_sentences.repeat(1, 1, 2)
            is_padding = positions >= lengths[:, None]
            counted = nn.functional.pad(for_sentences, (0, 1), value=1).masked_fill(is_padding[..., None], 0)
            sums = summed_by_word(counted) if sum_each_word else counted.sum(1, keepdim=True)
        if self.layers is None:
            return Encoded(words.pack(states), sums)
        by_layer = summed_by_word(states[..., : self.width])[:, 1:].unflatten(2, (-1, self._hidden_size))
        return Encoded(nn.functional.layer_norm(by_layer, (self._hidden_size,)).flatten(2), sums)


def _sentences_of(encoded: Encoded, word_counts: Tensor) -> list[Remembered]:
    states = _halved(encoded.states).cpu()
    sums = None if encoded.sums is None else _halved(encoded.sums).cpu()
    return [
        Remembered(
            states=states[row, :num_words],
            sums=None if sums is None else sums[row, : 1 + num_words],
            dtype=encoded.states.dtype,
        )
        for row, num_words in enumerate(word_counts.clamp(min=1).tolist())
    ]


def _halved(values: Tensor) -> Tensor:
    """In half precision, unless a value is past its range, as a few are in some encoders."""
    if values.dtype != torch.float32 or values.abs().max() > torch.finfo(torch.float16).max:
        return values
    return values.half()


def _batch_of(sentences: Sequence[Remembered], with_sums: bool, device: torch.device) -> Encoded:
    states = _padded([sentence.states for sentence in sentences], sentences[0].dtype).to(device)
    if not with_sums:
        return Encoded(states, None)
    sums = [sentence.sums for sentence in sentences if sentence.sums is not None]
    return Encoded(states, _padded(sums, torch.float32).to(device))


def _padded(rows: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
    """As `pad_sequence`, which cannot widen the values as it copies them."""
    batch = rows[0].new_zeros(len(rows), max(map(len, rows)), rows[0].shape[1], dtype=dtype)
    for index, row in enumerate(rows):
        batch[index, : len(row)] = row
    return batch


class Moments:
    """The mean and the deviation of each dimension, over batches that need not be kept."""

    def __init__(self, size: int) -> None:
        self.count = 0
        self._sums = torch.zeros(size, dtype=torch.float64)  # on the CPU, since some devices lack this precision
        self._squares = torch.zeros_like(self._sums)

    def add(self, states: Tensor) -> None:
        """`states` are (words, size)."""
        states = states.cpu().double()
        self.count += len(states)
        self._sums += states.sum(0)
        self._squares += states.square().sum(0)

    def mean(self) -> Tensor:
        return self._sums / self.count

    def deviation(self) -> Tensor:
        variance = (self._squares - self._sums * self.mean()) / (self.count - 1)
        return variance.clamp(min=0).sqrt()


class Projection(nn.Module):
    """Standardised states, narrowed. A few of an encoder's dimensions are far larger than the rest."""

    mean: Tensor
    scale: Tensor
    initial_buffers: ClassVar[dict[str, int]] = {"mean": 0, "scale": 1}

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(input_size))
        self.register_buffer("scale", torch.ones(input_size))
        self.dropout = Dropout(dropout / _INPUT_DROPOUT_DIVISOR)
        self.linear = nn.Linear(input_size, size)

    def standardise(self, moments: Moments) -> None:
        """Only once, since trained weights depend on it."""
        if moments.count > 1 and not self.mean.any():
            self.mean.copy_(moments.mean())
            self.scale.copy_(1 / moments.deviation().clamp(min=_LEAST_DEVIATION))

    def forward(self, states: Tensor) -> Tensor:
        return self.linear(self.dropout((states - self.mean) * self.scale))
