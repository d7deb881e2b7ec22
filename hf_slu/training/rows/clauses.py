"""A row as clauses of words, which can be cut, framed and joined, and as an utterance again."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex

from hf_slu.data.utterance import Command, Slot, Utterance

WITHDRAWN = object()  # as the value of a slot that is taken back or ruled out
_WORD = regex.compile(r"[^\s,;.?!，；。？！]+(?:[.,][^\s,;.?!]+)*|\S")
_BLANK = regex.compile(r"\{(\w*)\}")
_STOPS = frozenset(",;.?!，；。？！")


class Word(NamedTuple):
    """A word outside the slots, or a whole slot."""

    text: str
    label: str | None = None
    glued: bool = False  # no space stands before it
    is_withdrawn: bool = False


class Clause(NamedTuple):
    """A command, or with no `kind` what stands between two."""

    words: list[Word]
    intent: str | None = None
    kind: type[Command] | None = None

    @property
    def slots(self) -> list[int]:
        return [at for at, word in enumerate(self.words) if word.label]


def words_of(text: str, start: int = 0, end: int | None = None) -> list[Word]:
    return [
        Word(found[0], None, found[0] in _STOPS or bool(text[: found.start()][-1:].strip()))
        for found in _WORD.finditer(text, start, end)
    ]


def unglued(words: Sequence[Word]) -> list[Word]:
    return [word if at else word._replace(glued=False) for at, word in enumerate(words)]


def without_stop(words: Sequence[Word]) -> list[Word]:
    end = len(words)
    while end > 1 and words[end - 1].text in _STOPS and not words[end - 1].label:
        end -= 1
    return list(words[:end])


def framed(frame: str, words: Sequence[Word]) -> list[Word]:
    """`{}` is all the words. `{first}` and `{rest}`, or `{most}` and `{last}`, are their two parts."""
    parts = {"": words, "first": words[:1], "rest": words[1:], "most": words[:-1], "last": words[-1:]}
    result: list[Word] = []
    for at, piece in enumerate(_BLANK.split(frame)):
        if at % 2:
            result += unglued(parts[piece])
        elif at and piece[:1].isalpha() and piece[:1].isascii():  # an ending: `{first}ing`
            ending, _, piece = piece.partition(" ")
            result[-1:] = [word if word.label else word._replace(text=word.text + ending) for word in result[-1:]]
            result += words_of(piece)
        else:
            result += words_of(piece)
    return result


def clauses_of(utterance: Utterance) -> list[Clause]:
    """The utterance has raw text with slots."""
    text, slots = utterance.text, utterance.slots or []
    whole = (Command(0, len(text), utterance.intent),)

    def words_in(start: int, end: int) -> list[Word]:
        words: list[Word] = []
        for first, last, label, _ in (slot for slot in slots if start <= slot.start < end):
            words += [*words_of(text, start, first), Word(text[first:last], label, bool(text[:first][-1:].strip()))]
            start = last
        return words + words_of(text, start, max(start, end))

    clauses, done = [], 0
    for start, end, intent in utterance.commands or whole:
        clauses += [Clause(words_in(done, start)), Clause(words_in(start, end), intent, Command)]
        done = end
    return [clause for clause in (*clauses, Clause(words_in(done, len(text)))) if clause.words]


def utterance_of(clauses: Iterable[Clause]) -> Utterance:
    """It has no words until it is split."""
    text, slots, commands = "", [], []
    for words, intent, kind in clauses:
        starts = []
        for word, label, glued, is_withdrawn in words:
            text += " " * bool(text and not glued)
            starts.append(len(text))
            text += word
            slots += [Slot(starts[-1], len(text), label, WITHDRAWN if is_withdrawn else None)] if label else []
        commands += [kind(starts[0], len(text), intent)] if kind and starts else []
    first = next((command.intent for command in commands if command.intent), None)
    return Utterance(text, [], [], first, slots, commands=tuple(commands))
