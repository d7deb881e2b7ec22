"""What each slot's values are: the candidates that it finds in a sentence, and the values of the slots."""

import copy
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from hf_slu.assistant.grammar.typed_text import TypedSlot, TypedText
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
    value: Any
    corrected: bool = False  # taken for a misspelling


class Schema:
    def __init__(self, entries: Mapping[str, Entry] | None = None, language: str = "en") -> None:
        self.entries: dict[str, Entry] = {}
        self.language, self.languages = language, tuple(language.split(","))
        self._lexicons: dict[str, Lexicon] = {}
        self._add(entries or {})

    def replaced(self, entries: Mapping[str, Entry]) -> "Schema":
        """With these entries in place of its own. The lists that stay are not indexed again."""
        schema = copy.copy(self)
        schema._add(entries)
        return schema

    def _add(self, entries: Mapping[str, Entry]) -> None:
        lists = {name: entry.values for name, entry in entries.items() if entry.values}
        self.entries = {**self.entries, **entries}
        check_size(self.entries)
        kept = {name: lexicon for name, lexicon in self._lexicons.items() if name not in entries}
        self._lexicons = {**kept, **dict.fromkeys(lists, Lexicon(lists, small_words(self.languages) if lists else ()))}
        # The names of the entries that can match.
        self.matching = [name for name, entry in self.entries.items() if entry.can_match and name != ANY_LABEL]
        self.typed = [name for name, entry in self.entries.items() if entry.type]
        kinds = {name: str(self.entries[name].type) for name in self.typed}
        self.labels_by_type = {kind: [name for name in kinds if kinds[name] == kind] for kind in kinds.values()}
        self._searched = list(dict.fromkeys(self._lexicons[name] for name in self.matching if name in self._lexicons))
        self.patterns = [(name, pattern) for name in self.matching for pattern in self.entries[name].patterns]

    def languages_of(self, given: str | None) -> tuple[str, ...]:
        """Those that a text may be in, where the caller has given these."""
        return tuple(given.split(",")) if given else self.languages

    def candidates(self, sentence: Sentence, language: str | None = None) -> Candidates:
        if not self.typed:
            return Candidates(self.matches(sentence) if self.matching else ())
        typed = TypedText(sentence.text, self.languages_of(language))
        return Candidates(
            self.matches(sentence), words_touched(typed.candidates(self.labels_by_type), sentence.offsets), typed
        )

    def matches(self, sentence: Sentence) -> list[Span]:
        """Every run of words that an entry's list or pattern matches, under the entry's name."""
        text, words, offsets = sentence
        found = [
            Span(first, end, name)
            for lexicon in self._searched
            for first, end, name in lexicon.search(words)
            if self._lexicons.get(name) is lexicon
            and name != ANY_LABEL
            and lexicon.holds(name, text[offsets[first][0] : offsets[end - 1][1]])
        ]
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
        """Of slots over a text's characters. Typed ones are read together and in their context."""
        if not self.entries:
            return [Value(text[start:end]) for start, end, _ in slots]
        languages, values, in_context = self.languages_of(language), [], {}
        for at, (start, end, label) in enumerate(slots):
            checkpoint()
            entry = self.entries.get(label, _NO_ENTRY)
            listed = self._listed(label, text[start:end])
            if entry.type is None:
                values.append(Value(listed) if listed else self._unlisted(label, entry, text[start:end], now))
                continue
            slot = TypedSlot(start, end, entry.type, entry.prefer, entry.hours)
            if listed in (None, text[start:end]):
                in_context[at] = slot
            values.append(Value(None if at in in_context else _read(str(listed), slot, languages, now)))
        if in_context:
            read = (typed or TypedText(text, languages)).values(list(in_context.values()), now)
            for at, value in zip(in_context, read, strict=True):
                values[at] = Value(value)
        return values

    def value(self, label: str, text: str, now: datetime) -> Any:
        """Of a slot that is a whole text."""
        return self.values(text, [Span(0, len(text), label)], now)[0].value

    def _unlisted(self, label: str, entry: Entry, text: str, now: datetime) -> Value:
        if not entry.closed and (synonym := self._listed(ANY_LABEL, text)):
            return Value(synonym)
        if any(any(find_pattern(label, one, Sentence.joined([text]))) for one in entry.patterns):
            return Value(text)
        corrected = self._lexicons[label].corrected(label, text) if entry.values else None
        if corrected is not None and (any(map(str.isdecimal, text)) or not self._is_number(text, now)):
            return Value(corrected, True)
        return Value(None if entry.closed else text)

    def _listed(self, name: str, text: str) -> str | None:
        return self._lexicons[name].value(name, text) if name in self._lexicons else None

    def _is_number(self, text: str, now: datetime) -> bool:
        """`sixth` is no slip for `sixty`."""
        with suppress(ImportError):  # a saved model with no types must run without their libraries
            slots = (TypedSlot(0, 0, kind) for kind in ("number", "ordinal"))
            return any(_read(text, slot, self.languages, now) is not None for slot in slots)
        return False

    def save(self, path: str | Path) -> None:
        entries = {name: entry.to_json() for name, entry in self.entries.items()}
        Path(path).write_text(json.dumps(entries, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def saved(cls, model: object, path: str | Path | None, language: str, names: list[str] | None) -> "Schema":
        """A model's schema, whose entries have these `names`."""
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


def _read(text: str, like: TypedSlot, languages: Sequence[str], now: datetime) -> Any:
    return TypedText(text, languages).values([like._replace(start=0, end=len(text))], now)[0]
