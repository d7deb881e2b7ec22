"""Likely labelling mistakes: where a model that never saw an utterance is confident of another label."""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict

from hf_slu.assistant.evaluation.actions import actions_text
from hf_slu.assistant.evaluation.outcomes import Outcome, span_text
from hf_slu.core.metrics.scores import Scores
from hf_slu.core.text.labels import Span

_LEAST_PROBABILITY = 1e-9  # keeps the odds finite
_EVEN_CHANCE = 0.5
# Scales the odds of a slot that overlaps a gold one, since another label or edge is a small model's commonest fault.
_OVERLAP_DISCOUNT = 0.1
# Past one suspect for this many utterances, the model is nearly always the one at fault.
_UTTERANCES_PER_SUSPECT = 10
_FEWEST_WORTH_CHECKING = 10

Kind = Literal["intent", "slots", "actions"]


class SuspectSlot(TypedDict):
    label: str
    text: str


class Suspect(TypedDict):
    """An utterance whose labels the model disputes. Only the slots that differ are listed."""

    text: str
    file: str
    line: int
    kind: Kind  # what the model disputes most
    score: float  # the model's probability for its own answer against the data's, discounted
    intent: str | None
    predicted_intent: str | None
    slots: list[SuspectSlot]
    predicted_slots: list[SuspectSlot]
    actions: NotRequired[str]
    predicted_actions: NotRequired[str]


def suspects(outcomes: Iterable[Outcome]) -> list[Suspect]:
    """The likeliest mistake first. Where the model has intents, the results must rank all of them."""
    disputed = []
    for outcome in outcomes:
        odds: dict[Kind, float] = {
            "intent": _intent_odds(outcome),
            "slots": _slot_odds(outcome),
            "actions": _action_odds(outcome),
        }
        kind = max(odds, key=lambda kind: odds[kind])
        if odds[kind] > 0:
            disputed.append(_suspect(outcome, kind, odds[kind]))
    return sorted(disputed, key=lambda suspect: -suspect["score"])


def num_worth_checking(scores: Scores) -> int:
    """How many of the first suspects a person should read."""
    limit = max(_FEWEST_WORTH_CHECKING, int(scores["utterances"]) // _UTTERANCES_PER_SUSPECT)
    return min(len(scores.get("suspects", ())), limit)


def _suspect(outcome: Outcome, kind: Kind, odds: float) -> Suspect:
    utterance = outcome.utterance
    suspect = Suspect(
        text=utterance.text,
        file=utterance.file,
        line=utterance.line,
        kind=kind,
        score=odds / (1 + odds),
        intent=utterance.intent,
        predicted_intent=outcome.result["intent_ranking"][0]["label"] if outcome.intent else None,
        slots=_described(outcome, outcome.gold - outcome.predicted.keys()),
        predicted_slots=_described(outcome, _spurious_spans(outcome)),
    )
    if outcome.actions:
        suspect["actions"] = actions_text(outcome.actions.gold)
        suspect["predicted_actions"] = actions_text(outcome.actions.accepted)
    return suspect


def _intent_odds(outcome: Outcome) -> float:
    """The odds of the best intent against the gold one, or 0 if the gold one is the best."""
    if outcome.intent is None or outcome.utterance.intent is None:
        return 0.0
    scores = {intent["label"]: intent["score"] for intent in outcome.result["intent_ranking"]}
    gold_score = scores.get(outcome.utterance.intent, min(scores.values()))  # a fold may lack a rare intent
    odds = float(max(scores.values()) / max(_LEAST_PROBABILITY, gold_score))
    return odds if odds > 1 else 0.0


def _slot_odds(outcome: Outcome) -> float:
    """By the slots that the model finds and the data lacks. A slot that it misses is more often its own fault."""
    gold_words = {word for span in outcome.gold for word in range(span.start, span.end)}
    highest = 0.0
    for span in _spurious_spans(outcome):
        odds = _odds_if_likely(outcome.predicted[span])
        if not gold_words.isdisjoint(range(span.start, span.end)):
            odds *= _OVERLAP_DISCOUNT
        highest = max(highest, odds)
    return highest


def _action_odds(outcome: Outcome) -> float:
    """By the most confident command or call that the row lacks, where no intent says what the row asks for."""
    if outcome.actions is None or outcome.has_one_intent:
        return 0.0
    return max((_odds_if_likely(action.score) for action in outcome.actions.spurious()), default=0.0)


def _odds_if_likely(probability: float) -> float:
    return probability / max(_LEAST_PROBABILITY, 1 - probability) if probability > _EVEN_CHANCE else 0.0


def _spurious_spans(outcome: Outcome) -> set[Span]:
    return outcome.predicted.keys() - outcome.gold if outcome.is_annotated else set()


def _described(outcome: Outcome, spans: Iterable[Span]) -> list[SuspectSlot]:
    return [SuspectSlot(label=span.label, text=span_text(outcome.utterance, span)) for span in sorted(spans)]
