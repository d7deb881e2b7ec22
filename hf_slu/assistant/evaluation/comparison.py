"""Two models on the same texts: whether one is worse, and every text whose result changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from hf_slu.assistant.evaluation.actions import NOTHING
from hf_slu.assistant.evaluation.assessment import Assessment
from hf_slu.assistant.evaluation.outcomes import answer_text
from hf_slu.core.metrics.scores import ratio
from hf_slu.core.metrics.statistics import RatioCounts, paired_p_value


class Change(TypedDict):
    """A text that the two models answer differently."""

    text: str
    off_topic: bool
    result: str
    other_result: str
    right: bool
    other_right: bool


class Comparison(TypedDict):
    metric: str
    score: float
    other_score: float
    difference: float
    p_value: float
    only_this_right: list[str]
    only_other_right: list[str]
    changed: list[Change]
    worse: list[str]  # each respect in which this model is behind the other


class _Answer(NamedTuple):
    text: str
    is_off_topic: bool
    result: str
    is_right: bool


def compare(this: Assessment, other: Assessment) -> Comparison:
    """Compare two assessments of the same utterances and off-topic texts."""
    metric = _metric(this, other)
    counts = _counts(this, metric)
    other_counts = _counts(other, metric)
    score = ratio(*counts.sum(0).tolist())
    other_score = ratio(*other_counts.sum(0).tolist())
    changes = list(_changes(this, other))
    gains = {
        metric: score - other_score,
        "texts wholly right": _net_gain([change for change in changes if not change["off_topic"]]),
        "off-topic texts refused": _net_gain([change for change in changes if change["off_topic"]]),
    }
    return Comparison(
        metric=metric,
        score=score,
        other_score=other_score,
        difference=score - other_score,
        p_value=paired_p_value(counts, other_counts),
        only_this_right=[change["text"] for change in changes if change["right"] and not change["other_right"]],
        only_other_right=[change["text"] for change in changes if change["other_right"] and not change["right"]],
        changed=changes,
        worse=[name for name, gain in gains.items() if gain < 0],
    )


def _metric(this: Assessment, other: Assessment) -> str:
    """The score of actions if either model has any; else that of slots, or of intents where the data has only those."""
    if this.actions or other.actions:
        return f"{this.action_kind}_accuracy"
    has_intents = any(outcome.intent and outcome.utterance.intent for outcome in this.outcomes)
    has_slots = any(outcome.gold for outcome in this.outcomes)
    return "intent_accuracy" if has_intents and not has_slots else this.tagging_metric


def _counts(assessment: Assessment, metric: str) -> RatioCounts:
    if metric == assessment.tagging_metric:
        return assessment.tagging_counts()
    outcomes = assessment.outcomes
    if metric == "intent_accuracy":
        verdicts = [outcome.intent == outcome.utterance.intent for outcome in outcomes if outcome.utterance.intent]
    else:
        verdicts = [outcome.is_right for outcome in outcomes if not outcome.utterance.lacks_intent]
    return np.array([(is_right, 1) for is_right in verdicts])


def _changes(this: Assessment, other: Assessment) -> Iterator[Change]:
    for answer, other_answer in zip(_answers(this), _answers(other), strict=True):
        if answer.result != other_answer.result or answer.is_right != other_answer.is_right:
            yield Change(
                text=answer.text,
                off_topic=answer.is_off_topic,
                result=answer.result,
                other_result=other_answer.result,
                right=answer.is_right,
                other_right=other_answer.is_right,
            )


def _answers(assessment: Assessment) -> Iterator[_Answer]:
    for outcome in assessment.outcomes:
        yield _Answer(outcome.utterance.text, is_off_topic=False, result=outcome.answer, is_right=outcome.is_right)
    for result in assessment.off_topic:
        answer = answer_text(result, assessment.off_topic_threshold)
        yield _Answer(result["text"], is_off_topic=True, result=answer, is_right=answer == NOTHING)


def _net_gain(changes: Sequence[Change]) -> int:
    """How many more of these texts this model gets right than the other does."""
    return sum(change["right"] for change in changes) - sum(change["other_right"] for change in changes)
