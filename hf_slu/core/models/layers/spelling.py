"""Features of how a word is spelled, from its code points: character n-grams and word shapes."""

import unicodedata
from functools import cache

import torch
from torch import Tensor, nn

_CHARACTER_BUCKETS = 2053  # a prime past U+0800: the common alphabets get a vector for each letter, the rest share
_CHARACTER_WIDTH = 24
PADDING, DIGIT, UPPER, LOWER, OTHER, PUNCTUATION = range(6)
KINDS = 6
LONGEST_NUMBER = 4  # whose length a shape tells
_TABLE_SIZE = 0x3100  # the cased alphabets and the common punctuation; any later character is `OTHER`


class CharacterFeatures(nn.Module):
    """A convolution over each word's character trigrams, max-pooled (Ma and Hovy 2016). Padding costs nothing."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(_CHARACTER_BUCKETS, _CHARACTER_WIDTH)
        self.filters = nn.Linear(3 * _CHARACTER_WIDTH, size)

    def forward(self, char_ids: Tensor, mask: Tensor) -> Tensor:
        """(batch, words, characters) to (batch, words, size)."""
        device = mask.device
        bordered = nn.functional.pad(char_ids.masked_fill(~mask[..., None], 0), (1, 1)).flatten()  # 0 marks an edge
        centres = bordered.nonzero()  # (characters in the batch, 1)
        trigrams = bordered[centres + torch.arange(-1, 2, device=device)] % _CHARACTER_BUCKETS
        responses = self.filters(self.embeddings(trigrams).flatten(1)).to(self.filters.weight.dtype)
        word_starts = torch.arange(0, len(bordered), char_ids.shape[2] + 2, device=device)
        first_trigrams = torch.searchsorted(centres[:, 0], word_starts)
        every_trigram = torch.arange(len(centres), device=device)
        pooled = nn.functional.embedding_bag(every_trigram, responses, first_trigrams, mode="max")
        return pooled.unflatten(0, mask.shape)


class WordShapes(nn.Module):
    """A vector for the kinds of a word's first and last characters, and the length of a number: `Aa`, `0a`, `00`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(KINDS * KINDS * (LONGEST_NUMBER + 1), size)

    def forward(self, char_ids: Tensor) -> Tensor:
        """(batch, words, characters) to (batch, words, size)."""
        lengths = char_ids.count_nonzero(-1)
        ends = torch.cat([char_ids[..., :1], char_ids.gather(2, (lengths[..., None] - 1).clamp(min=0))], -1)
        first, last = character_kinds(char_ids.device)[ends.clamp(max=_TABLE_SIZE)].unbind(-1)
        number_lengths = torch.where(first == DIGIT, lengths.clamp(max=LONGEST_NUMBER), 0)
        return self.embeddings((number_lengths * KINDS + first) * KINDS + last)


@cache
def character_kinds(device: torch.device) -> Tensor:
    """A row for each code point, and a last one for all the later ones."""
    categories = (unicodedata.category(chr(code_point)) for code_point in range(1, _TABLE_SIZE))
    by_category = {"Nd": DIGIT, "Lu": UPPER, "Ll": LOWER}
    kinds = [PUNCTUATION if category[0] == "P" else by_category.get(category, OTHER) for category in categories]
    with torch.inference_mode(False):  # or training could not use the cached table
        return torch.tensor([PADDING, *kinds, OTHER], device=device)
