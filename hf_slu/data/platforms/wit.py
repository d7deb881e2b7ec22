"""A Wit app: the exported zip, or one of its files of utterances. Exports before 2020 have `expressions.json`."""

import json
import re
from contextlib import suppress
from typing import Any

from hf_slu.data.parsing.archives import AnyPath, children
from hf_slu.data.parsing.offsets import Marked, placed
from hf_slu.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.data.source import Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Slot

_QUOTED = re.compile(r'".*"', re.DOTALL)


def is_wit(source: Source) -> bool:
    if source.path.is_dir():
        has_app = (source.path / "app.json").is_file() or (source.path / "entities").is_dir()
        return has_app and bool(_utterance_files(source.path))
    document = json_object(source)
    records = objects_in(document.get("utterances") or document.get("data"))[:200]
    spans = [span for record in records for span in objects_in(record.get("entities")) if "entity" in span]
    is_old = bool(spans) and all(_QUOTED.fullmatch(str(span.get("value"))) for span in spans)
    return is_old or any("traits" in record for record in records) or any("body" in span for span in spans)


def read_wit(source: Source) -> None:
    if not source.path.is_dir():
        return _read_utterances(json_tree(source))
    if (source.path / "app.json").is_file():
        app = json_tree(source.part(source.path / "app.json"))
        language = (app["data"] or app)["lang"]
        source.language = language.text if language else None
    for path in children(source.path / "entities"):
        if path.suffix == ".json":
            entity = json_tree(source.part(path))
            _declare(entity["data"] or entity)
    for path in _utterance_files(source.path):
        _read_utterances(json_tree(source.part(path)))
    return None


def _utterance_files(folder: AnyPath) -> list[AnyPath]:
    paths = (*children(folder / "utterances"), *children(folder))
    return [path for path in paths if re.fullmatch(r"(?:utterances-\d+|expressions(?:-\d+)?)\.json", path.name)]


def _declare(entity: Node) -> None:
    name, is_closed = entity["name"].text, entity["lookups"].plain() == ["keywords"]
    for row in () if name == "intent" else entity["keywords"] or entity["values"]:
        with row.declaring():
            value, synonyms = row["keyword"] or row["value"], row["synonyms"] or row["expressions"]
            entity.source.declare_value(name, value.text, synonyms.texts(), is_closed)


def _read_utterances(top: Node) -> None:
    source = top.source
    for utterance in top["utterances"] or top["data"]:
        with utterance.reading():
            text, intent, spans = utterance["text"].text, utterance["intent"].value, []
            for entity in utterance["entities"]:
                if entity["entity"].value == "intent":
                    intent = _value(entity)
                elif entity["start"].value is None:
                    source.note("entities that cover no words are not used")
                else:
                    spans.append(_span(entity))
            utterance.note_unused("traits")
            intent = utterance["intent"]["name"].text if isinstance(intent, dict) else intent
            source.add_spans(text, placed(source, text, spans), str(intent) if intent else None)


def _span(entity: Node) -> Marked:
    source, start, end = entity.source, entity["start"].number, entity["end"].number
    name, _, role = entity["entity"].text.partition(":")
    plain, role = re.sub(r"^wit[$/]", "", name), role or str(entity["role"].value or "")
    label = plain if role in ("", plain) else f"{plain}.{role}"
    bind(source, label, name)
    body = entity["body"].text if entity["body"] else None
    if body is not None and end - start == len(body.encode("utf-16-le", "replace")) // 2 + 1:
        source.note_first("spans that end one past their body are cut to it")
        end -= 1
    if entity["entities"]:
        source.note_first("of entities inside one another, the outermost are used")
    return Marked(Slot(start, end, label, _value(entity)), body)


def _value(entity: Node) -> Any:
    """Old exports write each value as JSON inside a text."""
    value = entity["value"].plain()
    if isinstance(value, str) and _QUOTED.fullmatch(value):
        with suppress(ValueError):
            return json.loads(value)
    return value
