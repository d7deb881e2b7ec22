"""What is answered at each threshold, on made-up results."""

from tiny import call

from hf_slu.assistant.evaluation.actions import call_actions
from hf_slu.assistant.evaluation.coverage import answered_at_95, coverage
from hf_slu.assistant.evaluation.outcomes import Outcome
from hf_slu.core.data.utterance import Call, Utterance


def calls_outcome(gold_names, scores, missing=(), num_commands=None):
    """A text that asks for the tools in `gold_names`, and gets a call for each name in `scores`."""
    utterance = Utterance("", [], [], calls=tuple(Call(name, {}) for name in gold_names))
    calls = [{**call(name), "score": score, "missing": list(missing)} for name, score in scores.items()]
    result = {"calls": calls, "commands": [{"intent": {"score": 0.9}}] * (num_commands or len(calls))}
    return Outcome(utterance, [], set(), {}, None, 0.0, result, None, call_actions(utterance, result, {}))


def intent_outcome(gold, predicted, score):
    return Outcome(Utterance("", [], [], gold), [], set(), {}, predicted, score, {}, None)


def figures_at(threshold, *outcomes):
    (row,) = (row for row in coverage(outcomes) if row["threshold"] == threshold)
    return row["answered"], row["right"], row["chat_answered"], row["chat_right"]


def test_a_text_that_loses_a_wanted_call_is_answered_wrongly_but_not_in_chat():
    outcome = calls_outcome("ab", {"a": 0.9, "b": 0.6})
    assert figures_at(0.6, outcome) == (1, 1, 1, 1)
    assert figures_at(0.61, outcome) == (1, 0, 0, None)
    assert coverage([outcome])[-1]["threshold"] == 0.9


def test_a_text_that_loses_a_spurious_call_becomes_right():
    outcomes = [calls_outcome("a", {"a": 0.9, "b": 0.6}), calls_outcome("", {})]
    assert figures_at(0.5, *outcomes) == (0.5, 0, 0.5, 0)
    assert figures_at(0.7, *outcomes) == (0.5, 1, 0, None)
    assert answered_at_95(coverage(outcomes)) == 0.5


def test_chat_answers_no_text_with_an_incomplete_call_or_a_command_without_one():
    assert figures_at(0, calls_outcome("a", {"a": 0.9}, missing=["room"])) == (1, 1, 0, None)
    assert figures_at(0, calls_outcome("a", {"a": 0.9}, num_commands=2)) == (1, 1, 0, None)


def test_intents_have_rows_too_and_one_is_at_the_automatic_threshold():
    outcomes = [intent_outcome("a", "a", 0.597), intent_outcome("a", "b", 0.595), intent_outcome(None, "a", 0.9)]
    assert coverage(outcomes, 0.596)[-2:] == [
        {"threshold": 0.59, "answered": 1, "right": 0.5},
        {"threshold": 0.596, "answered": 0.5, "right": 1},
    ]
