"""Liu and Lane's recurrence, trained with scheduled sampling and decoded with a beam."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor, nn

from hf_slu.core.crf.beam_search import START, Expansion, Paths, State, beam_search
from hf_slu.core.crf.reference import Scores, backward_scores
from hf_slu.core.models.configuration import LabelFeedbackRnnConfig
from hf_slu.core.models.layers.decoder import Decoder, LossOptions, smoothed, with_margin
from hf_slu.core.models.layers.label_lm import LabelLanguageModel, count_trigrams
from hf_slu.core.tagging.backend import FEWEST_BEAMS_FOR_SCORES
from hf_slu.core.text.labels import IGNORED, LabelScheme


class Recurrence(nn.Module):
    """h_t = sigmoid(U x_t + W h_{t-1} + Q y_{t-1}) and the scores V h_t (eq. 9 and 10), given U x for all words."""

    def __init__(self, config: LabelFeedbackRnnConfig) -> None:
        super().__init__()
        hidden, labels, vector = config.hidden_size, config.num_labels, config.label_embedding_size
        self.feeds_labels = config.feedback == "label"
        self.recurrent = nn.Linear(hidden, hidden, bias=False) if config.feedback != "jordan" else None  # W
        self.output = nn.Linear(hidden, labels)  # V
        self.jordan = nn.Linear(labels, hidden, bias=False) if config.feedback in ("jordan", "hybrid") else None
        if self.feeds_labels:
            self.label_vectors = nn.Embedding(1 + labels, vector)  # y, after a row for the start of a sentence
            self.label_projection = nn.Linear(vector, hidden, bias=False)  # Q

    def feedback_table(self) -> Tensor:
        """Q y for each label, and for START in the last row."""
        table: Tensor = self.label_projection(self.label_vectors.weight)
        return table.roll(-1, 0)

    def step(self, inputs: Tensor, hidden: Tensor | None) -> Tensor:
        """The next state. `inputs` is U x_t + Q y_{t-1}; `hidden` is None on the first word."""
        if hidden is not None and self.recurrent is not None:
            inputs = inputs + self.recurrent(hidden)
        if hidden is not None and self.jordan is not None:
            inputs = inputs + self.jordan(self.output(hidden).softmax(-1))
        return inputs.sigmoid()

    def forward(self, inputs: Tensor) -> Tensor:
        """Label scores for every word, (batch, words, labels), when any labels fed back are already in `inputs`."""
        hidden, states = None, []
        # A second, unread word gives every weight a gradient, as DDP needs, even in a batch of one-word sentences.
        for word in inputs.unbind(1) * (2 if inputs.shape[1] == 1 else 1):
            hidden = self.step(word, hidden)
            states.append(hidden)
        scores: Tensor = self.output(torch.stack(states, 1)[:, : inputs.shape[1]])
        return scores


class FeedbackDecoder(Decoder):
    """Constraints remove paths from the beam and change no score, so a path always scores as under teacher forcing."""

    label_trigrams: Tensor

    def __init__(self, config: LabelFeedbackRnnConfig) -> None:
        super().__init__()
        self.config = config
        self.scheme = LabelScheme(config.labels)
        self.recurrence = Recurrence(config)
        self.register_buffer("label_trigrams", torch.zeros(config.num_label_trigrams, 4, dtype=torch.long))
        self._language_model: tuple[object, LabelLanguageModel] | None = None

    def loss(self, features: Tensor, labels: Tensor, options: LossOptions) -> Tensor:
        """Eq. 8. An unlabelled word is left out, and its neighbours are joined."""
        order = (labels == IGNORED).byte().argsort(dim=1, stable=True)
        if not torch.equal(labels, joined := labels.gather(1, order)):
            features, labels = features.take_along_dim(order[..., None], 1), joined
        if self.recurrence.feeds_labels:
            table = self.recurrence.feedback_table()
            features = features + nn.functional.embedding(self._fed_labels(features, labels, table, options), table)
        logits = self.recurrence(features).float()
        scores = with_margin(logits, labels, self.config, options)
        losses = nn.functional.cross_entropy(scores.flatten(0, 1), labels.flatten(), reduction="none")
        return smoothed(losses.view_as(labels).sum(1), logits, labels, options.label_smoothing)

    def decode(
        self,
        features: Tensor,
        mask: Tensor,
        bias: Tensor | None = None,
        num_beams: int | None = None,
        num_paths: int = 1,
    ) -> "Beam":
        search = cache(lambda width: self._search(features, mask.sum(1), bias, width))
        width = max(num_paths, num_beams or self.config.num_beams)
        return Beam(search, width, self.config.num_labels, self.config.slot_temperature)

    def remember(self, paths: Iterable[Sequence[int]]) -> None:
        self.label_trigrams = torch.cat([self.label_trigrams, count_trigrams(paths)])
        self.config.num_label_trigrams, self._language_model = len(self.label_trigrams), None

    def generate(
        self, features: Tensor, mask: Tensor, bias: Tensor | None, num_paths: int, num_beams: int | None
    ) -> Paths:
        if num_beams is not None and num_beams < num_paths:
            raise ValueError(f"num_return_sequences ({num_paths}) cannot exceed num_beams ({num_beams}).")
        labels, scores = self._search(features, mask.sum(1), bias, num_beams or max(self.config.num_beams, num_paths))
        return Paths(labels[:, :num_paths], scores[:, :num_paths])

    @torch.no_grad()
    def _fed_labels(self, features: Tensor, labels: Tensor, table: Tensor, options: LossOptions) -> Tensor:
        """Scheduled sampling: the row of `table` that each word is fed, true with probability P, else the model's."""
        fed = nn.functional.pad(labels[:, :-1].clamp(min=0), (1, 0), value=len(table) + START)
        if options.true_label_probability < 1:
            own = torch.rand(fed.shape, device=fed.device) >= options.true_label_probability
            hidden = None
            for t in range(1, fed.shape[1]):
                hidden = self.recurrence.step(features[:, t - 1] + table[fed[:, t - 1]], hidden)
                scores = self.recurrence.output(hidden).float()
                if options.sample_labels:
                    scores = scores - torch.empty_like(scores).exponential_().log()  # the Gumbel-max trick
                fed[:, t] = torch.where(own[:, t], scores.argmax(-1), fed[:, t])
        return fed

    @torch.no_grad()
    def _search(self, features: Tensor, lengths: Tensor, bias: Tensor | None, width: int) -> Paths:
        recurrence, device = self.recurrence, features.device
        rows = torch.arange(len(features), device=device)[:, None]
        penalties = self.penalties(device)
        ahead = None  # the best bias that can follow each label, or the beam would lose a slot that pays back later
        if bias is not None and bias.shape[1] > 1:
            steps, edge = penalties[:START].to(bias.dtype), bias.new_zeros(bias.shape[2])
            ahead = backward_scores(Scores(bias, lengths, steps, edge, edge), torch.amax)
        bias = None if bias is None else bias.expand(-1, features.shape[1], -1)
        language_model = self.label_language_model()
        completions = None
        if recurrence.feeds_labels:
            table = recurrence.feedback_table()
        else:  # the network's scores do not depend on the path, so they are computed once
            emissions = recurrence(features).float().log_softmax(-1)
            if language_model is not None:
                limited = emissions if bias is None else emissions + bias
                completions = language_model.best_completions(limited, lengths, penalties[None])

        def expand(t: int, previous: Tensor, state: State) -> Expansion:
            earlier, hidden = state[0], state[1:]
            if recurrence.feeds_labels:
                hidden = (recurrence.step(features[:, t, None] + table[previous], hidden[0] if t else None),)
                scores = recurrence.output(hidden[0]).float().log_softmax(-1) + penalties[previous]
            else:
                scores = emissions[:, t, None] + penalties[previous]
            if bias is not None:
                scores = scores + bias[:, t, None]
            if language_model is not None:
                scores = scores + language_model.scores[earlier, previous]
            if completions is not None:
                return Expansion(scores, (previous, *hidden), completions[rows, t, previous])
            return Expansion(scores, (previous, *hidden), None if ahead is None else ahead[:, t, None])

        return beam_search(expand, (torch.full_like(rows, START),), lengths, features.shape[1], width)

    def penalties(self, device: torch.device) -> Tensor:
        """0 or -inf for each step, [from, to], with START last."""
        permitted = torch.from_numpy(np.vstack([self.scheme.allowed_transitions, self.scheme.allowed_start])).to(device)
        return torch.where(permitted | (not self.config.constrain_transitions), 0.0, -torch.inf)

    def label_language_model(self) -> LabelLanguageModel | None:
        weight, trigrams = self.config.label_lm_weight, self.label_trigrams
        if not weight:
            return None
        key = weight, trigrams.device
        if self._language_model is None or self._language_model[0] != key:
            self._language_model = key, LabelLanguageModel(trigrams, self.config.num_labels, weight)
        return self._language_model[1]


class Beam:
    """The paths of a beam as a distribution: their probabilities, rescaled to sum to one."""

    def __init__(self, search: Callable[[int], Paths], width: int, num_labels: int, temperature: float) -> None:
        self._search, self._width, self._num_labels, self._temperature = search, width, num_labels, temperature

    def at_temperature(self, temperature: float) -> "Beam":
        return Beam(self._search, self._width, self._num_labels, self._temperature * temperature)

    def best(self) -> Tensor:
        return self._search(self._width).labels[:, 0]

    def top_k(self, k: int) -> Paths:
        labels, log_probabilities = self._paths
        return Paths(labels[:, :k], log_probabilities[:, :k])

    def marginals(self) -> Tensor:
        labels, log_probabilities = self._paths
        weights = log_probabilities.exp()[..., None] * (labels != IGNORED)
        marginals = weights.new_zeros(len(labels), labels.shape[2], self._num_labels)
        return marginals.scatter_add_(2, labels.clamp(min=0).mT, weights.mT)

    def span_probabilities(self, spans: Tensor) -> Tensor:
        labels, log_probabilities = self._paths
        rows, starts, ends, first, inside = spans.T
        padded = nn.functional.pad(labels, (0, 1), value=IGNORED)
        # How many words from each one on have its label, so that a span is checked at its ends alone.
        places = torch.arange(padded.shape[2], device=labels.device)
        changes = torch.where(padded != padded.roll(-1, 2), places + 1, padded.shape[2])
        run_ends = changes.flip(2).cummin(2).values.flip(2)
        goes_on = padded[rows, :, starts + 1] == inside[:, None]
        found_ends = torch.where(goes_on, run_ends[rows, :, starts + 1], starts[:, None] + 1)
        holds = (padded[rows, :, starts] == first[:, None]) & (found_ends == ends[:, None])
        return (log_probabilities[rows].exp() * holds).sum(1).clamp(max=1)

    @cached_property
    def _paths(self) -> Paths:
        labels, scores = self._search(max(self._width, FEWEST_BEAMS_FOR_SCORES))
        return Paths(labels, (scores / self._temperature).log_softmax(1))
