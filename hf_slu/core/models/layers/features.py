"""Word features: word vectors, character features, context windows and the LSTM."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from hf_slu.core.models.configuration import WordLevelConfig
from hf_slu.core.text.word_encoder import UNKNOWN_ID

_CHARACTER_BUCKETS = 2053  # a prime past U+0800: the common alphabets get a vector for each letter, the rest share
_CHARACTER_WIDTH = 24
_FEW_WORDS = 48  # up to here the numba kernel beats torch's


class WordVectors(nn.Module):
    """A vector for each word. Training swaps some words for the unknown word, so that its vector means something."""

    counts: Tensor

    def __init__(self, config: WordLevelConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        self.register_buffer("counts", torch.zeros(config.vocab_size, dtype=torch.long))  # in the training data

    def forward(self, word_ids: Tensor) -> Tensor:
        uniform, rare = self.config.word_dropout, self.config.rare_word_dropout
        if self.training and (uniform or rare):
            counts = self.counts[word_ids]
            kept = (1 - uniform) * torch.where(counts > 0, counts / (rare + counts), 1)
            word_ids = word_ids.masked_fill(torch.rand_like(kept) >= kept, UNKNOWN_ID)
        vectors: Tensor = self.embeddings(word_ids)
        return vectors


class CharacterFeatures(nn.Module):
    """A convolution over each word's character trigrams, max-pooled (Ma and Hovy 2016). Padding costs nothing."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(_CHARACTER_BUCKETS, _CHARACTER_WIDTH)
        self.filters = nn.Linear(3 * _CHARACTER_WIDTH, size)

    def forward(self, char_ids: Tensor, mask: Tensor) -> Tensor:
        """(batch, words, characters) to (batch, words, size)."""
        bordered = nn.functional.pad(char_ids * mask[..., None], (1, 1)).flatten()  # 0 marks a word's two edges
        centres = bordered.nonzero()
        trigrams = bordered[centres + torch.arange(-1, 2, device=mask.device)] % _CHARACTER_BUCKETS
        responses = self.filters(self.embeddings(trigrams).flatten(1)).to(self.filters.weight.dtype)
        firsts = torch.searchsorted(
            centres[:, 0], torch.arange(0, len(bordered), char_ids.shape[2] + 2, device=mask.device)
        )
        pooled = nn.functional.embedding_bag(
            torch.arange(len(centres), device=mask.device), responses, firsts, mode="max"
        )
        return pooled.unflatten(0, mask.shape)


def context_windows(vectors: Tensor, mask: Tensor, reach: int) -> Tensor:
    """Each word's vector beside those of `reach` words on each side, with zeros past the sentence's ends."""
    padded = nn.functional.pad(vectors * mask[..., None], (0, 0, reach, reach))
    return torch.cat([padded[:, shift : shift + mask.shape[1]] for shift in range(2 * reach + 1)], -1)


@cache
def _lstm_kernel() -> Callable[..., Tensor | None]:
    try:
        from hf_slu.core.models.layers.lstm_numba import states_of
    except ImportError:
        return lambda *_: None
    return states_of


class Lstm(nn.Module):
    """A one-way or two-way LSTM whose states do not depend on padding.

    The backward direction reads each sentence reversed in place. Packed sequences give the same states, but miss
    torch's fused CPU kernel and take over twice as long.
    """

    def __init__(self, input_size: int, hidden_size: int, bidirectional: bool) -> None:
        super().__init__()
        self.output_size = hidden_size * (1 + bidirectional)
        self.left_to_right = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.right_to_left = nn.LSTM(input_size, hidden_size, batch_first=True) if bidirectional else None

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        is_plain_inference = not (self.training or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        is_small = inputs.is_cpu and inputs.dtype == torch.float32 and inputs.shape[0] * inputs.shape[1] <= _FEW_WORDS
        if (
            is_plain_inference
            and is_small
            and (found := _lstm_kernel()([*self.children()], inputs, lengths)) is not None
        ):
            return found
        states = _states(self.left_to_right, inputs)
        if self.right_to_left is None:
            return states
        batch, width, _ = inputs.shape
        mirrored = (lengths[:, None] - torch.arange(1, width + 1, device=inputs.device)) % width
        order = (mirrored + width * torch.arange(batch, device=inputs.device)[:, None]).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, order).view(values.shape)

        return torch.cat([states, reverse(_states(self.right_to_left, reverse(inputs)))], -1)


def _states(lstm: nn.LSTM, inputs: Tensor) -> Tensor:
    """In float32 on a CPU, since oneDNN has a half-precision LSTM only for some processors."""
    weights: list[Tensor] = lstm._flat_weights  # type: ignore[assignment]
    if not inputs.is_cpu or not (torch.is_autocast_enabled("cpu") or weights[0].dtype.itemsize < 4):
        states: Tensor = lstm(inputs)[0]
        return states
    with torch.autocast("cpu", enabled=False):
        start, widened = torch.zeros(1, len(inputs), lstm.hidden_size), [weight.float() for weight in weights]
        states = torch.lstm(inputs.float(), (start, start), widened, True, 1, 0.0, lstm.training, False, True)[0]
    return states.to(weights[0].dtype)


class Dropout(nn.Dropout):
    """`nn.Dropout` drawn with `rand`, which on a CPU is several times faster than its Bernoulli draws."""

    def forward(self, input: Tensor) -> Tensor:  # noqa: A002
        if not self.training or not input.is_cpu or not 0 < self.p < 1:
            return super().forward(input)
        return input * torch.rand(input.shape).ge_(self.p).div_(1 - self.p).to(input.dtype)


class IntentHead(nn.Module):
    """Intent scores from the maximum and the mean of a sentence's word features."""

    def __init__(self, input_size: int, num_intents: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.maximum = nn.Linear(input_size, num_intents)
        self.mean = nn.Linear(input_size, num_intents, bias=False)

    def by_word(self, features: Tensor) -> Tensor:
        """(batch, words, intents): each word's own scores for the intent of its command."""
        logits: Tensor = self.maximum(features) + self.mean(self.dropout(features))
        return logits

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        if not self.training and mask.all():  # as one sentence is, whose time goes to the number of operations
            unpadded: Tensor = self.maximum(features.amax(1)) + self.mean(features.mean(1))
            return unpadded
        counts = mask.sum(1, keepdim=True)
        # Adding and multiplying take a fraction of the time of `masked_fill` on a CPU.
        penalties = torch.where(mask, 0, -torch.inf).to(features.dtype)
        largest = (features + penalties[..., None]).amax(1).masked_fill(counts == 0, 0)
        mean = ((mask / counts.clamp(min=1)).to(features.dtype)[:, None] @ features)[:, 0]
        logits: Tensor = self.maximum(self.dropout(largest)) + self.mean(self.dropout(mean))
        return logits
