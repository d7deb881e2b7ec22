"""Reading tools as OpenAI, Anthropic and MCP declare them, or inferring them from calls."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import yaml

from hf_slu.assistant.calls.tools import Json, Tool, as_items
from hf_slu.assistant.data.parsing.trees import is_json, parse_json
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.data.tools.tool_schema import SCALAR_TYPES, normalised_parameters
from hf_slu.core.data.utterance import Call

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")  # of OpenAI, Anthropic and MCP


def read_tools(path_or_tools: object) -> dict[str, Tool]:
    """Read tools by name, from the path of a JSON or YAML file or from what such a file holds."""
    if isinstance(path_or_tools, str | os.PathLike):
        place = str(path_or_tools)
        document = _read_file(Path(path_or_tools).expanduser())
    else:
        place = "The tools"
        document = path_or_tools

    tools: dict[str, Tool] = {}
    for number, item in enumerate(_tool_list(document, place), 1):
        declaration = _declaration(item)
        name = declaration.get("name")
        if not isinstance(name, str) or not name.strip():
            raise ValueError(
                f"{place}: tool {number} needs a name, and a JSON Schema as its {' or '.join(_SCHEMA_KEYS)}."
            )
        if name in tools:
            raise ValueError(f"{place}: two tools are named {name!r}.")
        description = str(declaration.get("description") or "")
        schema: Json = next((declaration[key] for key in _SCHEMA_KEYS if declaration.get(key)), {})
        try:
            tools[name] = Tool(name, description, normalised_parameters(schema))
        except ValueError as error:
            raise ValueError(f"{place}: in the tool {name!r}, {error}.") from error
    return tools


def _read_file(path: Path) -> object:
    if not path.is_file():
        raise FileNotFoundError(f"The tools {path} are not a file.")
    source = Source(path, ReadOptions())
    if is_json(source):
        return parse_json(source).value
    try:
        return yaml.safe_load(source.text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else 1
        cause = getattr(error, "problem", error)
        raise ValueError(f"{path}:{line}: neither JSON nor YAML: {cause}.") from error


def _tool_list(document: object, place: str) -> list[object]:
    """Unwrap a request's `tools` or an MCP response's `result`. Anything but a list of tools counts as one tool."""
    while isinstance(document, Mapping) and "name" not in document and ("tools" in document or "result" in document):
        if document.get("nextCursor"):
            raise ValueError(f"{place}: this is one page of a longer list. Put the tools of all pages in one file.")
        document = document.get("tools", document.get("result"))
    if isinstance(document, list) and document:
        return document
    return [document]


def _declaration(item: object) -> Json:
    """Return a tool's fields, which OpenAI's chat API nests under `function`. Anything but an object has none."""
    if isinstance(item, Mapping):
        item = item.get("function", item)
    return dict(item) if isinstance(item, Mapping) else {}


def tools_shown_by(calls: Iterable[Call]) -> dict[str, Tool]:
    """Infer the tools of rows that declare none. No argument is required, and no list of values is closed."""
    arguments_by_tool = defaultdict(list)
    for call in calls:
        arguments_by_tool[call.name].append(call.arguments)
    return read_tools(
        [{"name": name, "parameters": _inferred_schema(arguments)} for name, arguments in arguments_by_tool.items()]
    )


def _inferred_schema(values: Sequence[object]) -> Json:
    """Return a JSON Schema that fits all the values that were seen in one place."""
    if any(isinstance(value, list) for value in values):
        items = [item for value in values for item in as_items(value)]
        return {"type": "array", "items": _inferred_schema(items)}

    objects = [value for value in values if isinstance(value, dict)]
    if objects:
        values_by_name = defaultdict(list)
        for fields in objects:
            for name, value in fields.items():
                values_by_name[name].append(value)
        properties = {name: _inferred_schema(seen) for name, seen in values_by_name.items()}
        return {"type": "object", "properties": properties}

    types = {SCALAR_TYPES[type(value)] for value in values if value is not None}
    if "number" in types:
        types.discard("integer")
    return {"type": sorted(types)} if types else {}


def with_lists(call: Call, tools: Mapping[str, Tool]) -> Call:
    """Return the call with each single value wrapped in a list, wherever its tool takes a list."""
    if call.name not in tools:
        return call
    return Call(call.name, _fields_with_lists(call.arguments, tools[call.name].parameters))


def _fields_with_lists(fields: Mapping[str, object], schema: Json) -> dict[str, object]:
    properties = schema.get("properties", {})
    return {name: _value_with_lists(value, properties.get(name, {})) for name, value in fields.items()}


def _value_with_lists(value: object, schema: Json) -> object:
    if "items" in schema and value is not None:
        return [_value_with_lists(item, schema["items"]) for item in as_items(value)]
    if isinstance(value, dict):
        return _fields_with_lists(value, schema)
    return value
