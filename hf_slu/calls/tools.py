"""Tools as a model keeps them: each one's JSON Schema, and how training found that its arguments are said."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from hf_slu.calls.readings import Reading

Json = dict[str, Any]
NULLS = "x-nulls"  # beside `required`: the properties that a schema requires, but allows to be null


class Choice(NamedTuple):
    """Something that the whole command tells. The intent kernel has a column for each option, from `first` on."""

    first: int
    options: list[Any]  # None is "not given"

    @property
    def columns(self) -> slice:
        return slice(self.first, self.first + len(self.options))


@dataclass
class Argument:
    """A property that takes values, or one field of a property that takes objects."""

    name: str
    part: str | None  # the field
    schema: Json  # of one value
    is_list: bool  # of values
    is_required: bool
    readings: list[Reading] = field(default_factory=list)  # the first that reads a slot gives its value
    implied: Choice | None = None  # the value where no slot gives one
    sign: Choice | None = None
    is_copied: bool = False  # whatever list or type its label has for the sake of another tool

    @property
    def label(self) -> str:
        return self.name if self.part is None else f"{self.name}.{self.part}"

    @property
    def kinds(self) -> set[str]:
        """JSON's types."""
        given = self.schema.get("type", ["string", "number", "boolean"])
        return {given} if isinstance(given, str) else set(given)

    def to_json(self) -> Json:
        learned = {"readings": self.readings, "implied": self.implied, "sign": self.sign}
        return ({"is_copied": True} if self.is_copied else {}) | {
            name: [list(one) if isinstance(one, tuple) else one for one in own] for name, own in learned.items() if own
        }


class Tool:
    """`parameters` is as `data/tool_file.py` leaves it: no references, and no nulls."""

    def __init__(
        self, name: str, description: str, parameters: Json, learned: Mapping[str, Json] | None = None
    ) -> None:
        self.name, self.description, self.parameters = name, description, parameters
        self.required: list[str] = parameters.get("required", [])
        given = parameters.get("properties", {})  # a saved config sorts them, and a start is asked for before its end
        self.properties: dict[str, Json] = {name: given[name] for name in (*self.required, *given)}
        self.arguments = {one.label: one for one in self._arguments()}
        for label, own in (learned or {}).items():
            argument = self.arguments[label]
            argument.is_copied = bool(own.get("is_copied"))
            argument.readings = [Reading(*one) for one in own.get("readings", ())]
            argument.implied, argument.sign = (Choice(*own[key]) if key in own else None for key in ("implied", "sign"))

    def to_json(self) -> Json:
        learned = {label: one.to_json() for label, one in self.arguments.items()}
        return {"name": self.name, "description": self.description, "parameters": self.parameters, "learned": learned}

    def fault(self, name: str, value: Any) -> str | None:
        """Why a property cannot have the value, if it cannot."""
        if name not in self._validators:
            return "the tool has no such argument"
        return next((str(error.message) for error in self._validators[name].iter_errors(value)), None)

    def call(self, values: Mapping[str, Any], score: float) -> Json:
        """As a result has it. A value of None was said and not understood, and so is missing even if it is optional."""
        missing = [name for name in self.properties if values.get(name) is None and name in (*values, *self.required)]
        given = _with_nulls({name: values[name] for name in self.properties if name in values}, self.parameters)
        arguments = {name: value for name, value in given.items() if name not in missing}
        return {"name": self.name, "arguments": arguments, "score": score, "missing": missing}

    def __deepcopy__(self, memo: object) -> "Tool":
        return Tool(**self.to_json())

    @cached_property
    def _validators(self) -> dict[str, Any]:
        try:
            from jsonschema import Draft202012Validator
        except ImportError as error:
            raise ImportError("A model with tools needs the package jsonschema.") from error
        return {name: Draft202012Validator(schema) for name, schema in self.properties.items()}

    def _arguments(self) -> Iterator[Argument]:
        for name, schema in self.properties.items():
            one = schema.get("items", schema)
            for part, own in one.get("properties", {}).items():
                yield Argument(name, part, own.get("items", own), "items" in own, part in one.get("required", ()))
            if "properties" not in one:
                yield Argument(name, None, one, "items" in schema, name in self.required)


def _with_nulls(value: Any, schema: Json) -> Any:
    if isinstance(value, list):
        return [_with_nulls(one, schema.get("items", {})) for one in value]
    if not isinstance(value, dict):
        return value
    given = {name: _with_nulls(one, schema["properties"].get(name, {})) for name, one in value.items()}
    return given | dict.fromkeys(name for name in schema.get(NULLS, ()) if name not in given)


def tools_of(saved: Sequence[Json]) -> dict[str, Tool]:
    try:
        return {one["name"]: Tool(**one) for one in saved}
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"The tools in the model's config are damaged: {type(error).__name__}: {error}.") from error


def previous_label(tool: str) -> str:
    """What a text is said to expect when it follows a call of this tool."""
    return f"@{tool}"
