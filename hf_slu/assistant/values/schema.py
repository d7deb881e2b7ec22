"""What each slot's values are: the candidates that it finds in a sentence, and the values of the slots."""

import copy
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from hf_slu.assistant.grammar.typed_text import TypedSlot, TypedText, TypedValue
from hf_slu.assistant.values.entries import Entry, check_size, parse_entries
from hf_slu.assistant.values.lexicon import Lexicon
from hf_slu.assistant.values.patterns import find_pattern, whole_codes
from hf_slu.assistant.values.replies import small_words
from hf_slu.core.text.alignment import words_touched
from hf_slu.core.text.labels import Span
from hf_slu.core.text.stopping import checkpoint
from hf_slu.core.text.words import Sentence

SCHEMA_FILE = "schema.json"
ANY_LABEL = "*"  # the entry for synonyms that belong to no one label, as Rasa's may
NO_VALUE = "none"  # the type of an idiom whose words are no value, as in `which one`
_NO_ENTRY = Entry()


class Candidates(NamedTuple):
    """The runs of a sentence's words that the schema can read."""

    matches: Sequence[Span] = ()  # of lists and patterns, under the entry's name
    phrases: Sequence[Span] = ()  # whole ones, under their type
    typed: TypedText | None = None  # the parse that found them


class Value(NamedTuple):
    value: Any  # JSON, whose shape the label's entry decides
    corrected: bool = False  # taken for a misspelling


class Schema:
    """The entries of all labels, indexed for search.

    Args:
        entries: For each label, what its values are.
        language: One code, or several with commas between them.

    Attributes:
        matching: The names of the entries that have a list or a pattern.
        typed: The names of the entries that have a type.
        labels_by_type: Those names, under each type that is in use.
        patterns: Each pattern, after the name of its entry.

    Example:
        >>> schema = Schema({"plant": Entry(values={"fern": ["ferns"]})})
        >>> schema.value("plant", "Ferns", datetime.now())
        'fern'
    """

    def __init__(self, entries: Mapping[str, Entry] | None = None, language: str = "en") -> None:
        self.entries: dict[str, Entry] = {}
        self.language = language
        self.languages = tuple(language.split(","))
        self._lexicons: dict[str, Lexicon] = {}  # by name; lists that were added together share one
        self._add(entries or {})

    def replaced(self, entries: Mapping[str, Entry]) -> "Schema":
        """A copy with these entries in place of its own. The lists that stay are not indexed again."""
        schema = copy.copy(self)
        schema._add(entries)
        return schema

    def _add(self, entries: Mapping[str, Entry]) -> None:
        """Binds every attribute anew, and changes none in place, since a copy shares them with its original."""
        self.entries = {**self.entries, **entries}
        check_size(self.entries)
        self._lexicons = {name: lexicon for name, lexicon in self._lexicons.items() if name not in entries}
        if lists := {name: entry.values for name, entry in entries.items() if entry.values}:
            self._lexicons.update(dict.fromkeys(lists, Lexicon(lists, small_words(self.languages))))

        self.matching = [name for name, entry in self.entries.items() if entry.can_match and name != ANY_LABEL]
        self.patterns = [(name, pattern) for name in self.matching for pattern in self.entries[name].patterns]
        self._searched = list(dict.fromkeys(self._lexicons[name] for name in self.matching if name in self._lexicons))
        self.typed = [name for name, entry in self.entries.items() if entry.type]
        self.labels_by_type: dict[str, list[str]] = {}
        for name, entry in self.entries.items():
            if entry.type:
                self.labels_by_type.setdefault(entry.type, []).append(name)

    def languages_of(self, language: str | None) -> tuple[str, ...]:
        """The languages that a text may be in: those that the caller names, or else the schema's."""
        return tuple(language.split(",")) if language else self.languages

    def candidates(self, sentence: Sentence, language: str | None = None) -> Candidates:
        if not self.typed:
            return Candidates(self.matches(sentence) if self.matching else ())
        typed = TypedText(sentence.text, self.languages_of(language))
        phrases = words_touched(typed.candidates(self.labels_by_type), sentence.offsets)
        return Candidates(self.matches(sentence), phrases, typed)

    def matches(self, sentence: Sentence) -> list[Span]:
        """Every run of words that an entry's list or pattern matches, under the entry's name."""
        text, words, offsets = sentence
        found = []
        for lexicon in self._searched:
            for first, end, name in lexicon.search(words):
                is_in_use = name != ANY_LABEL and self._lexicons.get(name) is lexicon  # a list may have been replaced
                if is_in_use and lexicon.holds(name, text[offsets[first][0] : offsets[end - 1][1]]):
                    found.append(Span(first, end, name))
        for name, pattern in self.patterns:
            if runs := list(find_pattern(name, pattern, sentence)):
                found += [Span(first, end, name) for first, end in whole_codes(sentence, runs)]
        return found

    def values(
        self,
        text: str,
        slots: Sequence[Span],
        now: datetime,
        language: str | None = None,
        typed: TypedText | None = None,
    ) -> list[Value]:
        """The values of slots over a text's characters. Typed ones are read together, and in their context.

        `typed` is the parse from `candidates`, which saves parsing the text again.
        """
        if not self.entries:
            return [Value(text[start:end]) for start, end, _ in slots]
        languages = self.languages_of(language)
        values: dict[int, Value] = {}  # by the index of the slot
        in_context: dict[int, TypedSlot] = {}
        for index, (start, end, label) in enumerate(slots):
            checkpoint()
            entry = self.entries.get(label, _NO_ENTRY)
            words = text[start:end]
            listed = self._listed(label, words)
            if entry.type is None:
                values[index] = Value(listed) if listed else self._unlisted(label, entry, words, now)
                continue
            slot = TypedSlot(start, end, entry.type, entry.prefer, entry.hours)
            if listed is None or listed == words:
                in_context[index] = slot
            else:  # a synonym, whose value is read in its place
                values[index] = Value(_read_alone(listed, slot, languages, now))
        if in_context:
            typed = typed or TypedText(text, languages)
            values.update(zip(in_context, map(Value, typed.values(list(in_context.values()), now)), strict=True))
        return [values[index] for index in range(len(slots))]

    def value(self, label: str, text: str, now: datetime) -> Any:
        """The value of a slot that is a whole text."""
        return self.values(text, [Span(0, len(text), label)], now)[0].value

    def _unlisted(self, label: str, entry: Entry, text: str, now: datetime) -> Value:
        if not entry.closed and (synonym := self._listed(ANY_LABEL, text)):
            return Value(synonym)
        if any(any(find_pattern(label, pattern, Sentence.joined([text]))) for pattern in entry.patterns):
            return Value(text)
        corrected = self._lexicons[label].corrected(label, text) if entry.values else None
        if corrected is not None and (any(map(str.isdecimal, text)) or not self._is_number(text, now)):
            return Value(corrected, corrected=True)
        return Value(None if entry.closed else text)

    def _listed(self, name: str, text: str) -> str | None:
        return self._lexicons[name].value(name, text) if name in self._lexicons else None

    def _is_number(self, text: str, now: datetime) -> bool:
        """`sixth` is no slip for `sixty`."""
        with suppress(ImportError):  # a saved model with no types must run without their libraries
            slots = (TypedSlot(0, 0, kind) for kind in ("number", "ordinal"))
            return any(_read_alone(text, slot, self.languages, now) is not None for slot in slots)
        return False

    def save(self, path: str | Path) -> None:
        entries = {name: entry.to_json() for name, entry in self.entries.items()}
        Path(path).write_text(json.dumps(entries, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def saved(cls, model: object, path: str | Path | None, language: str, names: list[str] | None) -> "Schema":
        """Reads the schema of a saved model, whose entries have these `names`. `model` is named in messages."""
        if not names:  # whatever file of that name lies there is not this model's
            return cls(language=language)
        if not path or not Path(path).is_file():
            raise ValueError(f"{model} lacks its {SCHEMA_FILE}.")
        try:
            schema = cls(parse_entries(json.loads(Path(path).read_bytes()), saved=True), language)
        except ValueError as error:
            raise ValueError(f"{path} is damaged: {error}") from error
        if lacking := [name for name in names if name not in schema.entries]:
            raise ValueError(f"{path} is another model's, or damaged: it has no entry {lacking[0]!r}.")
        return schema


def _read_alone(text: str, slot: TypedSlot, languages: Sequence[str], now: datetime) -> TypedValue:
    """The value of a whole text, with the type and the settings of a slot."""
    return TypedText(text, languages).values([slot.covering(text)], now)[0]
