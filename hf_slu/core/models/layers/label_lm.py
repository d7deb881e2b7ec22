"""A trigram language model of labels, for Liu and Lane's eq. 4 to 6."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from hf_slu.core.crf.beam_search import START


def count_trigrams(paths: Iterable[Sequence[int]]) -> Tensor:
    """Rows of (first, second, third, count), with -1 before a sentence's start."""
    counts: Counter[tuple[int, int, int]] = Counter()
    for path in paths:
        counts.update(zip([START, START, *path], [START, *path], path, strict=False))
    rows = [[*trigram, count] for trigram, count in sorted(counts.items())]
    return torch.tensor(rows, dtype=torch.long).view(-1, 4)


class LabelLanguageModel:
    """Witten-Bell interpolation of trigrams, bigrams and add-one unigrams. Histories keep their last row for START."""

    def __init__(self, trigrams: Tensor, num_labels: int, weight: float) -> None:
        first, second, third, counts = trigrams.T
        table = torch.zeros(num_labels + 1, num_labels + 1, num_labels, device=trigrams.device)
        table.index_put_((first, second, third), counts.float(), accumulate=True)
        unigrams = (table.sum((0, 1)) + 1) / (table.sum() + num_labels)
        bigrams, _ = _interpolate(table.sum(0), unigrams)
        probabilities, backoff = _interpolate(table, bigrams)
        # alpha log P(y) - log P(y_t): added to the network's log P(y_t | x), it gives the log of eq. 6.
        self.scores = weight * probabilities.log() - unigrams.log()  # [first, second, third]
        self.bigram_scores = weight * bigrams.log() - unigrams.log()
        self.backoff_scores = weight * backoff.log()
        self.seen_trigrams = first % (num_labels + 1), second % (num_labels + 1), third

    def best_completions(self, emissions: Tensor, lengths: Tensor, transitions: Tensor) -> Tensor:
        """Viterbi's scores of all that follows each word, given its label and the one before: (batch, words, from, to).

        An unseen trigram scores its history's back-off weight plus the bigram, and a seen one scores more. So a
        step costs O(labels^2 + seen trigrams), and not O(labels^3).
        """
        batch, length, num_labels = emissions.shape
        follows_a_label = self.seen_trigrams[1] < num_labels
        first, second, third = (labels[follows_a_label] for labels in self.seen_trigrams)
        seen_histories = first * num_labels + second
        best = emissions.new_zeros(batch, length, num_labels + 1, num_labels)
        for t in reversed(range(1, length)):
            ahead = best[:, t, :num_labels] + emissions[:, t, None] + transitions[:, :num_labels]  # [second, third]
            best_by_bigram = (ahead + self.bigram_scores[:num_labels]).amax(2)
            unseen = self.backoff_scores[:, :num_labels] + best_by_bigram[:, None]  # [first, second]
            seen = self.scores[first, second, third] + ahead[:, second, third]
            either = unseen.flatten(1).scatter_reduce(1, seen_histories.expand_as(seen), seen, "amax")
            best[:, t - 1] = either.view_as(unseen).masked_fill((lengths <= t)[:, None, None], 0)
        return best


def _interpolate(counts: Tensor, lower_order: Tensor) -> tuple[Tensor, Tensor]:
    """Witten and Bell's probabilities of the next label, and each history's back-off weight."""
    distinct_followers = (counts > 0).sum(-1, keepdim=True).clamp(min=1)
    total = counts.sum(-1, keepdim=True) + distinct_followers
    probabilities = (counts + distinct_followers * lower_order) / total
    return probabilities, (distinct_followers / total)[..., 0]
