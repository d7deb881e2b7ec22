"""One self-contained HTML page on where a model fails."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

from jinja2 import Environment

from hf_slu.evaluation.actions import Actions
from hf_slu.evaluation.assessment import Assessment
from hf_slu.evaluation.coverage import table_rows
from hf_slu.evaluation.outcomes import Outcome, listed
from hf_slu.evaluation.provenance import figures
from hf_slu.evaluation.statistics import reliability
from hf_slu.evaluation.suspects import worth_checking
from hf_slu.text.labels import Span

_TEMPLATE = Path(__file__).with_name("report_template.html")
_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}


def html_report(assessment: Assessment, scores: dict[str, Any], title: str) -> str:
    errors = sorted(
        (_error(outcome) for outcome in assessment.outcomes if not outcome.is_right),
        key=lambda error: -error["confidence"],
    )
    curves = {
        "slots" if assessment.has_spans else "tags": assessment.slot_confidences(),
        "intents": assessment.intent_confidences(),
        f"{assessment.action_name}s": assessment.action_confidences(),
    }
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        _TEMPLATE.read_text(encoding="utf-8")
    )
    return template.render(
        title=title,
        scores=scores,
        figures=(shown := figures(scores)),
        has_slots=assessment.headline in shown,
        coverage=assessment.coverage(),
        threshold_rows=table_rows(scores.get("thresholds", ())),
        listed=listed,
        threshold=assessment.threshold,
        hues={label: round(137.5 * place) % 360 for place, label in enumerate(scores.get("labels", ()))},
        confusions=assessment.confusions().most_common(),
        pairs=_confused_pairs(scores.get("intent_confusions", [])),
        first_suspects=worth_checking(scores),
        curves={name: reliability(outcomes) for name, outcomes in curves.items() if outcomes},
        errors=errors,
        filters=sorted({label for error in errors for label in error["labels"]}),
    )


def _confused_pairs(confusions: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Both directions of each pair together, the most confused first."""
    pairs = defaultdict(list)
    for one in confusions:
        pairs[frozenset((one["gold"], one["predicted"]))].append(one)
    return sorted(pairs.values(), key=lambda ways: -sum(one["count"] for one in ways))


def _error(outcome: Outcome) -> dict[str, Any]:
    predicted = outcome.predicted if outcome.is_annotated else {}
    wrong = outcome.gold ^ predicted.keys()
    doubted = [predicted[span] for span in predicted.keys() - outcome.gold]
    doubted += [outcome.intent_score] if outcome.intent_is_wrong else []
    intents = {outcome.intent, outcome.utterance.intent} if outcome.intent_is_wrong else set()
    if outcome.actions:
        doubted, names = _wrong_actions(outcome.actions)
        intents |= names
    return {
        "confidence": max(doubted, default=-1.0),  # a mere omission has no score, and comes last
        "labels": sorted({span.label for span in wrong} | {intent for intent in intents if intent}),
        "gold": _pieces(outcome, dict.fromkeys(outcome.gold), wrong),
        "predicted": _pieces(outcome, {**predicted}, wrong),
        "outcome": outcome,
    }


def _wrong_actions(actions: Actions) -> tuple[list[float], set[str]]:
    """The scores of those that were not asked for, and the names of these and of those that were missed."""
    spurious = [one for one, mark in zip(actions.found, actions.marks(), strict=True) if not mark]
    missed = [one for one in actions.wanted if not any(map(one.is_like, actions.found))]
    return [one.score for one in spurious], {one.name for one in (*spurious, *missed)}


def _pieces(outcome: Outcome, spans: dict[Span, float | None], wrong: set[Span]) -> list[dict[str, Any]]:
    (text, _, offsets), pieces, done = outcome.utterance.sentence(), list[dict[str, Any]](), 0
    for span in sorted(spans):
        start, end = offsets[span.start][0], offsets[span.end - 1][1]
        pieces.append({"text": text[done:start]})
        pieces.append(
            {
                "text": text[start:end],
                "label": span.label,
                "score": spans[span],
                "wrong": span in wrong,
                "direction": _last_direction(text[:end]),
            }
        )
        done = end
    return [*pieces, {"text": text[done:]}]


def _last_direction(text: str) -> str:
    """It is given again after a slot's label, so that the label does not turn the text around it."""
    return next((_DIRECTIONS[kind] for kind in map(unicodedata.bidirectional, text[::-1]) if kind in _DIRECTIONS), "")
