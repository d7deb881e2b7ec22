"""Command spans from small paths and marginals, with no network."""

import numpy as np
import pytest

from hf_slu.assistant.intents.command_spans import (
    COMMAND_LABELS,
    CommandSpan,
    find_command_spans,
    pooled,
    retraction_probability,
    summary,
)
from hf_slu.core.text.labels import IGNORED


def spans(*words):
    """Of one text. Each word is its marginals by label, the best first; or only a label, which is then certain."""
    words = [{word: 1} if isinstance(word, str) else word for word in words]
    path = [*(COMMAND_LABELS.index(next(iter(word))) for word in words), IGNORED]
    marginals = [[word.get(label, 0.0) for label in COMMAND_LABELS] for word in [*words, {"B-do": 1}]]
    return find_command_spans(np.array([path]), np.array([marginals]))


def test_each_span_has_its_kind_and_only_a_void_one_is_no_request():
    assert spans("B-do", "I-do", "O", "B-again", "B-void", "I-void") == [
        CommandSpan(0, 0, 2, "do", 1, 1),
        CommandSpan(0, 3, 4, "again", 1, 1),
        CommandSpan(0, 4, 6, "void", 0, 1),
    ]


def test_the_request_probability_weighs_void_against_do_and_leaves_out_the_outside():
    [span] = spans({"B-do": 0.75, "B-void": 0.25}, {"I-do": 0.375, "I-void": 0.125, "O": 0.5})
    assert span.request_probability == pytest.approx(0.75)


def test_a_boundary_that_was_nearly_found_lowers_the_confidence_of_every_span():
    first, second = spans("B-do", {"I-do": 0.6, "B-do": 0.4}, "B-do")
    assert first.structure_confidence == second.structure_confidence == pytest.approx(0.8)


def test_a_text_with_no_span_is_one_that_is_no_request():
    assert [span[:5] for span in spans("O", "O")] == [(0, 0, 2, "void", 0)]
    assert [span[:4] for span in spans()] == [(0, 0, 0, "void")]


def test_a_value_is_retracted_by_the_mean_logit_of_its_words():
    assert retraction_probability(np.array([2 * np.log(3), 0])) == pytest.approx(0.75)
    assert retraction_probability(np.array([-1e6])) == retraction_probability(np.zeros(0)) == 0


def test_a_command_pools_only_its_words():
    logits = np.array([[[9.0, 9], [1, 2], [3, 6]]])
    assert pooled(logits, 0, [1, 2]).tolist() == [2, 4]
    assert pooled(logits, 0, []).tolist() == [0, 0]


def test_a_summary_is_a_mean_over_tokens_with_the_special_ones_only_for_a_lone_command():
    sums = np.array([[[10.0, 20, 2], [6, 12, 3], [99, 99, 1]]])  # the special tokens, and two words
    assert summary(sums, 0, [0], is_alone=False).tolist() == [[2], [4]]
    assert summary(sums, 0, [0], is_alone=True).tolist() == [[3.2], [6.4]]
