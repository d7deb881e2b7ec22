"""What each training step sees. All of it follows from the seed and the epoch, so a resumed run sees the same."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from torch.utils.data import Dataset, Sampler

from hf_slu.assistant.augmentation.command_examples import CommandExamples
from hf_slu.assistant.augmentation.recasing import recased
from hf_slu.assistant.augmentation.swapping import Swapper
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.tagging.preprocessor import Preprocessor

Key = tuple[int, int]  # an epoch and an index
_FILLER = -1
_MOST_COPIES = 8
_MADE_UP_WORDS = 1.5  # for each of `swapped_words`
# Where no encoder has to read them, the made-up rows have so many words in all, or so many for each of the user's.
_DISTINCT_WORDS, _DISTINCT_FOR_EACH_WORD = 240_000, 12
_FOR_THE_KERNEL, _MOST_FOR_THE_KERNEL = 5, 1500  # for each utterance, and in all
_BATCHES_SORTED_TOGETHER = 8


class Examples(Dataset[Utterance]):
    """Utterances by index, or by (epoch, index) with some slot values swapped for others of the same label.

    With `recase`, their case changes too. With `swapped_words`, an utterance takes turns among itself and a few
    fixed copies, about that many words in all. `made_up` rows with commands follow the utterances, and take turns
    among more versions.
    """

    def __init__(
        self,
        utterances: Sequence[Utterance],
        swap_probability: float = 0.0,
        seed: int = 0,
        preprocessor: Preprocessor | None = None,
        swapped_words: int = 0,
        recase: bool = False,
        made_up: int = 0,
        is_format_2: bool = False,
    ) -> None:
        self.utterances, self._seed = utterances, seed
        self._recase = recase and any(one.spans() for one in utterances)
        self._swapper = Swapper(utterances, swap_probability, preprocessor, is_format_2) if swap_probability else None
        words = sum(len(one.tokens) for one in utterances if one.spans()) if swapped_words else 0
        self._versions = 1 + min(max(1, swapped_words // words), _MOST_COPIES) if words else 0
        self._maker = CommandExamples(utterances, swap_probability, preprocessor) if made_up and preprocessor else None
        self._size = len(utterances) + (made_up if self._maker and self._maker.sources else 0)
        self._made_up_versions, self._made = 1, dict[Key, Utterance]()
        if words := sum(self.lengths(0)[len(utterances) :]):
            distinct = max(_DISTINCT_WORDS, _DISTINCT_FOR_EACH_WORD * sum(len(row.tokens) for row in utterances))
            self._made_up_versions = math.ceil((_MADE_UP_WORDS * swapped_words or distinct) / words)

    def __len__(self) -> int:
        return self._size

    def lengths(self, epoch: int) -> list[int]:
        """In words, before any swap."""
        made = (self[epoch, index] for index in range(len(self.utterances), len(self)))
        return [len(one.tokens) for one in (*self.utterances, *made)]

    def __getitem__(self, key: int | Key) -> Utterance:
        if not isinstance(key, tuple):
            return self.utterances[key] if key < len(self.utterances) else self[0, key]
        epoch, index = key
        if index == _FILLER:
            return Utterance("", [], [])
        if self._maker and index >= len(self.utterances):
            if (key := (epoch % self._made_up_versions, index)) not in self._made:
                made = self._maker(index, dice := random.Random(hash((self._seed, *key))))
                self._made[key] = recased(made, dice) if self._recase else made
            return self._made[key]
        version = (epoch + index) % self._versions if self._versions else epoch
        utterance = self.utterances[index]
        if not (self._swapper or self._recase) or (self._versions and not version):
            return utterance
        dice = random.Random(hash((self._seed, version, index)))
        utterance = self._swapper(utterance, dice) if self._swapper else utterance
        return recased(utterance, dice) if self._recase else utterance

    def made_up(self) -> list[Utterance]:
        """Those of the first epochs, for the intent kernel."""
        indices = range(len(self.utterances), len(self))
        return list(
            islice(
                (self[epoch, index] for epoch in range(self._made_up_versions) for index in indices),
                min(_MOST_FOR_THE_KERNEL, _FOR_THE_KERNEL * len(self.utterances)),
            )
        )

    def recurring(self) -> list[Utterance]:
        """The distinct utterances that come up again and again."""
        every = (self[epoch, index] for epoch in range(self._versions) for index in range(len(self.utterances)))
        made = (
            self[epoch, index]
            for epoch in range(self._made_up_versions)
            for index in range(len(self.utterances), len(self))
        )
        return list({tuple(one.tokens): one for one in (*self.utterances, *every, *made)}.values())


class EpochSampler(Sampler[Key]):
    """Each step gets the same utterances however it is divided among processes and accumulated batches.

    Args:
        step_size: The utterances in one optimiser step.
        multiple: The epoch is filled up to a multiple of this with empty utterances, so that accelerate need not
            repeat real ones to even out the processes.
    """

    def __init__(
        self, examples: Examples, strategy: str, step_size: int, multiple: int, seed: int, drop_last: bool
    ) -> None:
        self._examples, self._strategy = examples, strategy
        self._step_size, self._multiple, self._seed = step_size, multiple, seed
        self._count = (drop_last and len(examples) - len(examples) % step_size) or len(examples)
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-self._count // self._multiple) * self._multiple

    def __iter__(self) -> Iterator[Key]:
        dice, count = np.random.default_rng([self._seed, self.epoch]), len(self._examples)
        order = np.arange(count) if self._strategy == "sequential" else dice.permutation(count)
        if self._strategy in ("group_by_length", "batch_rebalance"):
            whole = count - count % self._step_size
            pools = np.arange(whole) // (self._step_size * _BATCHES_SORTED_TOGETHER)
            grouped = order[np.lexsort((np.array(self._examples.lengths(self.epoch))[order[:whole]], pools))]
            order[:whole] = dice.permutation(grouped.reshape(-1, self._step_size)).ravel()
        return (
            (self.epoch, index) for index in [*order[: self._count].tolist(), *[_FILLER] * (len(self) - self._count)]
        )
