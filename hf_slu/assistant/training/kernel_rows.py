"""A model's training sentences as the intent kernel sees them, and the kernel that is fitted to them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from hf_slu.assistant.augmentation.command_labels import word_commands
from hf_slu.assistant.calls.tools import tools_of
from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.command_spans import DO, summary
from hf_slu.assistant.intents.fitting import (
    MOST_SENTENCES,
    KernelRow,
    balanced_order,
    fit_kernel,
    for_commands,
    name_text,
    noise_texts,
    rows_of,
)
from hf_slu.assistant.intents.kernel import NO_INTENT
from hf_slu.assistant.intents.negation import NegationTables
from hf_slu.assistant.intents.ngrams import Ngrams
from hf_slu.assistant.modeling.model_extension import kernel_of
from hf_slu.assistant.modeling.stored_kernel import StoredKernel
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.tagging.inputs import length_batches
from hf_slu.core.tagging.torch_backend import as_array
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.labels import OUTSIDE
from hf_slu.core.text.word_encoder import WordEncoder

Collate = Callable[[list[Utterance]], dict[str, Tensor]]
_MOST_NEW_VALUES = 200


def take_kernel(model: SluModel) -> list[KernelRow]:
    """Remove the kernel, which training outdates. Its sentences join the next fit, so that no intent is forgotten."""
    kernel, config = kernel_of(model), model.config
    model.intent_kernel, config.intent_threshold, config.num_intent_centres, config.num_centre_ngrams = None, None, 0, 0
    config.num_negation_features = 0
    if kernel is None:
        return []
    tables = kernel.tables
    return rows_of(Ngrams(tables.buckets.astype(np.int64), tables.sizes), tables.summaries, tables.intents.tolist())


def name_examples(intents: Iterable[str]) -> list[Utterance]:
    return [Utterance(name_text(name), [], [], name, slots=[]) for name in intents]


class KernelFitter:
    def __init__(self, model: SluModel, words: WordEncoder, collate: Collate) -> None:
        self._model, self._words, self._collate = model.eval(), words, collate
        self._ids = {name: index for index, name in enumerate(model.config.intents)}

    def fit(
        self,
        utterances: Sequence[Utterance],
        made_up: Sequence[Utterance],
        off_topic: Iterable[str],
        earlier: list[KernelRow],
        negation: NegationTables | None,
    ) -> Floats:
        """Give the model its kernel, and return the logits of its sentences, each from a fit without it.

        The rows are the sentences, each intent's name, and with no intent, off-topic texts and random strings.
        """
        config, labelled = self._model.config, [one for one in utterances if one.intent is not None]
        own = self._rows([labelled[at] for at in balanced_order([one.intent for one in labelled])[:MOST_SENTENCES]])
        idle = [one.text for one in utterances if one.commands == ()]
        extra = name_examples(self._ids) + [
            Utterance(text, [], [], slots=[]) for text in (*off_topic, *idle, *noise_texts())
        ]
        arguments = (one for tool in tools_of(config.tools).values() for one in tool.arguments.values())
        choices = [choice for one in arguments for choice in (one.implied, one.sign)]
        constants = Constants.of(config.constants)
        extra += self._new_values(utterances, made_up)
        fit = fit_kernel(
            own or earlier,
            self._rows(extra) + earlier,
            self._rows(made_up),
            len(self._ids),
            for_commands(constants, len(self._ids)) if config.commands else constants,
            [range(one.first, one.first + len(one.options)) for one in choices if one and len(one.options) > 1],
            self._rows([one for one in labelled if any(call.arguments for call in one.calls or ())], False)
            if config.num_choices
            else (),
        )
        config.constants = fit.constants.to_json()
        tables = fit.tables
        if negation is not None:
            tables = tables._replace(negation_features=negation.features, negation_weights=negation.weights)
        self._model.intent_kernel = StoredKernel.holding(tables, config).to(self._model.device)
        return fit.left_out

    def _new_values(self, own: Sequence[Utterance], made_up: Sequence[Utterance]) -> list[Utterance]:
        """Made-up commands that are mostly values, as `two cokes` is, and have a word that no other has."""
        known, chosen = {word.lower() for one in own for word in one.tokens}, []
        for one in (one for one in made_up if len(one.commands or ()) == 1 and one.intent):
            words = {word.lower() for word, tag in zip(one.tokens, one.tags, strict=True) if tag != OUTSIDE}
            if not words <= known and one.tags.count(OUTSIDE) <= len(one.tags) / 2:
                known |= words
                chosen.append(one)
        return chosen[:_MOST_NEW_VALUES]

    @torch.no_grad()
    def _rows(self, given: Sequence[Utterance], with_slots: bool = True) -> list[KernelRow]:
        """One for each utterance, or in a model with commands, for each command that is whole and meant."""
        utterances, rows = [one.split_by(self._words.splitter) for one in given], dict[tuple[int, int], KernelRow]()
        for places in length_batches([len(one.tokens) for one in utterances]):
            batch = self._collate([utterances[at] for at in places])
            layout = Layout(batch["attention_mask"], batch["word_starts"], batch["skip_mask"])
            sums = as_array(self._model.word_vectors(batch["input_ids"], layout)[1])
            for row, at in enumerate(places):
                one = utterances[at]
                read = [place for place, word in enumerate(one.tokens) if not self._words.skips(word)]
                has_spans = self._model.config.commands and one.commands
                commands = word_commands(one, read) if has_spans else [(0, len(read), DO, one.intent)]
                calls = iter(one.calls or () if self._model.config.tools else ())
                for start, end, kind, intent in commands:
                    options = tuple(call.arguments.values()) if intent and (call := next(calls, None)) else ()
                    if kind != DO:
                        continue
                    words = one.tokens[start and read[start] : read[end] if end < len(read) else None]
                    kept = [at for at in range(start, end) if with_slots or one.tags[read[at]] == OUTSIDE]
                    words = words if with_slots else [one.tokens[read[at]] for at in kept]
                    means = None if sums is None else summary(sums, row, kept, with_slots and len(commands) == 1)[None]
                    ngrams = Ngrams.of([self._words.spelled(words)])
                    (found,) = rows_of(ngrams, means, [self._ids.get(intent or "", NO_INTENT)])
                    rows[at, start] = found._replace(options=options)
        return [rows[key] for key in sorted(rows)]
