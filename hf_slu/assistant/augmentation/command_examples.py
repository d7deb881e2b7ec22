"""Augmented examples with commands as people say them, made from the user's plain ones and a language's phrases.

They teach the network to weigh `don't` and `and` against their context, which no list of words could.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hf_slu.assistant.augmentation.clauses import (
    utterance_of,
)
from hf_slu.assistant.augmentation.framing import Framer
from hf_slu.assistant.augmentation.phrasebook import Phrasebooks
from hf_slu.assistant.augmentation.rare_arguments import lending_labels
from hf_slu.assistant.augmentation.replies import Replies
from hf_slu.assistant.augmentation.speaker import Speaker
from hf_slu.assistant.augmentation.substitution import ValueSubstitution
from hf_slu.assistant.augmentation.value_changes import ValueChanges
from hf_slu.assistant.calls.tools import Tool, previous_label
from hf_slu.assistant.grammar.whole_phrases import WHEN
from hf_slu.assistant.values.hints import expected_hint
from hf_slu.assistant.values.replies import small_words
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor
from hf_slu.core.data.utterance import Utterance

_COUNTS = (1, 2, 1, 2, 1, 3, 1, 2)  # the commands in each example, in turn
_LONGEST_SOURCE = 40  # words
_REPLY = 0.35  # with tools, an example with one command is a reply to a call
_AFTER_A_CALL = 0.25  # with tools, any other example follows a call


class CommandExamples:
    """Makes one augmented example for each index and source of randomness."""

    def __init__(
        self,
        utterances: Sequence[Utterance],
        substitution_probability: float,
        preprocessor: SchemaPreprocessor,
        tools: Mapping[str, Tool],
    ) -> None:
        books = Phrasebooks(preprocessor.schema.languages)
        self.sources = [
            _as_raw_text(utterance)
            for utterance in utterances
            if utterance.intent is not None and 0 < len(utterance.tokens) <= _LONGEST_SOURCE
        ]
        self._splitter = preprocessor.words.splitter
        self._languages = [books.language_of(source) for source in self.sources]
        substitution = ValueSubstitution(self.sources, substitution_probability, preprocessor, lending_labels(tools))
        arguments = (argument for tool in tools.values() for argument in tool.arguments.values())
        array_labels = {argument.label for argument in arguments if argument.is_list}
        has_tools = any(name.startswith(expected_hint(previous_label(""))) for name in preprocessor.hints.names)
        moment_labels = {label for label, entry in preprocessor.schema.entries.items() if entry.type in WHEN}
        self._speakers: dict[str, Speaker] = {}
        self._replies: dict[str, Replies] = {}
        for code in dict.fromkeys(self._languages):
            book = books.by_language[code]
            sources = [source for source, spoken in zip(self.sources, self._languages, strict=True) if spoken == code]
            changes = ValueChanges(book, sources, substitution, preprocessor, array_labels)
            framer = Framer(code, book, sources, changes.messages, moment_labels)
            self._speakers[code] = Speaker(book, sources, substitution, changes, framer)
            if has_tools:
                self._replies[code] = Replies(book, sources, substitution, small_words((code,)))

    def __call__(self, index: int, dice: random.Random) -> Utterance:
        code = dice.choice(self._languages)
        count = _COUNTS[index % len(_COUNTS)]
        replies = self._replies.get(code)
        if replies and count == 1 and dice.random() < _REPLY and (reply := replies.reply(dice)):
            return reply.split_by(self._splitter)
        example = utterance_of(self._speakers[code].commands(count, dice))
        if replies and dice.random() < _AFTER_A_CALL:
            example = replies.after_a_call(example, dice)
        return example.split_by(self._splitter)


def _as_raw_text(utterance: Utterance) -> Utterance:
    if utterance.slots is None and utterance.commands is None:
        utterance = replace(utterance, text=" ".join(utterance.tokens))
    return replace(utterance, slots=utterance.character_slots() or [])
