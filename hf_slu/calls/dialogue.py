"""The calls that a text follows. The caller keeps them, and gives them back as `previous`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple

from hf_slu.calls.filling import Filling
from hf_slu.calls.readings import moved
from hf_slu.calls.tools import Json, Tool, previous_label
from hf_slu.text.names import choices

CLEAR = 0.8  # a probability at which words alone change a previous call
_MOST_PREVIOUS = 64


class Previous(NamedTuple):
    """A call that a reply may complete, correct or repeat. Its arguments fit the tool."""

    tool: Tool
    arguments: Json
    missing: list[str]
    score: float

    @property
    def values(self) -> Json:
        return {**dict.fromkeys(self.missing), **self.arguments}

    @property
    def asks_yes_or_no(self) -> bool:
        return bool(self.missing) and self.tool.properties[self.missing[0]].get("type") == "boolean"


class Role(Enum):
    """How a command draws on a previous call."""

    REPLY = "an answer, a correction or a follow-up, which is no request of its own"
    MORE = "a whole request for a call that lacked something"
    PRONOUN = "a new request, which points back for what it leaves out"


def continued(earlier: Previous, tool: Tool, filling: Filling, role: Role) -> tuple[Json, float] | None:
    """The values of the new call, and how sure they are. None for a reply that says nothing."""
    values, sureness = dict(filling.said), filling.sureness * (1 if role is Role.PRONOUN else earlier.score)
    for name, (value, probability) in filling.implied.items():
        # A reply that gives one value implies no other, and a pronoun stands for what a slot would have said.
        argument = tool.arguments[name]
        is_open = {Role.REPLY: name in earlier.missing or not filling.said, Role.PRONOUN: not argument.readings}
        is_told = value is not None and argument.implied and len(argument.implied.options) > 1 and probability >= CLEAR
        if is_told and is_open.get(role, True):
            values[name], sureness = value, sureness * probability
    if role is Role.REPLY and not values:
        return None
    kept = {name: one for name, one in earlier.values.items() if name in tool.required or role is not Role.PRONOUN}
    for name, one in kept.items():
        bases = (
            [reading.base for reading in tool.arguments[name].readings if reading.base]
            if name in tool.arguments
            else []
        )
        if one and bases and kept.get(bases[0]) and values.get(bases[0]):  # an end keeps its distance from its start
            kept[name] = moved(one, kept[bases[0]], values[bases[0]])
    values = {name: None if tool.fault(name, one) else one for name, one in kept.items()} | values
    return (values, sureness) if role is Role.REPLY else Filling(values, filling.implied, sureness).completed()


def read_previous(given: Any, tools: Mapping[str, Tool]) -> tuple[Previous, ...]:
    """Those that a reply is about: the first that lacks something, with any that lack the same; or else the last."""
    if not tools:
        raise ValueError("This model was trained without tools, so previous does not apply.")
    given = [given] if isinstance(given, Mapping) else given
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise TypeError(f"previous is the list of calls that the last text gave; got {type(given).__name__}.")
    if len(given) > _MOST_PREVIOUS:
        raise ValueError(f"previous has {len(given):,} calls, over the limit of {_MOST_PREVIOUS}.")
    calls = [_previous(one, tools) for one in given]
    if asked := next((one for one in calls if one.missing), None):
        return tuple(one for one in calls if (one.tool, one.missing) == (asked.tool, asked.missing))
    return tuple(calls[-1:])


def expected_labels(previous: Sequence[Previous]) -> list[str]:
    """The labels of the first argument that is missing, and one for the tool."""
    if not previous:
        return []
    tool, _, missing, _ = previous[0]
    return [*(label for label, one in tool.arguments.items() if one.name in missing[:1]), previous_label(tool.name)]


def _without_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without_nulls(one) for name, one in value.items() if one is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _previous(given: Any, tools: Mapping[str, Tool]) -> Previous:
    if not isinstance(given, Mapping) or not isinstance(given.get("name"), str):
        raise TypeError(f'A previous call is a mapping with a "name" and "arguments"; got {given!r:.60}.')
    if (tool := tools.get(given["name"])) is None:
        raise ValueError(f"The model has no tool {given['name']!r:.80}.{choices(given['name'], tools)}")
    arguments, missing, score = given.get("arguments") or {}, given.get("missing") or [], given.get("score", 1.0)
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    if not isinstance(arguments, Mapping) or not isinstance(missing, list | tuple):
        raise TypeError(f"In the previous call of {tool.name}, arguments must be a mapping, and missing a list.")
    if not isinstance(score, Real) or not 0 <= score <= 1:  # type: ignore[operator]
        raise ValueError(f"The score of a previous call must be from 0 to 1; got {score!r:.40}.")
    arguments = _without_nulls(arguments)
    for name, value in arguments.items():
        if fault := tool.fault(name, value):
            raise ValueError(f"In the previous call of {tool.name}, {name!r:.60} does not fit: {fault:.200}.")
    lacking = [name for name in tool.properties if name not in arguments and name in (*missing, *tool.required)]
    return Previous(tool, arguments, lacking, float(score))
