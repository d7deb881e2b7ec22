"""Reducing a tool's JSON Schema to the subset that a model can fill, and refusing what lies outside it.

In that subset an argument is a scalar, a flat object, or an array of either. References are followed, `const` becomes
an `enum`, and a union of scalars becomes one schema. Where null is allowed, the schema has `nullable` instead.
"""

from collections.abc import Mapping

from hf_slu.assistant.calls.tools import NULLS, Json

SCALAR_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_UNSUPPORTED_KEYWORDS = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas", "dependencies"),
    *("patternProperties", "prefixItems", "propertyNames", "minProperties", "maxProperties"),
    *("$dynamicRef", "$recursiveRef"),
)
_DROPPED_KEYWORDS = ("$ref", "$defs", "definitions", "$id", "$schema", "$anchor", "nullable", "const")
_KEYWORDS_OF_BARE_TYPE = {"type", "title", "description"}
_MAX_OBJECT_DEPTH = 2  # the object of all arguments, and an argument that is a flat object
_MAX_REFERENCE_DEPTH = 16  # a longer chain of references is taken for a cycle


def normalised_parameters(schema: Json) -> Json:
    """Return a tool's parameters in the supported subset, or raise a `ValueError` that names the part outside it."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        place = error.json_path.lstrip("$.") or "the schema"
        raise ValueError(f"{place} is not JSON Schema: {error.message:.200}") from error
    top = _flattened(schema, schema, "the schema")
    if top.get("type", "object") != "object":
        raise ValueError("the schema must be that of an object")
    top["type"] = "object"
    top.setdefault("properties", {})
    return _normalised(top, schema, path="", object_depth=0)


def _normalised(written: object, root: Json, path: str, object_depth: int, is_array_item: bool = False) -> Json:
    """Flatten and check a schema and all the schemas inside it. `path` names its argument, as in `address.city`."""
    name = _name_in_messages(path)
    schema = _flattened(written, root, name)
    types = _types_of(schema)
    if len(types) > 1 and ("array" in types or "object" in types):
        raise ValueError(f"{name} has the types {' and '.join(types)}, and only plain types can be mixed")
    if types == ["array"] or "items" in schema:
        if is_array_item:
            raise ValueError(f"{name} is an array of arrays, which cannot be served")
        items = _normalised(schema.get("items", {}), root, path, object_depth, is_array_item=True)
        return {**schema, "items": items}
    if types == ["object"] or "properties" in schema:
        return _normalised_object(schema, root, path, object_depth + 1)
    if any(type(value) not in SCALAR_TYPES for value in schema.get("enum", ())):
        raise ValueError(f"the enum of {name} holds arrays or objects, which cannot be served")
    return schema


def _normalised_object(schema: Json, root: Json, path: str, object_depth: int) -> Json:
    name = _name_in_messages(path)
    if object_depth > _MAX_OBJECT_DEPTH:
        raise ValueError(f"{name} is an object inside an object. Only flat objects can be served")
    if path and not schema.get("properties"):
        raise ValueError(f"{name} is an object with no properties, which cannot be served")
    required = schema.get("required", ())
    for key in required:
        if key not in schema["properties"]:
            raise ValueError(f"{name} requires {key!r}, which is not among its properties")

    flattened = {key: _flattened(written, root, repr(key)) for key, written in schema["properties"].items()}
    properties = {}
    for key, property_schema in flattened.items():
        properties[key] = _normalised(property_schema, root, f"{path}.{key}".lstrip("."), object_depth)

    # A required property that may be null need not be said, so it is listed apart.
    nullable = [key for key in required if flattened[key].get("nullable")]
    normalised = {**schema, "properties": properties, "required": [key for key in required if key not in nullable]}
    if nullable:
        normalised[NULLS] = nullable
    return normalised


def _flattened(written: object, root: Json, name: str, depth: int = 0) -> Json:
    """Merge a schema's reference, `allOf` and unions into the schema itself. Its properties and items are untouched."""
    if not isinstance(written, Mapping):  # `true` is also a schema
        return {}
    if depth > _MAX_REFERENCE_DEPTH:
        raise ValueError(f"{name} refers to itself")
    schema = {key: value for key, value in written.items() if key not in _DROPPED_KEYWORDS}

    bases = []
    if "$ref" in written:
        bases.append(_follow_reference(written["$ref"], root, name))
    if len(schema.get("allOf", ())) == 1:
        bases += schema.pop("allOf")
    for base in bases:
        schema = _flattened(base, root, name, depth + 1) | schema

    if "const" in written:
        schema["enum"] = [written["const"]]
    for keyword in ("anyOf", "oneOf"):
        union = _merged_union([_flattened(option, root, name, depth + 1) for option in schema.get(keyword, ())])
        if union:
            del schema[keyword]
            schema = union | schema
    for keyword in _UNSUPPORTED_KEYWORDS:
        if keyword in schema:
            raise ValueError(f"{name} uses {keyword}, which cannot be served")

    if written.get("nullable"):  # as OpenAPI writes it
        schema["nullable"] = True
    _move_null_to_nullable(schema)
    return schema


def _move_null_to_nullable(schema: Json) -> None:
    """Take null out of a schema's types and its enum, in place. A schema whose only type is null keeps that type."""
    types = _types_of(schema)
    if "null" in types or None in schema.get("enum", ()):
        schema["nullable"] = True
    other_types = [name for name in types if name != "null"]
    if other_types:
        schema["type"] = other_types[0] if len(other_types) == 1 else other_types
    if "enum" in schema:
        schema["enum"] = [value for value in schema["enum"] if value is not None]


def _merged_union(options: list[Json]) -> Json | None:
    """Return one schema that accepts what any of the options does, or None if they are too unlike to merge."""
    not_null = [option for option in options if option.get("type") != "null"]
    if not not_null:
        return None
    if len(not_null) == 1:
        merged = dict(not_null[0])
    elif all("enum" in option for option in not_null):
        merged = {"enum": [value for option in not_null for value in option["enum"]]}
    elif all(_is_bare_type(option) for option in not_null):
        merged = {"type": list(dict.fromkeys(option["type"] for option in not_null))}
    else:
        return None
    if any(option.get("nullable") for option in options):
        merged["nullable"] = True
    return merged


def _is_bare_type(schema: Json) -> bool:
    return schema.keys() <= _KEYWORDS_OF_BARE_TYPE and isinstance(schema.get("type"), str)


def _follow_reference(reference: str, root: Json, name: str) -> object:
    if not reference.startswith("#/"):
        raise ValueError(f"{name} refers to {reference!r:.80}, and only references such as #/$defs/Name are followed")
    target: object = root
    for escaped_key in reference.removeprefix("#/").split("/"):
        key = escaped_key.replace("~1", "/").replace("~0", "~")  # as a JSON Pointer escapes them
        target = target.get(key) if isinstance(target, Mapping) else None
        if target is None:
            raise ValueError(f"{name} refers to {reference!r:.80}, which is not there")
    return target


def _types_of(schema: Json) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else types


def _name_in_messages(path: str) -> str:
    return repr(path) if path else "the schema"
