"""A corpus of nlp.js."""

import re

from hf_slu.data.formats.markup import template_parts
from hf_slu.data.matching import ListMatcher
from hf_slu.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.data.source import Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Choice, Part, Piece

_ENTITY = r"(?<![\w@])@(\w+(?:-\w+)*)|%([^\W\d]\w*)%"  # version 3 wrote `%hero%`
_MARK = re.compile(rf"{_ENTITY}|\[([^\[\]@%]*\|[^\[\]@%]*)\]")
_BUILT_IN = re.compile(r"number|ordinal|currency|duration|(?:date|time|datetime)(?:range)?", re.I)
_LITERAL = re.compile(r"/(.+)/[a-z]*", re.DOTALL)


def is_nlpjs(source: Source) -> bool:
    document = json_object(source)
    owners = (document, *objects_in(document.get("domains")))
    groups = [one for owner in owners for one in objects_in(owner.get("data"))]
    has_intents = any("intent" in one and isinstance(one.get("utterances"), list) for one in groups)
    return has_intents and ("locale" in document or isinstance(document.get("entities"), dict))


def read_nlpjs(source: Source) -> None:
    top = json_tree(source)
    source.language = top["locale"].text if top["locale"] else None
    owners = [top, *top["domains"]]
    entities = {name: entity for owner in owners for name, entity in _entities(owner["entities"]).items()}
    for name, entity in entities.items():
        _declare(name, entity)
    groups = [group for owner in owners for group in owner["data"]]
    written = " ".join(str(group["utterances"].plain()) for group in groups)
    marked = {_label("".join(names), entities) for names in re.findall(_ENTITY, written)}
    matcher = ListMatcher(source, (name for name in entities if name not in marked))

    def part(match: re.Match[str]) -> Part:
        if match[3]:
            return Choice(tuple((Piece(text),) for text in match[3].split("|")))
        label = _label(match[1] or match[2], entities)
        is_built_in = label not in entities and _BUILT_IN.fullmatch(label)
        bind(source, label, entity := f"builtin.{label}" if is_built_in else label)
        return Blank(label, entity)

    for group in groups:
        group.note_unused("answers", "tests", "actions", "slotFilling")
        for example in group["utterances"]:
            with example.reading():
                source.add_template(matcher.marked(template_parts(example.text, _MARK, part)), group["intent"].text)
    source.note_unlearned(group["intent"].text for group in groups)
    source.note_unmarked(name for name in entities if name in marked or name not in source.declarations.entities)


def _entities(node: Node) -> dict[str, Node]:
    with node.declaring():
        return node.fields()
    return {}


def _label(name: str, entities: dict[str, Node]) -> str:
    """`hero_1` is the second `hero` of a text."""
    return name if name in entities else re.sub(r"_\d+$", "", name)


def _declare(name: str, entity: Node) -> None:
    source = entity.source
    with entity.declaring():
        is_bare = isinstance(entity.value, str)
        for written in (one.text for one in (entity if is_bare else entity["regex"]).each()):
            pattern = match[1] if (match := _LITERAL.fullmatch(written)) else written
            source.declare(name, {"pattern": pattern})
        for value, synonyms in () if is_bare else entity["options"].fields().items():
            with synonyms.declaring():
                source.declare_value(name, value, [one.text for one in synonyms.each()])
        if not is_bare and entity["trim"]:
            source.note(f"the trim rules of {name!r} are not used; its place is learned from the examples")
