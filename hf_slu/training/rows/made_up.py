"""Rows with commands as people say them, made up from the user's plain ones and a language's phrases.

They teach the network to weigh `don't` and `and` against their context, which no list of words could.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from hf_slu.calls.tools import previous_label
from hf_slu.data.utterance import Command, Utterance
from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.text.labels import OUTSIDE
from hf_slu.training.rows.clauses import Clause, Word, clauses_of, framed, unglued, utterance_of, without_stop, words_of
from hf_slu.training.rows.command_labels import Elided
from hf_slu.training.rows.phrasebook import Phrasebook, Phrasebooks
from hf_slu.training.rows.replies import Replies
from hf_slu.training.rows.swapping import Swapper
from hf_slu.training.rows.value_changes import ValueChanges
from hf_slu.values.hints import expected_hint
from hf_slu.values.replies import small_words

_COUNTS = (1, 2, 1, 2, 1, 3, 1, 2)  # of commands in a row, in turn
_LONGEST_SOURCE, _LONG_ENOUGH = 40, 16  # words
_NEGATED, _MENTIONED, _WITHDRAWN, _HARMLESS = 0.2, 0.14, 0.04, 0.24  # the shares of commands
_CHANGED_VALUE, _ELIDED, _REPLACED, _DECORATED = 0.55, 0.3, 0.05, 0.25
_BARE, _ODD_OPENER, _UNLISTED, _INTERRUPTED = 0.4, 0.4, 0.08, 0.12
_REPLY, _AFTER_A_CALL = 0.35, 0.25  # with tools: of the rows with one command, and of all the others
_ITEM = 0.25
_JOINED_PLAINLY = 0.5  # how often a command among several is left as it is


class CommandMaker:
    def __init__(self, utterances: Sequence[Utterance], swap_probability: float, preprocessor: Preprocessor) -> None:
        books, self._splitter = Phrasebooks(preprocessor.schema.languages), preprocessor.words.splitter
        usable = (one for one in utterances if one.intent is not None and 0 < len(one.tokens) <= _LONGEST_SOURCE)
        self.sources = [_as_raw_text(one) for one in usable]
        self._swapper = Swapper(self.sources, swap_probability, preprocessor)
        self._languages = list(map(books.language_of, self.sources))
        self._speakers = {
            code: _Speaker(book, rows, self._swapper, ValueChanges(book, rows, self._swapper, preprocessor))
            for code, book in books.by_language.items()
            if (rows := [one for one, own in zip(self.sources, self._languages, strict=True) if own == code])
        }
        has_tools = any(name.startswith(expected_hint(previous_label(""))) for name in preprocessor.hints.names)
        self._replies = {
            code: Replies(books.by_language[code], speaker.sources, self._swapper, small_words((code,)))
            for code, speaker in self._speakers.items()
            if has_tools
        }

    def __call__(self, index: int, dice: random.Random) -> Utterance:
        code, count = dice.choice(self._languages), _COUNTS[index % len(_COUNTS)]
        replies = self._replies.get(code)
        row = replies.reply(dice) if replies and count == 1 and dice.random() < _REPLY else None
        if row is None:
            row = utterance_of(self._speakers[code].row(count, dice))
            row = replies.after_a_call(row, dice) if replies and dice.random() < _AFTER_A_CALL else row
        return row.split_by(self._splitter)


def _as_raw_text(utterance: Utterance) -> Utterance:
    if utterance.slots is None and utterance.commands is None:
        utterance = replace(utterance, text=" ".join(utterance.tokens))
    return replace(utterance, slots=utterance.character_slots() or [])


class _Speaker:
    """Makes rows in one language."""

    def __init__(self, book: Phrasebook, sources: list[Utterance], swapper: Swapper, changes: ValueChanges) -> None:
        self._book, self.sources, self._swapper, self._changes = book, sources, swapper, changes
        self._openers = sorted((_lower(words_of(text)) for text in book.openers), key=len, reverse=True)
        cues = {
            word.text.lower()
            for text in (*book.negated, *book.mentioned, *book.corrections)
            for word in framed(text, [])
        }
        outside = (
            word.lower() for one in sources for word, tag in zip(one.tokens, one.tags, strict=True) if tag == OUTSIDE
        )
        self._plain_words = sorted(set(filter(str.isalpha, outside)) - cues) or [""]
        self._alike: dict[object, list[Utterance]] = defaultdict(list)  # by intent, and by the words before any slot
        self._topics: dict[tuple[str, ...], set[str | None]] = defaultdict(set)  # by a row's first words
        self._owners: dict[str, set[str | None]] = defaultdict(set)  # the intents of each label
        for one in sources:
            for clause in clauses_of(one):
                for at in clause.slots:
                    self._owners[str(clause.words[at].label)].add(clause.intent)
            for size in (1, 2):
                self._topics[_lower(words_of(one.text))[:size]] |= _topic(one)
            if len(clauses := clauses_of(one)) == 1 and (lead := self._lead(clauses[0])):
                self._alike[one.intent].append(one)
                self._alike[lead].append(one)

    def row(self, count: int, dice: random.Random) -> list[Clause]:
        book, clauses = self._book, list[Clause]()
        for left in reversed(range(count)):
            last = clauses[-1] if clauses else None
            elided = self._elided(last, dice) if last and last.intent and dice.random() < _ELIDED else None
            new = [elided] if elided else self._said(dice, count > 1 and dice.random() < _JOINED_PLAINLY)
            item = self._item(last, dice) if last and last.intent and not elided and dice.random() < _ITEM else None
            new = [item] if item else new
            if last is not None:
                is_contrast = book.contrasts and bool(last.intent) != bool(new[0].intent) and dice.random() < 0.4
                joiners = (
                    (*book.lists, *book.additions)
                    if item
                    else book.lists
                    if elided and book.lists
                    else book.contrasts
                    if is_contrast
                    else book.joiners
                )
                if (
                    last.intent
                    and not (elided or item)
                    and book.corrections
                    and len(clauses) == 1
                    and dice.random() < _REPLACED
                ):
                    clauses[-1], joiners = last._replace(intent=None), book.corrections
                clauses.append(Clause(words_of(joiner := self._changes.punctuated(dice.choice(joiners), dice))))
                new[0] = new[0]._replace(words=_cased(unglued(new[0].words), joiner.endswith(".")))
            clauses += new
            if sum(len(clause.words) for clause in clauses) > _LONG_ENOUGH:
                break
            if left:
                clauses[-1] = clauses[-1]._replace(words=without_stop(clauses[-1].words))
        return clauses

    def _said(self, dice: random.Random, plainly: bool) -> list[Clause]:
        """One of the user's rows, with one of its commands said in another way."""
        source, book = dice.choice(self.sources), self._book
        clauses = clauses_of(self._swapper(source, dice))
        if dice.random() < _BARE:  # without the words before its first command and after its last
            commands = [at for at, clause in enumerate(clauses) if clause.kind]
            clauses = clauses[commands[0] : commands[-1] + 1]
        if plainly:
            return clauses
        at = dice.choice([at for at, clause in enumerate(clauses) if clause.kind])
        clause, coin = clauses[at], dice.random()
        if clause.slots and dice.random() < _CHANGED_VALUE * (1 if coin > _NEGATED + _MENTIONED else 0.2):
            clause = clause._replace(words=self._changes(clause.words, dice))
        clause = clause._replace(words=self._interrupted(self._with_unlisted(clause.words, dice), dice))
        if len(clauses) > 1 and at > 1:  # a frame goes around a whole row
            return [*clauses[:at], clause, *clauses[at + 1 :]]
        words = self._core(without_stop(clause.words))
        for frames, share in (
            (book.negated, _NEGATED),
            (book.mentioned, _MENTIONED),
            (book.withdrawn, _WITHDRAWN),
            (book.harmless, _HARMLESS),
        ):
            if 0 <= coin < share and frames and self._is_free(frame := dice.choice(frames), frames, source):
                intent = clause.intent if frames is book.harmless else None
                words = framed(self._changes.punctuated(frame, dice), _cased(words, False))
                return [Clause(self._decorated(words, dice), intent, Command)]
            coin -= share
        return [
            *clauses[:at],
            clause._replace(words=self._decorated(clause.words, dice) if len(clauses) == 1 else clause.words),
            *clauses[at + 1 :],
        ]

    def _is_free(self, frame: str, frames: Sequence[str], source: Utterance) -> bool:
        """Where the user's own rows on this topic begin so (`did I leave it on`), their intent is the one to learn."""
        opening = _lower(words_of(frame.partition("{")[0]))[:2]
        return frames is not self._book.mentioned or self._topics.get(opening, set()).isdisjoint(_topic(source))

    def _decorated(self, words: list[Word], dice: random.Random) -> list[Word]:
        if self._book.openers and dice.random() < _DECORATED:
            # Odd words before a command leave it meant, or all that was never seen would look like a negation.
            opener = dice.choice(self._book.openers)
            if dice.random() < _ODD_OPENER:
                some = [dice.choice(self._plain_words) for _ in range(dice.choice((0, 0, 1, 2, 3)))]
                opener = " ".join(
                    [*dice.sample([*some, self._odd_word(dice)], len(some) + 1), *[opener] * dice.randrange(2)]
                )
            words = [*words_of(opener), *_cased(unglued(self._core(words)), False)]
        if self._book.closers and dice.random() < _DECORATED:
            words = [*without_stop(words), *words_of(self._changes.punctuated(dice.choice(self._book.closers), dice))]
        return words

    def _with_unlisted(self, words: list[Word], dice: random.Random) -> list[Word]:
        """A value that its list lacks is a slot too, or `the garage light` would be just `the light`."""
        listed = [at for at, word in enumerate(words) if word.label in self._changes.listed]
        if not listed or dice.random() > _UNLISTED:
            return words
        at, text = dice.choice(listed), " ".join(self._odd_word(dice) for _ in range(dice.choice((1, 1, 2))))
        return [*words[:at], words[at]._replace(text=text), *words[at + 1 :]]

    def _interrupted(self, words: list[Word], dice: random.Random) -> list[Word]:
        """One request that goes on after a joiner: `a burger, and I would like onions`."""
        slots, book = [at for at, word in enumerate(words) if word.label], self._book
        places = [
            at + 1 for at, later in pairwise(slots) if words[later].label != words[slots[0]].label and later > at + 1
        ]
        if not (places and book.openers) or dice.random() > _INTERRUPTED:
            return words
        at, joiner = dice.choice(places), dice.choice((".", ",", *book.lists[:2]))
        return [*words[:at], *words_of(f"{joiner} {dice.choice(book.openers)}"), *words[at:]]

    def _odd_word(self, dice: random.Random) -> str:
        first, second = (dice.choice(self._plain_words) for _ in range(2))
        return first[:3] + second[-3:]

    def _core(self, words: list[Word]) -> list[Word]:
        """Without `please` or `can you` before it."""
        plain = _lower(words)
        opener = next((one for one in self._openers if plain[: len(one)] == one and len(one) < len(words)), ())
        return self._core(words[len(opener) :]) if opener else words

    def _lead(self, clause: Clause) -> tuple[str, ...]:
        """What a following command may leave out: the words before the first slot, but for its article."""
        lead = _lower(clause.words[: next(iter(clause.slots), 0)])
        return lead[:-1] if lead and lead[-1] in self._book.articles else lead

    def _item(self, before: Clause, dice: random.Random) -> Clause | None:
        """A command that is little more than a listed value which only its intent has: `and iced tea`."""
        clause = dice.choice([one for one in clauses_of(self._swapper(dice.choice(self.sources), dice)) if one.kind])
        own = next((at for at in clause.slots if self._owners[str(clause.words[at].label)] == {clause.intent}), None)
        if (
            own is None
            or clause.intent == before.intent
            or clause.words[own].label not in self._changes.listed
            or not self._book.lists
        ):
            return None
        start = dice.choice(
            [
                at
                for at in range(own + 1)
                if clause.words[at].label or clause.words[at].text.lower() in self._book.articles
            ]
        )
        return clause._replace(words=without_stop(clause.words[start:]))

    def _elided(self, before: Clause, dice: random.Random) -> Clause | None:
        """`and a cactus to Bath`, or after `turn the fan on`, `and the lamp off`."""
        lead = self._lead(before)
        if not lead or not (sources := self._alike.get(dice.choice([before.intent, lead]))):
            return None
        clause = clauses_of(self._swapper(dice.choice(sources), dice))[0]
        words = without_stop(clause.words[len(self._lead(clause)) :])
        is_command = len(clause.slots) > 1 or (
            clause.intent != before.intent and not words[-1].label
        )  # or it is a list
        return Clause(words, clause.intent, Elided) if is_command else None


def _lower(words: Sequence[Word]) -> tuple[str, ...]:
    return tuple("" if word.label else word.text.lower().replace("’", "'") for word in words)


def _topic(utterance: Utterance) -> set[str | None]:
    return {slot.label for slot in utterance.slots or ()} or {None}


def _cased(words: list[Word], begins_sentence: bool) -> list[Word]:
    if not words or words[0].label or words[0].text[:2] in ("I", "I'"):
        return words
    text = words[0].text
    return [words[0]._replace(text=(text[0].upper() if begins_sentence else text[0].lower()) + text[1:]), *words[1:]]
