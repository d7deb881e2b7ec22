"""From sentences to a model's inputs: all that the tokenizer does, for training and tagging alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from hf_slu.assistant.values.hints import Hints, type_entry
from hf_slu.assistant.values.schema import Candidates, Schema
from hf_slu.core.text.arrays import Ints
from hf_slu.core.text.word_encoder import WordEncoder
from hf_slu.core.text.words import Sentence

Expected = Sequence[Sequence[str]]  # for each sentence, the slots that were asked for


@dataclass(frozen=True)
class Preprocessor:
    words: WordEncoder
    schema: Schema
    hints: Hints

    def encode(
        self, sentences: Sequence[Sentence], expected: Expected = (), candidates: Sequence[Candidates] = ()
    ) -> dict[str, Ints]:
        """A padded batch. `candidates` are the model's own schema's, unless they are given."""
        return self.words.encode([one.words for one in sentences], self.extras(sentences, expected, candidates))

    def extras(
        self, sentences: Sequence[Sentence], expected: Expected = (), candidates: Sequence[Candidates] = ()
    ) -> dict[str, Ints]:
        """The inputs that depend on a word's neighbours, with a row for each word of each sentence."""
        if not self.hints.names:
            return {}
        lengths, found = [len(one.words) for one in sentences], candidates or map(self.schema.candidates, sentences)
        runs = ([*one.matches, *(span._replace(label=type_entry(span.label)) for span in one.phrases)] for one in found)
        return {"hint_ids": self.hints.ids(lengths, runs, expected or [()] * len(sentences))}
