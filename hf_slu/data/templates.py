"""The one template filler. A template is one utterance of a corpus, and several in training."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hf_slu.data.declarations import Declarations, Entity
from hf_slu.data.schema_file import schema_option
from hf_slu.data.source import ReadOptions, Source
from hf_slu.data.system_types import is_built_in, pattern_examples, stand_ins
from hf_slu.data.utterance import Blank, Call, Choice, Implied, Part, Piece, Utterance, joined
from hf_slu.values.entries import Entry, parse_entries

_MOST_FILLINGS = 8  # more would let intents with templates outweigh those without
_ENOUGH_FILLINGS = 4000  # in all
# A template with choices stands for many sentences, so it gets more, until its intent has enough.
_MOST_WORDINGS, _ENOUGH_FOR_AN_INTENT = 60, 150


def fill_templates(sources: Sequence[Source], others: Sequence[Source], language: str | None) -> None:
    """Add each template once. This waits until all files are read, as one may list the values for another."""
    if not any(source.templates for source in sources):
        return
    pools, dealer = _Pools([*sources, *others], language), _Dealer(takes_first_option=True)
    for source in sources:
        for file, line, parts, intent, expected_slots in source.templates:
            with file.at(line):
                template = pools.resolved(file, parts)
                utterance = dealer.add(file, template, intent)
                utterance.expected_slots = expected_slots
                utterance.template = template if any(isinstance(part, Blank | Choice) for part in template) else ()
        if source.templates:
            source.entries.sort(key=lambda entry: (entry.utterance.file, entry.utterance.line))


def with_fillings(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The utterances, with more fillings after each template. These keep its file and line."""
    templates = sum(bool(one.template) for one in utterances)
    usual = max(2, min(_MOST_FILLINGS, _ENOUGH_FILLINGS // max(1, templates)))
    sizes = Counter((one.intent, one.language) for one in utterances)
    enough = min(_ENOUGH_FOR_AN_INTENT, _ENOUGH_FILLINGS // max(1, len(sizes)))
    dealer, filled = _Dealer(), []
    for one in utterances:
        if not one.template:
            filled.append(one)
            continue
        has_choices = any(isinstance(part, Choice) for part in one.template)
        scratch = Source(Path(one.file), ReadOptions())
        for _ in range(max(usual, has_choices * min(_MOST_WORDINGS, enough // sizes[one.intent, one.language])) - 1):
            with scratch.at(one.line):
                dealer.add(scratch, one.template, one.intent)
        for new in {new.text: new for new in (one, *(entry.utterance for entry in scratch.entries))}.values():
            words: dict[str, Any] = {"text": new.text, "tokens": new.tokens, "tags": new.tags}
            filled.append(replace(one, **words, slots=new.slots, calls=new.calls, template=(), is_filling=True))
    return filled


class _Pools:
    """The texts for each blank: its entity's list, or else the data's examples, the schema's, or made-up ones."""

    def __init__(self, sources: Sequence[Source], language: str | None) -> None:
        self._language, self._declarations, self._options = language, Declarations(), sources[0].options
        self._pools: dict[Blank, Blank] = {}
        self._examples: dict[str, list[str]] = defaultdict(list)
        for source in sources:
            self._declarations.add(source.declarations)
            slots = [slot for entry in source.entries for slot in entry.utterance.slot_texts()]
            pieces = (part for one in source.templates for part in one.parts if isinstance(part, Piece))
            slots += [(text, label, value) for text, label, value in pieces if label]
            for text, label, _ in slots:
                self._examples[label].append(text)

    def resolved(self, source: Source, parts: Iterable[Part]) -> tuple[Part, ...]:
        return tuple(self._resolved(source, part) for part in parts)

    def _resolved(self, source: Source, part: Part) -> Part:
        if isinstance(part, Choice):
            return part._replace(options=tuple(self.resolved(source, option) for option in part.options))
        if not isinstance(part, Blank):
            return part
        if part not in self._pools:
            self._pools[part] = part._replace(texts=tuple(self._texts(source, part).items()))
        return self._pools[part]

    def _texts(self, source: Source, blank: Blank) -> dict[str, Any]:
        """Each with its value, where that is known."""
        entity = self._declarations.entities.get(blank.entity, Entity())
        if entity.examples:
            return entity.examples
        entry, examples = entity.entry(), dict.fromkeys(self._examples[blank.label])
        if entry == Entry() and not examples:
            entry = self._schema.get(blank.label, entry)
        listed = {text.strip(): value for value, synonyms in entry.values.items() for text in (value, *synonyms)}
        own = listed or examples
        is_extension = bool(listed) and is_built_in(blank.entity)  # a list on a built-in type adds to it
        if own and entry.type is None and not is_extension:
            return own
        if fitting := [text for pattern in entry.patterns for text in pattern_examples(pattern)]:
            return dict.fromkeys(fitting)
        texts = stand_ins(entry.type or blank.entity, self._language)
        lack = "has more values than it lists" if listed else "lists no values"
        advice = "" if listed or entry.type else f"; --schema may list those of {blank.label}"
        source.note(f"{blank.entity} {lack}, so it is filled with stand-ins such as {texts[0]!r}{advice}")
        return own | {text: None for text in texts if text not in own}

    @cached_property
    def _schema(self) -> dict[str, Entry]:
        with schema_option(self._options.schema) as written:
            return parse_entries(written or {})


class _Dealer:
    """Deals each blank's texts from a shuffled deck, so that all are seen before any is repeated."""

    def __init__(self, takes_first_option: bool = False) -> None:
        self._dice, self._takes_first_option = random.Random(int(takes_first_option)), takes_first_option
        self._decks: dict[int, list[tuple[str, Any]]] = {}  # by the id of a blank's texts

    def add(self, source: Source, template: Sequence[Part], intent: str | None) -> Utterance:
        """Add one filling. A template with implied arguments is also a call."""
        pieces = self._pieces(template)
        text, slots = joined(piece._replace(value=None) for piece in pieces)
        utterance = source.add_spans(text, slots, intent)
        if intent and template and isinstance(template[0], Implied):
            said = {label: text if value is None else value for text, label, value in pieces if label}
            if len(said) < len(slots):
                source.note_first("where a template has a slot twice, its call has the last value")
            utterance.calls = (Call(intent, template[0].arguments | said),)
        return utterance

    def _pieces(self, template: Iterable[Part]) -> list[Piece]:
        """Without the doubled and outer spaces that a left-out option leaves."""
        pieces: list[Piece] = []
        for piece in self._dealt(template):
            if pieces and piece.label is None and pieces[-1].label is None:
                piece = Piece(re.sub(" +", " ", pieces.pop().text + piece.text))
            pieces.append(piece)
        for at, strip in ((0, str.lstrip), (-1, str.rstrip)) if pieces else ():
            pieces[at] = pieces[at]._replace(text=strip(pieces[at].text))
        return pieces

    def _dealt(self, parts: Iterable[Part]) -> Iterator[Piece]:
        for part in parts:
            if isinstance(part, Choice):
                for option in self._chosen(part):
                    yield from self._dealt(option)
            elif isinstance(part, Blank):
                if not self._decks.get(key := id(part.texts)):
                    self._decks[key] = self._dice.sample(part.texts, len(part.texts))
                text, value = self._decks[key].pop()
                yield Piece(text, part.label, value)
            elif isinstance(part, Piece):
                yield part

    def _chosen(self, choice: Choice) -> Sequence[tuple[Part, ...]]:
        if self._takes_first_option:
            return choice.options if choice.takes_all else choice.options[:1]
        count = len(choice.options)
        return self._dice.sample(choice.options, count) if choice.takes_all else [self._dice.choice(choice.options)]
