"""From sentences to a model's inputs: all that the tokenizer does, for training and tagging alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from hf_slu.text.labels import Span
from hf_slu.text.word_encoder import Array, WordEncoder
from hf_slu.text.words import Sentence
from hf_slu.values.hints import Hints
from hf_slu.values.schema import Schema

Expected = Sequence[Sequence[str]]  # for each sentence, the slots that were asked for
Matches = Sequence[Sequence[Span]]


@dataclass(frozen=True)
class Preprocessor:
    words: WordEncoder
    schema: Schema
    hints: Hints

    def encode(self, sentences: Sequence[Sentence], expected: Expected = (), matches: Matches = ()) -> dict[str, Array]:
        """A padded batch. `matches` are the model's own schema's, unless they are given."""
        return self.words.encode([one.words for one in sentences], self.extras(sentences, expected, matches))

    def extras(self, sentences: Sequence[Sentence], expected: Expected = (), matches: Matches = ()) -> dict[str, Array]:
        """The inputs that depend on a word's neighbours, with a row for each word of each sentence."""
        if not self.hints.names:
            return {}
        lengths, matches = [len(one.words) for one in sentences], matches or list(map(self.schema.matches, sentences))
        return {"hint_ids": self.hints.ids(lengths, matches, expected or [()] * len(sentences))}
