"""The lists, synonyms, patterns and types that users' files declare, and the schema that they add up to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from hf_slu.data.utterance import Utterance
from hf_slu.values.entries import Entry
from hf_slu.values.schema import ANY_LABEL

_TYPED_VALUE = re.compile(r"\d{4}-\d\d-\d\d(T.*)?|\d\d:\d\d:\d\d|PT?(?:[\d.]+[YMWDHS]T?)+")
Lists = dict[str, dict[str, None]]  # each value, with an ordered set of synonyms


@dataclass
class Entity:
    """What a file says of one name. Several files, or places in one, may add to it."""

    values: Lists = field(default_factory=dict)
    patterns: list[str] = field(default_factory=list)
    type: str | None = None
    closed: bool = False
    examples: dict[str, Any] = field(default_factory=dict)  # if any, all that fills templates: texts with their values

    def add_value(self, value: str, synonyms: Iterable[str] = ()) -> None:
        self.values.setdefault(value, {}).update(dict.fromkeys(one for one in synonyms if one != value))

    def add(self, other: "Entity") -> None:
        for value, synonyms in other.values.items():
            self.add_value(value, synonyms)
        self.examples.update(other.examples)
        self.patterns = list(dict.fromkeys(self.patterns + other.patterns))
        self.type, self.closed = self.type or other.type, self.closed or other.closed

    def texts(self) -> set[str]:
        return {text.casefold() for value, synonyms in self.values.items() for text in (value, *synonyms)}

    def entry(self) -> Entry:
        values = {value: tuple(synonyms) for value, synonyms in self.values.items()}
        return Entry(values, self.closed and bool(values or self.patterns), tuple(self.patterns), self.type)


@dataclass
class Declarations:
    """An entity serves the label of its name, its roles (`city.from`), and the labels that `entity_of` gives it.

    The entity `ANY_LABEL` holds the synonyms that name no entity.
    """

    entities: defaultdict[str, Entity] = field(default_factory=lambda: defaultdict(Entity))
    entity_of: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    dotted: dict[str, str] = field(default_factory=dict)  # labels, with their entities whose own names have a dot

    def add(self, other: "Declarations") -> None:
        self.dotted.update(other.dotted)
        for name, entity in other.entities.items():
            self.entities[name].add(entity)
        for label, names in other.entity_of.items():
            self.entity_of[label].update(names)

    def entries(self, utterances: Iterable[Utterance]) -> dict[str, Entry]:
        """The schema for training on these utterances, whose own values join it. Other entities are features only."""
        annotated, named = _annotations(utterances)
        by_label: dict[str, Entity] = defaultdict(Entity)
        unused = {name: entity for name, entity in self.entities.items() if name != ANY_LABEL}
        for label in annotated:
            names = self._entities_of(label)
            by_label[label] = self._union(names)
            for name in names:
                unused.pop(name, None)
            if by_label[label].type is None:
                by_label[label].add(_named_for(label, annotated, named))
        loose = self._place_synonyms(by_label, annotated)
        for label, entity in by_label.items():
            if entity.values and entity.type is None:
                for key in sorted(annotated[label].keys() - entity.texts()):
                    entity.add_value(annotated[label][key])
        entries = {label: entity.entry() for label, entity in by_label.items()}
        for name, entity in {**unused, ANY_LABEL: loose}.items():
            if name not in annotated and (entity.values or entity.patterns):
                entries[name] = replace(entity.entry(), feature_only=True)
        return {name: entry for name, entry in entries.items() if entry != Entry()}

    def _entities_of(self, label: str) -> list[str]:
        bound = list(self.entity_of.get(label, ()))
        if any(name in self.entities for name in bound):
            return bound
        return [name for name in (label, label.partition(".")[0]) if name in self.entities][:1]

    def _union(self, names: list[str]) -> Entity:
        """A slot may have another entity in each intent. It is typed, or closed, only if they all are."""
        union, entities = Entity(), [self.entities.get(name, Entity()) for name in names]
        for entity in entities:
            union.add(entity)
        union.type = union.type if all(entity.type == union.type for entity in entities) else None
        union.closed = union.closed and all(entity.closed for entity in entities)
        return union

    def _place_synonyms(self, by_label: dict[str, Entity], annotated: dict[str, dict[str, str]]) -> Entity:
        """Give each synonym to the labels that have one of its texts, and return the others."""
        loose, synonyms = Entity(), self.entities.get(ANY_LABEL, Entity()).values
        known = {label: by_label[label].texts().union(texts) for label, texts in annotated.items() if synonyms}
        for value, others in synonyms.items():
            texts = {text.casefold() for text in (value, *others)}
            owners = [by_label[label] for label in known if not texts.isdisjoint(known[label])]
            for entity in owners or [loose]:
                entity.add_value(value, others)
        return loose


def _annotations(utterances: Iterable[Utterance]) -> tuple[dict[str, dict[str, str]], dict[str, Entity]]:
    """For each label, its texts by their folded form; and the values that annotations name for some of them."""
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    named: dict[str, Entity] = defaultdict(Entity)
    for utterance in utterances:
        for text, label, value in utterance.slot_texts():
            texts[label].setdefault(text.casefold(), text)
            if isinstance(value, str) and not needs_a_type(value) and value.split() not in ([], text.split()):
                named[label].add_value(value, [text])
    return texts, named


def needs_a_type(value: object) -> bool:
    """Whether an annotated value is a number, a date or the like, which no list of synonyms can give."""
    return _TYPED_VALUE.fullmatch(value) is not None if isinstance(value, str) else value is not None


def _named_for(label: str, texts: dict[str, dict[str, str]], named: dict[str, Entity]) -> Entity:
    """The label's annotated values, then those of its entity's other roles, which share some text with it."""
    entity = Entity()
    entity.add(named.get(label, Entity()))
    for other, theirs in named.items():
        if other.partition(".")[0] == label.partition(".")[0] and not texts[label].keys().isdisjoint(texts[other]):
            taken = entity.texts()
            for value, synonyms in theirs.values.items():
                if free := [text for text in synonyms if text.casefold() not in taken]:
                    entity.add_value(value, free)
    return entity
