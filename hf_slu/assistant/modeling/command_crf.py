"""A second CRF over the words, which cuts a text into commands, and an intent head for each of their words."""

import torch
from torch import Tensor, nn

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.command_spans import COMMAND_LABELS, CommandScores
from hf_slu.core.crf.layer import CRF
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.models.layers.features import IntentHead
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.text.labels import IGNORED

_NUM_LABELS = len(COMMAND_LABELS)
_LOSS_WEIGHT = 2.5  # beside 1 for the slots, since one wrong boundary or negation spoils a whole command


class CommandCrf(nn.Module):
    def __init__(self, config: SluConfig, input_size: int) -> None:
        super().__init__()
        self.temperature = Constants.of(config.constants).command_temperature
        self.emissions = nn.Linear(input_size, _NUM_LABELS + 1)  # the last output is for a value being withdrawn
        self.crf = CRF.from_labels(COMMAND_LABELS)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """A withdrawn word's label has the number of labels added to it."""
        scores = self.emissions(features)
        is_labelled = labels != IGNORED
        withdrawal_losses = nn.functional.binary_cross_entropy_with_logits(
            scores[..., -1].float(), (labels >= _NUM_LABELS).float(), is_labelled.float(), reduction="none"
        )
        crf_labels = torch.where(is_labelled, labels % _NUM_LABELS, IGNORED)
        crf_loss = self.crf.negative_log_likelihood(scores[..., :-1].contiguous(), crf_labels)
        return _LOSS_WEIGHT * (crf_loss + withdrawal_losses.sum(1))

    def decode(self, features: Tensor, mask: Tensor) -> CommandScores:
        scores = self.emissions(features)
        distribution = self.crf.distribution(scores[..., :-1].contiguous(), mask, temperature=self.temperature)
        tensors = (distribution.best(), distribution.marginals(), scores[..., -1].float())
        return CommandScores(*(tensor.numpy(force=True) for tensor in tensors))


class CommandIntentHead(IntentHead):
    """Each word has logits of its own for the intent of its command, (batch, words, intents)."""

    labels_each_word = True

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.maximum(features) + self.mean(self.dropout(features))

    def loss(self, logits: Tensor, intent_ids: Tensor | None, layout: Layout, label_smoothing: float) -> Tensor:
        """`intent_ids` are laid out as a model's `labels` are."""
        word_losses = nn.functional.cross_entropy(
            logits.flatten(0, 1),
            layout.word_labels(intent_ids).flatten(),
            reduction="none",
            label_smoothing=label_smoothing,
        )
        return word_losses.view(len(logits), -1).mean(1)
