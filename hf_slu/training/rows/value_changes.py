"""A command in which a value is taken back, ruled out or one of several, or holds words that look like more."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from hf_slu.data.utterance import Utterance
from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.training.rows.clauses import Word, unglued, without_stop, words_of
from hf_slu.training.rows.phrasebook import Phrasebook
from hf_slu.training.rows.swapping import Swapper
from hf_slu.values.entries import Entry
from hf_slu.values.replies import small_words

_WEIGHTS = {"corrected": 5, "excluded": 3, "several": 3}
_MESSAGE_WORDS = 3  # in a label's average value
_NEW_VALUES = 0.8  # the share of a label's values that are distinct, where they are names


class ValueChanges:
    def __init__(
        self, book: Phrasebook, sources: Sequence[Utterance], swapper: Swapper, preprocessor: Preprocessor
    ) -> None:
        self._book, self._sources, self._swapper = book, sources, swapper
        schema, values, repeated = preprocessor.schema, defaultdict(list), set[str]()
        self._small_words = small_words(schema.languages)
        for one in sources:
            repeated.update(
                label for label, count in Counter(slot.label for slot in one.slots or ()).items() if count > 1
            )
            for text, label, _ in one.slot_texts():
                values[label].append(text.lower())
        entries = {label: schema.entries.get(label, Entry()) for label in values}
        self._labels, self._typed = set(values), {label for label, entry in entries.items() if entry.type}
        self.listed = {label for label, entry in entries.items() if entry.values and not entry.type}
        is_open = {label: not (entry.closed or entry.type or entry.patterns) for label, entry in entries.items()}
        self._names = {
            label
            for label, texts in values.items()
            if is_open[label] and label not in repeated and len(set(texts)) >= _NEW_VALUES * len(texts)
        }
        self._messages = {
            label
            for label in self._names
            if len(" ".join(values[label]).split()) >= _MESSAGE_WORDS * len(values[label])
        }

    def __call__(self, words: list[Word], dice: random.Random) -> list[Word]:
        at, book = dice.choice([at for at, word in enumerate(words) if word.label]), self._book
        slot, kind = words[at], dice.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0]
        label = str(slot.label)
        if label in self._messages:  # `ask Noor to switch the oven off`
            return [
                *words[:at],
                slot._replace(text=dice.choice(self._sources).text.strip().rstrip(".?!").lower() or slot.text),
                *words[at + 1 :],
            ]
        other = Word(self._swapper.draw(label, dice)[1], label)
        if other.text.lower() == slot.text.lower():
            return words
        if kind == "corrected" and book.corrections:
            taken_back = [*words[:at], slot._replace(is_withdrawn=True), *words[at + 1 :]]
            return self._added(taken_back, at, dice.choice(book.corrections), other, dice)
        if kind == "excluded" and book.exclusions:
            role = f"{label}.not" if f"{label}.not" in self._labels else None
            return self._added(
                words,
                at,
                dice.choice(book.exclusions),
                other._replace(label=role or label, is_withdrawn=not role),
                dice,
            )
        if kind != "several" or not book.lists or label in self._typed:
            return words
        if label in self._names:  # `Simon and Garfunkel`
            return [*words[:at], slot._replace(text=f"{slot.text} {book.lists[0]} {other.text}"), *words[at + 1 :]]
        article = self._context(words, at, dice)[-1:] if at and words[at - 1].text.lower() in book.articles else []
        middle = [*words_of(dice.choice((",", ",", ""))), *article, Word(self._swapper.draw(label, dice)[1], label)] * (
            dice.random() < 0.25
        )
        return [*words[: at + 1], *middle, *words_of(dice.choice(book.lists)), *article, other, *words[at + 1 :]]

    def punctuated(self, phrase: str, dice: random.Random) -> str:
        """Speech has no commas, and neither has much that is typed."""
        return phrase if dice.random() < 0.6 else phrase.replace(",", " ").replace("，", " ")

    def _added(self, words: list[Word], at: int, phrase: str, value: Word, dice: random.Random) -> list[Word]:
        """The phrase and the value come after the slot at `at`, after the word that follows it, or at the end."""
        words, end = without_stop(words), at + 1
        place = dice.choice([end, end, min(end + 1, len(words)), len(words), len(words)])
        counts = place > end and not words[end].label and words[end].text.lower() not in self._small_words
        echo = words[end : end + 1] if counts and dice.random() < 0.5 else []  # `two seats, no, three seats`
        added = [*words_of(self.punctuated(phrase, dice)), *self._context(words, at, dice), value]
        return [*words[:place], *added, *echo, *words[place:]]

    def _context(self, words: Sequence[Word], at: int, dice: random.Random) -> list[Word]:
        """Some of the small words before a slot, which a speaker says again: `in the`."""
        start = at
        while (
            start
            and at - start < 2
            and not words[start - 1].label
            and words[start - 1].text.lower() in self._small_words
        ):
            start -= 1
        return unglued(words[min(at, dice.choice([start, at - 1, at - 1, at]) if start < at else at) : at])
