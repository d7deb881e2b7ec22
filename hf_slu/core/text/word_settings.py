"""What a tokenizer has learned about words, beside their tokens. `word_learning.py` learns it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from hf_slu.core.text.cuts import Cuts
from hf_slu.core.text.words import WordSplitter

Sentences = Sequence[Sequence[str]]
_SETS = ("whole_words", "known_punctuation", "known_decorations")


@dataclass(frozen=True)
class WordSettings:
    """Where `signs` or `known_decorations` is None, the vocabulary decides."""

    joiners: str = "'’"  # the marks that stay inside a word
    whole_words: frozenset[str] = frozenset()
    known_punctuation: frozenset[str] | None = None  # other punctuation is read past; with None, nothing is
    spelling: str | None = None  # "cased" or "uncased", where the model has character features
    signs: str | None = None  # the marks that join the number after them
    known_decorations: frozenset[str] | None = None  # other emoji and invisible marks are read past
    cuts: Cuts = field(default_factory=Cuts)
    splits_ranges: bool = False  # `3-5pm` is cut at its dash, though other words keep theirs

    def splitter(self, signs: str) -> WordSplitter:
        return WordSplitter(self.joiners, self.whole_words, signs, self.cuts, self.splits_ranges)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "WordSettings":
        values = {setting.name: saved[setting.name] for setting in fields(cls) if saved.get(setting.name) is not None}
        values |= {name: frozenset(values[name]) for name in _SETS if name in values}
        values["cuts"] = Cuts(**{name: frozenset(texts) for name, texts in values.get("cuts", {}).items()})
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        values = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in vars(self).items()}
        values["cuts"] = {kind.name: sorted(getattr(self.cuts, kind.name)) for kind in fields(Cuts)}
        return values
