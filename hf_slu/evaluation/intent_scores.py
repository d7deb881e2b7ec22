"""Scores of intents and tools: for each one, which are confused, and how well off-topic text is told from the rest."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from hf_slu.evaluation.actions import Actions
from hf_slu.evaluation.outcomes import REFUSED, Outcome, top_score
from hf_slu.evaluation.scores import Scores, precision_recall, ratio
from hf_slu.evaluation.statistics import auroc, proportion_interval


def intent_scores(outcomes: Sequence[Outcome]) -> Scores:
    labelled = [one for one in outcomes if one.utterance.intent is not None]
    wanted, found = Counter(str(one.utterance.intent) for one in labelled), Counter(str(one.intent) for one in labelled)
    right = Counter(str(one.intent) for one in labelled if not one.intent_is_wrong)
    confused: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in sorted((one for one in labelled if one.intent_is_wrong), key=lambda one: -one.intent_score):
        confused[str(one.utterance.intent), str(one.intent)].append(one.utterance.text)
    return {
        "intent_accuracy_interval": proportion_interval(right.total(), len(labelled)),
        "intents": {
            name: precision_recall(right[name], found[name], wanted[name])
            for name in sorted((wanted | found).keys() - {REFUSED})
        },
        "intent_confusions": [
            {"gold": gold, "predicted": predicted, "count": len(texts), "texts": texts}
            for (gold, predicted), texts in sorted(confused.items(), key=lambda item: -len(item[1]))
        ],
    }


def scores_by_name(texts: Sequence[Actions]) -> Scores:
    """For each intent or tool. An action is right only with all its arguments."""
    wanted = Counter(one.name for own in texts for one in own.wanted)
    found = Counter(one.name for own in texts for one in own.found)
    right = Counter(one.name for own in texts for one, mark in zip(own.found, own.marks(), strict=True) if mark)
    return {name: precision_recall(right[name], found[name], wanted[name]) for name in sorted(wanted | found)}


def off_topic_scores(outcomes: Sequence[Outcome], off_topic: Sequence[float], threshold: float | None) -> Scores:
    """`recall` is the share of off-topic texts refused at the automatic threshold; None for a model without one."""
    outcomes = [one for one in outcomes if one.actions is None or one.actions.wanted]
    if not outcomes:
        raise ValueError("No test text asks for anything, so there is none to tell off-topic texts from.")
    scores = {"texts": len(off_topic), "auroc": auroc([top_score(one.result) for one in outcomes], off_topic)}
    if threshold is None:
        return {**scores, "threshold": None, "recall": None, "answered_and_right": None}
    answered = [
        one
        for one in outcomes
        if top_score(one.result) >= threshold
        and (
            not one.intent_is_wrong
            if one.has_one_intent or not one.actions
            else one.actions._replace(threshold=threshold).is_right
        )
    ]
    recall = ratio(sum(score < threshold for score in off_topic), len(off_topic))
    return {**scores, "threshold": threshold, "recall": recall, "answered_and_right": len(answered) / len(outcomes)}
