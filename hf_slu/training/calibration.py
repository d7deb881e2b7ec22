"""Temperature scaling (Guo et al. 2017), fitted on validation data. It never changes a prediction."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hf_slu.data.utterance import Utterance
from hf_slu.evaluation.scores import scored_units
from hf_slu.modeling.base import SluModel
from hf_slu.modeling.labels import IGNORED
from hf_slu.modeling.pipeline import length_batches
from hf_slu.training.collator import SluCollator

_TEMPERATURES = [round(1.1**power, 3) for power in range(-9, 16)]
_MOST_UTTERANCES = 2000
_FEWEST_PREDICTIONS = 10


@torch.no_grad()
def calibrate(model: SluModel, collator: SluCollator, utterances: Sequence[Utterance]) -> None:
    """Set the temperatures at which the scores of predicted slots and intents best tell right from wrong."""
    model.eval()
    config, scheme = model.config, model.scheme
    utterances = utterances[:: -(-len(utterances) // _MOST_UTTERANCES)]
    slot_scores, slots_right, intent_scores, intents_right = [], [], [], []
    for indices in length_batches([len(utterance.tokens) for utterance in utterances]):
        batch: dict[str, Any] = {
            name: tensor.to(model.device) for name, tensor in collator([utterances[i] for i in indices]).items()
        }
        layout, features, intent_logits = model._read(**batch)
        decoding = model.decoder.decode(features, layout.words.mask)
        spans = []
        for row, (index, path) in enumerate(zip(indices, decoding.best().tolist(), strict=True)):
            read = layout.words.kept[row][layout.starts[row]].tolist()
            gold = scored_units(
                [tag for tag, kept in zip(utterances[index].tags, read, strict=True) if kept], scheme.has_spans
            )
            for span in sorted(
                scored_units([scheme.labels[label] for label in path if label != IGNORED], scheme.has_spans)
            ):
                spans.append((row, span.start, span.end, path[span.start], scheme.inside_ids[path[span.start]]))
                slots_right.append(span in gold)
        if spans:
            queries = torch.tensor(spans, device=model.device)
            slot_scores.append(
                torch.stack([decoding.at_temperature(t).span_probabilities(queries) for t in _TEMPERATURES])
            )
        if intent_logits is not None:
            labelled = torch.tensor([utterances[index].intent is not None for index in indices], device=model.device)
            intent_scores.append(
                torch.stack([(intent_logits[labelled] / t).softmax(-1).amax(-1) for t in _TEMPERATURES])
            )
            intents_right += (intent_logits.argmax(-1) == batch["intent_ids"])[labelled].tolist()
    config.slot_temperature = round(config.slot_temperature * _best_temperature(slot_scores, slots_right), 3)
    config.intent_temperature = _best_temperature(intent_scores, intents_right)


def _best_temperature(scores: list[Tensor], right: list[bool]) -> float:
    if len(right) < _FEWEST_PREDICTIONS:
        return 1.0
    probabilities = torch.cat(scores, 1).cpu().double().clamp(1e-6, 1 - 1e-6)
    targets = torch.tensor(right, dtype=torch.double).expand_as(probabilities)
    if all(right):  # Laplace's rule of succession, or the best fit would be certainty
        targets = targets * (len(right) + 1) / (len(right) + 2)
    return _TEMPERATURES[
        int(nn.functional.binary_cross_entropy(probabilities, targets, reduction="none").sum(1).argmin())
    ]
