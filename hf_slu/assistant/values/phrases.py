"""What a model keeps of its training text, to bring a speech recogniser's words close to it.

A saved model is pushed and exported, so it keeps only what many sentences share. A note, a name or an address is one
user's own, and is not kept.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import TypeVar

Item = TypeVar("Item")

FEWEST_SENTENCES = 3  # different ones that must have a value, before a model keeps it
_LONGEST_VALUE = 4  # words: a longer text is a message, however often it is sent
_MOST_RARE_SHARE = 1 / 3  # of a slot's uses: where more of them have rare values, the slot takes names or the like
_WORDY_SHARE = 0.3  # of a slot's values: where more of them are phrases, the slot takes free text
_PRIOR_NAMES = 3  # plain names that are counted beside a slot's values, since one `this evening` shows nothing


@dataclass(frozen=True)
class Phrases:
    """The values and words that a recogniser is led to.

    Args:
        values: For each slot label, its listed or recurring texts that have no digit, commonest first.
        words: The recurring words outside slots, lower-cased, in alphabetical order.
        has_digits: Whether any slot had a digit.
    """

    values: dict[str, list[str]] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)
    has_digits: bool = False

    def __or__(self, new: "Phrases") -> "Phrases":
        values = {
            label: list(dict.fromkeys([*self.values.get(label, ()), *new.values.get(label, ())]))
            for label in {**self.values, **new.values}
        }
        return Phrases(values, sorted({*self.words, *new.words}), self.has_digits or new.has_digits)


def is_free_text(values: Collection[str], small_words: Collection[str]) -> bool:
    """Whether a slot's distinct values are phrases, as notes and titles are, and not names."""
    num_phrases = sum(_is_phrase(value.lower().split(), small_words) for value in values)
    return num_phrases > _WORDY_SHARE * (len(values) + _PRIOR_NAMES)


def _is_phrase(words: list[str], small_words: Collection[str]) -> bool:
    if len(words) == 2:
        return any(word in small_words for word in words)
    return len(words) > 2


def recurring_values(sentence_counts: Counter[str]) -> set[str]:
    """The short values that several sentences have. `sentence_counts` says how many different ones have each."""
    return {
        value
        for value, count in sentence_counts.items()
        if count >= FEWEST_SENTENCES and len(value.split()) <= _LONGEST_VALUE
    }


def small_vocabulary(sentence_counts: Counter[str], small_words: Collection[str]) -> set[str]:
    """A slot's recurring values if it takes a few values again and again, as for sizes or drinks. Otherwise none."""
    recurring = recurring_values(sentence_counts)
    rare_uses = sum(count for value, count in sentence_counts.items() if value not in recurring)
    if rare_uses > _MOST_RARE_SHARE * sentence_counts.total() or is_free_text(sentence_counts, small_words):
        return set()
    return recurring


def in_turns(groups: Iterable[Iterable[Item]]) -> Iterable[Item]:
    """The first of each group, then the second of each, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*groups)) if item is not None)
