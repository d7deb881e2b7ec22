"""From intent scores to the intent that is reported."""

from typing import Any

import numpy as np

from hf_slu.tagging.backend import Facts, Floats
from hf_slu.tagging.options import Options


def intent_probabilities(logits: Floats, has_none: bool) -> Floats:
    """(batch, intents). With `has_none`, "none of these" has a logit of 0, and the rest of the probability."""
    logits = logits.astype(np.float64)
    top = logits.max(-1, keepdims=True, initial=0 if has_none else -np.inf)
    weights = np.exp(logits - top)
    probabilities: Floats = weights / (weights.sum(-1, keepdims=True) + (np.exp(-top) if has_none else 0))
    return probabilities


def describe_intents(logits: Floats, config: Facts, options: Options) -> tuple[list[int], list[dict[str, Any]]]:
    """For each sentence, the intent that its slots go by, and the keys that its result gains."""
    names, probabilities = config.intents, intent_probabilities(logits, config.intent_threshold is not None)
    fixed = options.intent is not None
    chosen = [names.index(str(options.intent))] * len(logits) if fixed else logits.argmax(-1).tolist()
    least: Any = 0 if fixed else options.threshold or 0
    parts: list[dict[str, Any]] = []
    for index, row in zip(chosen, probabilities, strict=True):
        score = row.item(index)
        parts.append({"intent": {"label": names[index] if score >= least else None, "score": score}})
        if options.top_k:
            ranked = np.argsort(-row, kind="stable")[: options.top_k].tolist()
            parts[-1]["intent_ranking"] = [{"label": names[at], "score": row.item(at)} for at in ranked]
    return chosen, parts
