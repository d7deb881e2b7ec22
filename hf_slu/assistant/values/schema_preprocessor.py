"""The assistant's part of a tokenizer: the schema, the hints that it gives a model, and the text kept for speech."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from hf_slu.assistant.values.hints import Hints, type_entry
from hf_slu.assistant.values.phrases import Phrases, is_free_text
from hf_slu.assistant.values.schema import SCHEMA_FILE, Candidates, Schema
from hf_slu.core.tagging.preprocessor import Preprocessor
from hf_slu.core.text.arrays import Ints
from hf_slu.core.text.labels import Span
from hf_slu.core.text.word_encoder import WordEncoder
from hf_slu.core.text.words import Sentence

logger = logging.getLogger(__name__)
Expected = Sequence[Sequence[str]]  # for each sentence, the slots that were asked for


@dataclass(frozen=True)
class SchemaPreprocessor(Preprocessor):
    schema: Schema = field(default_factory=Schema)
    hints: Hints = field(default_factory=lambda: Hints([]))
    phrases: Phrases = field(default_factory=Phrases)
    free_text_slots: frozenset[str] | None = None  # None in a model whose `phrases` hold the values of every slot

    @classmethod
    def from_saved(cls, words: WordEncoder, saved: Mapping[str, Any]) -> Self:
        owner = saved.get("name_or_path", "The tokenizer")
        schema = Schema.saved(owner, saved.get("schema_file"), saved.get("language", "en"), saved.get("schema_entries"))
        free_text_slots = saved.get("free_text_slots")
        return cls(
            words,
            schema,
            Hints(saved.get("hints", ())),
            Phrases(**saved.get("phrases") or {}),
            None if free_text_slots is None else frozenset(free_text_slots),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "language": self.schema.language,
            "schema_entries": list(self.schema.entries),
            "hints": self.hints.names,
            "phrases": asdict(self.phrases),
            "free_text_slots": None if self.free_text_slots is None else sorted(self.free_text_slots),
        }

    def save_files(self, folder: Path, prefix: str) -> list[Path]:
        if not self.schema.entries:
            return []
        path = folder / f"{prefix}{SCHEMA_FILE}"
        self.schema.save(path)
        return [path]

    def before_upload(self) -> None:
        warn_of_lists(self.schema)

    def takes_free_text(self, label: str, small_words: Collection[str]) -> bool:
        """Whether the slot's values were phrases in training, as notes and titles are, and not names."""
        if self.free_text_slots is None:
            return is_free_text(self.phrases.values.get(label, ()), small_words)
        return label in self.free_text_slots

    def encode(
        self, sentences: Sequence[Sentence], expected: Expected = (), candidates: Sequence[Candidates] = ()
    ) -> dict[str, Ints]:
        """A padded batch. `candidates` are the model's own schema's, unless they are given."""
        word_inputs = self.word_inputs(sentences, expected, candidates)
        return self.words.encode([sentence.words for sentence in sentences], word_inputs)

    def word_inputs(
        self, sentences: Sequence[Sentence], expected: Expected = (), candidates: Sequence[Candidates] = ()
    ) -> dict[str, Ints]:
        if not self.hints.names:
            return {}
        lengths = [len(sentence.words) for sentence in sentences]
        matches = map(_hinted_spans, candidates or map(self.schema.candidates, sentences))
        return {"hint_ids": self.hints.ids(lengths, matches, expected or [()] * len(sentences))}


def schema_preprocessor(preprocessor: Preprocessor) -> SchemaPreprocessor:
    """A tokenizer's, under the type that it has wherever the assistant is registered."""
    return preprocessor  # type: ignore[return-value]


def warn_of_lists(schema: Schema) -> None:
    if listed := [name for name, entry in schema.entries.items() if entry.values]:
        size = sum(entry.size for entry in schema.entries.values())
        logger.warning(
            f"The model carries its lists: {size:,} values and synonyms, of {', '.join(map(repr, listed))}. "
            "Whoever can read the repository can read them."
        )


def _hinted_spans(candidates: Candidates) -> list[Span]:
    return [*candidates.matches, *(Span(start, end, type_entry(kind)) for start, end, kind in candidates.phrases)]
