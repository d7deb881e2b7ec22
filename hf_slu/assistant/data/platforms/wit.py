"""The reader of a Wit app, which is the exported zip or one of its files of utterances.

Exports from before 2020 have `expressions.json`, wrap each file in `data`, and write the intent as an entity.
"""

import json
import re
from contextlib import suppress

from hf_slu.assistant.data.parsing.archives import AnyPath, children
from hf_slu.assistant.data.parsing.offsets import Marked, placed
from hf_slu.assistant.data.parsing.trees import Node, checked_name, json_object, json_tree, objects_in
from hf_slu.assistant.data.platforms.export_fields import SAMPLED_RECORDS, optional_text, sampled_annotations
from hf_slu.assistant.data.schemas.system_types import bind
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.utterance import Slot

_QUOTED = re.compile(r'".*"', re.DOTALL)
_UTTERANCE_FILE = re.compile(r"(?:utterances-\d+|expressions(?:-\d+)?)\.json")
_BUILT_IN_PREFIX = re.compile(r"^wit[$/]")


def is_wit(source: Source) -> bool:
    """A file is known by its `traits`, by its annotations' `body`, or by the quoted values of an old export."""
    if source.path.is_dir():
        has_app = (source.path / "app.json").is_file() or (source.path / "entities").is_dir()
        return has_app and bool(_utterance_files(source.path))
    document = json_object(source)
    records = objects_in(document.get("utterances") or document.get("data"))[:SAMPLED_RECORDS]
    annotations = [annotation for annotation in sampled_annotations(records) if "entity" in annotation]
    has_traits = any("traits" in record for record in records)
    has_bodies = any("body" in annotation for annotation in annotations)
    values = [str(annotation.get("value")) for annotation in annotations]
    has_quoted_values = bool(values) and all(_QUOTED.fullmatch(value) for value in values)
    return has_traits or has_bodies or has_quoted_values


def read_wit(source: Source) -> None:
    """Read the utterances, and from a whole app also its language and its entities."""
    if not source.path.is_dir():
        _read_utterances(json_tree(source))
        return
    app_path = source.path / "app.json"
    if app_path.is_file():
        app = json_tree(source.part(app_path))
        source.language = optional_text((app["data"] or app)["lang"])
    for path in children(source.path / "entities"):
        if path.suffix == ".json":
            entity = json_tree(source.part(path))
            _declare_entity(entity["data"] or entity)
    for path in _utterance_files(source.path):
        _read_utterances(json_tree(source.part(path)))


def _utterance_files(folder: AnyPath) -> list[AnyPath]:
    paths = (*children(folder / "utterances"), *children(folder))
    return [path for path in paths if _UTTERANCE_FILE.fullmatch(path.name)]


def _declare_entity(entity: Node) -> None:
    name = entity["name"].text
    if name == "intent":
        return
    is_closed = entity["lookups"].plain() == ["keywords"]
    for row in entity["keywords"] or entity["values"]:
        with row.declaring():
            value = row["keyword"] or row["value"]
            synonyms = row["synonyms"] or row["expressions"]
            entity.source.declare_value(name, value.text, synonyms.texts(), is_closed)


def _read_utterances(document: Node) -> None:
    for utterance in document["utterances"] or document["data"]:
        with utterance.reading():
            _read_utterance(utterance)


def _read_utterance(utterance: Node) -> None:
    source = utterance.source
    text = utterance["text"].text
    written_intent = utterance["intent"]
    intent = written_intent["name"].text if isinstance(written_intent.value, dict) else written_intent.as_name
    spans = []
    for annotation in utterance["entities"]:
        if annotation["entity"].value == "intent":
            intent = checked_name(_value_of(annotation) or "", "value")
        elif annotation["start"].value is None:
            source.note("entities that cover no words are not used")
        else:
            spans.append(_span(annotation))
    utterance.note_unused("traits")
    source.add_spans(text, placed(source, text, spans), intent)


def _span(annotation: Node) -> Marked:
    source = annotation.source
    start = annotation["start"].number
    end = annotation["end"].number
    label = _bound_label(annotation)
    body = optional_text(annotation["body"])
    if body is not None and end - start == _utf16_length(body) + 1:
        source.note_first("spans that end one past their body are cut to it")
        end -= 1
    if annotation["entities"]:
        source.note_first("of entities inside one another, the outermost are used")
    return Marked(Slot(start, end, label, _value_of(annotation)), body)


def _bound_label(annotation: Node) -> str:
    """Return the slot label, such as `location.origin` for `wit$location:origin`, and bind it to its entity."""
    entity, _, role = annotation["entity"].text.partition(":")
    role = role or annotation["role"].as_name
    name = _BUILT_IN_PREFIX.sub("", entity)
    label = name if role in ("", name) else f"{name}.{role}"
    bind(annotation.source, label, entity)
    return label


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _value_of(annotation: Node) -> object:
    """Old exports write each value as JSON inside a text."""
    value = annotation["value"].plain()
    if isinstance(value, str) and _QUOTED.fullmatch(value):
        with suppress(ValueError):
            return json.loads(value)
    return value
