"""What each slot's values are: where lists and patterns match in a sentence, and the value of a slot's text."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from hf_slu.grammar.typed_text import read_value
from hf_slu.text.labels import Span
from hf_slu.text.stopping import checkpoint
from hf_slu.text.words import Sentence
from hf_slu.values.entries import Entry, check_size, parse_entries
from hf_slu.values.lexicon import Lexicon
from hf_slu.values.patterns import find_pattern

SCHEMA_FILE = "schema.json"
ANY_LABEL = "*"  # the entry for synonyms that belong to no one label, as Rasa's may


class Schema:
    def __init__(self, entries: Mapping[str, Entry] | None = None, language: str = "en") -> None:
        self.entries: dict[str, Entry] = {}
        self.language = language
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
        self._lexicons = {**kept, **dict.fromkeys(lists, Lexicon(lists))}
        # The names of the entries that can match.
        self.matching = [name for name, entry in self.entries.items() if entry.can_match and name != ANY_LABEL]
        self.typed = [name for name, entry in self.entries.items() if entry.type]
        self._searched = list(dict.fromkeys(self._lexicons[name] for name in self.matching if name in self._lexicons))
        self.patterns = [(name, pattern) for name in self.matching for pattern in self.entries[name].patterns]

    def matches(self, sentence: Sentence) -> list[Span]:
        """Every run of words that an entry's list or pattern matches, under the entry's name."""
        found = [
            Span(first, end, name)
            for lexicon in self._searched
            for first, end, name in lexicon.search(sentence.words)
            if self._lexicons.get(name) is lexicon and name != ANY_LABEL
        ]
        for name, pattern in self.patterns:
            found += [Span(first, end, name) for first, end in find_pattern(name, pattern, sentence)]
        return found

    def value(self, label: str, text: str, now: datetime) -> Any:
        checkpoint()
        entry = self.entries.get(label)
        listed = self._listed(label, text)
        if listed is None and not (entry and (entry.closed or entry.type)):
            listed = self._listed(ANY_LABEL, text)
        if entry is None:
            return listed or text
        if entry.type is not None:
            return self._read(entry.type, listed or text, now, entry.prefer == "past")
        if listed is not None or self._fits_pattern(label, text):
            return listed or text
        corrected = self._lexicons[label].corrected(label, text) if entry.values else None
        if corrected is not None and (any(map(str.isdecimal, text)) or not self._is_number(text, now)):
            return corrected
        return None if entry.closed else text

    def _listed(self, name: str, text: str) -> str | None:
        return self._lexicons[name].value(name, text) if name in self._lexicons else None

    def _fits_pattern(self, name: str, text: str) -> bool:
        return any(any(find_pattern(name, one, Sentence.joined([text]))) for one in self.entries[name].patterns)

    def _is_number(self, text: str, now: datetime) -> bool:
        """`sixth` is no slip for `sixty`."""
        with suppress(ImportError):  # a saved model with no types must run without their libraries
            return any(self._read(kind, text, now) is not None for kind in ("number", "ordinal"))
        return False

    def _read(self, kind: str, text: str, now: datetime, prefer_past: bool = False) -> Any:
        return read_value(text, kind, language=self.language, now=now, prefer="past" if prefer_past else "future")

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
