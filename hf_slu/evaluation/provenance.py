"""Which scores can be believed: what data a model has met, and which figures say anything about that data."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from hf_slu.data.utterance import Utterance
from hf_slu.evaluation.scores import Scores

FEWEST_FOR_VALIDATION = 100  # sentences; a score that was chosen on fewer is not shown
FLATTERED = "this data chose the checkpoint and the temperatures, which flatters its scores"
_OF_SLOTS = ("slot_", "tag_", "sentence_")


def fingerprint(utterances: Sequence[Utterance]) -> str:
    digest = hashlib.sha256()
    for utterance in utterances:
        digest.update(json.dumps([utterance.tokens, utterance.tags, utterance.intent]).encode())
    return digest.hexdigest()[:16]


def caveat(config: Any, utterances: Sequence[Utterance]) -> Scores:
    """Why a model's scores on these utterances are too high, if they are its training or validation data."""
    known = {
        getattr(config, "validation_fingerprint", None): FLATTERED,
        getattr(config, "data_fingerprint", None): "the model was trained on this data, so its scores mean little",
    }
    return {"caveat": cause} if (cause := known.get(fingerprint(utterances))) else {}


def figures(scores: Scores) -> dict[str, float]:
    """The headline figures to show. Data with no slots has no slot scores."""
    has_slots = "labels" not in scores or any(row["support"] for row in scores["labels"].values())
    return {
        name: value
        for name, value in scores.items()
        if isinstance(value, float) and (has_slots or not name.startswith(_OF_SLOTS))
    }
