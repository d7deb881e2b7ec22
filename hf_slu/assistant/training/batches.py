"""What the assistant adds to a batch: hints from the schema, and the labels of commands."""

from collections.abc import Callable, Sequence

import numpy as np

from hf_slu.assistant.augmentation.clauses import WITHDRAWN
from hf_slu.assistant.augmentation.command_labels import word_commands
from hf_slu.assistant.intents.command_spans import COMMAND_LABELS
from hf_slu.assistant.values.schema_preprocessor import schema_preprocessor
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.text.alignment import words_touched
from hf_slu.core.text.arrays import Ints
from hf_slu.core.text.labels import IGNORED, OUTSIDE, Span
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.batch_parts import Batch
from hf_slu.core.training.collator import SluCollator
from hf_slu.core.training.extension import CollatorExtension

Collate = Callable[[Sequence[Utterance]], Batch]


class HintsAndCommands(CollatorExtension):
    def __init__(self, tokenizer: SluTokenizer, config: SluConfig) -> None:
        super().__init__(tokenizer, config)
        self._has_commands = config.commands

    def inputs(self, utterances: Sequence[Utterance]) -> dict[str, Ints]:
        preprocessor = schema_preprocessor(self.tokenizer.preprocessor)
        if not preprocessor.hints.names:
            return super().inputs(utterances)
        sentences = [utterance.sentence() for utterance in utterances]
        candidates = [
            preprocessor.schema.candidates(sentence, utterance.language)
            for sentence, utterance in zip(sentences, utterances, strict=True)
        ]
        return preprocessor.encode(sentences, [utterance.expected_slots for utterance in utterances], candidates)

    def targets(self, utterances: Sequence[Utterance], inputs: dict[str, Ints]) -> dict[str, Ints]:
        """With commands, the first token of each word that is read has a command label and its command's intent."""
        if not self._has_commands:
            return super().targets(utterances, inputs)
        is_read = (inputs["word_starts"] == 1) & (inputs["skip_mask"] == 0)
        command_ids = np.full(is_read.shape, IGNORED)
        intent_ids = np.full(is_read.shape, IGNORED)
        for row, utterance in enumerate(utterances):
            if not utterance.lacks_intent:
                command_ids[row, is_read[row]], intent_ids[row, is_read[row]] = self._word_targets(utterance)
        return {"command_ids": command_ids, "intent_ids": intent_ids}

    def _word_targets(self, utterance: Utterance) -> tuple[Ints, Ints]:
        """The command label and the intent of each word that is read."""
        skips = self.tokenizer.preprocessor.words.skips
        read_positions = [position for position, word in enumerate(utterance.tokens) if not skips(word)]
        command_ids = np.full(len(read_positions), COMMAND_LABELS.index(OUTSIDE))
        intent_ids = np.full(len(read_positions), IGNORED)
        for start, end, kind, intent in word_commands(utterance, read_positions):
            command_ids[start] = COMMAND_LABELS.index(f"B-{kind}")
            command_ids[start + 1 : end] = COMMAND_LABELS.index(f"I-{kind}")
            intent_ids[start:end] = self.intent_ids.get(intent or "", IGNORED)
        if withdrawn := [Span(*slot[:3]) for slot in utterance.slots or () if slot.value is WITHDRAWN]:
            offsets = utterance.sentence().offsets
            for start, end, _ in words_touched(withdrawn, [offsets[position] for position in read_positions]):
                command_ids[start:end] += len(COMMAND_LABELS)  # the same label, on a value that is taken back
        return command_ids, intent_ids


def collating_for(model: SluModel, tokenizer: SluTokenizer) -> Collate:
    """A function from any utterances to a batch on the model's device."""
    collator = SluCollator(tokenizer, model.config)
    splitter = tokenizer.preprocessor.words.splitter

    def collate(utterances: Sequence[Utterance]) -> Batch:
        batch = collator([utterance.split_by(splitter) for utterance in utterances])
        return {name: tensor.to(model.device) for name, tensor in batch.items()}

    return collate
