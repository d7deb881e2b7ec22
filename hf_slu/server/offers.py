"""The tools that a chat request offers, and whether a call fits the client's own schema of its tool."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any

import regex

from hf_slu.calls.tools import Json, Tool
from hf_slu.server.limits import LIMITS, RefusalError
from hf_slu.values.pattern_bounds import check_pattern

_ASSIST = "intent__"  # Home Assistant puts this before the names of its tools
_UNBOUNDED = {"patternProperties", "unevaluatedProperties", "unevaluatedItems"}  # jsonschema cannot be stopped in these


class Offer:
    def __init__(self, body: Json) -> None:
        declared = _by_name(body.get("tools") or [])
        choice = body.get("tool_choice") or "auto"
        if isinstance(choice, dict):
            subset = choice.get("allowed_tools", choice) if choice.get("type") == "allowed_tools" else None
            subset = subset if isinstance(subset, dict) else {"mode": "required", "tools": [choice]}
            choice, chosen = subset.get("mode", "auto"), _by_name(subset.get("tools"))
            if unknown := chosen.keys() - declared.keys():
                raise RefusalError(400, f"tool_choice names {min(unknown)!r:.80}, which is not among the tools.")
            declared = {name: declared[name] for name in chosen}
        if choice not in ("none", "auto", "required"):
            raise RefusalError(400, f"tool_choice must be none, auto, required or a tool; got {choice!r:.80}.")
        self._declared = {} if choice == "none" else declared
        self.needs_a_call, self.takes_several = choice == "required", body.get("parallel_tool_calls") is not False
        self._seconds: float = LIMITS["seconds_for_tool_schemas"]

    def __bool__(self) -> bool:
        return bool(self._declared)

    def name_of(self, own: str) -> str | None:
        return next((name for name in (own, _ASSIST + own) if name in self._declared), None)

    def fitted(self, call: Json, tool: Tool) -> Json | None:
        """The call as the client's schema wants it, which may lack more than the model knew. None if it cannot fit."""
        if (name := self.name_of(call["name"])) is None:
            return None
        started = time.thread_time()
        try:
            return _fitted(call, tool, self._declared[name].get("parameters") or {}, started + self._seconds)
        except TimeoutError as error:
            raise RefusalError(413, f"The schema of the tool {name!r} takes too long to check.") from error
        except Exception as error:  # a schema that is none can fail in any way
            raise RefusalError(400, f"The schema of the tool {name!r} cannot be checked: {error}") from error
        finally:
            self._seconds -= time.thread_time() - started


def own_name(offered: str, tools: dict[str, Tool]) -> str:
    return offered if offered in tools else offered.removeprefix(_ASSIST)


def _by_name(tools: Any) -> dict[str, Json]:
    """The functions. Tools of other types are for other models."""
    if not isinstance(tools, list) or not all(isinstance(one, dict) for one in tools):
        raise RefusalError(400, "tools must be a list of objects.")
    functions = [one.get("function") for one in tools if one.get("type", "function") == "function"]
    if not all(isinstance(one, dict) and isinstance(one.get("name"), str) for one in functions):
        raise RefusalError(400, 'A tool must be {"type": "function", "function": {"name": ...}}.')
    return {one["name"]: one for one in functions}


def _fitted(call: Json, tool: Tool, schema: Json, deadline: float) -> Json | None:
    validator = _validator(schema, deadline)

    def fits(arguments: Json) -> bool:
        return all(error.validator == "required" and not error.path for error in validator.iter_errors(arguments))

    arguments = {name: value for name, value in call["arguments"].items() if value is not None}
    # A client would ignore an argument that it did not declare, and so do more or less than was asked.
    if not (arguments.keys() <= schema.get("properties", arguments).keys() and fits(arguments)):
        return None
    absent = [name for name in schema.get("required", ()) if name not in (*arguments, *call["missing"])]
    nulls = {name: None for name in absent if "properties" in schema and fits({**arguments, name: None})}
    missing = [*call["missing"], *(name for name in absent if name not in nulls)]
    if not tool.properties.keys() >= set(missing) or not (missing or validator.is_valid(arguments | nulls)):
        return None
    missing = [name for name in tool.properties if name in missing]
    return {**call, "arguments": arguments if missing else arguments | nulls, "missing": missing}


def _validator(schema: Json, deadline: float) -> Any:
    """One that fetches no reference, and stops at the deadline."""
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def seconds_left() -> float:
        if (left := deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return left

    def pattern(validator: Any, written: str, value: Any, schema: Json) -> Iterator[Exception]:
        check_pattern(written, LIMITS["unrolled_pattern_size"])
        if isinstance(value, str) and not regex.search(written, value, timeout=seconds_left()):
            yield ValidationError("no match")

    def timed(check: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: seconds_left() and check(*arguments)

    def plain(part: Json) -> Json:
        if refused := _UNBOUNDED & part.keys():
            raise ValueError(f"it uses {min(refused)}.")
        return {key: value for key, value in part.items() if key != "$schema"}  # which would choose another validator

    checks = {name: timed(one) for name, one in {**Draft202012Validator.VALIDATORS, "pattern": pattern}.items()}
    bounded = validators.extend(Draft202012Validator, checks)
    return bounded(json.loads(json.dumps(schema), object_hook=plain), registry=Registry())
