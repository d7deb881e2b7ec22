"""The tools that a chat request offers, and whether a call fits the client's own schema of its tool."""

import time
from collections.abc import Container, Mapping

from hf_slu.assistant.calls.call_shapes import declared_arguments, matching_name, with_required_values
from hf_slu.assistant.calls.tools import Json, Tool
from hf_slu.assistant.calls.value_checks import fault_of, schema_errors, time_limit
from hf_slu.assistant.data.tools.dialects import standard_parameters
from hf_slu.assistant.data.tools.tool_schema import served_parameters
from hf_slu.assistant.server.bodies import ChatBody
from hf_slu.assistant.server.limits import LIMITS, RefusalError


class UncheckableError(Exception):
    """A call cannot be checked against the schema that the request has for its tool."""


class Offer:
    """What a request's `tools`, `tool_choice` and `parallel_tool_calls` allow of the model's tools."""

    def __init__(self, body: ChatBody, tools: Mapping[str, Tool]) -> None:
        declared = _functions_by_name(body.get("tools") or [])
        mode, self._functions = _read_tool_choice(body.get("tool_choice") or "auto", declared)
        self._tools = tools
        self.has_tools = bool(self._functions)
        self.needs_a_call = mode == "required"
        self.allows_parallel_calls = body.get("parallel_tool_calls") is not False
        self._seconds_left: float = LIMITS["seconds_for_tool_schemas"]  # for all of the request's calls

    def name_of(self, tool_name: str) -> str | None:
        """The request's name for one of the model's tools, or None unless it offers exactly one such tool."""
        name = matching_name(tool_name, self._functions)
        return name if name is not None and matching_name(name, self._tools) == tool_name else None

    def fit(self, call: Json, said: Container[str]) -> Json | None:
        """The call as the client's schema wants it, which may lack more or less than the model knew.

        It is None if the call cannot fit. `said` has the arguments that the user has tried to give.
        """
        name = self.name_of(call["name"])
        if name is None:
            return None
        started = time.thread_time()
        try:
            with time_limit(self._seconds_left):
                return _fit_to_function(call, self._tools[call["name"]], self._functions[name], said)
        except Exception as error:  # a malformed schema can fail in any way
            raise UncheckableError(f"The schema of the tool {name!r} cannot be checked: {error}.") from error
        finally:
            self._seconds_left -= time.thread_time() - started


def narrows_tools(body: Json) -> bool:
    """Whether a request's `tool_choice` names only some of its tools, or names them in a way that cannot be read."""
    choice = body.get("tool_choice")
    if not isinstance(choice, dict):
        return False
    try:
        declared = _functions_by_name(body.get("tools"))
        _, allowed = _read_tool_choice(choice, declared)
    except RefusalError:
        return True
    return allowed.keys() != declared.keys()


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


def _fit_to_function(call: Json, tool: Tool, function: Json, said: Container[str]) -> Json | None:
    schema = standard_parameters(function.get("parameters") or {})
    # A client that describes no parameters takes the model's own.
    offered = served_parameters(schema).schema if schema.keys() - {"type", "description"} else tool.parameters
    properties = offered.get("properties", {})
    understood = declared_arguments(call["arguments"], tool.name, tool.parameters)
    arguments = declared_arguments(understood, function["name"], offered)
    # A client would ignore an argument that it did not declare, and so do more or less than was asked.
    if not {*arguments, *call["missing"]} <= properties.keys():
        return None
    if any(fault_of(value, properties[name]) for name, value in arguments.items()):
        return None

    missing = {name for name in offered.get("required", ()) if name not in arguments}
    for name in call["missing"]:
        need_not_be_said = properties[name].get("nullable") or "default" in properties[name]
        if name in said or name not in tool.required or not need_not_be_said:
            missing.add(name)
    if not missing <= tool.properties.keys():  # the model could not read the reply to such a question
        return None
    if missing:  # it goes back to the tagger, and so keeps the model's shape
        return {**call, "missing": [name for name in tool.properties if name in missing]}
    arguments = with_required_values(arguments, offered)
    if any(schema_errors(arguments, schema)):
        return None
    return {**call, "arguments": arguments, "missing": []}
