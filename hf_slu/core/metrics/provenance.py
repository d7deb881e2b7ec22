"""Which scores can be believed: what data a model has met, and which figures say anything about that data."""

import hashlib
import json
from collections.abc import Sequence

from hf_slu.core.data.utterance import Utterance
from hf_slu.core.metrics.scores import Scores

FEWEST_FOR_VALIDATION = 100  # sentences; a score that was chosen on fewer is not shown
VALIDATION_CAVEAT = "this data chose the checkpoint and the temperatures, so its scores are optimistic"
_TRAINING_CAVEAT = "the model was trained on this data, so its scores mean little"
_FINGERPRINT_LENGTH = 16  # saved models hold fingerprints of this length
_SLOT_SCORE_PREFIXES = ("slot_", "tag_", "sentence_")


def fingerprint(utterances: Sequence[Utterance]) -> str:
    """A short hash, by which a model recognises the data that it was trained or validated on."""
    digest = hashlib.sha256()
    for utterance in utterances:
        digest.update(json.dumps([utterance.tokens, utterance.tags, utterance.intent]).encode())
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def caveat(config: object, utterances: Sequence[Utterance]) -> Scores:
    """Why a model's scores on these utterances are optimistic, if they are its training or validation data."""
    data_fingerprint = fingerprint(utterances)
    if data_fingerprint == getattr(config, "data_fingerprint", None):
        return {"caveat": _TRAINING_CAVEAT}
    if data_fingerprint == getattr(config, "validation_fingerprint", None):
        return {"caveat": VALIDATION_CAVEAT}
    return {}


def figures(scores: Scores) -> dict[str, float]:
    """The headline figures to show: the scores that are single numbers. Data with no slots has no slot scores."""
    has_slots = "labels" not in scores or any(row["support"] for row in scores["labels"].values())
    return {
        name: value
        for name, value in scores.items()
        if isinstance(value, float) and (has_slots or not name.startswith(_SLOT_SCORE_PREFIXES))
    }
