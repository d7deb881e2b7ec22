"""The shapes of words, from their code points."""

import unicodedata
from functools import cache

import torch
from torch import Tensor, nn

PADDING, DIGIT, UPPER, LOWER, OTHER, PUNCTUATION = range(6)
KINDS = 6
_TABLE_SIZE = 0x3100  # the cased alphabets and the common punctuation; any later character is `OTHER`
LONGEST_NUMBER = 4  # whose length a shape tells


@cache
def character_kinds(device: torch.device) -> Tensor:
    """A row for each code point, and a last one for all the later ones."""

    def kind(character: str) -> int:
        category = unicodedata.category(character)
        return PUNCTUATION if category[0] == "P" else {"Nd": DIGIT, "Lu": UPPER, "Ll": LOWER}.get(category, OTHER)

    with torch.inference_mode(False):
        return torch.tensor([PADDING, *map(kind, map(chr, range(1, _TABLE_SIZE))), OTHER], device=device)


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
        digits = lengths.clamp(max=LONGEST_NUMBER) * (first == DIGIT)
        vectors: Tensor = self.embeddings((digits * KINDS + first) * KINDS + last)
        return vectors
