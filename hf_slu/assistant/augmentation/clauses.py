"""An example as clauses of words, which can be cut, framed and joined, and then made an utterance again."""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import regex

from hf_slu.core.data.utterance import Command, Slot, Utterance
from hf_slu.core.text.words import plain_typography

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
        return slot_positions(self.words)

    @property
    def labels(self) -> set[str]:
        return {word.label for word in self.words if word.label}


def slot_positions(words: Sequence[Word]) -> list[int]:
    return [position for position, word in enumerate(words) if word.label]


def words_of(text: str, start: int = 0, end: int | None = None) -> list[Word]:
    return [
        Word(match[0], glued=match[0] in _STOPS or _is_glued(text, match.start()))
        for match in _WORD.finditer(text, start, end)
    ]


def text_of(words: Sequence[Word]) -> str:
    return "".join(word.text if word.glued else f" {word.text}" for word in words).strip()


def lower_texts(words: Sequence[Word]) -> tuple[str, ...]:
    """The words as they are compared with a language's phrases. A slot is never one of those, and is left empty."""
    return tuple("" if word.label else plain_typography(word.text.lower()) for word in words)


def unglued(words: Sequence[Word]) -> list[Word]:
    """With a space before the first word."""
    return [words[0]._replace(glued=False), *words[1:]] if words else []


def without_stop(words: Sequence[Word]) -> list[Word]:
    end = len(words)
    while end > 1 and words[end - 1].text in _STOPS and not words[end - 1].label:
        end -= 1
    return list(words[:end])


def with_first_letter(words: list[Word], capital: bool) -> list[Word]:
    """A slot keeps its case, and so does the English `I`."""
    if not words or words[0].label or words[0].text[:2] in ("I", "I'"):
        return words
    text = words[0].text
    letter = text[0].upper() if capital else text[0].lower()
    return [words[0]._replace(text=letter + text[1:]), *words[1:]]


def framed(frame: str, words: Sequence[Word], articles: Container[str] = ()) -> list[Word]:
    """The frame, with parts of the words in its blanks. `languages/en.toml` explains the blanks."""
    parts = _parts(words, articles)
    result: list[Word] = []
    for index, piece in enumerate(_BLANK.split(frame)):
        if index % 2:
            result += unglued(parts[piece])
            continue
        has_ending = index > 0 and piece[:1].isascii() and piece[:1].isalpha()  # as in `{first}ing`
        if has_ending:
            ending, _, piece = piece.partition(" ")
            if result and not result[-1].label:
                result[-1] = result[-1]._replace(text=result[-1].text + ending)
        result += words_of(piece)
    return result


def _parts(words: Sequence[Word], articles: Container[str]) -> dict[str, Sequence[Word]]:
    slots = slot_positions(words)
    first_slot = slots[0] if slots else min(1, len(words) - 1)
    # What belongs to the verb follows its object: `off` in `turn off the lamp`, or `timer` in `set a timer for`.
    particle = [word for word in words[1:first_slot] if word.text.lower() not in articles][:1]
    later_phrase = max(1, slots[:2][-1] - 1) if slots else len(words)
    return {
        "": words,
        "first": words[:1],
        "rest": words[1:],
        "most": words[:-1],
        "last": words[-1:],
        "object": [*words[first_slot:], *unglued(particle)],
        "head": words[:later_phrase],
        "tail": words[later_phrase:],
    }


def clauses_of(utterance: Utterance) -> list[Clause]:
    """The utterance must have raw text, with slots."""
    text = utterance.text
    clauses = []
    done = 0
    for start, end, intent in utterance.commands or (Command(0, len(text), utterance.intent),):
        clauses.append(Clause(_words_between(utterance, done, start)))
        clauses.append(Clause(_words_between(utterance, start, end), intent, Command))
        done = end
    clauses.append(Clause(_words_between(utterance, done, len(text))))
    return [clause for clause in clauses if clause.words]


def _words_between(utterance: Utterance, start: int, end: int) -> list[Word]:
    text = utterance.text
    words: list[Word] = []
    done = start
    for slot in utterance.slots or ():
        if start <= slot.start < end:
            words += words_of(text, done, slot.start)
            words.append(Word(text[slot.start : slot.end], slot.label, _is_glued(text, slot.start)))
            done = slot.end
    return words + words_of(text, done, max(done, end))


def _is_glued(text: str, start: int) -> bool:
    return start > 0 and not text[start - 1].isspace()


def utterance_of(clauses: Iterable[Clause]) -> Utterance:
    """It has no words until it is split."""
    text = ""
    slots, commands = [], []
    for clause in clauses:
        starts = []
        for word in clause.words:
            if text and not word.glued:
                text += " "
            starts.append(len(text))
            text += word.text
            if word.label:
                slots.append(Slot(starts[-1], len(text), word.label, WITHDRAWN if word.is_withdrawn else None))
        if clause.kind and starts:
            commands.append(clause.kind(starts[0], len(text), clause.intent))
    first_intent = next((command.intent for command in commands if command.intent), None)
    return Utterance(text, [], [], first_intent, slots, commands=tuple(commands))
