"""The tools that a chat request offers, and whether a call fits the client's own schema of its tool."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import regex

from hf_slu.assistant.calls.tools import Json, Tool
from hf_slu.assistant.server.bodies import ChatBody
from hf_slu.assistant.server.limits import LIMITS, RefusalError
from hf_slu.assistant.values.pattern_bounds import check_pattern

if TYPE_CHECKING:  # jsonschema is imported when it is used, since only a model with tools needs it
    from jsonschema.protocols import Validator

_HOME_ASSISTANT_PREFIX = "intent__"  # before the names of its tools
# jsonschema cannot be stopped while it checks one of these.
_UNBOUNDED_KEYWORDS = {"patternProperties", "unevaluatedProperties", "unevaluatedItems"}
_KeywordCheck = Callable[..., Iterable[Exception] | None]


class Offer:
    """What a request's `tools`, `tool_choice` and `parallel_tool_calls` allow."""

    def __init__(self, body: ChatBody) -> None:
        declared = _functions_by_name(body.get("tools") or [])
        mode, self._functions = _read_tool_choice(body.get("tool_choice") or "auto", declared)
        self.has_tools = bool(self._functions)
        self.needs_a_call = mode == "required"
        self.allows_parallel_calls = body.get("parallel_tool_calls") is not False
        self._seconds_left: float = LIMITS["seconds_for_tool_schemas"]  # for all of the request's calls

    def name_of(self, tool_name: str) -> str | None:
        """The request's name for one of the model's tools, or None if it does not offer that tool."""
        names = (tool_name, _HOME_ASSISTANT_PREFIX + tool_name)
        return next((name for name in names if name in self._functions), None)

    def fit(self, call: Json, tool: Tool) -> Json | None:
        """The call as the client's schema wants it, which may lack more than the model knew. None if it cannot fit."""
        name = self.name_of(call["name"])
        if name is None:
            return None
        schema = self._functions[name].get("parameters") or {}
        started = time.thread_time()
        try:
            return _fit_to_schema(call, tool, schema, deadline=started + self._seconds_left)
        except TimeoutError as error:
            raise RefusalError(413, f"The schema of the tool {name!r} takes too long to check.") from error
        except Exception as error:  # a malformed schema can fail in any way
            raise RefusalError(400, f"The schema of the tool {name!r} cannot be checked: {error}") from error
        finally:
            self._seconds_left -= time.thread_time() - started


def model_tool_name(offered_name: str, tools: Mapping[str, Tool]) -> str:
    """The model's name for a tool of the request."""
    return offered_name if offered_name in tools else offered_name.removeprefix(_HOME_ASSISTANT_PREFIX)


def _read_tool_choice(choice: str | Json, declared: dict[str, Json]) -> tuple[str, dict[str, Json]]:
    """The mode, which is none, auto or required, and the functions that may be called."""
    if isinstance(choice, dict):
        subset = choice.get("allowed_tools", choice)
        if choice.get("type") != "allowed_tools" or not isinstance(subset, dict):
            subset = {"mode": "required", "tools": [choice]}  # it names one tool
        mode = subset.get("mode", "auto")
        chosen = _functions_by_name(subset.get("tools"))
        if unknown := chosen.keys() - declared.keys():
            raise RefusalError(400, f"tool_choice names {min(unknown)!r:.80}, which is not among the tools.")
        allowed = {name: declared[name] for name in chosen}
    else:
        mode = choice
        allowed = declared
    if mode not in ("none", "auto", "required"):
        raise RefusalError(400, f"tool_choice must be none, auto, required or a tool; got {mode!r:.80}.")
    return mode, {} if mode == "none" else allowed


def _functions_by_name(tools: object) -> dict[str, Json]:
    """Tools of other types than "function" are for other models."""
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise RefusalError(400, "tools must be a list of objects.")
    functions = [tool.get("function") for tool in tools if tool.get("type", "function") == "function"]
    if not all(isinstance(function, dict) and isinstance(function.get("name"), str) for function in functions):
        raise RefusalError(400, 'A tool must be {"type": "function", "function": {"name": ...}}.')
    return {function["name"]: function for function in functions}


def _fit_to_schema(call: Json, tool: Tool, schema: Json, deadline: float) -> Json | None:
    validator = _bounded_validator(schema, deadline)

    def fits_so_far(arguments: Json) -> bool:
        """Whether the only fault, if there is any, is that required arguments are absent."""
        return all(error.validator == "required" and not error.path for error in validator.iter_errors(arguments))

    arguments = {name: value for name, value in call["arguments"].items() if value is not None}
    # A client would ignore an argument that it did not declare, and so do more or less than was asked.
    are_declared = arguments.keys() <= schema.get("properties", arguments).keys()
    if not are_declared or not fits_so_far(arguments):
        return None

    missing = set(call["missing"])
    nulls: Json = {}  # OpenAI's strict mode makes an optional argument required and nullable
    for name in schema.get("required", ()):
        if name in arguments or name in missing:
            continue
        if "properties" in schema and fits_so_far({**arguments, name: None}):
            nulls[name] = None
        else:
            missing.add(name)
    if not missing <= tool.properties.keys():  # the model could not read the reply to such a question
        return None
    if missing:
        return {**call, "arguments": arguments, "missing": [name for name in tool.properties if name in missing]}
    if not validator.is_valid(arguments | nulls):
        return None
    return {**call, "arguments": arguments | nulls, "missing": []}


def _bounded_validator(schema: Json, deadline: float) -> "Validator":
    """A validator that fetches no reference, and raises TimeoutError once the thread's time passes the deadline."""
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def seconds_left() -> float:
        seconds = deadline - time.thread_time()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def match_pattern(validator: "Validator", pattern: str, value: object, schema: Json) -> Iterator[Exception]:
        check_pattern(pattern, LIMITS["unrolled_pattern_size"])
        if isinstance(value, str) and not regex.search(pattern, value, timeout=seconds_left()):
            yield ValidationError("no match")

    def with_deadline(check: _KeywordCheck) -> _KeywordCheck:
        def timed_check(*arguments: object) -> Iterable[Exception] | None:
            seconds_left()
            return check(*arguments)

        return timed_check

    checks = {**Draft202012Validator.VALIDATORS, "pattern": match_pattern}
    timed_checks = {keyword: with_deadline(check) for keyword, check in checks.items()}
    validator_class = validators.extend(Draft202012Validator, timed_checks)
    plain_schema = json.loads(json.dumps(schema), object_hook=_plain_subschema)  # the hook sees every nested object
    validator: Validator = validator_class(plain_schema, registry=Registry())
    return validator


def _plain_subschema(subschema: Json) -> Json:
    """Without `$schema`, which would choose another validator, and one with no deadline."""
    if refused := _UNBOUNDED_KEYWORDS & subschema.keys():
        raise ValueError(f"it uses {min(refused)}.")
    return {keyword: value for keyword, value in subschema.items() if keyword != "$schema"}
