"""The examples of each epoch: the user's with other values and case, and then augmented examples with commands."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Self

from hf_slu.assistant.augmentation.command_examples import CommandExamples
from hf_slu.assistant.augmentation.phrasebook import Phrasebooks
from hf_slu.assistant.augmentation.rare_arguments import lending_labels, repeated_rows
from hf_slu.assistant.augmentation.recasing import recased
from hf_slu.assistant.augmentation.substitution import ValueSubstitution
from hf_slu.assistant.calls.tools import Tool, tools_of
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor, schema_preprocessor
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.text.progress import progress
from hf_slu.core.text.words import WordSplitter
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.core.training.examples import Examples

# A frozen encoder reads each distinct example once, so `word_budget` bounds how many there are.
_MOST_FIXED_COPIES = 8  # of each of the user's utterances
_COMMAND_WORDS_PER_BUDGET_WORD = 1.5
# With no budget, making the examples with commands is the cost. They have this many words in all,
_DISTINCT_COMMAND_WORDS = 240_000
_DISTINCT_COMMAND_WORDS_PER_USER_WORD = 12  # or on large data, this many for each of the user's.
# The kernel and the encoder's tuning get a sample, which bounds their cost and keeps the user's own examples weighty.
_SAMPLED_PER_UTTERANCE = 5
_MOST_SAMPLED = 1500


class AugmentedExamples(Examples):
    """Each example follows from the seed, the epoch and its index.

    Args:
        utterances: The user's.
        preprocessor: The model's, which splits new texts and has the schema.
        seed: That of the data.
        substitution_probability: How often a slot gets another value of its label.
        word_budget: If it is not 0, each utterance takes turns with a few fixed copies, of about so many words in all.
        changes_case: Whether the case of sentences is changed at random.
        num_command_examples: How many examples with joined, negated and corrected commands follow the utterances.
        tools: The model's. The rows of their rare arguments are repeated, with other values, before those examples.
    """

    def __init__(
        self,
        utterances: Sequence[Utterance],
        preprocessor: SchemaPreprocessor,
        *,
        seed: int = 0,
        substitution_probability: float = 0.0,
        word_budget: int = 0,
        changes_case: bool = False,
        num_command_examples: int = 0,
        tools: Mapping[str, Tool] | None = None,
    ) -> None:
        super().__init__(utterances)
        self._seed = seed
        self._changes_case = changes_case and any(utterance.spans() for utterance in utterances)
        self._substitute = None
        self._rows = list(range(len(utterances)))  # for each example without commands, the index of its utterance
        tools = tools or {}
        if substitution_probability:
            lenders = lending_labels(tools)
            self._substitute = ValueSubstitution(utterances, substitution_probability, preprocessor, lenders)
            self._rows += repeated_rows(utterances, random.Random(seed)) if tools else []
        self._num_fixed_versions = self._count_fixed_versions(word_budget)

        self._command_indices = range(0)
        self._command_examples: dict[tuple[int, int], Utterance] = {}  # by version and index
        self._num_command_versions = 1
        if num_command_examples:
            self._make_command_example = CommandExamples(utterances, substitution_probability, preprocessor, tools)
            if self._make_command_example.sources:
                self._command_indices = range(len(self._rows), len(self._rows) + num_command_examples)
                self._num_command_versions = self._count_command_versions(word_budget)

    @classmethod
    def for_model(
        cls, utterances: Sequence[Utterance], config: SluConfig, tokenizer: SluTokenizer, args: SluTrainingArguments
    ) -> Self:
        adds_commands = config.commands and args.made_up_rows
        return cls(
            utterances,
            schema_preprocessor(tokenizer.preprocessor),
            seed=args.seed_of_data,
            substitution_probability=args.slot_swap_probability,
            word_budget=args.swapped_words,
            changes_case=config.word_shapes and tokenizer.word_settings.spelling == "cased",
            num_command_examples=max(args.made_up_rows, len(utterances) // 2) if adds_commands else 0,
            tools=tools_of(config.tools),
        )

    def __len__(self) -> int:
        return len(self._rows) + len(self._command_indices)

    def in_epoch(self, epoch: int, index: int) -> Utterance:
        if index in self._command_indices:
            return self._command_example(epoch % self._num_command_versions, index)
        if not self._num_fixed_versions:
            return self._varied(epoch, index)
        version = (epoch + index) % self._num_fixed_versions
        return self.from_user(version, self._rows[index]) if version == 0 else self._varied(version, index)

    def lengths(self, epoch: int) -> list[int]:
        added = range(len(self.utterances), len(self))
        return super().lengths(epoch) + [len(self.in_epoch(epoch, index).tokens) for index in added]

    def recurring(self) -> Iterable[Utterance]:
        indices = range(len(self._rows))
        fixed_versions = (self.in_epoch(epoch, index) for epoch in range(self._num_fixed_versions) for index in indices)
        return chain(self.utterances, fixed_versions, self._all_command_examples())

    def command_sample(self) -> list[Utterance]:
        """The examples with commands of the first epochs."""
        size = min(_MOST_SAMPLED, _SAMPLED_PER_UTTERANCE * len(self.utterances))
        return list(islice(self._all_command_examples(), size))

    def _varied(self, version: int, index: int) -> Utterance:
        utterance = self.from_user(version, self._rows[index])
        if not self._substitute and not self._changes_case:
            return utterance
        dice = self._dice(version, index)
        if self._substitute:
            utterance = self._substitute(utterance, dice)
        return recased(utterance, dice) if self._changes_case else utterance

    def _command_example(self, version: int, index: int) -> Utterance:
        if (version, index) not in self._command_examples:
            dice = self._dice(version, index)
            example = self._make_command_example(index, dice)
            self._command_examples[version, index] = recased(example, dice) if self._changes_case else example
        return self._command_examples[version, index]

    def _all_command_examples(self) -> Iterator[Utterance]:
        for version in range(self._num_command_versions):
            for index in self._command_indices:
                yield self._command_example(version, index)

    def _dice(self, version: int, index: int) -> random.Random:
        return random.Random(hash((self._seed, version, index)))

    def _count_fixed_versions(self, word_budget: int) -> int:
        """The original and its copies, or 0 if each epoch has new ones."""
        if not word_budget:
            return 0
        rows = map(self.utterances.__getitem__, self._rows)
        num_words = sum(len(utterance.tokens) for utterance in rows if utterance.spans())
        if not num_words:
            return 0
        return 1 + min(max(1, word_budget // num_words), _MOST_FIXED_COPIES)

    def _count_command_versions(self, word_budget: int) -> int:
        """After so many epochs, the examples with commands repeat."""
        indices = progress(self._command_indices, "Making examples with commands", "example")
        words_in_epoch = sum(len(self._command_example(0, index).tokens) for index in indices)
        if word_budget:
            return math.ceil(_COMMAND_WORDS_PER_BUDGET_WORD * word_budget / words_in_epoch)
        user_words = sum(len(utterance.tokens) for utterance in self.utterances)
        distinct_words = max(_DISTINCT_COMMAND_WORDS, _DISTINCT_COMMAND_WORDS_PER_USER_WORD * user_words)
        return math.ceil(distinct_words / words_in_epoch)


def command_sample(examples: Examples) -> list[Utterance]:
    """Some of a trainer's augmented examples with commands, if it has any."""
    return examples.command_sample() if isinstance(examples, AugmentedExamples) else []


def command_phrases(schema: Schema, splitter: WordSplitter) -> list[list[str]]:
    """The words that augmented examples with commands add."""
    books = Phrasebooks(schema.languages).by_language.values()
    return [splitter.sentence(text).words for book in books for text in book.vocabulary()]
