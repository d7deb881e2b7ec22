"""Augmented replies to a previous call, for a model with tools: an answer, a correction or a follow-up.

Each is a piece of one of the user's examples, and is labelled as a command that leaves out the rest.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hf_slu.assistant.augmentation.clauses import (
    Clause,
    Word,
    clauses_of,
    slot_positions,
    unglued,
    utterance_of,
    without_stop,
)
from hf_slu.assistant.augmentation.command_labels import Elided
from hf_slu.assistant.augmentation.phrasebook import Phrasebook
from hf_slu.assistant.augmentation.substitution import ValueSubstitution
from hf_slu.assistant.calls.tools import previous_label
from hf_slu.core.data.utterance import Utterance

# How often each thing is done.
_KINDS = {"correction": 0.3, "follow-up": 0.3, "answer": 0.4}
_ASKED_ANYWAY = 0.15  # a correction or follow-up comes although its slot was asked for
_ASKED_FOR_ANOTHER = 0.15  # an answer gives another slot than the one that was asked for
_WORD_BEFORE = 0.45  # a piece takes one more of the words before its slot
_WORD_AFTER = 0.25  # it takes the next telling word or slot
_LATER_SLOTS = 0.25  # it runs on to the last slot: `3pm to 4pm`
_ASKED_BEFORE_LEAST_REQUEST_PROBABILITY = 0.5  # a whole request follows a call that lacked something
_LONGEST_REACH = 3  # words, to the next telling one


class Replies:
    def __init__(
        self,
        book: Phrasebook,
        sources: Sequence[Utterance],
        substitution: ValueSubstitution,
        small_words: frozenset[str],
    ) -> None:
        self._book = book
        self._substitution = substitution
        self._small_words = small_words
        self._clauses: dict[tuple[str, str], list[Clause]] = defaultdict(list)  # by tool and label
        for source in sources:
            for clause in clauses_of(source):
                for position in clause.slots if clause.intent else ():
                    self._clauses[str(clause.intent), str(clause.words[position].label)].append(clause)
        self._slots = list(self._clauses)

    def reply(self, dice: random.Random) -> Utterance | None:
        if not self._slots:
            return None
        tool, label = dice.choice(self._slots)
        clause = dice.choice(self._clauses[tool, label])
        [kind] = dice.choices(list(_KINDS), list(_KINDS.values()))
        words = self._book.framed(self._frame(kind, dice), self._piece(without_stop(clause.words), label, dice), dice)
        asked = []
        if kind == "answer" and dice.random() < _ASKED_FOR_ANOTHER:
            asked = [dice.choice(sorted(clause.labels))]
        elif kind == "answer" or dice.random() < _ASKED_ANYWAY:
            asked = [label]
        return replace(utterance_of([Clause(words, tool, Elided)]), expected_slots=(*asked, previous_label(tool)))

    def after_a_call(self, example: Utterance, dice: random.Random) -> Utterance:
        """A change of topic: a whole request is one whatever went before."""
        if not self._slots:
            return example
        tool, label = dice.choice(self._slots)
        asked = [label] if dice.random() < _ASKED_BEFORE_LEAST_REQUEST_PROBABILITY else []
        return replace(example, expected_slots=(*asked, previous_label(tool)))

    def _frame(self, kind: str, dice: random.Random) -> str:
        if kind == "correction" and self._book.corrections:
            return dice.choice(self._book.corrections).lstrip(",， ") + " {}"
        return dice.choice((self._book.answers if kind == "answer" else self._book.follow_ups) or ("{}",))

    def _piece(self, words: list[Word], label: str, dice: random.Random) -> list[Word]:
        """A slot with a new value, and some of the words around it."""
        position = dice.choice([position for position, word in enumerate(words) if word.label == label])
        value = Word(self._substitution.draw(label, dice)[1], label, words[position].glued)
        start = position
        while start > 0 and self._leads_in(words, start - 1) and dice.random() < _WORD_BEFORE:
            start -= 1
        return unglued([*words[start:position], value, *words[position + 1 : self._end(words, position, dice)]])

    def _leads_in(self, words: list[Word], position: int) -> bool:
        """A small word does, and so does one that links two slots, as `until` does."""
        word = words[position]
        follows_a_slot = position > 0 and bool(words[position - 1].label)
        return not word.label and (word.text.lower() in self._small_words or follows_a_slot)

    def _end(self, words: list[Word], position: int, dice: random.Random) -> int:
        coin = dice.random()
        if coin < _LATER_SLOTS:
            return slot_positions(words)[-1] + 1
        if coin < _LATER_SLOTS + _WORD_AFTER:
            for later in range(position + 1, min(position + 1 + _LONGEST_REACH, len(words))):
                if words[later].text.lower() not in self._small_words:
                    return later + 1
        return position + 1
