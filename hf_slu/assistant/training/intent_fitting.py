"""The stage that fits the intents once the network is trained: the intent kernel, and the detector of negation."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from hf_slu.assistant.augmentation.command_labels import WordCommand, word_commands
from hf_slu.assistant.calls.tools import tools_of
from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.command_spans import DO, summary
from hf_slu.assistant.intents.fitting import (
    MOST_SENTENCES,
    Fit,
    KernelRow,
    LeftOut,
    balanced_order,
    fit_kernel,
    for_commands,
    name_text,
    noise_texts,
    rows_of,
)
from hf_slu.assistant.intents.kernel import NO_INTENT, IntentKernel
from hf_slu.assistant.intents.ngrams import Ngrams
from hf_slu.assistant.modeling.stored_kernel import StoredKernel
from hf_slu.assistant.training.augmented_examples import command_sample
from hf_slu.assistant.training.batches import collating_for
from hf_slu.assistant.training.negation_fitting import fit_negation
from hf_slu.assistant.values.schema_preprocessor import schema_preprocessor
from hf_slu.core.data.utterance import Utterance, intents_of
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.tagging.inputs import length_batches
from hf_slu.core.tagging.torch_backend import as_array
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.labels import OUTSIDE
from hf_slu.core.text.progress import progress
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.examples import Examples
from hf_slu.core.training.trainer import SluTrainer

_MOST_NEW_VALUES = 200  # each is a centre of the kernel, and costs time whenever a text is tagged


def fit_intents(trainer: SluTrainer, off_topic: Sequence[str], earlier_kernel: IntentKernel | None) -> LeftOut | None:
    """Give the trainer's model an intent kernel, which holds the detector of negation too.

    Args:
        trainer: One whose network is trained.
        off_topic: Texts that belong to no intent.
        earlier_kernel: In continued training, the one whose sentences join the fit, so that no intent is forgotten.

    Returns:
        The training sentences, each as a fit without it sees it. None if the model gets no kernel.
    """
    if not can_fit_intents(trainer, earlier_kernel):
        return None
    model, tokenizer = trainer.model.eval(), trainer.processing_class
    fit = _fit_kernel(model, tokenizer, trainer.train_dataset, off_topic, earlier_kernel)
    tables = fit.tables
    if trainer.args.negations is not False and not model.config.commands:  # with commands, the network learns negation
        negation = fit_negation(
            trainer.train_dataset.utterances,
            tokenizer.preprocessor.words.splitter,
            schema_preprocessor(tokenizer.preprocessor).schema.languages,
            earlier_kernel.negation if earlier_kernel else None,
        )
        if negation is not None:
            tables = tables._replace(negation_features=negation.features, negation_weights=negation.weights)
    model.config.constants = fit.constants.to_json()
    model.intent_kernel = StoredKernel.holding(tables, model.config).to(model.device)
    return fit.left_out


def can_fit_intents(trainer: SluTrainer, earlier_kernel: IntentKernel | None) -> bool:
    """The kernel needs sentences with intents, and a tokenizer that gives their spelling."""
    has_sentences = earlier_kernel is not None or intents_of(trainer.train_dataset.utterances)
    return bool(trainer.model.config.intents and has_sentences and trainer.processing_class.word_settings.spelling)


def remove_kernel(model: SluModel) -> None:
    """Training the network outdates it."""
    model.intent_kernel = None
    model.config.num_intent_centres = 0
    model.config.num_centre_ngrams = 0
    model.config.num_negation_features = 0


def name_examples(intents: Iterable[str]) -> list[Utterance]:
    """Each intent's name, as an example of it."""
    return [Utterance(name_text(name), [], [], name, slots=[]) for name in intents]


def _fit_kernel(
    model: SluModel,
    tokenizer: SluTokenizer,
    examples: Examples,
    off_topic: Sequence[str],
    earlier_kernel: IntentKernel | None,
) -> Fit:
    config = model.config
    reader = _RowReader(model, tokenizer)
    labelled = [row for row in examples.utterances if row.intent is not None]
    chosen = [labelled[index] for index in balanced_order([row.intent for row in labelled])[:MOST_SENTENCES]]
    user_rows = reader.rows(chosen)
    earlier_rows = _rows_in(earlier_kernel) if earlier_kernel else []

    augmented = command_sample(examples)
    asking_nothing = [row.text for row in examples.utterances if row.commands == ()]
    without_intent = [Utterance(text, [], [], slots=[]) for text in (*off_topic, *asking_nothing, *noise_texts())]
    extra = name_examples(config.intents) + without_intent + _with_new_values(augmented, examples.utterances)
    with_arguments = [row for row in labelled if any(call.arguments for call in row.calls or ())]

    constants = Constants.of(config.constants)
    return fit_kernel(
        user_rows or earlier_rows,
        reader.rows(extra) + earlier_rows,
        reader.rows(augmented),
        len(config.intents),
        for_commands(constants, len(config.intents)) if config.commands else constants,
        [columns for tool in tools_of(config.tools).values() for columns in tool.choice_columns],
        reader.rows(with_arguments, with_slots=False) if config.num_choices else (),
    )


def _rows_in(kernel: IntentKernel) -> list[KernelRow]:
    tables = kernel.tables
    return rows_of(Ngrams(tables.buckets.astype(np.int64), tables.sizes), tables.summaries, tables.intents.tolist())


def _with_new_values(augmented: Sequence[Utterance], utterances: Sequence[Utterance]) -> list[Utterance]:
    """The augmented commands that are mostly values, as `two cokes` is, and have a word that no other has."""
    known_words = {word.lower() for utterance in utterances for word in utterance.tokens}
    chosen = []
    for example in augmented:
        if len(example.commands or ()) != 1 or not example.intent:
            continue
        value_words = {word.lower() for word, tag in zip(example.tokens, example.tags, strict=True) if tag != OUTSIDE}
        is_mostly_values = example.tags.count(OUTSIDE) <= len(example.tags) / 2
        if is_mostly_values and not value_words <= known_words:
            known_words |= value_words
            chosen.append(example)
    return chosen[:_MOST_NEW_VALUES]


class _RowReader:
    """Turns utterances into what the kernel sees: their n-grams, and an encoder's summary of them."""

    def __init__(self, model: SluModel, tokenizer: SluTokenizer) -> None:
        self._model = model
        self._words = tokenizer.preprocessor.words
        self._collate = collating_for(model, tokenizer)
        self._intent_ids = {name: index for index, name in enumerate(model.config.intents)}

    @torch.no_grad()
    def rows(self, utterances: Sequence[Utterance], with_slots: bool = True) -> list[KernelRow]:
        """One for each utterance, or in a model with commands, for each command that is whole and meant."""
        utterances = [utterance.split_by(self._words.splitter) for utterance in utterances]
        rows_by_index = {}
        batches = list(length_batches([len(utterance.tokens) for utterance in utterances]))
        for indices in progress(batches, "Reading the intents' examples", "batch"):
            batch = self._collate([utterances[index] for index in indices])
            layout = Layout(batch["attention_mask"], batch["word_starts"], batch["skip_mask"])
            _, state_sums = self._model.word_vectors(batch["input_ids"], layout)
            sums = as_array(state_sums)
            for batch_row, index in enumerate(indices):
                rows_by_index[index] = list(self._rows_of(utterances[index], sums, batch_row, with_slots))
        return [row for index in sorted(rows_by_index) for row in rows_by_index[index]]

    def _rows_of(
        self, utterance: Utterance, sums: Floats | None, batch_row: int, with_slots: bool
    ) -> Iterator[KernelRow]:
        config = self._model.config
        read_positions = [position for position, word in enumerate(utterance.tokens) if not self._words.skips(word)]
        commands = [WordCommand(0, len(read_positions), DO, utterance.intent)]
        if config.commands and utterance.commands:
            commands = word_commands(utterance, read_positions)
        calls = iter(utterance.calls if config.tools and utterance.calls else ())
        for start, end, kind, intent in commands:
            call = next(calls, None) if intent else None  # value alignment left the columns of its choices in it
            if kind != DO:
                continue
            if with_slots:
                kept = list(range(start, end))
                words = _words_with_skipped(utterance.tokens, read_positions, start, end)
            else:
                kept = [index for index in range(start, end) if utterance.tags[read_positions[index]] == OUTSIDE]
                words = [utterance.tokens[read_positions[index]] for index in kept]
            is_whole_text = with_slots and len(commands) == 1
            summaries = None if sums is None else summary(sums, batch_row, kept, is_whole_text)[None]
            ngrams = Ngrams.of([self._words.spelled(words)])
            (row,) = rows_of(ngrams, summaries, [self._intent_ids.get(intent or "", NO_INTENT)])
            options = tuple(call.arguments.values()) if call else ()
            yield row._replace(options=options, is_synthetic=utterance.synthetic)


def _words_with_skipped(words: list[str], read_positions: list[int], start: int, end: int) -> list[str]:
    """A command's words, with the skipped ones among and after them. The first also gets those before it."""
    first = read_positions[start] if start > 0 else 0
    last = read_positions[end] if end < len(read_positions) else len(words)
    return words[first:last]
