"""Tools as a model keeps them: each one's JSON Schema, and how training found that its arguments are said."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hf_slu.assistant.calls.call_shapes import shape_faults, with_required_values
from hf_slu.assistant.calls.readings import Reading
from hf_slu.assistant.calls.value_checks import absent_names, fault_of
from hf_slu.core.results import CallResult

Json = dict[str, Any]  # a JSON object, such as a schema or a call's arguments
_LEARNED_LISTS = ("row_counts", "hour_counts", "zones")  # of an `Argument`
_LEARNED_FLAGS = ("is_copied", "names_unit", "names_direction")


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
    names_unit: bool = False  # whether at least half of its rows say the unit after the number
    names_direction: bool = False  # whether nearly all its rows have a word such as `down` for the sign
    row_counts: list[int] = field(default_factory=list)  # for each reading, the rows that it is the first to explain
    hour_counts: list[int] = field(default_factory=list)  # how often its rows have each hour of the day
    zones: list[str] = field(default_factory=list)  # the time zones that fit its rows, the likeliest first

    @property
    def label(self) -> str:
        return self.name if self.part is None else f"{self.name}.{self.part}"

    @property
    def kinds(self) -> set[str]:
        """JSON's types."""
        declared = self.schema.get("type", ["string", "number", "boolean"])
        return {declared} if isinstance(declared, str) else set(declared)

    @property
    def options(self) -> list[Json]:
        """The schemas of a union, such as an integer or an enum. Any other schema is its only option."""
        return list(self.schema.get("anyOf", [self.schema]))

    @property
    def members(self) -> list[Any]:
        """Those of its enum, or of the enums among its options."""
        return [member for option in self.options for member in option.get("enum", ())]

    @property
    def is_whole(self) -> bool:
        """Whether it takes integers alone."""
        return self.kinds == {"integer"}

    @property
    def base(self) -> str | None:
        """The argument that this one counts from, as an end does from its start."""
        return next((reading.base for reading in self.readings if reading.base), None)

    def accepts(self, value: object) -> bool:
        """Whether one value fits its schema."""
        return fault_of(value, self.schema) is None

    def to_json(self) -> Json:
        learned: Json = {name: True for name in _LEARNED_FLAGS if getattr(self, name)}
        if self.readings:
            learned["readings"] = [list(reading) for reading in self.readings]
        for name, choice in (("implied", self.implied), ("sign", self.sign)):
            if choice:
                learned[name] = list(choice)
        return learned | {name: getattr(self, name) for name in _LEARNED_LISTS if getattr(self, name)}

    def load_json(self, learned: Json) -> None:
        for name in _LEARNED_FLAGS:
            setattr(self, name, bool(learned.get(name)))
        self.readings = [Reading(*fields) for fields in learned.get("readings", ())]
        self.implied = Choice(*learned["implied"]) if "implied" in learned else None
        self.sign = Choice(*learned["sign"]) if "sign" in learned else None
        for name in _LEARNED_LISTS:
            setattr(self, name, list(learned.get(name, ())))


class Tool:
    """`parameters` is as `data/tools/tool_schema.py` leaves it: no references, and no nulls."""

    def __init__(
        self, name: str, description: str, parameters: Json, learned: Mapping[str, Json] | None = None
    ) -> None:
        self.name = name
        self.description = description
        self.parameters = parameters
        self.required: list[str] = parameters.get("required", [])
        # A saved config sorts the properties, and a start must be asked for before its end.
        declared = parameters.get("properties", {})
        self.properties: dict[str, Json] = {name: declared[name] for name in (*self.required, *declared)}
        self.arguments = {argument.label: argument for argument in self._arguments()}
        for label, saved in (learned or {}).items():
            self.arguments[label].load_json(saved)

    @property
    def choice_columns(self) -> list[range]:
        """The intent kernel's columns for each argument whose value, or whose sign, a command may imply."""
        choices = (choice for argument in self.arguments.values() for choice in (argument.implied, argument.sign))
        real_choices = (choice for choice in choices if choice and len(choice.options) > 1)
        return [range(choice.first, choice.first + len(choice.options)) for choice in real_choices]

    def to_json(self) -> Json:
        learned = {label: argument.to_json() for label, argument in self.arguments.items()}
        return {"name": self.name, "description": self.description, "parameters": self.parameters, "learned": learned}

    def fault(self, name: str, value: object) -> str | None:
        """Why a property cannot have the value, if it cannot."""
        if name not in self.properties:
            return "the tool has no such argument"
        schema = self.properties[name]
        return fault_of(value, schema) or next(shape_faults(value, schema), None)

    def unmet(self, arguments: Json) -> list[str]:
        """The absent properties that the rules over several arguments ask for: a timer needs hours or minutes."""
        absent = absent_names(with_required_values(arguments, self.parameters), self._rules)
        return [name for name in self.properties if name in absent]

    def call(
        self, values: Json, score: float, partial: Mapping[str, str] | None = None, command: int = 0
    ) -> CallResult:
        """As a result has it. A value of None was said and not understood, and so is missing even if it is optional."""
        wanted = {*values, *self.required}
        missing = [name for name in self.properties if name in wanted and values.get(name) is None]
        understood = {name: values[name] for name in self.properties if values.get(name) is not None}
        completed = with_required_values(understood, self.parameters)
        if not missing and self._rules and fault_of(completed, self._rules):  # arguments are absent, or else they clash
            missing = self.unmet(understood) or list(understood or self.properties)
        arguments = {name: value for name, value in completed.items() if name not in missing}
        call: CallResult = {
            "name": self.name,
            "arguments": arguments,
            "score": score,
            "missing": missing,
            "command": command,
        }
        if missing and partial:
            call["partial"] = dict(partial)
        return call

    def __deepcopy__(self, memo: object) -> "Tool":
        return Tool(**self.to_json())

    @property
    def _rules(self) -> Json:
        return {"allOf": self.parameters["allOf"]} if "allOf" in self.parameters else {}

    def _arguments(self) -> Iterator[Argument]:
        for name, schema in self.properties.items():
            item = schema.get("items", schema)
            if "properties" not in item:
                yield Argument(name, None, item, "items" in schema, name in self.required)
            for part, part_schema in item.get("properties", {}).items():
                is_required = part in item.get("required", ())
                yield Argument(name, part, part_schema.get("items", part_schema), "items" in part_schema, is_required)


def tools_of(saved: Sequence[Json]) -> dict[str, Tool]:
    try:
        return {tool["name"]: Tool(**tool) for tool in saved}
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"The tools in the model's config are damaged: {type(error).__name__}: {error}.") from error


def learned_zones(tools: Mapping[str, Tool]) -> list[str]:
    """The time zones that the speakers of the training rows may have been in."""
    return next(
        (argument.zones for tool in tools.values() for argument in tool.arguments.values() if argument.zones), []
    )


def previous_label(tool: str) -> str:
    """What a text is said to expect when it follows a call of this tool."""
    return f"@{tool}"


def as_items(value: object) -> list[object]:
    """A JSON value that may be one item or a list of them."""
    return value if isinstance(value, list) else [value]
