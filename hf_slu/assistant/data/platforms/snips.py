"""The readers of Snips: the YAML that people write, the JSON that it becomes, and the JSON of its benchmarks."""

import re
from collections.abc import Iterator

from hf_slu.assistant.data.formats.markup import template_parts
from hf_slu.assistant.data.parsing.trees import Node, json_object, json_tree, yaml_trees
from hf_slu.assistant.data.platforms.export_fields import SAMPLED_CHARACTERS
from hf_slu.assistant.data.platforms.rasa import has_nlu_section
from hf_slu.assistant.data.schemas.system_types import bind
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.utterance import Blank, Part, Piece, joined

# A slot is `[label:entity](text)`, where the entity and the text may be left out.
_SLOT = re.compile(r"\[(?P<label>[^\[\]:]+)(?::(?P<entity>[^\[\]]+))?\](?:\((?P<text>[^)]+)\))?")
_TYPE_KEY = re.compile(r"""^type: *["']?(?:intent|entity)\b|^utterances:""", re.MULTILINE)
_NAME_KEY = re.compile(r"^name:", re.MULTILINE)


def is_snips_yaml(source: Source) -> bool:
    """A document of Snips has a `name`, and a `type` or `utterances`."""
    start = source.text[:SAMPLED_CHARACTERS]
    return bool(_TYPE_KEY.search(start) and _NAME_KEY.search(start)) and not has_nlu_section(source)


def read_snips_yaml(source: Source) -> None:
    """Read each document of the file, which is one intent or one entity."""
    for document in yaml_trees(source):
        if not document:
            continue
        implied_type = "intent" if document["utterances"] else "entity"
        document_type = document["type"].value or implied_type
        if document_type == "intent":
            _read_yaml_intent(document)
        elif document_type == "entity":
            _declare_yaml_entity(document)
        else:
            raise ValueError(f"{source.path}:{document.line}: a document's type is intent or entity.")


def _read_yaml_intent(document: Node) -> None:
    source = document.source
    intent = document["name"].text
    entity_by_label = _entities_of_slots(document)

    def slot_part(match: re.Match[str]) -> Part:
        label = match["label"]
        entity = match["entity"] or entity_by_label.get(label, label)
        bind(source, label, entity)
        return Piece(match["text"], label) if match["text"] else Blank(label, entity)

    for example in document["utterances"]:
        with example.reading():
            source.add_template(template_parts(example.text, _SLOT, slot_part, "[]"), intent)


def _entities_of_slots(document: Node) -> dict[str, str]:
    """A slot's entity is named under `slots`, or else in any one of the intent's utterances."""
    entity_by_label = {slot["name"].text: slot["entity"].text for slot in document["slots"]}
    for example in document["utterances"]:
        if isinstance(example.value, str):
            for match in _SLOT.finditer(example.value):
                if match["entity"]:
                    entity_by_label.setdefault(match["label"], match["entity"])
    return entity_by_label


def _declare_yaml_entity(document: Node) -> None:
    """A row is a value, or a list of a value and its synonyms."""
    for row in document["values"]:
        with row.declaring():
            texts = [item.text for item in row.each()]
            value, *synonyms = texts or [""]
            _declare_value(document["name"].text, document, value, synonyms)


def is_snips_json(source: Source) -> bool:
    """A dataset has an object of `intents`. A benchmark's file maps each intent straight to its utterances."""
    document = json_object(source)
    intents = document.get("intents")
    if isinstance(intents, dict) and all(isinstance(intent, dict) for intent in intents.values()):
        return True
    return bool(document) and all(map(_is_utterance_list, document.values()))


def _is_utterance_list(value: object) -> bool:
    if not isinstance(value, list):
        return False
    return not value or (isinstance(value[0], dict) and isinstance(value[0].get("data"), list))


def read_snips_json(source: Source) -> None:
    """Read the utterances, and from a dataset also its language and its entities."""
    document = json_tree(source)
    if isinstance(document["intents"].value, dict):
        utterances_by_intent = {name: intent["utterances"] for name, intent in document["intents"].fields().items()}
        language = document["language"].value
        source.language = language if isinstance(language, str) else None
        other_keys = [key for key in document.fields() if key not in ("intents", "entities", "language")]
        document.note_unused(*other_keys)
        with document["entities"].declaring():
            _declare_json_entities(document["entities"])
    else:
        utterances_by_intent = document.fields()
    for intent, utterances in utterances_by_intent.items():
        if not isinstance(utterances.value, list):
            raise ValueError(f"{source.path}:{utterances.line}: the intent {intent!r} has no list of utterances.")
        for utterance in utterances:
            with utterance.reading():
                text, slots = joined(_pieces(utterance))
                source.add_spans(text, slots, intent)


def _declare_json_entities(entities: Node) -> None:
    for name, entity in entities.fields().items():
        with entity.declaring():
            for row in entity["data"]:
                with row.declaring():
                    _declare_value(name, entity, row["value"].text, row["synonyms"].texts())


def _pieces(utterance: Node) -> Iterator[Piece]:
    for chunk in utterance["data"]:
        entity = chunk["entity"].as_name
        label = chunk["slot_name"].as_name or entity
        if label:
            bind(utterance.source, label, entity or label)
        yield Piece(chunk["text"].text, label or None)


def _declare_value(name: str, entity: Node, value: str, synonyms: list[str]) -> None:
    if _is_switched_off(entity["use_synonyms"]):
        synonyms = []
    is_closed = _is_switched_off(entity["automatically_extensible"])
    entity.source.declare_value(name, value, synonyms, is_closed)


def _is_switched_off(setting: Node) -> bool:
    """The setting may be JSON's false, or any of YAML's words for it."""
    return str(setting.value).lower() in ("false", "no", "off")
