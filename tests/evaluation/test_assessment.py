"""The figures, comparisons and suspects that follow from made-up outcomes."""

import pytest
from evaluation.made_up import command, outcome, slot, utterance

from hf_slu.assistant.evaluation.actions import Action, Actions
from hf_slu.assistant.evaluation.assessment import NO_SLOT, Assessment
from hf_slu.assistant.evaluation.comparison import compare
from hf_slu.assistant.evaluation.outcomes import REFUSED, answer_text, top_score
from hf_slu.assistant.evaluation.suspects import suspects
from hf_slu.core.data.utterance import Call, Command, Slot
from hf_slu.core.text.labels import Span

TO_OSLO = utterance("to oslo", "O B-to", "fly")
FROM_LIMA = utterance("from lima", "O B-from", "fly")
HELLO = utterance("hello", intent="greet")
GREET = Action("greet", {})


def assessment(*outcomes, **fields):
    return Assessment(list(outcomes), list(outcomes), has_spans=True, **fields)


def off_topic(text, score):
    return {"text": text, **command("greet", score=score)}


def ranking(**scores):
    return [{"label": label, "score": score} for label, score in scores.items()]


@pytest.mark.parametrize(
    ("tags", "intent", "is_right"),
    [("O B-to", "fly", True), ("O B-to", None, True), ("O B-from", "fly", False), ("O B-to", REFUSED, False)],
)
def test_a_text_needs_its_tags_and_its_intent_if_the_model_has_any(tags, intent, is_right):
    assert outcome(TO_OSLO, tags, intent).is_right == is_right


def test_an_answer_is_what_passes_the_threshold():
    commands = [command("fly", slot("to", "oslo", "OSL")), command("greet", score=0.4), command(None, score=0.1)]
    result = {"commands": commands}
    answers = [answer_text(result, threshold) for threshold in (0, 0.5, 0.95)]
    assert answers == ['fly(to=["OSL"]), greet()', 'fly(to=["OSL"])', "nothing"]
    assert (top_score(result), top_score({"commands": commands, "calls": []})) == (0.9, 0)


def test_a_refusal_is_an_error_and_no_intent_of_its_own():
    outcomes = outcome(TO_OSLO, "O B-to", "fly"), outcome(FROM_LIMA, "O B-to", "fly"), outcome(HELLO, intent=REFUSED)
    scores = assessment(*outcomes).scores()
    figures = scores["slot_f1"], scores["intent_accuracy"], scores["sentence_accuracy"]
    assert figures == pytest.approx((1 / 2, 2 / 3, 1 / 3))
    assert list(scores["intents"]) == ["fly", "greet"]
    assert scores["intent_confusions"] == [{"gold": "greet", "predicted": REFUSED, "count": 1, "texts": ["hello"]}]
    assert scores["intent_calibration_error"] == pytest.approx(0.1)


def test_a_row_with_only_calls_says_nothing_of_slots():
    logged = utterance("hello bob", intent="greet", calls=(Call("greet", {}),))
    with_a_slot = outcome(logged, "O B-name", "greet", actions=Actions([GREET], [GREET]), calls=[], commands=[])
    scores = assessment(with_a_slot).scores()
    assert scores["call_accuracy"] == 1
    assert not {"slot_f1", "intent_accuracy", "labels"} & scores.keys()


def test_a_text_with_several_commands_has_no_one_intent():
    commands = Command(0, 2, "greet"), Command(3, 5, "greet")
    actions = Actions([GREET], [GREET])
    assert outcome(utterance("hi", commands=commands[:1]), actions=actions).has_one_intent
    assert not outcome(utterance("hi hi", commands=commands), actions=actions).has_one_intent


def test_slot_confusions_tell_a_wrong_label_and_a_wrong_edge_from_a_missed_and_a_spurious_slot():
    outcomes = outcome(TO_OSLO, "O B-from"), outcome(TO_OSLO, "B-to I-to"), outcome(FROM_LIMA, "B-day O")
    expected = [("to", "from"), ("to", "to"), ("from", NO_SLOT), (NO_SLOT, "day")]
    assert assessment(*outcomes).slot_confusions() == dict.fromkeys(expected, 1)


def test_values_are_scored_where_the_data_has_them_and_seen_slots_apart_from_new_ones():
    gold = utterance("to oslo", "O B-to", slots=[Slot(3, 7, "to", "OSL")])
    scores = assessment(
        outcome(gold, "O B-to", seen={Span(1, 2, "to")}, slots=[slot("to", "oslo", "OSL", start=3)]),
        outcome(gold, "O B-to", seen={Span(1, 2, "to")}, slots=[slot("to", "oslo", "LIM", start=3)]),
        outcome(FROM_LIMA, seen=set()),
    ).scores()
    assert scores["value_accuracy"] == 0.5
    assert (scores["values"]["seen"]["recall"], scores["values"]["unseen"]["recall"]) == (1, 0)


def test_off_topic_texts_are_scored_at_the_automatic_threshold():
    outcomes = outcome(HELLO, intent="greet", score=0.9), outcome(HELLO, intent="greet", score=0.4)
    others = [off_topic("qzx", 0.1), off_topic("printer", 0.6)]
    scores = assessment(*outcomes, off_topic=others, automatic_threshold=0.5).scores()["off_topic"]
    assert scores == {"texts": 2, "auroc": 0.75, "threshold": 0.5, "recall": 0.5, "answered_and_right": 0.5}


def test_a_comparison_names_the_texts_that_only_one_model_gets_right():
    always_to = assessment(outcome(TO_OSLO, "O B-to"), outcome(FROM_LIMA, "O B-to"), outcome(HELLO))
    always_from = assessment(outcome(TO_OSLO, "O B-from"), outcome(FROM_LIMA, "O B-from"), outcome(HELLO))
    comparison = compare(always_to, always_from)
    assert (comparison["only_this_right"], comparison["only_other_right"]) == (["to oslo"], ["from lima"])
    assert (comparison["metric"], comparison["worse"], len(comparison["changed"])) == ("slot_f1", [], 2)


def test_a_model_is_worse_if_it_refuses_fewer_off_topic_texts():
    bold, careful = (
        assessment(outcome(HELLO, intent="greet"), off_topic=[off_topic("qzx", score)], off_topic_threshold=0.5)
        for score in (0.6, 0.1)
    )
    assert (compare(bold, careful)["worse"], compare(careful, bold)["worse"]) == (["off-topic texts refused"], [])


def test_suspects_are_confident_disagreements_with_the_likeliest_mistake_first():
    found = suspects(
        [
            outcome(HELLO, intent="greet", intent_ranking=ranking(greet=0.6, fly=0.4)),
            outcome(utterance("to rome"), "O B-to", slot_score=0.8),
            outcome(utterance("to be"), "O B-to", slot_score=0.4),
            outcome(FROM_LIMA, "O B-to", slot_score=0.9),
            outcome(TO_OSLO),
            outcome(utterance("hi", intent="fly"), intent="greet", intent_ranking=ranking(greet=0.9, fly=0.1)),
        ]
    )
    assert [(suspect["text"], suspect["kind"]) for suspect in found] == [
        ("hi", "intent"),
        ("to rome", "slots"),
        ("from lima", "slots"),
    ]
    assert (found[0]["predicted_intent"], found[1]["predicted_slots"]) == ("greet", [{"label": "to", "text": "rome"}])
