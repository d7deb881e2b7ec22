"""What a tokenizer learns from the training data about words, beside their tokens."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import chain
from typing import Any

from hf_slu.core.text.cuts import Cuts, Stretch
from hf_slu.core.text.labels import OUTSIDE, is_bio
from hf_slu.core.text.phrases import Phrases, is_free_text
from hf_slu.core.text.words import SIGNS, WordSplitter, is_decoration, is_punctuation

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class WordSettings:
    """Format 1 has the first four. Where `signs` or `known_decorations` is None, the vocabulary decides."""

    joiners: str = "'’"
    whole_words: frozenset[str] = frozenset()
    known_punctuation: frozenset[str] | None = None  # other punctuation is read past; with None, nothing is
    spelling: str | None = None  # "cased" or "uncased", where the model has character features
    signs: str | None = None
    known_decorations: frozenset[str] | None = None  # other emoji and invisible marks are read past
    cuts: Cuts = field(default_factory=Cuts)
    phrases: Phrases = field(default_factory=Phrases)
    splits_ranges: bool = False  # `3-5pm` is cut at its dash, though other words keep theirs
    free_text_slots: frozenset[str] | None = None  # None in a model whose `phrases` hold the values of every slot

    def takes_free_text(self, label: str, small_words: Collection[str]) -> bool:
        """Whether the slot's values were phrases in training, as notes and titles are, and not names."""
        if self.free_text_slots is None:
            return is_free_text(self.phrases.values.get(label, ()), small_words)
        return label in self.free_text_slots

    def splitter(self, signs: str) -> WordSplitter:
        return WordSplitter(self.joiners, self.whole_words, signs, self.cuts, self.splits_ranges)

    @classmethod
    def learn(cls, sentences: Sentences, labels: Sequence[str], characters: bool) -> "WordSettings":
        splitter = WordSplitter.learn(sentences)
        words = set(chain.from_iterable(sentences))
        punctuation = frozenset(filter(is_punctuation, words)) if is_bio(labels) and OUTSIDE in labels else None
        # A model that met no capitals cannot know what they mean, so it is not shown them.
        spelling = "cased" if any(word.istitle() for word in words) else "uncased"
        return cls(splitter.joiners, splitter.whole_words, punctuation, spelling if characters else None)

    def for_slots(self, telling: Iterable[str], texts: Iterable[tuple[str, Sequence[Stretch]]]) -> "WordSettings":
        """With what only the slots can teach.

        Args:
            telling: The words that stand in a slot, or in a sentence with nothing but decorations.
            texts: Raw texts, with the characters that their slots cover.
        """
        plain = WordSplitter(self.joiners, signs=SIGNS)
        whole_words = frozenset(word for word in self.whole_words if plain.unsigned(word) == word)
        cuts = Cuts.learn(texts, WordSplitter(self.joiners, whole_words, SIGNS))
        decorations = frozenset(filter(is_decoration, telling))
        return replace(self, whole_words=whole_words, signs=SIGNS, known_decorations=decorations, cuts=cuts)

    def extended(self, new: "WordSettings") -> "WordSettings":
        def both(name: str) -> Any:
            old, added = getattr(self, name), getattr(new, name)
            return None if old is None or added is None else old | added

        names = ("whole_words", "known_punctuation", "known_decorations", "cuts", "phrases")
        merged = {name: both(name) for name in names}
        if self.free_text_slots is not None:
            merged["free_text_slots"] = self.free_text_slots.union(new.free_text_slots or ())
        joiners = "".join(sorted({*self.joiners, *new.joiners}))
        return replace(
            self, joiners=joiners, signs=self.signs or new.signs, spelling=self.spelling or new.spelling, **merged
        )

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "WordSettings":
        values = {one.name: saved[one.name] for one in fields(cls) if saved.get(one.name) is not None}
        sets = {name: frozenset(value) for name, value in values.items() if not isinstance(value, str | dict | bool)}
        parts = {"cuts": Cuts.from_json(values.get("cuts", {})), "phrases": Phrases(**values.get("phrases", {}))}
        return cls(**{**values, **sets, **parts})

    def to_json(self) -> dict[str, Any]:
        values = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in vars(self).items()}
        return {**values, "cuts": self.cuts.to_json(), "phrases": asdict(self.phrases)}
