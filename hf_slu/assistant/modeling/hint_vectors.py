"""What a model makes of hints. A hint's vector is added to its word's, so a trained model can gain hints."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hf_slu.assistant.values.hints import FIRST, INSIDE, LAST, ONLY, PLACES, match_hint
from hf_slu.core.models.configuration import SluConfig

_FALSE_MATCHES = 0.3  # the share of training sentences that get one
_FALSE_MATCH_LENGTHS = (1, 1, 1, 2, 2, 3)  # in words, about as real matches are


class HintVectors(nn.Module):
    """Training hides some matches, so that unlisted values are found too, and invents some, so that context decides."""

    def __init__(self, config: SluConfig, size: int) -> None:
        super().__init__()
        self.config = config
        self.embeddings = nn.Embedding(1 + PLACES * len(config.hints), size)
        self._match_hints = [index for index, name in enumerate(config.hints) if name.startswith(match_hint(""))]

    def forward(self, hint_ids: Tensor, lengths: Tensor) -> Tensor:
        """(batch, words, hints on a word) to (batch, words, size)."""
        if self.training and self._match_hints:
            kept = self._with_dropout(hint_ids)
            hint_ids = torch.cat([kept, self._false_matches(lengths, hint_ids.shape[1])[..., None]], -1)
        summed = nn.functional.embedding_bag(hint_ids.flatten(0, 1), self.embeddings.weight, mode="sum", padding_idx=0)
        return summed.unflatten(0, hint_ids.shape[:2])

    def _with_dropout(self, hint_ids: Tensor) -> Tensor:
        """A hint is hidden on all of a sentence's words, or on none."""
        config, device = self.config, hint_ids.device
        open_hints = [index for index in self._match_hints if config.hints[index] not in config.closed_hints]
        rates = torch.zeros(len(config.hints), device=device)
        rates[open_hints] = config.hint_dropout
        is_shown = torch.rand(len(hint_ids), len(rates), device=device) >= rates  # (batch, hints)
        hint_indices = (hint_ids.flatten(1) - 1).clamp(min=0) // PLACES
        return torch.where(is_shown.gather(1, hint_indices).view_as(hint_ids), hint_ids, 0)

    def _false_matches(self, lengths: Tensor, width: int) -> Tensor:
        """Hint ids, (batch, words), with one match at a random place in some sentences."""

        def draw(options: Sequence[int]) -> Tensor:
            return lengths.new_tensor(options)[torch.randint_like(lengths, len(options))][:, None]

        hints = draw(self._match_hints)
        sizes = draw(_FALSE_MATCH_LENGTHS)
        start_coins, presence_coins = torch.rand(2, len(lengths), 1, device=lengths.device)
        room = lengths[:, None] - sizes
        offsets = torch.arange(width, device=lengths.device) - (start_coins * (room + 1)).long()  # into the match
        at_start = torch.where(sizes == 1, ONLY, FIRST)
        later = torch.where(offsets == sizes - 1, LAST, INSIDE)
        places = torch.where(offsets == 0, at_start, later)
        is_matched = (offsets >= 0) & (offsets < sizes) & (room > 0) & (presence_coins < _FALSE_MATCHES)
        return torch.where(is_matched, 1 + PLACES * hints + places, 0)
