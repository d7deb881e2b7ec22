"""JSON and JSON Lines: lists of records, spaCy's pairs, and Rasa's JSON."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from hf_slu.data.formats.records import RECORD_LISTS, holds_text, read_record
from hf_slu.data.parsing.trees import TOO_DEEP, not_json, parse_json
from hf_slu.data.platforms.rasa import declare_lookup_file, declare_rasa
from hf_slu.data.platforms.snips import is_snips_json, read_snips_json
from hf_slu.data.source import InvalidUtteranceError, NotDataError, Source

_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}]')
_RASA_SECTIONS = {
    "entity_synonyms": ("synonym", "value", "synonyms"),
    "regex_features": ("regex", "name", "pattern"),
    "lookup_tables": ("lookup", "name", "elements"),
}


def is_json_lines(source: Source) -> bool:
    lines = [line.strip() for _, line in islice(source.filled_lines(), 2)]
    if not lines or not re.match(r'\{\s*"|\[\s*"', lines[0]) or lines[0][-1] not in "}]":
        return False
    goes_on = len(lines) > 1 and lines[1][0] in ",]}"  # one document, with its first record on the first line
    return (len(lines) > 1 and not goes_on) or source.path.suffix.lower() == ".jsonl"


def read_json_lines(source: Source) -> None:
    textless = []
    for number, line in source.filled_lines():
        with source.at(number):
            try:
                record = _from_pair(json.loads(line))
            except ValueError as error:
                raise InvalidUtteranceError(not_json(error)) from error
            except RecursionError as error:
                raise InvalidUtteranceError(TOO_DEEP) from error
            if not source.entries and not holds_text(source, record):
                textless.append(record)
            read_record(source, record)
    if not source.entries and len(textless) == len(source.problems):
        _check_is_data(source, textless)


def read_json(source: Source) -> None:
    document, objects = source.once(parse_json)
    if is_snips_json(source):
        return read_snips_json(source)
    lines = dict(zip(map(id, objects), _object_lines(source.text), strict=True))

    def line_of(found: Any) -> int:
        return lines.get(id(found), source.line or 1)

    if isinstance(document, dict) and isinstance(document.get("rasa_nlu_data"), dict):
        document = document["rasa_nlu_data"]
        _take_declarations(source, document, line_of)
    records = _records(source, document)
    _check_is_data(source, records)
    for record in records:
        with source.at(line_of(record[-1] if isinstance(record, list) and record else record)):
            read_record(source, _from_pair(record))
    return None


def _check_is_data(source: Source, records: list[Any]) -> None:
    if records and not any(holds_text(source, _from_pair(record)) for record in records):
        names = ", ".join(islice(records[0], 10)) if isinstance(records[0], dict) else ""
        advice = f": no text or tokens among the fields {names}; use --text_column" if names else ""
        raise NotDataError(source.path, f"it is JSON of no known format{advice}")


def _take_declarations(source: Source, rasa: dict[str, Any], line_of: Callable[[Any], int]) -> None:
    """Declare Rasa's entities, and remove them from the document."""
    for section, (kind, name, examples) in _RASA_SECTIONS.items():
        for item in rasa.pop(section) if isinstance(rasa.get(section), list) else ():
            with source.declaring(line_of(item)):
                if not isinstance(item, dict) or not {name, examples} <= item.keys():
                    raise InvalidUtteranceError(f"each of {section} needs {name!r} and {examples!r}")
                if kind == "lookup" and isinstance(item[examples], str):
                    declare_lookup_file(source, str(item[name]), item[examples])
                else:
                    declare_rasa(source, kind, str(item[name]), item[examples])


def _records(source: Source, document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    used = [name for name in RECORD_LISTS if isinstance(document.get(name), list)]
    if not used or "text" in document or isinstance(document.get("data"), dict):
        return [document] if document else []
    for name in document:
        if name != used[0] and document[name]:
            source.note(f"the section {name!r} is not used")
    return list(document[used[0]])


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
