"""Snips: the YAML that people write, the JSON that it becomes, and the JSON of its benchmarks."""

import re
from collections.abc import Iterator
from typing import Any

from hf_slu.data.formats.markup import template_parts
from hf_slu.data.parsing.trees import Node, json_object, json_tree, yaml_trees
from hf_slu.data.source import Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Part, Piece, joined

_SLOT = re.compile(r"\[([^\[\]:]+)(?::([^\[\]]+))?\](?:\(([^)]+)\))?")


def is_snips_yaml(source: Source) -> bool:
    start = source.text[:100_000]
    kind = re.search(r"""^type: *["']?(?:intent|entity)\b|^utterances:""", start, re.M)
    return bool(kind and re.search(r"^name:", start, re.M) and not re.search(r"^nlu:", start, re.M))


def read_snips_yaml(source: Source) -> None:
    for document in filter(None, yaml_trees(source)):
        kind = document["type"].value or ("intent" if document["utterances"] else "entity")
        if kind == "intent":
            _read_yaml_intent(document)
        elif kind == "entity":
            for row in document["values"]:
                with row.declaring():
                    value, *synonyms = [row.text] if isinstance(row.value, str) else row.texts() or [""]
                    _declare(document["name"].text, document, value, synonyms)
        else:
            raise ValueError(f"{source.path}:{document.line}: a document's type is intent or entity.")


def _read_yaml_intent(document: Node) -> None:
    source, intent = document.source, document["name"].text
    entities = {slot["name"].text: slot["entity"].text for slot in document["slots"]}
    for example in document["utterances"]:
        for label, entity, _ in _SLOT.findall(example.value) if isinstance(example.value, str) else ():
            if entity:
                entities.setdefault(label, entity)

    def slot(match: re.Match[str]) -> Part:
        label, entity = match[1], match[2] or entities.get(match[1], match[1])
        bind(source, label, entity)
        return Piece(match[3], label) if match[3] else Blank(label, entity)

    for example in document["utterances"]:
        with example.reading():
            source.add_template(template_parts(example.text, _SLOT, slot, "[]"), intent)


def is_snips_json(source: Source) -> bool:
    document = json_object(source)
    intents = document.get("intents")
    if isinstance(intents, dict) and all(isinstance(intent, dict) for intent in intents.values()):
        return True
    return bool(document) and all(map(_is_utterance_list, document.values()))


def _is_utterance_list(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(one, dict) and isinstance(one.get("data"), list) for one in value[:1]
    )


def read_snips_json(source: Source) -> None:
    top = json_tree(source)
    if isinstance(top["intents"].value, dict):
        groups = {name: intent["utterances"] for name, intent in top["intents"].fields().items()}
        source.language = top["language"].value if isinstance(top["language"].value, str) else None
        top.note_unused(*(key for key in top.fields() if key not in ("intents", "entities", "language")))
        with top["entities"].declaring():
            _declare_json_entities(top["entities"])
    else:
        groups = top.fields()
    for intent, utterances in groups.items():
        if not isinstance(utterances.value, list):
            raise ValueError(f"{source.path}:{utterances.line}: the intent {intent!r} has no list of utterances.")
        for utterance in utterances:
            with utterance.reading():
                source.add_spans(*joined(_pieces(utterance)), intent)


def _declare_json_entities(entities: Node) -> None:
    for name, entity in entities.fields().items():
        with entity.declaring():
            for row in entity["data"]:
                with row.declaring():
                    _declare(name, entity, row["value"].text, row["synonyms"].texts())


def _pieces(utterance: Node) -> Iterator[Piece]:
    for chunk in utterance["data"]:
        label = chunk["slot_name"].value or chunk["entity"].value
        if label:
            bind(utterance.source, str(label), str(chunk["entity"].value or label))
        yield Piece(chunk["text"].text, str(label) if label else None)


def _declare(name: str, entity: Node, value: str, synonyms: list[str]) -> None:
    def is_off(key: str) -> bool:
        return str(entity[key].value).lower() in ("false", "no", "off")

    synonyms = [] if is_off("use_synonyms") else synonyms
    entity.source.declare_value(name, value, synonyms, is_off("automatically_extensible"))
