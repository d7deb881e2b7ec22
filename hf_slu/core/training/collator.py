"""Utterances to a padded batch of model inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from hf_slu.assistant.augmentation.clauses import WITHDRAWN
from hf_slu.assistant.augmentation.command_labels import word_commands
from hf_slu.assistant.intents.command_spans import COMMAND_LABELS
from hf_slu.core.data.dataset_rows import row_utterance
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.text.alignment import words_touched
from hf_slu.core.text.labels import IGNORED, OUTSIDE, LabelScheme, Span
from hf_slu.core.tokenization import SluTokenizer


class SluCollator:
    """Tokenizes rows of `load_corpus` and aligns their labels, for `SluTrainer` or the stock `Trainer`.

    A gold label or intent that the model lacks has no loss; metrics count it as an error. The config is told that
    this is its tokenizer, so that a folder that holds the model with another one is refused.

    Args:
        tag_names: What the numbers in the rows' `tags` stand for: `dataset.features["tags"].feature.names`.
    """

    def __init__(self, tokenizer: SluTokenizer, config: SluConfig, tag_names: Sequence[str] | None = None) -> None:
        self.tokenizer, config.tokenizer_id = tokenizer, tokenizer.tokenizer_id
        self._scheme = LabelScheme(config.labels)
        self._intent_ids = {intent: index for index, intent in enumerate(config.intents)}
        self._tag_names, self._has_commands = tag_names, config.commands

    def __call__(self, rows: Sequence[Utterance | Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        utterances = [row if isinstance(row, Utterance) else self._utterance(row) for row in rows]
        sentences, preprocessor = [one.sentence() for one in utterances], self.tokenizer.preprocessor
        pairs = zip(sentences, utterances, strict=True) if preprocessor.hints.names else ()
        candidates = [preprocessor.schema.candidates(sentence, one.language) for sentence, one in pairs]
        batch = preprocessor.encode(sentences, [one.expected_slots for one in utterances], candidates)
        starts = batch["word_starts"] == 1
        ids = [self._scheme.ids.get(tag, IGNORED) for utterance in utterances for tag in utterance.tags]
        batch["labels"] = np.full(starts.shape, IGNORED)
        batch["labels"][starts] = ids
        if IGNORED in ids or batch["skip_mask"].any():
            batch["labels"][batch["skip_mask"] == 1] = IGNORED
            self._drop_headless_spans(batch["labels"])
        if self._has_commands:
            batch.update(self._command_labels(utterances, starts & (batch["skip_mask"] == 0)))
        elif self._intent_ids:
            batch["intent_ids"] = np.array([self._intent_ids.get(one.intent or "", IGNORED) for one in utterances])
        return {name: torch.from_numpy(array) for name, array in batch.items()}

    def _command_labels(self, utterances: Sequence[Utterance], is_read: np.ndarray) -> dict[str, np.ndarray]:
        """On the first token of each word that is read: its label in the second chain, and its command's intent."""
        kinds, intents = np.full(is_read.shape, IGNORED), np.full(is_read.shape, IGNORED)
        skips = self.tokenizer.preprocessor.words.skips
        for row, one in enumerate(utterances):
            if not one.lacks_intent:
                tokens = is_read[row].nonzero()[0]
                kinds[row, tokens] = COMMAND_LABELS.index(OUTSIDE)
                read = [at for at, word in enumerate(one.tokens) if not skips(word)]
                for start, end, kind, intent in word_commands(one, read):
                    kinds[row, tokens[start:end]] = COMMAND_LABELS.index(f"I-{kind}")
                    kinds[row, tokens[start]] = COMMAND_LABELS.index(f"B-{kind}")
                    intents[row, tokens[start:end]] = self._intent_ids.get(intent or "", IGNORED)
                if gone := [Span(*slot[:3]) for slot in one.slots or () if slot.value is WITHDRAWN]:
                    offsets = one.sentence().offsets
                    for start, end, _ in words_touched(gone, [offsets[at] for at in read]):
                        kinds[row, tokens[start:end]] += len(COMMAND_LABELS)
        return {"command_ids": kinds, "intent_ids": intents}

    def _utterance(self, row: Mapping[str, Any]) -> Utterance:
        if "tokens" not in row:
            raise ValueError("The rows have no `tokens`. With the stock Trainer, set remove_unused_columns=False.")
        tags = list(row["tags"])
        if tags and not isinstance(tags[0], str):
            if self._tag_names is None:
                raise ValueError("The rows' tags are numbers, so SluCollator needs their `tag_names`.")
            tags = [self._tag_names[tag] for tag in tags]
        return row_utterance({**row, "tags": tags})

    def _drop_headless_spans(self, labels: np.ndarray) -> None:
        """Where a span's first word is left out, the rest would be a forbidden path."""
        inside = self._scheme.inside_ids
        for row in labels:
            expected = -1
            for at in np.flatnonzero(row != IGNORED):
                if inside[row[at]] == row[at] != expected:
                    row[at] = IGNORED
                else:
                    expected = inside[row[at]]
