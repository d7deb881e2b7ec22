"""What each training step sees. All of it follows from the seed and the epoch, so a resumed run sees the same."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from torch.utils.data import Dataset, Sampler

from hf_slu.data.utterance import Utterance
from hf_slu.modeling.labels import Span, tags_of

Key = tuple[int, int]  # an epoch and an index
Value = tuple[str, ...]  # the words of a slot
_FILLER = -1
_BATCHES_SORTED_TOGETHER = 8


class Examples(Dataset[Utterance]):
    """Utterances by index, or by (epoch, index) with some slot values swapped for others of the same label."""

    def __init__(self, utterances: Sequence[Utterance], swap_probability: float = 0.0, seed: int = 0) -> None:
        self.utterances = utterances
        self._probability, self._seed = swap_probability, seed
        values: dict[str, set[Value]] = defaultdict(set)
        for utterance in utterances if swap_probability else ():
            for start, end, label in utterance.spans():
                values[label].add(tuple(utterance.tokens[start:end]))
        self._values = {label: _pool(own, values.values()) for label, own in values.items()}

    def __len__(self) -> int:
        return len(self.utterances)

    def __getitem__(self, key: int | Key) -> Utterance:
        if not isinstance(key, tuple):
            return self.utterances[key]
        epoch, index = key
        if index == _FILLER:
            return Utterance("", [], [])
        if not self._values:
            return self.utterances[index]
        return self._swapped(self.utterances[index], random.Random(hash((self._seed, epoch, index))))

    def _swapped(self, utterance: Utterance, dice: random.Random) -> Utterance:
        tokens: list[str] = []
        spans, done = [], 0
        for start, end, label in utterance.spans():
            value = (
                dice.choice(self._values[label]) if dice.random() < self._probability else utterance.tokens[start:end]
            )
            tokens += utterance.tokens[done:start]
            spans.append(Span(len(tokens), len(tokens) + len(value), label))
            tokens += value
            done = end
        tokens += utterance.tokens[done:]
        return Utterance("", tokens, tags_of(spans, len(tokens)), utterance.intent)


def _pool(own: set[Value], every: Iterable[set[Value]]) -> list[Value]:
    """A label's values, and those of any label that shares half of them, as `origin` and `destination` do.

    The shared values must also be a tenth of the lender's: ratings from one to five all occur as times, too.
    """
    borrowed = set().union(*(other for other in every if len(own & other) >= max(2, len(own) / 2, len(other) / 10)))
    has_inside_tag = any(len(value) > 1 for value in own)
    return sorted(own | {value for value in borrowed if has_inside_tag or len(value) == 1})


class EpochSampler(Sampler[Key]):
    """Each step gets the same utterances however it is divided among processes and accumulated batches.

    Args:
        step_size: The utterances in one optimiser step.
        multiple: The epoch is filled up to a multiple of this with empty utterances, so that accelerate need not
            repeat real ones to even out the processes.
    """

    def __init__(
        self, lengths: Sequence[int], strategy: str, step_size: int, multiple: int, seed: int, drop_last: bool
    ) -> None:
        self._lengths, self._strategy = np.array(lengths), strategy
        self._step_size, self._multiple, self._seed = step_size, multiple, seed
        self._count = (drop_last and len(lengths) - len(lengths) % step_size) or len(lengths)
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-self._count // self._multiple) * self._multiple

    def __iter__(self) -> Iterator[Key]:
        dice, count = np.random.default_rng([self._seed, self.epoch]), len(self._lengths)
        order = np.arange(count) if self._strategy == "sequential" else dice.permutation(count)
        if self._strategy in ("group_by_length", "batch_rebalance"):
            whole = count - count % self._step_size
            pools = np.arange(whole) // (self._step_size * _BATCHES_SORTED_TOGETHER)
            grouped = order[np.lexsort((self._lengths[order[:whole]], pools))]
            order[:whole] = dice.permutation(grouped.reshape(-1, self._step_size)).ravel()
        return (
            (self.epoch, index) for index in [*order[: self._count].tolist(), *[_FILLER] * (len(self) - self._count)]
        )
