"""One self-contained HTML page on where a model fails."""

from pathlib import Path
from typing import Any

from jinja2 import Environment

from hf_slu.evaluation.assessment import Assessment
from hf_slu.evaluation.outcomes import Outcome
from hf_slu.evaluation.statistics import reliability
from hf_slu.text.labels import Span

_TEMPLATE = Path(__file__).with_name("report_template.html")
_CONFUSIONS_SHOWN = 12


def html_report(assessment: Assessment, scores: dict[str, Any], title: str) -> str:
    errors = sorted(
        (_error(outcome) for outcome in assessment.outcomes if not outcome.is_right),
        key=lambda error: -error["confidence"],
    )
    curves = {
        "slots" if assessment.has_spans else "tags": assessment.slot_confidences(),
        "intents": assessment.intent_confidences(),
    }
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        _TEMPLATE.read_text(encoding="utf-8")
    )
    return template.render(
        title=title,
        scores=scores,
        figures={name: value for name, value in scores.items() if isinstance(value, float)},
        hues={label: round(137.5 * place) % 360 for place, label in enumerate(scores["labels"])},
        confusions=assessment.confusions().most_common(_CONFUSIONS_SHOWN),
        curves={name: reliability(outcomes) for name, outcomes in curves.items() if outcomes},
        errors=errors,
        filters=sorted({label for error in errors for label in error["labels"]}),
    )


def _error(outcome: Outcome) -> dict[str, Any]:
    wrong = outcome.gold ^ outcome.predicted.keys()
    doubted = [outcome.predicted[span] for span in outcome.predicted.keys() - outcome.gold]
    doubted += [outcome.intent_score] if outcome.intent_is_wrong else []
    intents = {outcome.intent, outcome.utterance.intent} if outcome.intent_is_wrong else set()
    return {
        "confidence": max(doubted, default=-1.0),  # a mere omission has no score, and comes last
        "labels": sorted({span.label for span in wrong} | {intent for intent in intents if intent}),
        "gold": _pieces(outcome, dict.fromkeys(outcome.gold), wrong),
        "predicted": _pieces(outcome, {**outcome.predicted}, wrong),
        "outcome": outcome,
    }


def _pieces(outcome: Outcome, spans: dict[Span, float | None], wrong: set[Span]) -> list[dict[str, Any]]:
    tokens, pieces, done = outcome.utterance.tokens, list[dict[str, Any]](), 0
    for span in sorted(spans):
        pieces.append({"text": " ".join(tokens[done : span.start])})
        pieces.append(
            {
                "text": outcome.utterance.words_of(span),
                "label": span.label,
                "score": spans[span],
                "wrong": span in wrong,
            }
        )
        done = span.end
    return [*pieces, {"text": " ".join(tokens[done:])}]
