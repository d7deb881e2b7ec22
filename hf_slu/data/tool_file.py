"""Tools, as OpenAI, Anthropic and MCP declare them, in the one form that a model keeps."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from hf_slu.calls.tools import NULLS, Json, Tool
from hf_slu.data.parsing.trees import is_json, parse_json
from hf_slu.data.source import ReadOptions, Source
from hf_slu.data.utterance import Call

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_KEYWORDS_NOT_SERVED = """
    allOf anyOf oneOf not if then else dependentRequired dependentSchemas dependencies patternProperties prefixItems
    propertyNames minProperties maxProperties $dynamicRef $recursiveRef"""
_OF_NO_USE = ("$ref", "$defs", "definitions", "$id", "$schema", "$anchor", "nullable", "const")
_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number"}
_DEEPEST_REFERENCE = 16


def read_tools(given: Any) -> dict[str, Tool]:
    """From a JSON or YAML file, or from what such a file holds."""
    place, found = "The tools", given
    if isinstance(given, str | os.PathLike):
        place, found = str(given), _contents(Path(given).expanduser())
    while isinstance(found, Mapping) and "name" not in found and {"tools", "result"} & found.keys():
        if found.get("nextCursor"):
            raise ValueError(f"{place}: this is one page of a longer list. Put the tools of all pages in one file.")
        found = found.get("tools", found.get("result"))
    tools: dict[str, Tool] = {}
    for number, item in enumerate(found if isinstance(found, list) and found else [found], 1):
        declared = item.get("function", item) if isinstance(item, Mapping) else None
        if not isinstance(declared, Mapping) or not isinstance(name := declared.get("name"), str) or not name.strip():
            raise ValueError(
                f"{place}: tool {number} needs a name, and a JSON Schema as its {' or '.join(_SCHEMA_KEYS)}."
            )
        if name in tools:
            raise ValueError(f"{place}: two tools are named {name!r}.")
        schema: Any = next((declared[key] for key in _SCHEMA_KEYS if declared.get(key)), {})
        try:
            tools[name] = Tool(name, str(declared.get("description") or ""), _parameters(schema))
        except ValueError as error:
            raise ValueError(f"{place}: in the tool {name!r}, {error}.") from error
    return tools


def tools_shown_by(calls: Iterable[Call]) -> dict[str, Tool]:
    """For rows whose tools are not declared. Nothing is required, and no list of values is closed."""
    by_name: dict[str, list[Json]] = defaultdict(list)
    for name, arguments in calls:
        by_name[name].append(arguments)
    return read_tools([{"name": name, "parameters": _schema_of(own)} for name, own in by_name.items()])


def with_lists(call: Call, tools: Mapping[str, Tool]) -> Call:
    """A single value, where its tool takes a list, is a list of one."""
    return Call(call.name, _listed(call.arguments, tools[call.name].parameters)) if call.name in tools else call


def _listed(value: Any, schema: Json) -> Any:
    if "items" in schema and value is not None:
        return [_listed(one, schema["items"]) for one in (value if isinstance(value, list) else [value])]
    if isinstance(value, dict):
        return {name: _listed(one, schema.get("properties", {}).get(name, {})) for name, one in value.items()}
    return value


def _contents(path: Path) -> Any:
    if not path.is_file():
        raise FileNotFoundError(f"The tools {path} are not a file.")
    source = Source(path, ReadOptions())
    if is_json(source):
        return parse_json(source).value
    try:
        return yaml.safe_load(source.text)
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise ValueError(f"{path}:{line}: neither JSON nor YAML: {getattr(error, 'problem', error)}.") from error


def _parameters(schema: Any) -> Json:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(
            f"{error.json_path.lstrip('$.') or 'the schema'} is not JSON Schema: {error.message:.200}"
        ) from error
    whole = _plain(schema, schema, "the schema")
    if whole.get("type", "object") != "object":
        raise ValueError("the schema must be that of an object")
    return _served({**whole, "type": "object", "properties": whole.get("properties", {})}, schema, "", 2)


def _served(written: Any, root: Json, path: str, objects_left: int, may_be_array: bool = True) -> Json:
    schema = _plain(written, root, name := repr(path) if path else "the schema")
    kinds = schema.get("type", [])
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if len(kinds) > 1 and {"array", "object"} & set(kinds):
        raise ValueError(f"{name} has the types {' and '.join(kinds)}, and only plain types can be mixed")
    if kinds == ["array"] or "items" in schema:
        if not may_be_array:
            raise ValueError(f"{name} is an array of arrays, which cannot be served")
        return {**schema, "items": _served(schema.get("items", {}), root, path, objects_left, False)}
    if kinds != ["object"] and "properties" not in schema:
        if any(type(one) not in _SCALARS for one in schema.get("enum", ())):
            raise ValueError(f"the enum of {name} holds arrays or objects, which cannot be served")
        return schema
    if not objects_left:
        raise ValueError(f"{name} is an object inside an object. Only flat objects can be served")
    if path and not schema.get("properties"):
        raise ValueError(f"{name} is an object with no properties, which cannot be served")
    if unknown := [one for one in schema.get("required", ()) if one not in schema["properties"]]:
        raise ValueError(f"{name} requires {unknown[0]!r}, which is not among its properties")
    own = {key: _plain(one, root, repr(key)) for key, one in schema["properties"].items()}
    nulls = [key for key in schema.get("required", ()) if own[key].get("nullable")]
    required = [key for key in schema.get("required", ()) if key not in nulls]
    parts = {key: _served(one, root, f"{path}.{key}".lstrip("."), objects_left - 1) for key, one in own.items()}
    return {**schema, "properties": parts, "required": required, **({NULLS: nulls} if nulls else {})}


def _plain(schema: Any, root: Json, name: str, depth: int = 0) -> Json:
    """With references followed, and a choice among plain values made one schema. `nullable` says that null was one."""
    if not isinstance(schema, Mapping):
        return {}
    if depth > _DEEPEST_REFERENCE:
        raise ValueError(f"{name} refers to itself")
    own = {key: value for key, value in schema.items() if key not in _OF_NO_USE}
    parts = [_referred(schema["$ref"], root, name)] if "$ref" in schema else []
    parts += own.pop("allOf") if len(own.get("allOf", ())) == 1 else []
    for part in parts:
        own = {**_plain(part, root, name, depth + 1), **own}
    own.update({"enum": [schema["const"]]} if "const" in schema else {})
    for keyword in ("anyOf", "oneOf"):
        options = [_plain(one, root, name, depth + 1) for one in own.get(keyword, ())]
        if union := _union(options):
            own = {**union, **{key: value for key, value in own.items() if key != keyword}}
    if refused := [keyword for keyword in _KEYWORDS_NOT_SERVED.split() if keyword in own]:
        raise ValueError(f"{name} uses {refused[0]}, which cannot be served")
    kinds = [own["type"]] if isinstance(own.get("type"), str) else own.get("type", [])
    if schema.get("nullable") or "null" in kinds or None in own.get("enum", ()):
        own["nullable"] = True
    if kinds := [kind for kind in kinds if kind != "null"]:
        own["type"] = kinds[0] if len(kinds) == 1 else kinds
    return {**own, "enum": [one for one in own["enum"] if one is not None]} if "enum" in own else own


def _union(options: list[Json]) -> Json | None:
    others = [one for one in options if one.get("type") != "null"]
    nullable = {"nullable": True} if any(one.get("nullable") for one in options) else {}
    if len(others) == 1:
        return {**others[0], **nullable}
    if others and all("enum" in one for one in others):
        return {"enum": [value for one in others for value in one["enum"]], **nullable}
    is_plain = all(
        one.keys() <= {"type", "title", "description"} and isinstance(one.get("type"), str) for one in others
    )
    return {"type": list(dict.fromkeys(one["type"] for one in others)), **nullable} if others and is_plain else None


def _referred(reference: str, root: Any, name: str) -> Any:
    if not reference.startswith("#/"):
        raise ValueError(f"{name} refers to {reference!r:.80}, and only references such as #/$defs/Name are followed")
    for key in reference[2:].split("/"):
        if not isinstance(root, Mapping) or (root := root.get(key.replace("~1", "/").replace("~0", "~"))) is None:
            raise ValueError(f"{name} refers to {reference!r:.80}, which is not there")
    return root


def _schema_of(values: list[Any]) -> Json:
    if any(isinstance(one, list) for one in values):
        items = [item for one in values for item in (one if isinstance(one, list) else [one])]
        return {"type": "array", "items": _schema_of(items)}
    if objects := [one for one in values if isinstance(one, dict)]:
        names = dict.fromkeys(name for one in objects for name in one)
        return {
            "type": "object",
            "properties": {name: _schema_of([one[name] for one in objects if name in one]) for name in names},
        }
    kinds = {_SCALARS[type(one)] for one in values if one is not None}
    return {"type": sorted(kinds - {"integer"} if "number" in kinds else kinds)} if kinds else {}
