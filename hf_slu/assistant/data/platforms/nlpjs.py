"""The reader of a corpus of nlp.js."""

import re
from collections.abc import Collection
from functools import partial

from hf_slu.assistant.data.formats.markup import template_parts
from hf_slu.assistant.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.assistant.data.platforms.export_fields import optional_text
from hf_slu.assistant.data.schemas.matching import ListMatcher
from hf_slu.assistant.data.schemas.system_types import bind
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.utterance import Blank, Choice, Part, Piece

_REFERENCE = re.compile(r"(?<![\w@])@(?P<name>\w+(?:-\w+)*)|%(?P<old_name>[^\W\d]\w*)%")  # version 3 wrote `%hero%`
_REFERENCE_OR_CHOICE = re.compile(rf"{_REFERENCE.pattern}|\[(?P<options>[^\[\]@%]*\|[^\[\]@%]*)\]")
_BUILT_IN = re.compile(r"number|ordinal|currency|duration|(?:date|time|datetime)(?:range)?", re.IGNORECASE)
_JAVASCRIPT_REGEX = re.compile(r"/(?P<pattern>.+)/[a-z]*", re.DOTALL)


def is_nlpjs(source: Source) -> bool:
    """A corpus has intents with `utterances` under `data`, and a `locale` or `entities`."""
    document = json_object(source)
    intents = []
    for domain in (document, *objects_in(document.get("domains"))):
        intents += objects_in(domain.get("data"))
    has_intents = any("intent" in intent and isinstance(intent.get("utterances"), list) for intent in intents)
    return has_intents and ("locale" in document or isinstance(document.get("entities"), dict))


def read_nlpjs(source: Source) -> None:
    """Read the entities and the intents, both at the top of the corpus and in each of its domains."""
    document = json_tree(source)
    source.language = optional_text(document["locale"])
    domains = [document, *document["domains"]]
    entities: dict[str, Node] = {}
    for domain in domains:
        with domain["entities"].declaring():
            entities.update(domain["entities"].fields())
    for name, entity in entities.items():
        with entity.declaring():
            _declare_entity(name, entity)

    intents = [intent for domain in domains for intent in domain["data"]]
    all_utterances = " ".join(str(intent["utterances"].plain()) for intent in intents)
    referenced = {_label_of(reference, entities) for reference in _REFERENCE.finditer(all_utterances)}
    matcher = ListMatcher(source, [name for name in entities if name not in referenced])
    marked_part = partial(_marked_part, source, entities)
    for intent in intents:
        intent.note_unused("answers", "tests", "actions", "slotFilling")
        for example in intent["utterances"]:
            with example.reading():
                parts = template_parts(example.text, _REFERENCE_OR_CHOICE, marked_part)
                source.add_template(matcher.marked(parts), intent["intent"].text)
    source.note_unlearned(intent["intent"].text for intent in intents)
    source.note_unmarked(name for name in entities if name in referenced or name not in source.declarations.entities)


def _marked_part(source: Source, entity_names: Collection[str], match: re.Match[str]) -> Part:
    """Turn `[this|that]` into a choice, and `@entity` into a blank."""
    if match["options"]:
        return Choice(tuple((Piece(text),) for text in match["options"].split("|")))
    label = _label_of(match, entity_names)
    is_built_in = label not in entity_names and _BUILT_IN.fullmatch(label)
    entity = f"builtin.{label}" if is_built_in else label
    bind(source, label, entity)
    return Blank(label, entity)


def _label_of(reference: re.Match[str], entity_names: Collection[str]) -> str:
    """`@hero_1` is the second `hero` of a text, unless an entity has that very name."""
    name = reference["name"] or reference["old_name"]
    return name if name in entity_names else re.sub(r"_\d+$", "", name)


def _declare_entity(name: str, entity: Node) -> None:
    """An entity is a pattern by itself, or an object with `regex`, `options` and `trim`."""
    source = entity.source
    if isinstance(entity.value, str):
        _declare_pattern(name, entity)
        return
    for pattern in entity["regex"].each():
        _declare_pattern(name, pattern)
    for value, synonyms in entity["options"].fields().items():
        with synonyms.declaring():
            source.declare_value(name, value, [synonym.text for synonym in synonyms.each()])
    if entity["trim"]:
        source.note(f"the trim rules of {name!r} are not used; its place is learned from the examples")


def _declare_pattern(name: str, pattern: Node) -> None:
    literal = _JAVASCRIPT_REGEX.fullmatch(pattern.text)
    pattern.source.declare(name, {"pattern": literal["pattern"] if literal else pattern.text})
