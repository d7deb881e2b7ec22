"""The second chain of labels, which cuts a text into commands. `intents/stretches.py` says what they mean."""

import torch
from torch import Tensor, nn

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.stretches import COMMAND_LABELS, CommandScores
from hf_slu.core.crf.layer import CRF
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.text.labels import IGNORED

_COUNT = len(COMMAND_LABELS)
_WEIGHT = 2.5  # beside the slots


class CommandChain(nn.Module):
    def __init__(self, config: SluConfig, input_size: int) -> None:
        super().__init__()
        self.temperature = Constants.of(config.constants).command_temperature
        self.emissions = nn.Linear(input_size, _COUNT + 1)  # the last is for withdrawal
        self.crf = CRF.from_labels(COMMAND_LABELS)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """A withdrawn word's label has the number of labels added to it."""
        scores, is_given = self.emissions(features), labels != IGNORED
        of_withdrawal = nn.functional.binary_cross_entropy_with_logits(
            scores[..., -1].float(), (labels >= _COUNT).float(), is_given.float(), reduction="none"
        )
        chained = torch.where(is_given, labels % _COUNT, IGNORED)
        crf_loss = self.crf.negative_log_likelihood(scores[..., :-1].contiguous(), chained)
        return _WEIGHT * (crf_loss + of_withdrawal.sum(1))

    def decode(self, features: Tensor, mask: Tensor) -> CommandScores:
        scores = self.emissions(features)
        chain = self.crf.distribution(scores[..., :-1].contiguous(), mask, temperature=self.temperature)
        return CommandScores(
            *(one.numpy(force=True) for one in (chain.best(), chain.marginals(), scores[..., -1].float()))
        )
