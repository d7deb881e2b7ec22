"""The lists, synonyms, patterns and types that users' files declare, and the schema that they add up to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.schema import ANY_LABEL
from hf_slu.core.data.utterance import Utterance

_ISO_DATE_TIME_OR_DURATION = re.compile(r"\d{4}-\d\d-\d\d(T.*)?|\d\d:\d\d:\d\d|PT?(?:[\d.]+[YMWDHS]T?)+")
Lists = dict[str, dict[str, None]]  # each value, with an ordered set of synonyms


@dataclass
class Entity:
    """What the files say about one entity. Several files, or several places in one file, may add to it."""

    values: Lists = field(default_factory=dict)
    patterns: list[str] = field(default_factory=list)
    type: str | None = None
    closed: bool = False
    # Texts with their values. If there are any, templates are filled with these alone.
    examples: dict[str, object] = field(default_factory=dict)

    @classmethod
    def from_entry(cls, entry: Entry) -> "Entity":
        values = {value: dict.fromkeys(synonyms) for value, synonyms in entry.values.items()}
        return cls(values, list(entry.patterns), entry.type, entry.closed)

    def add_value(self, value: str, synonyms: Iterable[str] = ()) -> None:
        known_synonyms = self.values.setdefault(value, {})
        for synonym in synonyms:
            if synonym != value:
                known_synonyms[synonym] = None

    def add(self, other: "Entity") -> None:
        for value, synonyms in other.values.items():
            self.add_value(value, synonyms)
        self.examples.update(other.examples)
        self.patterns = list(dict.fromkeys(self.patterns + other.patterns))
        self.type = self.type or other.type
        self.closed = self.closed or other.closed

    def texts(self) -> set[str]:
        """Return all values and synonyms, case-folded."""
        return {text.casefold() for value, synonyms in self.values.items() for text in (value, *synonyms)}

    def entry(self) -> Entry:
        """Return the entity as an entry of a schema."""
        values = {value: tuple(synonyms) for value, synonyms in self.values.items()}
        can_match = bool(values or self.patterns)
        return Entry(values, self.closed and can_match, tuple(self.patterns), self.type)


class _Annotations:
    """What the slots of some utterances show about each label."""

    def __init__(self, utterances: Iterable[Utterance]) -> None:
        # For each label, the first spelling of each of its texts, by the text's case-folded form.
        self.texts: dict[str, dict[str, str]] = defaultdict(dict)
        # For each label, the values that annotations name, as in `[NYC](city:New York)`.
        self._named_values: dict[str, Entity] = defaultdict(Entity)
        for utterance in utterances:
            for text, label, value in utterance.slot_texts():
                self.texts[label].setdefault(text.casefold(), text)
                if isinstance(value, str) and _is_synonym_of(text, value):
                    self._named_values[label].add_value(value, [text])

    def values_of(self, label: str) -> Entity:
        """Return the values that the label's annotations name, and then those of its entity's other roles."""
        entity = Entity()
        entity.add(self._named_values.get(label, Entity()))
        for other_label, other in self._named_values.items():
            if not self._are_roles_of_one_entity(label, other_label):
                continue
            taken = entity.texts()
            for value, synonyms in other.values.items():
                new_synonyms = [text for text in synonyms if text.casefold() not in taken]
                if new_synonyms:
                    entity.add_value(value, new_synonyms)
        return entity

    def _are_roles_of_one_entity(self, label: str, other_label: str) -> bool:
        """`city.from` and `city.to` share texts, but `address.street` and `address.zip` only share a prefix."""
        if _without_role(label) != _without_role(other_label):
            return False
        return not self.texts[label].keys().isdisjoint(self.texts[other_label])


@dataclass
class Declarations:
    """The entities that some files declare, and the slot labels that take their values.

    An entity serves the label of its own name, that label's roles (`city.from`), and the labels that `entity_of` binds
    to it. The entity `ANY_LABEL` holds the synonyms that name no entity.
    """

    entities: defaultdict[str, Entity] = field(default_factory=lambda: defaultdict(Entity))
    # For each label, an ordered set of entity names.
    entity_of: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    # The labels whose entity has a dot in its own name (`address.zip`), each with that name.
    dotted: dict[str, str] = field(default_factory=dict)

    def add(self, other: "Declarations") -> None:
        self.dotted.update(other.dotted)
        for name, entity in other.entities.items():
            self.entities[name].add(entity)
        for label, names in other.entity_of.items():
            self.entity_of[label].update(names)

    def entries(self, utterances: Iterable[Utterance]) -> dict[str, Entry]:
        """Build the schema for training on these utterances.

        Each label gets the entities that serve it, and the values that its own slots show. An entity that serves no
        label is kept as a feature only.
        """
        annotations = _Annotations(utterances)
        by_label: dict[str, Entity] = {}
        unused = {name: entity for name, entity in self.entities.items() if name != ANY_LABEL}
        for label in annotations.texts:
            names = self._entities_serving(label)
            for name in names:
                unused.pop(name, None)
            by_label[label] = self._union(names)
            if by_label[label].type is None:
                by_label[label].add(annotations.values_of(label))
        unused[ANY_LABEL] = self._distribute_synonyms(by_label, annotations)

        entries = {}
        for label, entity in by_label.items():
            if entity.values and entity.type is None:
                _add_unlisted_texts(entity, annotations.texts[label])
            entries[label] = entity.entry()
        for name, entity in unused.items():
            if name not in by_label and (entity.values or entity.patterns):
                entries[name] = replace(entity.entry(), feature_only=True)
        return {name: entry for name, entry in entries.items() if entry != Entry()}

    def _entities_serving(self, label: str) -> list[str]:
        bound = list(self.entity_of.get(label, ()))
        if any(name in self.entities for name in bound):
            return bound
        for name in (label, _without_role(label)):
            if name in self.entities:
                return [name]
        return []

    def _union(self, names: list[str]) -> Entity:
        """A slot may have another entity in each intent. It is typed, or closed, only if they all are."""
        entities = [self.entities.get(name, Entity()) for name in names]
        union = Entity()
        for entity in entities:
            union.add(entity)
        if any(entity.type != union.type for entity in entities):
            union.type = None
        if not all(entity.closed for entity in entities):
            union.closed = False
        return union

    def _distribute_synonyms(self, by_label: dict[str, Entity], annotations: _Annotations) -> Entity:
        """Give each synonym that names no entity to the labels that have one of its texts, and return the others."""
        unclaimed = Entity()
        synonyms_by_value = self.entities.get(ANY_LABEL, Entity()).values
        if not synonyms_by_value:
            return unclaimed
        known_texts = {label: entity.texts().union(annotations.texts[label]) for label, entity in by_label.items()}
        for value, synonyms in synonyms_by_value.items():
            texts = {text.casefold() for text in (value, *synonyms)}
            owners = [by_label[label] for label, known in known_texts.items() if not texts.isdisjoint(known)]
            for entity in owners or [unclaimed]:
                entity.add_value(value, synonyms)
        return unclaimed


def needs_a_type(value: object) -> bool:
    """Whether an annotated value is a number, a date or the like, which no list of synonyms can give."""
    if isinstance(value, str):
        return _ISO_DATE_TIME_OR_DURATION.fullmatch(value) is not None
    return value is not None


def _is_synonym_of(text: str, value: str) -> bool:
    """Whether a slot's annotated value is another name for its text."""
    value_words = value.split()
    return bool(value_words) and value_words != text.split() and not needs_a_type(value)


def _add_unlisted_texts(entity: Entity, spelling_by_folded_text: dict[str, str]) -> None:
    for folded in sorted(spelling_by_folded_text.keys() - entity.texts()):
        entity.add_value(spelling_by_folded_text[folded])


def _without_role(label: str) -> str:
    return label.partition(".")[0]
