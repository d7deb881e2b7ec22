import itertools

import numpy as np
import pytest
import seqeval.metrics
from hypothesis import given
from hypothesis import strategies as st
from seqeval.scheme import IOB2

from hf_slu import IntentAccuracy, TaggingMetric
from hf_slu.core.metrics.scores import joint_scores
from hf_slu.core.metrics.statistics import (
    auroc,
    bootstrap_interval,
    calibration_error,
    paired_p_value,
    proportion_interval,
)

tag = st.sampled_from(["O", "B-a", "I-a", "B-b-c", "I-b-c"])


@given(st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=6), min_size=1, max_size=4), st.booleans())
def test_span_scores_are_seqevals(sentences, strict):
    predictions, references = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    scores = TaggingMetric().compute(predictions=predictions, references=references, strict=strict)
    options = {"zero_division": 0, **({"mode": "strict", "scheme": IOB2} if strict else {})}
    for name in ("f1", "precision", "recall"):
        assert scores[f"slot_{name}"] == pytest.approx(
            getattr(seqeval.metrics, f"{name}_score")(references, predictions, **options)
        )
    assert scores["mode"] == ("strict" if strict else "conlleval")


def test_plain_tags_are_compared_whole():
    scores = TaggingMetric().compute(
        predictions=[["PST", "PER", "APX", "NIL"]], references=[["IST", "GPE", "UNK", "NIL"]]
    )
    assert "slot_f1" not in scores
    assert (scores["tag_accuracy"], scores["meta_tag_accuracy"], scores["sentence_accuracy"]) == (0.25, 0.5, 0)
    assert scores["labels"]["IST"] == {"precision": 0, "recall": 0, "f1": 0, "support": 1}


def test_joined_intents_are_scored_whole():
    assert IntentAccuracy().compute(predictions=["a", "a"], references=["a#b", "a"]) == {"intent_accuracy": 0.5}


def test_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match="Sentence 0 has 1 predicted tags for 2"):
        TaggingMetric().compute(predictions=[["O"]], references=[["O", "O"]])


def test_calibration_error_weighs_each_bin_by_its_size():
    assert calibration_error([(0.95, True), (0.95, False), (1.0, True), (0.2, False)]) == pytest.approx((0.9 + 0.2) / 4)


def test_the_bootstrap_interval_of_a_proportion_is_the_binomial_one():
    assert bootstrap_interval(np.array([[1, 1]] * 800 + [[0, 1]] * 200)) == pytest.approx([0.775, 0.825], abs=0.004)


def test_the_paired_test_equals_enumeration_of_all_swaps():
    first, second = (
        np.array([[2, 2], [4, 4], [2, 3], [2, 2], [0, 1], [2, 2]]),
        np.array([[0, 2], [2, 4], [2, 2], [0, 1], [0, 2], [0, 2]]),
    )

    def gap(swaps):
        a, b = (np.where(np.array(swaps)[:, None], *pair).sum(0) for pair in ((second, first), (first, second)))
        return abs(a[0] / a[1] - b[0] / b[1])

    exact = np.mean([gap(swaps) >= gap([False] * 6) - 1e-12 for swaps in itertools.product([False, True], repeat=6)])
    assert paired_p_value(first, second) == pytest.approx(exact, abs=0.015)
    assert paired_p_value(first, first) == 1


def test_a_sentence_needs_its_intent_only_where_the_data_has_one():
    tags = [["B-x"]] * 3
    scores = joint_scores(tags, tags, predicted_intents=["a", "a", "a"], gold_intents=["a", "b", None])
    assert (scores["intent_accuracy"], scores["sentence_accuracy"]) == pytest.approx((1 / 2, 2 / 3))
    assert "intent_accuracy" not in joint_scores(tags, tags, [None] * 3, ["a"] * 3)


def test_a_tie_counts_for_half_in_the_auroc():
    assert auroc([0.9, 0.5], [0.5, 0.1]) == 0.875


def test_wilsons_interval_stays_wide_where_few_texts_are_all_right():
    assert proportion_interval(5, 5) == pytest.approx([0.5655, 1], abs=1e-4)
