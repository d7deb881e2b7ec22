"""What a caller gets at each threshold: how many texts are answered, and how many of those answers are wholly right.

The table of `evaluate` and the report's table, curve and slider all show the rows of `coverage`.
"""

from collections.abc import Sequence
from typing import NamedTuple, NotRequired, TypedDict

from hf_slu.assistant.evaluation.actions import Actions
from hf_slu.assistant.evaluation.outcomes import Outcome
from hf_slu.assistant.tagging.batch_intents import LEAST_REQUEST_PROBABILITY
from hf_slu.core.results import Result

_THRESHOLDS = [step / 100 for step in range(100)]
_TABLE_THRESHOLDS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96)  # few enough to read at a glance
_TARGET_PRECISION = 0.95  # the 95 of `answered_at_95`


class Coverage(TypedDict):
    """One threshold's figures. A Tagger and `POST /tag` leave out each action below it, and return the others."""

    threshold: float
    answered: float  # the share of texts that get at least one action
    right: float  # the share of answered texts that get exactly the actions that they ask for
    # For calls, the same on the chat route under `--when_unsure error`, which makes all of a text's calls or none.
    chat_answered: NotRequired[float]
    chat_right: NotRequired[float | None]  # None if it answers no text


class _Answer(NamedTuple):
    """A text is given this answer at thresholds up to `lowest_score`, unless it has a fuller one that passes too."""

    lowest_score: float
    is_right: bool


def coverage(outcomes: Sequence[Outcome], automatic_threshold: float | None = None) -> list[Coverage]:
    """A row for each threshold at which any text is answered, from the lowest threshold to the highest.

    The answers are commands or calls where the outcomes have them, and intents otherwise.

    Args:
        outcomes: Of a Tagger that applied no threshold.
        automatic_threshold: It gets a row too, though it may lie between two hundredths.
    """
    with_actions = [(outcome.actions, outcome.result) for outcome in outcomes if outcome.actions]
    tagger_answers = [_tagger_answers(actions) for actions, _ in with_actions] or _intent_answers(outcomes)
    chat_answers = [_chat_answers(actions, result) for actions, result in with_actions if "calls" in result]
    rows = []
    for threshold in sorted({*_THRESHOLDS, automatic_threshold or 0.0}):
        answered, right = _shares(tagger_answers, threshold)
        if right is None:
            break
        row = Coverage(threshold=threshold, answered=answered, right=right)
        if chat_answers:
            row["chat_answered"], row["chat_right"] = _shares(chat_answers, threshold)
        rows.append(row)
    return rows


def table_rows(rows: Sequence[Coverage]) -> list[Coverage]:
    """The few rows that a table shows."""
    return [row for row in rows if row["threshold"] in _TABLE_THRESHOLDS]


def answered_at_95(rows: Sequence[Coverage]) -> float:
    """The largest share of texts that any threshold answers with at least 95% of the answers right."""
    return max((row["answered"] for row in rows if row["right"] >= _TARGET_PRECISION), default=0.0)


def _shares(answers_by_text: Sequence[list[_Answer]], threshold: float) -> tuple[float, float | None]:
    """The share of texts that are answered, and the share of those that are right."""
    verdicts = []
    for answers in answers_by_text:
        passing = [answer for answer in answers if answer.lowest_score >= threshold]
        if passing:
            verdicts.append(min(passing).is_right)
    if not verdicts:
        return 0.0, None
    return len(verdicts) / len(answers_by_text), sum(verdicts) / len(verdicts)


def _tagger_answers(actions: Actions) -> list[_Answer]:
    """As the threshold rises, a text loses its actions one by one, and what is left is still an answer."""
    return [_Answer(action.score, actions.at_threshold(action.score).is_right) for action in actions.predicted]


def _chat_answers(actions: Actions, result: Result) -> list[_Answer]:
    """The chat route makes calls only if every command is a request and has a complete call."""
    calls = result["calls"]
    commands = result["commands"]
    has_non_request = len(commands) > 1 and any(
        command["intent"]["score"] < LEAST_REQUEST_PROBABILITY for command in commands
    )
    if not calls or len(calls) < len(commands) or has_non_request or any(call["missing"] for call in calls):
        return []
    return [min(_tagger_answers(actions))]


def _intent_answers(outcomes: Sequence[Outcome]) -> list[list[_Answer]]:
    return [
        [_Answer(outcome.intent_score, not outcome.intent_is_wrong)]
        for outcome in outcomes
        if outcome.intent is not None and outcome.utterance.intent is not None
    ]
