"""Liu and Lane's recurrence and beam in numpy. `label_feedback_rnn.py` and `label_lm.py` define them."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from types import SimpleNamespace

import numpy as np

from hf_slu.assistant.runtime.beams import START, Expansion, State, beam_search, log_softmax
from hf_slu.assistant.runtime.crf_decoding import backward_scores
from hf_slu.core.tagging.backend import FEWEST_BEAMS_FOR_SCORES
from hf_slu.core.text.arrays import Floats, Ints
from hf_slu.core.text.labels import IGNORED


class Recurrence:
    """The recurrent layer and the output layer of a label-feedback RNN, from an export's `rnn.` tables."""

    def __init__(self, tables: Mapping[str, Floats]) -> None:
        self._hidden_to_hidden = tables.get("rnn.recurrent")  # (hidden, hidden), in an Elman network
        self._output_to_hidden = tables.get("rnn.jordan")  # (labels, hidden), in a Jordan network
        self._output = tables["rnn.output"]  # (hidden, labels)
        self._output_bias = tables["rnn.output_bias"]  # (labels,)
        self.feedback_table = tables.get("rnn.feedback")  # (labels + 1, hidden), what each previous label adds

    def step(self, inputs: Floats, hidden: Floats | None) -> Floats:
        """Return the next state, (..., hidden). The previous one is None at the first word."""
        if hidden is not None and self._hidden_to_hidden is not None:
            inputs = inputs + _product(hidden, self._hidden_to_hidden)
        if hidden is not None and self._output_to_hidden is not None:
            label_probabilities = np.exp(log_softmax(self.scores(hidden)))
            inputs = inputs + _product(label_probabilities, self._output_to_hidden)
        return np.asarray(0.5 + 0.5 * np.tanh(0.5 * inputs))  # the sigmoid, in a form that cannot overflow

    def scores(self, hidden: Floats) -> Floats:
        """Return the labels' scores, (..., labels)."""
        return _product(hidden, self._output) + self._output_bias

    def __call__(self, inputs: Floats) -> Floats:
        """Return the labels' scores at every word, (batch, words, labels), where no labels are fed back."""
        states = np.empty_like(inputs)
        hidden = None
        for t in range(inputs.shape[1]):
            hidden = self.step(inputs[:, t], hidden)
            states[:, t] = hidden
        return self.scores(states)


def _product(vectors: Floats, matrix: Floats) -> Floats:
    """Multiply in one matrix product, where `@` would take each sentence by itself."""
    return np.asarray(vectors.reshape(-1, len(matrix)) @ matrix).reshape(*vectors.shape[:-1], -1)


class BeamDecoder:
    """The beam search of a label-feedback RNN (Liu and Lane, section 3), with its label trigram model if it has one."""

    def __init__(self, tables: Mapping[str, np.ndarray], config: SimpleNamespace, recurrence: Recurrence) -> None:
        self._tables = tables
        self._config = config
        self._recurrence = recurrence
        self._penalties = tables["beam.penalties"]  # (labels + 1, labels), -inf for a forbidden transition
        self._trigram_scores = tables.get("lm.scores")  # (labels + 1, labels + 1, labels)

    def decode(
        self, features: Floats, lengths: Ints, bias: Floats | None, num_beams: int | None, num_paths: int
    ) -> "Beam":
        """`features` are (batch, words, hidden). The `bias`, (batch, words or 1, labels), is added to the scores."""
        search = cache(partial(self._search, features, lengths, bias))
        width = max(num_paths, num_beams or self._config.num_beams)
        return Beam(search, width, self._config.slot_temperature)

    def _search(self, features: Floats, lengths: Ints, bias: Floats | None, width: int) -> tuple[Ints, Floats]:
        recurrence = self._recurrence
        feedback_table = recurrence.feedback_table
        batch, length, _ = features.shape
        rows = np.arange(batch)[:, None]

        # These are the scores that do not depend on the path, so they are computed once.
        word_scores = np.zeros((batch, length, self._penalties.shape[1]), np.float32)
        bias_completions = None
        trigram_completions = None
        if bias is not None:
            word_scores += bias
            if bias.shape[1] > 1:
                bias_completions = self._best_bias_completions(bias, lengths)
        if feedback_table is None:
            word_scores += log_softmax(recurrence(features))
            if self._trigram_scores is not None:
                trigram_completions = self._best_trigram_completions(word_scores, lengths)

        def expand(t: int, previous_labels: Ints, state: State) -> Expansion:
            """The state is the label before the previous one, and then the hidden state if labels are fed back."""
            scores = word_scores[:, t, None] + self._penalties[previous_labels]  # (batch, beams, labels)
            next_state: State = (previous_labels,)
            if feedback_table is not None:
                inputs = features[:, t, None] + feedback_table[previous_labels]
                hidden = recurrence.step(inputs, state[1] if t > 0 else None)
                scores += log_softmax(recurrence.scores(hidden))
                next_state = (previous_labels, hidden)
            if self._trigram_scores is not None:
                scores += self._trigram_scores[state[0], previous_labels]
            if trigram_completions is not None:
                return scores, next_state, trigram_completions[rows, t, previous_labels]
            if bias_completions is not None:
                return scores, next_state, bias_completions[t, :, None]
            return scores, next_state, None

        return beam_search(expand, (np.full_like(rows, START),), lengths, length, width)

    def _best_bias_completions(self, bias: Floats, lengths: Ints) -> Floats:
        """Return the most bias that a valid path can collect after each word and label, (words, batch, labels)."""
        is_word = np.arange(bias.shape[1])[:, None, None] < lengths[:, None]  # (words, batch, 1)
        unpadded_bias = np.where(is_word, bias.swapaxes(0, 1), 0)
        return backward_scores(unpadded_bias, self._penalties[:START], np.maximum)

    def _best_trigram_completions(self, word_scores: Floats, lengths: Ints) -> Floats:
        """Return the best score of what follows each word, (batch, words, previous label or START, label).

        This is second-order Viterbi. An unseen trigram backs off to its bigram, so a word costs
        O(labels^2 + seen trigrams) instead of O(labels^3).
        """
        batch, length, num_labels = word_scores.shape
        backoff_scores = self._tables["lm.backoff"][:, :num_labels]  # [first, second]
        bigram_scores = self._tables["lm.bigrams"][:num_labels]  # [second, third]
        seen_trigrams = self._tables["lm.seen"]  # (3, trigrams)
        first, second, third = seen_trigrams[:, seen_trigrams[1] < num_labels]  # START is never the second here
        seen_scores = self._tables["lm.scores"][first, second, third]
        rows = np.arange(batch)[:, None]
        best = np.zeros((batch, length, num_labels + 1, num_labels), np.float32)
        for t in reversed(range(1, length)):
            ahead = best[:, t, :num_labels] + word_scores[:, t, None] + self._penalties[:num_labels]  # [second, third]
            best[:, t - 1] = backoff_scores + (ahead + bigram_scores).max(2)[:, None]
            np.maximum.at(best[:, t - 1], (rows, first, second), seen_scores + ahead[:, second, third])
            best[lengths <= t, t - 1] = 0
        return best


class Beam:
    """The paths of a beam as a distribution. Their probabilities are rescaled to sum to one.

    Args:
        search: A function from a beam's width to its paths and their scores.
        width: The width of the beam that gives the best path.
        temperature: The paths' scores are divided by it.
    """

    def __init__(self, search: Callable[[int], tuple[Ints, Floats]], width: int, temperature: float) -> None:
        self._search = search
        self._width = width
        self._temperature = temperature

    def at_temperature(self, temperature: float) -> "Beam":
        """Return the distribution that has every score divided by `temperature`."""
        return Beam(self._search, self._width, self._temperature * temperature)

    def best(self) -> Ints:
        """Return the best path, (batch, words), with -100 on padding."""
        labels, _ = self._search(self._width)
        return labels[:, 0]

    def top_k(self, k: int) -> tuple[Ints, Floats]:
        """Return the beam's k best paths, (batch, k, words), and their log-probabilities, (batch, k)."""
        labels, log_probabilities = self._paths
        return labels[:, :k], log_probabilities[:, :k]

    def span_probabilities(self, spans: Ints) -> Floats:
        """Return each span's share of the beam, for rows of (sentence, start, end, first label, inside label)."""
        labels, log_probabilities = self._paths
        labels = np.pad(labels, ((0, 0), (0, 0), (0, 1)), constant_values=IGNORED)  # every span now has a next word
        path_probabilities = np.exp(log_probabilities)

        @cache  # alternatives share most of their spans
        def probability(row: int, start: int, end: int, first_label: int, inside_label: int) -> float:
            paths = labels[row]  # (paths, words + 1)
            begins = paths[:, start] == first_label
            continues = (paths[:, start + 1 : end] == inside_label).all(1)
            stops = paths[:, end] != inside_label
            return min(1.0, float(path_probabilities[row] @ (begins & continues & stops)))

        return np.array([probability(*span) for span in spans.tolist()])

    @cached_property
    def _paths(self) -> tuple[Ints, Floats]:
        labels, scores = self._search(max(self._width, FEWEST_BEAMS_FOR_SCORES))
        return labels, log_softmax(scores / self._temperature)
