"""Likely labelling mistakes: where a model that never saw an utterance is sure of another label."""

from collections.abc import Iterable
from typing import Any

from hf_slu.evaluation.outcomes import Outcome, listed
from hf_slu.text.labels import Span

_LEAST = 1e-9
_OVER_A_GIVEN_SLOT = 0.1  # of the odds: another label or edge for a slot is a small model's own commonest fault


def suspects(outcomes: Iterable[Outcome]) -> list[dict[str, Any]]:
    """Likeliest first. `score` is the model's probability for its own answer against the given one, discounted."""
    found = []
    for one in outcomes:
        odds = {"intent": _intent_odds(one), "slots": _slot_odds(one), "actions": _action_odds(one)}
        kind = max(odds, key=odds.__getitem__)
        if odds[kind]:
            given = one.utterance
            found.append(
                {
                    "text": given.text,
                    "file": given.file,
                    "line": given.line,
                    "kind": kind,
                    "score": odds[kind] / (1 + odds[kind]),
                    "intent": given.intent,
                    "predicted_intent": one.result["intent_ranking"][0]["label"] if one.intent else None,
                    "slots": _described(one, one.gold - one.predicted.keys()),
                    "predicted_slots": _described(one, one.predicted.keys() - one.gold if one.is_annotated else ()),
                    **(
                        {"actions": listed(own.wanted), "predicted_actions": listed(own.found)}
                        if (own := one.actions)
                        else {}
                    ),
                }
            )
    return sorted(found, key=lambda suspect: -suspect["score"])


def worth_checking(scores: dict[str, Any]) -> int:
    """How many of the suspects: as many as a tenth of the data. Past those, the model is nearly always at fault."""
    return min(len(scores.get("suspects", ())), max(10, int(scores["utterances"]) // 10))


def _intent_odds(outcome: Outcome) -> float:
    if outcome.intent is None or outcome.utterance.intent is None:
        return 0.0
    scores = {one["label"]: one["score"] for one in outcome.result["intent_ranking"]}
    odds = float(max(scores.values()) / max(_LEAST, scores.get(outcome.utterance.intent, min(scores.values()))))
    return odds if odds > 1 else 0.0


def _slot_odds(outcome: Outcome) -> float:
    """By the slots that the model finds and the data lacks. A slot that it misses is more often its own fault."""
    taken = {word for start, end, _ in outcome.gold for word in range(start, end)}
    odds = (
        score / max(_LEAST, 1 - score) * (1.0 if taken.isdisjoint(range(span.start, span.end)) else _OVER_A_GIVEN_SLOT)
        for span, score in outcome.predicted.items()
        if span not in outcome.gold and score > 0.5 and outcome.is_annotated
    )
    return max(odds, default=0.0)


def _action_odds(outcome: Outcome) -> float:
    """By the surest command or call that the row lacks, where no intent says what the row asks for."""
    if outcome.actions is None or outcome.has_one_intent:
        return 0.0
    pairs = zip(outcome.actions.found, outcome.actions.marks(), strict=True)
    return max(
        (one.score / max(_LEAST, 1 - one.score) for one, mark in pairs if not mark and one.score > 0.5), default=0.0
    )


def _described(outcome: Outcome, spans: Iterable[Span]) -> list[dict[str, str]]:
    text, _, offsets = outcome.utterance.sentence()
    return [
        {"label": label, "text": text[offsets[start][0] : offsets[end - 1][1]]} for start, end, label in sorted(spans)
    ]
