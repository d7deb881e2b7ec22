"""Made-up replies to a previous call, for a model with tools: an answer, a correction or a follow-up.

Each is a piece of one of the user's rows, and is labelled as a command that leaves out the rest.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hf_slu.calls.tools import previous_label
from hf_slu.data.utterance import Utterance
from hf_slu.training.rows.clauses import Clause, Word, clauses_of, framed, unglued, utterance_of, without_stop
from hf_slu.training.rows.command_labels import Elided
from hf_slu.training.rows.phrasebook import Phrasebook
from hf_slu.training.rows.swapping import Swapper

_CORRECTED, _FOLLOWED_UP = 0.3, 0.3  # the rest are answers


class Replies:
    def __init__(
        self, book: Phrasebook, sources: Sequence[Utterance], swapper: Swapper, small_words: frozenset[str]
    ) -> None:
        self._book, self._swapper, self._small_words = book, swapper, small_words
        self._by_slot: dict[tuple[str, str], list[Clause]] = defaultdict(list)  # by tool and label
        for clause in (clause for one in sources for clause in clauses_of(one) if clause.intent):
            for at in clause.slots:
                self._by_slot[str(clause.intent), str(clause.words[at].label)].append(clause)
        self._keys = list(self._by_slot)

    def reply(self, dice: random.Random) -> Utterance | None:
        if not self._keys:
            return None
        tool, label = dice.choice(self._keys)
        clause, coin, book = dice.choice(self._by_slot[tool, label]), dice.random(), self._book
        words = self._piece(without_stop(clause.words), label, dice)
        if coin < _CORRECTED and book.corrections:
            frame = dice.choice(book.corrections).lstrip(",， ") + " {}"
        else:
            frame = dice.choice((book.follow_ups if coin < _CORRECTED + _FOLLOWED_UP else book.answers) or ("{}",))
        row = utterance_of(
            [Clause(framed(frame if dice.random() < 0.6 else frame.replace(",", ""), words), tool, Elided)]
        )
        asked = [label] * (coin >= _CORRECTED + _FOLLOWED_UP or dice.random() < 0.15)
        return replace(row, expected_slots=(*asked, previous_label(tool)))

    def after_a_call(self, row: Utterance, dice: random.Random) -> Utterance:
        """A change of topic: a whole request is one whatever went before."""
        if not self._keys:
            return row
        tool, label = dice.choice(self._keys)
        return replace(row, expected_slots=(*[label] * (dice.random() < 0.5), previous_label(tool)))

    def _piece(self, words: list[Word], label: str, dice: random.Random) -> list[Word]:
        """A slot with a new value, with some of the small words before it, and a word or a slot after it."""
        at = dice.choice([at for at, word in enumerate(words) if word.label == label])
        start, end = at, at + 1
        while (
            start
            and not words[start - 1].label
            and words[start - 1].text.lower() in self._small_words
            and dice.random() < 0.45
        ):
            start -= 1
        after = [
            place + 1
            for place in range(end, min(end + 3, len(words)))
            if words[place].text.lower() not in self._small_words
        ]
        end = after[0] if after and dice.random() < 0.3 else end
        value = Word(self._swapper.draw(label, dice)[1], label, words[at].glued)
        return unglued([*words[start:at], value, *words[at + 1 : end]])
