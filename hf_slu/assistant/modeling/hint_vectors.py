"""What a model makes of hints. A hint's vector is added to its word's, so a trained model can gain hints."""

import torch
from torch import Tensor, nn

from hf_slu.assistant.values.hints import FIRST, INSIDE, LAST, ONLY, PLACES, match_hint
from hf_slu.core.models.configuration import SluConfig

_FALSE_MATCHES = 0.3  # the share of training sentences that get one
_FALSE_MATCH_LENGTHS = (1, 1, 1, 2, 2, 3)


class HintVectors(nn.Module):
    """Training hides some matches, so that unlisted values are found too, and invents some, so that context decides."""

    def __init__(self, config: SluConfig, size: int) -> None:
        super().__init__()
        self.config = config
        self.embeddings = nn.Embedding(1 + PLACES * len(config.hints), size)
        self._matches = [at for at, name in enumerate(config.hints) if name.startswith(match_hint(""))]

    def forward(self, hint_ids: Tensor, lengths: Tensor) -> Tensor:
        """(batch, words, hints on a word) to (batch, words, size)."""
        if self.training and self._matches:
            hint_ids = torch.cat([self._thinned(hint_ids), self._invented(lengths, hint_ids.shape[1])[..., None]], -1)
        summed = nn.functional.embedding_bag(hint_ids.flatten(0, 1), self.embeddings.weight, mode="sum", padding_idx=0)
        return summed.unflatten(0, hint_ids.shape[:2])

    def _thinned(self, hint_ids: Tensor) -> Tensor:
        config, device = self.config, hint_ids.device
        rates = torch.zeros(len(config.hints), device=device)
        rates[[at for at in self._matches if config.hints[at] not in config.closed_hints]] = config.hint_dropout
        shown = torch.rand(len(hint_ids), len(rates), device=device) >= rates
        return hint_ids * shown.gather(1, (hint_ids.flatten(1) - 1).clamp(min=0) // PLACES).view_as(hint_ids)

    def _invented(self, lengths: Tensor, width: int) -> Tensor:
        def draw(options: list[int] | tuple[int, ...]) -> Tensor:
            return lengths.new_tensor(options)[torch.randint_like(lengths, len(options))][:, None]

        names, sizes = draw(self._matches), draw(_FALSE_MATCH_LENGTHS)
        coins = torch.rand(2, len(lengths), 1, device=lengths.device)
        room = lengths[:, None] - sizes
        at = torch.arange(width, device=lengths.device) - (coins[0] * (room + 1)).long()
        places = torch.where(at == 0, torch.where(sizes == 1, ONLY, FIRST), torch.where(at == sizes - 1, LAST, INSIDE))
        return (1 + PLACES * names + places) * ((at >= 0) & (at < sizes) & (room > 0) & (coins[1] < _FALSE_MATCHES))
