"""One self-contained HTML page on where a model fails."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment

from hf_slu.assistant.evaluation.actions import actions_text
from hf_slu.assistant.evaluation.assessment import Assessment
from hf_slu.assistant.evaluation.coverage import table_rows
from hf_slu.assistant.evaluation.intent_scores import IntentConfusion
from hf_slu.assistant.evaluation.outcomes import Outcome
from hf_slu.assistant.evaluation.suspects import num_worth_checking
from hf_slu.core.metrics.provenance import figures
from hf_slu.core.metrics.scores import Scores
from hf_slu.core.metrics.statistics import reliability
from hf_slu.core.text.labels import Span

_TEMPLATE = Path(__file__).with_name("report_template.html")
_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}  # by Unicode's bidirectional class
_GOLDEN_ANGLE = 137.5  # hues that are this many degrees apart stay distinct, however many labels there are
_OMISSION = -1.0  # the confidence of an error with no wrong prediction, which so comes last


class _Piece(NamedTuple):
    """A part of a sentence, which is a slot if it has a label."""

    text: str
    label: str | None = None
    score: float | None = None
    is_wrong: bool = False
    direction: str = ""


class _Error(NamedTuple):
    """A text that is not wholly right, as the page shows it."""

    outcome: Outcome
    confidence: float  # the highest score among its wrong predictions
    labels: list[str]  # the slot labels, intents and tools that are at fault, for the page's filter
    gold: list[_Piece]
    predicted: list[_Piece]


def html_report(assessment: Assessment, scores: Scores, title: str) -> str:
    """The page for an assessment and its scores. Users' text in it is escaped."""
    errors = [_error(outcome) for outcome in assessment.outcomes if not outcome.is_right]
    errors.sort(key=lambda error: -error.confidence)
    confidences = {
        "slots" if assessment.has_spans else "tags": assessment.slot_confidences(),
        "intents": assessment.intent_confidences(),
        f"{assessment.action_kind}s": assessment.action_confidences(),
    }
    headline = figures(scores)
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    return template.render(
        title=title,
        scores=scores,
        figures=headline,
        has_slots=assessment.tagging_metric in headline,
        coverage=assessment.coverage(),
        threshold_rows=table_rows(scores.get("thresholds", ())),
        threshold=assessment.automatic_threshold,
        actions_text=actions_text,
        hues={label: round(_GOLDEN_ANGLE * index) % 360 for index, label in enumerate(scores.get("labels", ()))},
        confusions=assessment.slot_confusions().most_common(),
        pairs=_confused_pairs(scores.get("intent_confusions", [])),
        first_suspects=num_worth_checking(scores),
        curves={name: reliability(predictions) for name, predictions in confidences.items() if predictions},
        errors=errors,
        filters=sorted({label for error in errors for label in error.labels}),
    )


def _confused_pairs(confusions: Sequence[IntentConfusion]) -> list[list[IntentConfusion]]:
    """Both directions of each pair of intents together, the most confused pair first."""
    by_pair = defaultdict(list)
    for confusion in confusions:
        by_pair[frozenset((confusion["gold"], confusion["predicted"]))].append(confusion)
    return sorted(by_pair.values(), key=lambda pair: -sum(confusion["count"] for confusion in pair))


def _error(outcome: Outcome) -> _Error:
    predicted = outcome.predicted if outcome.is_annotated else {}
    wrong_spans = outcome.gold ^ predicted.keys()
    labels = {span.label for span in wrong_spans}
    wrong_scores = [score for span, score in predicted.items() if span in wrong_spans]
    if outcome.intent_is_wrong:
        wrong_scores.append(outcome.intent_score)
        labels.update(filter(None, (outcome.intent, outcome.utterance.intent)))
    if actions := outcome.actions:
        spurious = actions.spurious()
        missed = [gold for gold in actions.gold if not any(map(gold.matches, actions.accepted))]
        wrong_scores = [action.score for action in spurious]  # what would be done matters, and not its parts
        labels.update(action.name for action in (*spurious, *missed) if action.name)
    return _Error(
        outcome,
        confidence=max(wrong_scores, default=_OMISSION),
        labels=sorted(labels),
        gold=_pieces(outcome, dict.fromkeys(outcome.gold), wrong_spans),
        predicted=_pieces(outcome, predicted, wrong_spans),
    )


def _pieces(outcome: Outcome, scores: Mapping[Span, float | None], wrong_spans: set[Span]) -> list[_Piece]:
    """The sentence, cut into the spans that `scores` has and the text between them."""
    text, _, offsets = outcome.utterance.sentence()
    pieces = []
    position = 0
    for span in sorted(scores):
        start = offsets[span.start][0]
        end = offsets[span.end - 1][1]
        pieces.append(_Piece(text[position:start]))
        pieces.append(_Piece(text[start:end], span.label, scores[span], span in wrong_spans, _direction(text[:end])))
        position = end
    return [*pieces, _Piece(text[position:])]


def _direction(text: str) -> str:
    """The writing direction at the end of a text. The page restores it after a slot's label, which is left to right."""
    for character in reversed(text):
        if direction := _DIRECTIONS.get(unicodedata.bidirectional(character)):
            return direction
    return ""
