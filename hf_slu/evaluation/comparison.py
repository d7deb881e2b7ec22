"""Two models on the same texts: whether one is worse, and every text whose result changed."""

from collections.abc import Iterator

import numpy as np

from hf_slu.evaluation.assessment import Assessment
from hf_slu.evaluation.outcomes import NOTHING, answer_of
from hf_slu.evaluation.scores import Scores, ratio
from hf_slu.evaluation.statistics import Parts, paired_p_value


def compare(this: Assessment, other: Assessment) -> Scores:
    """`worse` names each respect in which the first model is behind."""
    metric = _metric(this, other)
    mine, theirs = _parts(this, metric), _parts(other, metric)
    own, others = ratio(*mine.sum(0).tolist()), ratio(*theirs.sum(0).tolist())
    changed: list[Scores] = [
        {"text": text, "off_topic": is_off_topic, "result": a, "other_result": b, "right": good, "other_right": was}
        for (text, is_off_topic, a, good), (*_, b, was) in zip(_answers(this), _answers(other), strict=True)
        if (a, good) != (b, was)
    ]
    gains = {
        metric: own - others,
        "texts wholly right": sum(one["right"] - one["other_right"] for one in changed if not one["off_topic"]),
        "off-topic texts refused": sum(one["right"] - one["other_right"] for one in changed if one["off_topic"]),
    }
    return {
        "metric": metric,
        "score": own,
        "other_score": others,
        "difference": own - others,
        "p_value": paired_p_value(mine, theirs),
        "only_this_right": [one["text"] for one in changed if one["right"] > one["other_right"]],
        "only_other_right": [one["text"] for one in changed if one["right"] < one["other_right"]],
        "changed": changed,
        "worse": [name for name, gain in gains.items() if gain < 0],
    }


def _metric(this: Assessment, other: Assessment) -> str:
    if any(one.actions for one in (*this.outcomes, *other.outcomes)):
        return f"{this.action_name}_accuracy"
    has_intents = any(one.intent and one.utterance.intent for one in this.outcomes)
    return "intent_accuracy" if has_intents and not any(one.gold for one in this.outcomes) else this.headline


def _parts(assessment: Assessment, metric: str) -> Parts:
    if metric == assessment.headline:
        return assessment.parts()
    if metric == "intent_accuracy":
        labelled = (one for one in assessment.outcomes if one.utterance.intent)
        return np.array([(one.intent == one.utterance.intent, 1) for one in labelled])
    return np.array([(one.is_right, 1) for one in assessment.outcomes if not one.utterance.lacks_intent])


def _answers(assessment: Assessment) -> Iterator[tuple[str, bool, str, bool]]:
    """Each text, whether it is off topic, what was made of it, and whether that is right."""
    for one in assessment.outcomes:
        yield one.utterance.text, False, one.answer, one.is_right
    for result in assessment.off_topic:
        answer = answer_of(result, assessment.off_topic_threshold)
        yield result["text"], True, answer, answer == NOTHING
