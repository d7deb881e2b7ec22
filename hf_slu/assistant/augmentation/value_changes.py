"""A command in which a value is taken back, ruled out or one of several, or holds words that look like more."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from hf_slu.assistant.augmentation.clauses import Word, slot_positions, text_of, unglued, without_stop, words_of
from hf_slu.assistant.augmentation.phrasebook import Phrasebook, Texts, punctuated
from hf_slu.assistant.augmentation.substitution import ValueSubstitution
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.phrases import is_free_text
from hf_slu.assistant.values.replies import small_words
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor
from hf_slu.core.data.utterance import Utterance

_WEIGHTS = {"corrected": 5, "excluded": 3, "several": 3, "qualified": 7}
_DISTINCT_SHARE = 0.8  # of the values of a label that holds names
_MANY_VALUES = 12  # a label with fewer may hold the rooms of a house, between which a comma makes a list
_THREE_VALUES = 0.25  # how often a list has three values, and not two
_ECHOED = 0.5  # how often a correction repeats the word after the value: `two seats, no, three seats`
_LONGEST_CONTEXT = 2  # small words before a slot that a speaker says again
_FRAMED_MESSAGE = 0.8  # how often a message has words that would void a command: `remind me to cancel the gym`


class ValueChanges:
    """Changes one value of a command.

    Args:
        array_labels: Those whose argument takes several values.

    Attributes:
        listed: The labels that have a list of values.
        messages: The labels whose values are sentences.
    """

    def __init__(
        self,
        book: Phrasebook,
        sources: Sequence[Utterance],
        substitution: ValueSubstitution,
        preprocessor: SchemaPreprocessor,
        array_labels: Collection[str],
    ) -> None:
        self._book = book
        self._sources = sources
        self._substitution = substitution
        self._small_words = small_words(preprocessor.schema.languages)
        values: dict[str, list[str]] = defaultdict(list)
        repeated: set[str] = set()  # the labels that stand twice in some example
        for source in sources:
            counts = Counter(slot.label for slot in source.slots or ())
            repeated.update(label for label, count in counts.items() if count > 1)
            for text, label, _ in source.slot_texts():
                values[label].append(text)

        self._entries = {label: preprocessor.schema.entries.get(label, Entry()) for label in values}
        self.listed = {label for label, entry in self._entries.items() if entry.values and not entry.type}
        self._names: set[str] = set()
        self._qualifiable: set[str] = set()  # a comma goes on with their value, as in `London, Ontario`
        self.messages: set[str] = set()
        for label, texts in values.items():
            entry = self._entries[label]
            is_open = not (entry.closed or entry.type or entry.patterns)
            if not is_open or label in repeated:
                continue
            distinct = {text.lower() for text in texts}
            has_capitals = 2 * sum(text[:1].isupper() for text in texts) > len(texts)
            if has_capitals and len(distinct) >= _MANY_VALUES and not (label in self.listed or label in array_labels):
                self._qualifiable.add(label)
            if len(distinct) >= _DISTINCT_SHARE * len(texts):
                self._names.add(label)
                if is_free_text(distinct, self._small_words):
                    self.messages.add(label)

    def __call__(self, words: list[Word], dice: random.Random) -> list[Word]:
        position = dice.choice(slot_positions(words))
        slot = words[position]
        label = str(slot.label)
        if label in self.messages:
            return words
        other = self._other_value(label, dice)
        if other.text.lower() == slot.text.lower():
            return words

        kinds = [kind for kind in _WEIGHTS if kind != "qualified" or label in self._qualifiable]
        [kind] = dice.choices(kinds, [_WEIGHTS[kind] for kind in kinds])
        if kind == "corrected" and self._book.corrections:
            taken_back = _replaced(words, position, slot._replace(is_withdrawn=True))
            return self._with_added(taken_back, position, dice.choice(self._book.corrections), other, dice)
        if kind == "excluded" and self._book.exclusions:
            role = f"{label}.not"
            excluded = other._replace(label=role) if role in self._entries else other._replace(is_withdrawn=True)
            return self._with_added(words, position, dice.choice(self._book.exclusions), excluded, dice)
        if kind == "qualified":
            return _replaced(words, position, slot._replace(text=f"{slot.text}, {other.text}"))
        if kind == "several" and self._book.lists and not self._entries[label].type:
            return self._with_list(words, position, other, dice)
        return words

    def with_other_message(self, words: list[Word], dice: random.Random) -> list[Word]:
        """One that looks like a command, as in `ask Noor to switch the oven off`, or like a void one."""
        slots = slot_positions(words)
        position = dice.choice([position for position in slots if words[position].label in self.messages])
        slot = words[position]
        message = without_stop(words_of(dice.choice([slot.text, slot.text, dice.choice(self._sources).text.lower()])))
        frames = dice.choice(self._message_frames(is_only_slot=len(slots) == 1))
        if frames and dice.random() < _FRAMED_MESSAGE:
            message = self._book.framed(dice.choice(frames), message, dice)
        return _replaced(words, position, slot._replace(text=text_of(message) or slot.text))

    def _message_frames(self, is_only_slot: bool) -> list[Texts]:
        """By kind. Beside a time of its own, `every day` would be about the command and not in the message."""
        book = self._book
        if is_only_slot:
            return [book.undone, book.conditional, book.conditional, book.repeated, book.delayed]
        return [book.undone, book.undone, book.conditional, book.asked]

    def _other_value(self, label: str, dice: random.Random) -> Word:
        return Word(self._substitution.draw(label, dice)[1], label)

    def _with_list(self, words: list[Word], position: int, other: Word, dice: random.Random) -> list[Word]:
        slot = words[position]
        if slot.label in self._names:  # `Simon and Garfunkel` is one name
            return _replaced(words, position, slot._replace(text=f"{slot.text} {self._book.lists[0]} {other.text}"))
        has_article = position > 0 and words[position - 1].text.lower() in self._book.articles
        article = self._context(words, position, dice)[-1:] if has_article else []
        added = []
        if dice.random() < _THREE_VALUES:
            added += [*words_of(dice.choice((",", ",", ""))), *article, self._other_value(str(slot.label), dice)]
        joiners = self._book.lists
        if slot.label in self._qualifiable and not article:  # `Oslo, Lima and Rome` is still a list, by its `and`
            joiners = tuple(joiner for joiner in joiners if joiner != ",")
        added += [*words_of(dice.choice(joiners)), *article, other]
        return [*words[: position + 1], *added, *words[position + 1 :]]

    def _with_added(
        self, words: list[Word], position: int, phrase: str, value: Word, dice: random.Random
    ) -> list[Word]:
        """The phrase and the value come after the slot at `position`, after the word that follows it, or at the end."""
        words = without_stop(words)
        after = position + 1
        place = dice.choice([after, after, min(after + 1, len(words)), len(words), len(words)])
        added = [*words_of(punctuated(phrase, dice)), *self._context(words, position, dice), value]
        if place > after and not words[after].label and not self._is_small(words[after]) and dice.random() < _ECHOED:
            added.append(words[after])
        return [*words[:place], *added, *words[place:]]

    def _context(self, words: Sequence[Word], position: int, dice: random.Random) -> list[Word]:
        """Some of the small words before a slot, which a speaker says again: `in the`."""
        start = position
        while start > max(0, position - _LONGEST_CONTEXT) and self._is_small(words[start - 1]):
            start -= 1
        if start == position:
            return []
        return unglued(words[dice.choice([start, position - 1, position - 1, position]) : position])

    def _is_small(self, word: Word) -> bool:
        return not word.label and word.text.lower() in self._small_words


def _replaced(words: list[Word], position: int, word: Word) -> list[Word]:
    return [*words[:position], word, *words[position + 1 :]]
