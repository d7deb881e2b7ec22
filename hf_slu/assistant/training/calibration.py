"""Temperature scaling (Guo et al. 2017), fitted on validation data. It never changes a prediction."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_slu.assistant.evaluation.outcomes import tagged_batches
from hf_slu.assistant.intents.fitting import fitted_threshold
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.arrays import Floats

COMMAND_THRESHOLD = 0.5  # such a score covers more than an intent, and below this it is more likely wrong than right
NGRAM_TEMPERATURE = 1.3  # of intents that are told by spellings alone, before any validation data is heard
_TEMPERATURES = [round(1.1**power, 3) for power in range(-9, 16)]
_MOST_UTTERANCES = 2000
_FEWEST_PREDICTIONS = 10


def calibrate(tagger: AssistantTagger, utterances: Sequence[Utterance]) -> None:
    """Set the temperatures at which the scores of predicted slots and intents best tell right from wrong.

    Then the automatic threshold is fitted to the scores that these give.
    """
    config: Any = tagger.backend.config
    utterances = utterances[:: -(-len(utterances) // _MOST_UTTERANCES)]
    slot_scores: list[Floats] = []
    intent_scores: list[Floats] = []
    slots_right, intents_right = [], []
    for _, outcomes, batch in tagged_batches(tagger, utterances, {}):
        slot_scores.append(np.array([batch.slot_scores(temperature) for temperature in _TEMPERATURES]))
        slots_right += [span in one.gold for one in outcomes for span in one.predicted]
        if batch.intents is not None:
            scores = np.array([batch.intents.first_scores(config.intent_temperature * t) for t in _TEMPERATURES])
            intent_scores.append(scores[:, [one.utterance.intent is not None for one in outcomes]])
            intents_right += [not one.intent_is_wrong for one in outcomes if one.utterance.intent is not None]
    config.slot_temperature = round(config.slot_temperature * _best_temperature(slot_scores, slots_right), 3)
    best = _best_temperature(intent_scores, intents_right)
    config.intent_temperature = round(config.intent_temperature * best, 3)
    if config.intent_threshold is not None and len(intents_right) >= _FEWEST_PREDICTIONS:
        config.intent_threshold = fitted_threshold(np.concatenate(intent_scores, 1)[_TEMPERATURES.index(best)])


def _best_temperature(scores: list[Floats], right: list[bool]) -> float:
    if len(right) < _FEWEST_PREDICTIONS:
        return 1.0
    probabilities = np.concatenate(scores, 1).astype(np.float64).clip(1e-6, 1 - 1e-6)
    targets = np.array(right, np.float64)
    if all(right):  # Laplace's rule of succession, or the best fit would be certainty
        targets *= (len(right) + 1) / (len(right) + 2)
    return _TEMPERATURES[int((np.log(probabilities) @ targets + np.log1p(-probabilities) @ (1 - targets)).argmax())]
