"""A model's training sentences as the intent kernel sees them, and the kernel that is fitted to them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from hf_slu.constants import Constants
from hf_slu.data.utterance import Utterance
from hf_slu.intents.fitting import MOST_SENTENCES, Row, fit_kernel, in_turns, name_text, noise_texts, rows_of
from hf_slu.intents.kernel import NO_INTENT
from hf_slu.intents.ngrams import Ngrams
from hf_slu.intents.stretches import DO, summary
from hf_slu.modeling.base import SluModel
from hf_slu.modeling.layers.layout import Layout
from hf_slu.modeling.layers.stored_kernel import StoredKernel
from hf_slu.modeling.torch_backend import as_array
from hf_slu.tagging.inputs import length_batches
from hf_slu.text.arrays import Floats
from hf_slu.text.word_encoder import WordEncoder
from hf_slu.training.rows.command_labels import word_commands

Collate = Callable[[list[Utterance]], dict[str, Tensor]]


def take_kernel(model: SluModel) -> list[Row]:
    """Remove the kernel, which training outdates. Its sentences join the next fit, so that no intent is forgotten."""
    kernel, config = model._kernel, model.config
    model.intent_kernel, config.intent_threshold, config.num_intent_centres, config.num_centre_ngrams = None, None, 0, 0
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
        earlier: list[Row],
    ) -> Floats:
        """Give the model its kernel, and return the logits of its sentences, each from a fit without it.

        The rows are the sentences, each intent's name, and with no intent, off-topic texts and random strings.
        """
        config, labelled = self._model.config, [one for one in utterances if one.intent is not None]
        own = self._rows([labelled[at] for at in in_turns([one.intent for one in labelled])[:MOST_SENTENCES]])
        idle = [one.text for one in utterances if one.commands == ()]
        extra = name_examples(self._ids) + [
            Utterance(text, [], [], slots=[]) for text in (*off_topic, *idle, *noise_texts())
        ]
        fit = fit_kernel(
            own or earlier,
            self._rows(extra) + earlier,
            self._rows(made_up),
            len(self._ids),
            Constants.of(config.constants),
        )
        config.constants = fit.constants.to_json()
        self._model.intent_kernel = StoredKernel.holding(fit.tables, config).to(self._model.device)
        return fit.left_out

    @torch.no_grad()
    def _rows(self, given: Sequence[Utterance]) -> list[Row]:
        """One for each utterance, or in a model with commands, for each command that is whole and meant."""
        utterances, rows = [one.split_by(self._words.splitter) for one in given], dict[tuple[int, int], Row]()
        for places in length_batches([len(one.tokens) for one in utterances]):
            batch = self._collate([utterances[at] for at in places])
            layout = Layout(batch["attention_mask"], batch["word_starts"], batch["skip_mask"])
            sums = as_array(self._model._word_vectors(batch["input_ids"], layout)[1])
            for row, at in enumerate(places):
                one = utterances[at]
                read = [place for place, word in enumerate(one.tokens) if not self._words.skips(word)]
                has_spans = self._model.config.commands and one.commands
                commands = word_commands(one, read) if has_spans else [(0, len(read), DO, one.intent)]
                for start, end, _, intent in (command for command in commands if command[2] == DO):
                    words = one.tokens[start and read[start] : read[end] if end < len(read) else None]
                    means = None if sums is None else summary(sums, row, range(start, end), len(commands) == 1)[None]
                    ngrams = Ngrams.of([self._words.spelled(words)])
                    rows[at, start] = rows_of(ngrams, means, [self._ids.get(intent or "", NO_INTENT)])[0]
        return [rows[key] for key in sorted(rows)]
