"""JSON and JSON Lines: lists of records, spaCy's pairs, Rasa's JSON and both of Snips's shapes."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from hf_slu.data.formats.rasa import declare_rasa
from hf_slu.data.formats.records import read_record
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.text.labels import Span

_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}]')
_RASA_SECTIONS = {
    "entity_synonyms": ("synonym", "value", "synonyms"),
    "regex_features": ("regex", "name", "pattern"),
    "lookup_tables": ("lookup", "name", "elements"),
}
_SNIPS_TYPES = {
    **{f"snips/{name}": name for name in ("number", "ordinal", "date", "time", "datetime", "duration")},
    "snips/amountOfMoney": "money",
}
_TOO_DEEP = "the JSON is nested more deeply than any corpus, by hundreds of levels"


def is_json_lines(source: Source) -> bool:
    lines = [line.strip() for _, line in islice(source.filled_lines(), 2)]
    if not lines or not re.match(r'\{\s*"|\[\s*"', lines[0]) or lines[0][-1] not in "}]":
        return False
    return len(lines) > 1 or source.path.suffix.lower() == ".jsonl"


def _not_json(error: json.JSONDecodeError) -> str:
    return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"


def read_json_lines(source: Source) -> None:
    for number, line in source.filled_lines():
        with source.at(number):
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise InvalidUtteranceError(_not_json(error)) from error
            except RecursionError as error:
                raise InvalidUtteranceError(_TOO_DEEP) from error
            read_record(source, _from_pair(record))


def is_json(source: Source) -> bool:
    return re.match(r'\s*(?:\{\s*["}]|\[\s*[\[\]{])', source.text) is not None


def read_json(source: Source) -> None:
    objects: list[dict[str, Any]] = []

    def remember(found: dict[str, Any]) -> dict[str, Any]:
        objects.append(found)
        return found

    try:
        document = json.loads(source.text, object_hook=remember)
    except json.JSONDecodeError as error:
        raise ValueError(f"{source.path}:{error.lineno}: {_not_json(error)}.") from error
    except RecursionError as error:
        raise ValueError(f"{source.path}: {_TOO_DEEP}.") from error
    lines = dict(zip(map(id, objects), _object_lines(source.text), strict=True))

    def line_of(found: Any) -> int:
        return lines.get(id(found), source.line or 1)

    if isinstance(document, dict):
        _take_declarations(source, document, line_of)
    for intent, record in _records(source, document):
        anchor = record[-1] if isinstance(record, list) and record else record
        with source.at(line_of(anchor)):
            if intent is None:
                read_record(source, _from_pair(record))
            else:
                _read_snips_utterance(source, record, intent)


def _take_declarations(source: Source, document: dict[str, Any], line_of: Callable[[Any], int]) -> None:
    """Declare Rasa's and Snips's entities, and remove them from the document."""
    rasa = document["rasa_nlu_data"] if isinstance(document.get("rasa_nlu_data"), dict) else {}
    for section, (kind, name, examples) in _RASA_SECTIONS.items():
        for item in rasa.pop(section) if isinstance(rasa.get(section), list) else ():
            with source.declaring(line_of(item)):
                if not isinstance(item, dict) or not {name, examples} <= item.keys():
                    raise InvalidUtteranceError(f"each of {section} needs {name!r} and {examples!r}")
                if kind == "lookup" and isinstance(item[examples], str):
                    source.note(f"the lookup {item[name]!r} names a file, which is not read; list its values instead")
                else:
                    declare_rasa(source, kind, str(item[name]), item[examples])
    if isinstance(document.get("intents"), dict) and isinstance(document.get("entities"), dict):
        for name, entity in document.pop("entities").items():
            with source.declaring(line_of(entity)):
                _declare_snips(source, name, entity)


def _declare_snips(source: Source, name: str, entity: Any) -> None:
    if name in _SNIPS_TYPES:
        return source.declare(name, {"type": _SNIPS_TYPES[name]})
    rows = entity.get("data", []) if isinstance(entity, dict) else None
    if not isinstance(rows, list) or not all(
        isinstance(row, dict) and isinstance(row.get("value"), str) for row in rows
    ):
        raise InvalidUtteranceError(f'the entity {name!r} needs "data": a list of objects with "value"')
    for row in rows:
        values = {row["value"]: row.get("synonyms") if entity.get("use_synonyms", True) else None}
        source.declare(name, {"values": values, "closed": entity.get("automatically_extensible") is False})
    return None


def _records(source: Source, document: Any) -> Iterator[tuple[str | None, Any]]:
    """Each record, with its intent if it is a Snips utterance."""
    if isinstance(document, list):
        yield from ((None, record) for record in document)
        return
    if isinstance(document.get("rasa_nlu_data"), dict):
        document = document["rasa_nlu_data"]
    snips = document.get("intents")
    if isinstance(snips, dict) and all(isinstance(intent, dict) for intent in snips.values()):
        used, groups = ["intents"], {name: intent.get("utterances") for name, intent in snips.items()}
    elif document and all(map(_is_snips_list, document.values())):
        used, groups = list(document), document
    else:
        names = "common_examples", "examples", "annotations", "data", "utterances", "sentences"
        used, groups = [name for name in names if isinstance(document.get(name), list)][:1], {}
        if not used or "text" in document or isinstance(document.get("data"), dict):
            yield None, document
            return
        yield from ((None, record) for record in document[used[0]])
    for name, utterances in groups.items():
        if not isinstance(utterances, list):
            raise ValueError(f"{source.path}: the intent {name!r} has no list of utterances.")
        yield from ((name, utterance) for utterance in utterances)
    for name in document:
        if name not in used and document[name]:
            source.note(f"the section {name!r} is not used")


def _is_snips_list(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(one, dict) and isinstance(one.get("data"), list) for one in value[:1]
    )


def _read_snips_utterance(source: Source, utterance: Any, intent: str) -> None:
    chunks = utterance.get("data") if isinstance(utterance, dict) else None
    if not isinstance(chunks, list) or not all(
        isinstance(one, dict) and isinstance(one.get("text"), str) for one in chunks
    ):
        raise InvalidUtteranceError('expected "data": a list of objects with "text"')
    spans, start = [], 0
    for chunk in chunks:
        if label := chunk.get("slot_name") or chunk.get("entity"):
            spans.append(Span(start, start + len(chunk["text"]), str(label)))
            source.declarations.entity_of[str(label)] = str(chunk.get("entity"))
        start += len(chunk["text"])
    source.add_spans("".join(chunk["text"] for chunk in chunks), spans, intent)


def _from_pair(record: Any) -> Any:
    """spaCy writes `[text, {"entities": ...}]`."""
    if isinstance(record, list) and len(record) == 2 and isinstance(record[1], Mapping):
        return {"text": record[0], "entities": [], **record[1]}
    return record


def _object_lines(text: str) -> Iterator[int]:
    """The line on which each object opens, in the order in which objects close, as `object_hook` sees them."""
    opened, line, counted = [], 1, 0
    for match in _STRING_OR_BRACE.finditer(text):
        if match[0] == "{":
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            opened.append(line)
        elif match[0] == "}":
            yield opened.pop()
