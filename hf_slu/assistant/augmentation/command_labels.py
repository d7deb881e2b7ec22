"""What a row says of its commands, over the words that a model reads."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hf_slu.assistant.augmentation.phrasebook import Phrasebooks
from hf_slu.assistant.intents.command_spans import AGAIN, DO, VOID
from hf_slu.core.data.utterance import Command, Utterance
from hf_slu.core.text.alignment import words_touched
from hf_slu.core.text.counting import counted
from hf_slu.core.text.labels import Span

logger = logging.getLogger(__name__)


class Elided(Command):
    """A command that leaves out the opening words of the command before it."""


class WordCommand(NamedTuple):
    """A command span, counted in the words that a model reads."""

    start: int
    end: int
    kind: str  # its label in the CRF that finds commands
    intent: str | None


def word_commands(utterance: Utterance, read_positions: Sequence[int]) -> list[WordCommand]:
    """The commands over the words at `read_positions`. A row that marks none is one command."""
    if not read_positions:
        return []
    if not utterance.commands:
        kind = VOID if utterance.intent is None else DO
        return [WordCommand(0, len(read_positions), kind, utterance.intent)]
    offsets = utterance.sentence().offsets
    numbered = [Span(start, end, str(number)) for number, (start, end, _) in enumerate(utterance.commands)]
    found: list[WordCommand] = []
    for start, end, number in words_touched(numbered, [offsets[position] for position in read_positions]):
        if found:
            start = max(start, found[-1].end)  # a word that two commands touch belongs to the first
        if start < end:
            command = utterance.commands[int(number)]
            found.append(WordCommand(start, end, _kind_of(command), command.intent))
    return found


def _kind_of(command: Command) -> str:
    if command.intent is None:
        return VOID
    return AGAIN if isinstance(command, Elided) else DO


def with_command_spans(utterances: Sequence[Utterance], books: Phrasebooks) -> list[Utterance]:
    """A row that only lists its intents is cut at its joiners, if it has as many as that takes."""
    rows = []
    uncut = []
    for row in utterances:
        if row.commands is not None or row.intents is None or len(row.intents) == 1:
            rows.append(row)
            continue
        spans = books.of(row).between_joiners(row) if row.intents else []
        if len(spans) == len(row.intents):
            commands = tuple(Command(*span, intent) for span, intent in zip(spans, row.intents, strict=True))
            first_intent = row.intents[0] if row.intents else None
            rows.append(replace(row, commands=commands, intent=first_intent, slots=row.character_slots()))
        else:
            rows.append(replace(row, intent=None, intents=None))
            uncut.append(row)
    if uncut:
        logger.warning(
            f"Nothing shows where the commands begin in {counted(len(uncut), 'row')} with several `intents`, such as "
            f"{uncut[0].place}. They teach slots alone, unless you give them `commands`."
        )
    return rows
