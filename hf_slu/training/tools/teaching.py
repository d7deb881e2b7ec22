"""A run's tools, the check of its rows against them, and what `train` and `inspect` say of how they are learned."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hf_slu.calls.readings import TEXT, Reading
from hf_slu.calls.tools import Argument, Tool
from hf_slu.data.files import counted
from hf_slu.data.tool_file import read_tools, tools_shown_by
from hf_slu.data.utterance import Utterance
from hf_slu.text.names import suggestion
from hf_slu.training.tools.lessons import Lessons

logger = logging.getLogger(__name__)
_MOST_SHOWN = 10
_UNITS = {1: "seconds", 60: "minutes", 3600: "hours", 86_400: "days", 604_800: "weeks", 0.001: "milliseconds"}


def tools_for(given: Any, utterances: Sequence[Utterance]) -> dict[str, Tool]:
    """Those that are `given`. Without any, calls that have no spans of commands declare their own."""
    if given is not None:
        return read_tools(given)
    if not any(one.calls and one.commands is None for one in utterances):
        return {}
    logger.warning(
        "With no --tools, the rows' calls show what the tools are: no argument is required or has an enum, "
        "and one that is a list in any row is always a list."
    )
    return tools_shown_by(call for one in utterances for call in one.calls or ())


def faults(utterance: Utterance, tools: Mapping[str, Tool]) -> Iterator[str]:
    """A call may lack an argument that is required, since people leave them out."""
    for name, arguments in utterance.calls or ():
        if name not in tools:
            yield f"{utterance.place}: there is no tool {name!r}.{suggestion(name, tools)}"
            continue
        for key, value in arguments.items():
            if fault := tools[name].fault(key, value) or _shape_fault(value, tools[name].properties[key]):
                near = "" if key in tools[name].properties else suggestion(key, tools[name].properties)
                yield f"{utterance.place}: in {name}, {key!r} does not fit: {fault:.200}.{near}"


def _shape_fault(value: Any, schema: Mapping[str, Any]) -> str | None:
    if isinstance(value, list) and "items" in schema:
        return next(filter(None, (_shape_fault(one, schema["items"]) for one in value)), None)
    if isinstance(value, dict) and "properties" in schema:
        if unknown := sorted(value.keys() - schema["properties"].keys()):
            return f"{unknown[0]!r} is not among its properties"
        return next(filter(None, (_shape_fault(one, schema["properties"][key]) for key, one in value.items())), None)
    return "its schema must give the items or properties of such a value" if isinstance(value, dict | list) else None


def fitting_rows(utterances: Sequence[Utterance], tools: Mapping[str, Tool], skip_invalid: bool) -> list[Utterance]:
    found = [next(faults(one, tools), None) for one in utterances]
    if not (faulty := list(filter(None, found))):
        return list(utterances)
    listed = f"The calls of {counted(len(faulty), 'row')} do not fit the tools:\n" + "\n".join(faulty[:_MOST_SHOWN])
    if not skip_invalid or len(faulty) == len(found):
        raise ValueError(f"{listed}\nMend them, or pass --skip_invalid to leave them out.")
    logger.warning(f"{listed}\nThey are left out.")
    return [one for one, fault in zip(utterances, found, strict=True) if not fault]


def described(lessons: Lessons) -> dict[str, Any]:
    """As `inspect --json` has it."""
    arguments = {
        f"{name}.{label}": {"examples": lessons.counts[name, label].total(), "learned": _how(one, lessons, name)}
        for name, tool in lessons.tools.items()
        for label, one in tool.arguments.items()
    }
    return {"arguments": arguments, "unplaced": [one._asdict() for one in lessons.unplaced]}


def log_lessons(lessons: Lessons, has_times: bool) -> None:
    found = described(lessons)
    lines = (f"  {name} ({row['examples']:,}): {row['learned']}" for name, row in found["arguments"].items())
    logger.info("How the arguments are learned, with the number of examples:\n" + "\n".join(lines))
    if unplaced := found["unplaced"]:
        rest = "\n`hf-slu inspect FILE --tools TOOLS` lists them all." * (len(unplaced) > _MOST_SHOWN)
        timeless = "\nDates count from the present, unless the rows or --now give a time." * (not has_times)
        logger.warning(
            f"These teach nothing, though the rest of their rows does ({len(unplaced):,}):\n"
            + "\n".join(f"  {unplaced_line(one)}" for one in unplaced[:_MOST_SHOWN])
            + rest
            + timeless
            * any(
                one.form for tool in lessons.tools.values() for own in tool.arguments.values() for one in own.readings
            )
        )


def unplaced_line(one: Mapping[str, Any]) -> str:
    return f"{one['place']}: {one['argument']} = {one['value']!r:.80}: {one['cause']}"


def _how(argument: Argument, lessons: Lessons, tool: str) -> str:
    counts, parts = lessons.counts[tool, argument.label], []
    is_taught = argument.label in lessons.labels
    if is_taught and (argument.readings and (counts.total() > counts["implied"] or not argument.implied)):
        parts.append(", or ".join(_reading(one, argument) for one in argument.readings))
    if names := [f"{name!r} for {value!r}" for value, own in lessons.names[argument.label].items() for name in own]:
        parts.append("also named " + ", ".join(names))  # all of them, since one row can teach a wrong one
    if argument.sign:
        parts.append("negative" if argument.sign.options == [-1] else "with the sign that the sentence implies")
    if argument.implied:
        options = ("not given" if one is None else f"{one!r:.40}" for one in argument.implied.options)
        parts.append(f"implied{' where it is not said' * bool(parts)}: {' or '.join(options)}")
    if reasons := " or ".join(lessons.not_learned[tool, argument.label]):
        if parts:
            parts.append(f"not learned where {reasons}")
        else:
            outcome = "calls report it as missing" if argument.is_required else "calls leave it out"
            parts.append(f"not learned, since {reasons}; {outcome}")
    return "; ".join(parts) or "not learned, since no row shows it"


def _reading(reading: Reading, argument: Argument) -> str:
    if reading.type == TEXT:
        return "one of the enum" if "enum" in argument.schema else "copied"
    if reading.base:
        return f"a {reading.type} {'after' if reading.type == 'duration' else 'on the day of'} {reading.base}"
    if reading.type == "duration" and reading.form is None:
        return f"a duration in {_UNITS[reading.unit]}"
    name = {"money": "an amount", "ordinal": "an ordinal"}.get(reading.type, f"a {reading.type}")
    return name + f" times {1 / reading.unit:g}" * (reading.unit != 1) + ", in the past" * (reading.prefer == "past")
