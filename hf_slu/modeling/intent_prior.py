"""Slots that were never seen with the likely intents are less likely."""

import numpy as np
import torch
from torch import Tensor, nn

from hf_slu.modeling.configuration import SluConfig
from hf_slu.text.labels import LabelScheme

_FLOOR = 0.02  # what is left of the odds of such a slot, on each word


class IntentPrior:
    def __init__(self, config: SluConfig, scheme: LabelScheme) -> None:
        self._config = config
        seen = np.array([scheme.only(config.intent_slots.get(intent, ())) for intent in config.intents], bool)
        seen = seen.reshape(len(config.intents), len(scheme.labels))
        fitting = seen | ~seen.any(0) | (not scheme.has_spans)
        # A last row is for "none of these", which says nothing of slots.
        self.odds = np.vstack([np.where(fitting, 1, _FLOOR), np.ones(len(scheme.labels))]).astype(np.float32)

    def __call__(self, intent_logits: Tensor) -> Tensor:
        """(batch, intents) to a bias on the labels, (batch, 1, labels)."""
        none = -torch.inf if self._config.intent_threshold is None else 0.0
        probabilities = nn.functional.pad(intent_logits, (0, 1), value=none).softmax(-1)
        return (probabilities @ torch.from_numpy(self.odds).to(probabilities.device)).float().log()[:, None]
