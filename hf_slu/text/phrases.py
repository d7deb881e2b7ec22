"""What a model keeps of its training text, to bring a speech recogniser's words close to it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any

_MOST_VALUES, _MOST_WORDS = 500, 1000
_LONGEST_VALUE = 60  # characters
_WORDY_SHARE = 0.3


@dataclass(frozen=True)
class Phrases:
    values: dict[str, list[str]] = field(default_factory=dict)  # each label's commonest texts that have no digit
    words: list[str] = field(default_factory=list)  # the commonest outside slots, lower-cased
    has_digits: bool = False  # in any slot

    @classmethod
    def learn(cls, slots: Iterable[tuple[str, str]], other_words: Iterable[str]) -> "Phrases":
        """`slots` are labels with their texts."""
        counts, by_label = Counter(slots), defaultdict(list)
        with_digits = {text for _, text in counts if any(map(str.isdecimal, text))}
        for (label, text), _ in counts.most_common():
            if text not in with_digits and len(text) <= _LONGEST_VALUE:
                by_label[label].append((label, text))
        values = defaultdict(list)
        for label, text in islice(in_turns(by_label.values()), _MOST_VALUES):
            values[label].append(text)
        words = Counter(word.lower() for word in other_words if word[:1].isalpha()).most_common(_MOST_WORDS)
        return cls(dict(values), [word for word, _ in words], bool(with_digits))

    def is_free_text(self, label: str, small_words: Collection[str]) -> bool:
        """Whether the label's values are phrases, as notes and titles are, and not names."""
        values = [text.lower().split() for text in self.values.get(label, ())]
        wordy = sum(
            len(words) > 2 or (len(words) > 1 and any(word in small_words for word in words)) for words in values
        )
        return wordy > _WORDY_SHARE * (len(values) + 3)  # one `this evening` shows nothing

    def __or__(self, new: "Phrases") -> "Phrases":
        values = {
            label: list(dict.fromkeys([*self.values.get(label, ()), *new.values.get(label, ())]))
            for label in {**self.values, **new.values}
        }
        return Phrases(values, list(dict.fromkeys([*self.words, *new.words])), self.has_digits or new.has_digits)


def in_turns(groups: Iterable[Iterable[Any]]) -> Iterable[Any]:
    """The first of each group, then the second of each, and so on."""
    return (one for one in chain.from_iterable(zip_longest(*groups)) if one is not None)
