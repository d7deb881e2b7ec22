"""From sentences to a model's inputs: all that the tokenizer does, for training and tagging alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hf_slu.core.text.arrays import Ints
from hf_slu.core.text.word_encoder import WordEncoder
from hf_slu.core.text.words import Sentence


@dataclass(frozen=True)
class Preprocessor:
    """An extension point: a subclass may add inputs for each word, and what they need is saved with the tokenizer."""

    words: WordEncoder

    @classmethod
    def from_saved(cls, words: WordEncoder, saved: Mapping[str, Any]) -> Self:
        """`saved` has the tokenizer's settings, and the paths of its files."""
        return cls(words)

    def to_json(self) -> dict[str, Any]:
        """What it adds to those settings."""
        return {}

    def save_files(self, folder: Path, prefix: str) -> list[Path]:
        return []

    def before_upload(self) -> None:
        """Called once before a push, to say what the files hold."""

    def word_inputs(self, sentences: Sequence[Sentence]) -> dict[str, Ints]:
        """The inputs that depend on a word's neighbours, with a row for each word of each sentence."""
        return {}

    def encode(self, sentences: Sequence[Sentence]) -> dict[str, Ints]:
        """A padded batch."""
        return self.words.encode([sentence.words for sentence in sentences], self.word_inputs(sentences))
