"""The numpy CRF against every path, at scales that need each of its ways of summing."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_slu.assistant.runtime.crf_decoding import CrfDecoder
from hf_slu.core.text.labels import LabelScheme, spans_of

SCHEME = LabelScheme(["O", "B-a", "I-a"])


def every_path(emissions, transitions):
    paths = list(itertools.product(range(3), repeat=len(emissions)))
    scores = np.array(
        [
            sum(transitions[step] for step in itertools.pairwise((3, *path, 3)))
            + sum(emissions[range(len(path)), path])
            for path in paths
        ]
    )
    return paths, scores - np.logaddexp.reduce(scores)


@given(st.integers(0, 9999), st.lists(st.integers(0, 5), min_size=1, max_size=3), st.sampled_from([0.5, 4, 60, 900]))
def test_paths_and_span_probabilities_are_those_of_enumeration(seed, lengths, scale):
    dice = np.random.default_rng(seed)
    emissions, transitions = scale * dice.normal(size=(len(lengths), max(1, *lengths), 3)), dice.normal(size=(4, 4))
    transitions *= scale
    transitions[[0, 3], 2], transitions[3, 3] = -np.inf, 0
    distribution = CrfDecoder(transitions, 4.0, None).decode(emissions, np.array(lengths), None).at_temperature(0.25)
    (top, log_probabilities), best = distribution.top_k(4), distribution.best()
    for row, length in enumerate(lengths):
        paths, expected = every_path(emissions[row, :length], transitions)
        assert best[row].tolist() == [*paths[expected.argmax()], *[-100] * (best.shape[1] - length)]
        assert top[row, 0].tolist() == best[row].tolist()
        assert log_probabilities[row, : len(paths)] == pytest.approx(np.sort(expected)[::-1][:4], abs=1e-5)
        for start, end in itertools.combinations(range(length + 1), 2):
            holds = [(start, end, "a") in spans_of([SCHEME.labels[at] for at in path]) for path in paths]
            found = distribution.span_probabilities(np.array([[row, start, end, 1, 2]]))
            assert found[0] == pytest.approx(np.exp(expected) @ holds, abs=1e-5)


def test_the_best_path_may_be_made_of_labels_that_are_each_unlikely():
    transitions = np.zeros((5, 5))
    transitions[0, 1:4] = transitions[1:4, 0] = -np.inf
    emissions = np.tile([0.1, 0, 0, 0], (1, 8, 1))  # one path of zeros, against 3 ** 8 that are a little worse
    assert CrfDecoder(transitions, 1.0, None).decode(emissions, np.array([8]), None).best().tolist() == [[0] * 8]


def test_a_long_sentence_neither_overflows_nor_underflows():
    distribution = CrfDecoder(np.zeros((4, 4)), 1.0, None).decode(np.full((1, 2000, 3), -3.0), np.array([2000]), None)
    assert distribution.top_k(1)[1][0, 0] == pytest.approx(-2000 * np.log(3))
    assert distribution.span_probabilities(np.array([[0, 1000, 1001, 1, -1]]))[0] == pytest.approx(1 / 3)
