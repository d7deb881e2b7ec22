"""The second chain of labels, which cuts a text into commands. `intents/stretches.py` says what they mean."""

from torch import Tensor, nn

from hf_slu.constants import Constants
from hf_slu.crf.chain import Chain
from hf_slu.crf.layer import CRF
from hf_slu.intents.stretches import COMMAND_LABELS
from hf_slu.modeling.configuration import SluConfig


class CommandChain(nn.Module):
    def __init__(self, config: SluConfig, input_size: int) -> None:
        super().__init__()
        self.temperature = Constants.of(config.constants).command_temperature
        self.emissions = nn.Linear(input_size, len(COMMAND_LABELS))
        self.crf = CRF.from_labels(COMMAND_LABELS)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.crf._loss(self.emissions(features), labels, None)

    def decode(self, features: Tensor, mask: Tensor) -> Chain:
        return self.crf._chain(self.emissions(features), mask, None, self.temperature)[0]
