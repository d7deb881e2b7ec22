"""What a row says of its commands, over the words that a model reads."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from hf_slu.assistant.augmentation.phrasebook import Phrasebooks
from hf_slu.assistant.intents.command_spans import AGAIN, DO, VOID
from hf_slu.core.data.utterance import Command, Utterance
from hf_slu.core.text.alignment import words_touched
from hf_slu.core.text.counting import counted
from hf_slu.core.text.labels import Span

logger = logging.getLogger(__name__)


class Elided(Command):
    """One that leaves out the opening words of the command before it."""


def word_commands(utterance: Utterance, read: Sequence[int]) -> list[tuple[int, int, str, str | None]]:
    """Each command's start and end among the words that are `read`, its kind and its intent."""
    if not utterance.commands:
        return [(0, len(read), VOID if utterance.intent is None else DO, utterance.intent)] if read else []
    offsets, found, done = utterance.sentence().offsets, [], 0
    spans = (Span(start, end, str(at)) for at, (start, end, _) in enumerate(utterance.commands))
    for first, last, at in words_touched(spans, [offsets[at] for at in read]):
        command = utterance.commands[int(at)]
        if max(first, done) < last:
            kind = VOID if command.intent is None else AGAIN if isinstance(command, Elided) else DO
            found.append((max(first, done), done := last, kind, command.intent))
    return found


def with_command_spans(utterances: Sequence[Utterance], books: Phrasebooks) -> list[Utterance]:
    """A row that only lists its intents is cut at its joiners, if it has as many as that takes."""
    rows, uncut = [], []
    for one in utterances:
        if one.commands is None and one.intents is not None and len(one.intents) != 1:
            stretches = books.of(one).between_joiners(one) if one.intents else []
            if len(stretches) == len(one.intents):
                commands = tuple(Command(*edges, name) for edges, name in zip(stretches, one.intents, strict=True))
                one = replace(one, commands=commands, intent=next(iter(one.intents), None), slots=one.character_slots())
            else:
                uncut.append(one := replace(one, intent=None, intents=None))
        rows.append(one)
    if uncut:
        logger.warning(
            f"Nothing shows where the commands begin in {counted(len(uncut), 'row')} with several `intents`, such as "
            f"{uncut[0].place}. They teach slots alone, unless you give them `commands`."
        )
    return rows
