"""Features of how words are spelled, from their code points: their shapes, and the hashed n-grams of a sentence."""

import unicodedata
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

PADDING, DIGIT, UPPER, LOWER, OTHER, PUNCTUATION = range(6)
KINDS = 6
_TABLE_SIZE = 0x3100  # the cased alphabets and the common punctuation; any later character is `OTHER`
LONGEST_NUMBER = 4  # whose length a shape tells

BLOCK = 32749  # buckets for character n-grams, and as many for pairs of words: a prime
_MULTIPLIERS = [pow(48271, place + 1, 2**31 - 1) for place in range(20)]
_EDGE = ord(" ")


class Tables(NamedTuple):
    """The first three have a row for each code point, and a last one for all the later ones."""

    kinds: Tensor
    is_letter: Tensor  # or a digit or symbol: whether a word that begins with it has n-grams
    shifts: Tensor  # what lower-casing adds
    multipliers: Tensor  # of the hash, for each place in a word


@cache
def tables(device: torch.device) -> Tables:

    def kind(character: str) -> int:
        category = unicodedata.category(character)
        return PUNCTUATION if category[0] == "P" else {"Nd": DIGIT, "Lu": UPPER, "Ll": LOWER}.get(category, OTHER)

    characters = list(map(chr, range(1, _TABLE_SIZE)))
    with torch.inference_mode(False):
        kinds = torch.tensor([PADDING, *map(kind, characters), OTHER], device=device)
        shifts = torch.tensor([0, *(ord(one.lower()[0]) - ord(one) for one in characters), 0], device=device)
        is_letter = (kinds != PADDING) & (kinds != PUNCTUATION)
        return Tables(kinds, is_letter, shifts, torch.tensor(_MULTIPLIERS, device=device))


class WordShapes(nn.Module):
    """A vector for the kinds of a word's first and last characters, and the length of a number: `Aa`, `0a`, `00`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(KINDS * KINDS * (LONGEST_NUMBER + 1), size)

    def forward(self, char_ids: Tensor) -> Tensor:
        """(batch, words, characters) to (batch, words, size)."""
        lengths = char_ids.count_nonzero(-1)
        ends = torch.cat([char_ids[..., :1], char_ids.gather(2, (lengths[..., None] - 1).clamp(min=0))], -1)
        first, last = tables(char_ids.device).kinds[ends.clamp(max=_TABLE_SIZE)].unbind(-1)
        digits = lengths.clamp(max=LONGEST_NUMBER) * (first == DIGIT)
        vectors: Tensor = self.embeddings((digits * KINDS + first) * KINDS + last)
        return vectors


def hashed_ngrams(char_ids: Tensor, word_starts: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct features of each sentence, as sorted pairs of its row and a bucket below 2 x BLOCK.

    They are the character 2- to 4-grams of each word between two spaces, and each pair of neighbouring words. Case and
    punctuation count for nothing.
    """
    _, is_letter, shifts, multipliers = tables(char_ids.device)
    is_word = word_starts & is_letter[char_ids[..., 0].clamp(max=_TABLE_SIZE)]
    rows, words = is_word.nonzero()[:, 0], char_ids[is_word]  # (words, characters)
    words = words + shifts[words.clamp(max=_TABLE_SIZE)]

    spaced = nn.functional.pad(words, (1, 3))
    spaced[:, 0] = _EDGE
    starts = (spaced != 0).nonzero()
    spaced.scatter_(1, spaced.count_nonzero(1)[:, None], _EDGE)
    # An n-gram that runs into the padding hashes as the shorter one does, and so counts once.
    ngrams = (spaced.unfold(1, 4, 1)[starts[:, 0], starts[:, 1]] * multipliers[:4]).cumsum(1)[:, 1:] % BLOCK

    hashes = (words * multipliers[: words.shape[1]]).sum(1) % (2**31 - 1)
    follows = rows[1:] == rows[:-1]
    before, after = nn.functional.pad(hashes[:-1] * follows, (1, 0)), nn.functional.pad(hashes[1:] * follows, (0, 1))
    pairs = torch.stack([before * _MULTIPLIERS[1] + hashes, hashes * _MULTIPLIERS[1] + after], 1) % BLOCK + BLOCK

    offsets = rows[:, None] * (2 * BLOCK)
    keys = torch.cat([(offsets[starts[:, 0]] + ngrams).flatten(), (offsets + pairs).flatten()]).unique()
    return keys // (2 * BLOCK), keys % (2 * BLOCK)
