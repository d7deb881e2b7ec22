"""Liu and Lane's recurrence and beam in numpy. `label_feedback.py` and `label_lm.py` define them."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from hf_slu.runtime.beams import START, State, beam_search, log_softmax
from hf_slu.runtime.chain_decoding import backward_scores
from hf_slu.tagging.backend import FEWEST_BEAMS_FOR_SCORES
from hf_slu.text.arrays import Floats, Ints
from hf_slu.text.labels import IGNORED


class Recurrence:
    def __init__(self, tables: Mapping[str, Floats]) -> None:
        self._recurrent, self._jordan = tables.get("rnn.recurrent"), tables.get("rnn.jordan")
        self._output, self._bias = tables["rnn.output"], tables["rnn.output_bias"]
        self.feedback_table = tables.get("rnn.feedback")

    def step(self, inputs: Floats, hidden: Floats | None) -> Floats:
        if hidden is not None and self._recurrent is not None:
            inputs = inputs + _product(hidden, self._recurrent)
        if hidden is not None and self._jordan is not None:
            inputs = inputs + _product(np.exp(log_softmax(self.scores(hidden))), self._jordan)
        return np.asarray(0.5 + 0.5 * np.tanh(0.5 * inputs))  # the sigmoid, in a form that cannot overflow

    def scores(self, hidden: Floats) -> Floats:
        return _product(hidden, self._output) + self._bias

    def __call__(self, inputs: Floats) -> Floats:
        """Label scores for every word, where no labels are fed back."""
        states, hidden = np.empty_like(inputs), None
        for t in range(inputs.shape[1]):
            states[:, t] = hidden = self.step(inputs[:, t], hidden)
        return self.scores(states)


def _product(vectors: Floats, matrix: Floats) -> Floats:
    """As one product, where `@` would take each sentence by itself."""
    return np.asarray(vectors.reshape(-1, len(matrix)) @ matrix).reshape(*vectors.shape[:-1], -1)


class BeamDecoder:
    def __init__(self, tables: Mapping[str, Any], config: Any, recurrence: Recurrence) -> None:
        self._tables, self._config, self._recurrence = tables, config, recurrence
        self._penalties, self._language_model = tables["beam.penalties"], tables.get("lm.scores")

    def decode(
        self, features: Floats, lengths: Ints, bias: Floats | None, num_beams: int | None, num_paths: int
    ) -> "Beam":
        search = cache(partial(self._search, features, lengths, bias))
        return Beam(search, max(num_paths, num_beams or self._config.num_beams), self._config.slot_temperature)

    def _search(self, features: Floats, lengths: Ints, bias: Floats | None, width: int) -> tuple[Ints, Floats]:
        recurrence, table, rows = self._recurrence, self._recurrence.feedback_table, np.arange(len(features))[:, None]
        words = np.zeros((*features.shape[:2], self._penalties.shape[1]), np.float32)
        words += 0 if bias is None else bias
        completions = ahead = None
        if bias is not None and bias.shape[1] > 1:
            unpadded = np.where(np.arange(len(bias[0]))[:, None, None] < lengths[:, None], bias.swapaxes(0, 1), 0)
            ahead = backward_scores(unpadded, self._penalties[:START], np.maximum)
        if table is None:  # the network's scores do not depend on the path, so they are computed once
            words += log_softmax(recurrence(features))
            completions = None if self._language_model is None else self._best_completions(words, lengths)

        def expand(t: int, previous: Ints, state: State) -> tuple[Floats, State, Floats | None]:
            earlier, hidden = state[0], state[1:]
            scores = words[:, t, None] + self._penalties[previous]
            if table is not None:
                hidden = (recurrence.step(features[:, t, None] + table[previous], hidden[0] if t else None),)
                scores += log_softmax(recurrence.scores(hidden[0]))
            if self._language_model is not None:
                scores += self._language_model[earlier, previous]
            if completions is not None:
                return scores, (previous, *hidden), completions[rows, t, previous]
            return scores, (previous, *hidden), None if ahead is None else ahead[t, :, None]

        return beam_search(expand, (np.full_like(rows, START),), lengths, features.shape[1], width)

    def _best_completions(self, emissions: Floats, lengths: Ints) -> Floats:
        """Viterbi's scores of all that follows each word, given its label and the one before."""
        batch, length, num_labels = emissions.shape
        backoff, bigrams, seen = (self._tables[f"lm.{name}"] for name in ("backoff", "bigrams", "seen"))
        first, second, third = seen[:, seen[1] < num_labels]
        best = np.zeros((batch, length, num_labels + 1, num_labels), np.float32)
        for t in reversed(range(1, length)):
            ahead = best[:, t, :num_labels] + emissions[:, t, None] + self._penalties[:num_labels]  # [second, third]
            best[:, t - 1] = backoff[:, :num_labels] + (ahead + bigrams[:num_labels]).max(2)[:, None]
            through_seen = self._tables["lm.scores"][first, second, third] + ahead[:, second, third]
            np.maximum.at(best[:, t - 1], (np.arange(batch)[:, None], first, second), through_seen)
            best[lengths <= t, t - 1] = 0
        return best


class Beam:
    """The paths of a beam as a distribution: their probabilities, rescaled to sum to one."""

    def __init__(self, search: Callable[[int], tuple[Ints, Floats]], width: int, temperature: float) -> None:
        self._search, self._width, self._temperature = search, width, temperature

    def at_temperature(self, temperature: float) -> "Beam":
        return Beam(self._search, self._width, self._temperature * temperature)

    def best(self) -> Ints:
        return self._search(self._width)[0][:, 0]

    def top_k(self, k: int) -> tuple[Ints, Floats]:
        labels, log_probabilities = self._paths
        return labels[:, :k], log_probabilities[:, :k]

    def span_probabilities(self, spans: Ints) -> Floats:
        labels, log_probabilities = self._paths
        padded, probabilities = (
            np.pad(labels, ((0, 0), (0, 0), (0, 1)), constant_values=IGNORED),
            np.exp(log_probabilities),
        )

        @cache  # alternatives share most of their spans
        def probability(row: int, start: int, end: int, first: int, inside: int) -> float:
            paths = padded[row]
            holds = (
                (paths[:, start] == first) & (paths[:, start + 1 : end] == inside).all(1) & (paths[:, end] != inside)
            )
            return min(1.0, float(probabilities[row] @ holds))

        return np.array([probability(*span) for span in spans.tolist()])

    @cached_property
    def _paths(self) -> tuple[Ints, Floats]:
        labels, scores = self._search(max(self._width, FEWEST_BEAMS_FOR_SCORES))
        return labels, log_softmax(scores / self._temperature)
