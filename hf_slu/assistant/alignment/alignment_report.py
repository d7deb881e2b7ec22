"""What `train` and `inspect` say of how each argument is learned."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TypedDict

from hf_slu.assistant.alignment.value_alignment import ValueAlignment
from hf_slu.assistant.calls.readings import IDENTIFIER, TEXT, Reading
from hf_slu.assistant.calls.tools import Argument
from hf_slu.assistant.calls.units import DIFFERENCE
from hf_slu.core.text.counting import counted

logger = logging.getLogger(__name__)
_MOST_SHOWN = 10
_UNIT_NAMES = {1: "seconds", 60: "minutes", 3600: "hours", 86_400: "days", 604_800: "weeks", 0.001: "milliseconds"}
_TYPE_NAMES = {"money": "an amount", "ordinal": "an ordinal"}


class ArgumentReport(TypedDict):
    examples: int
    learned: str


class AlignmentReport(TypedDict):
    """As `inspect --json` has it."""

    arguments: dict[str, ArgumentReport]  # by `tool.label`
    unplaced: list[dict[str, object]]  # the values from which nothing is learned


def described(alignment: ValueAlignment) -> AlignmentReport:
    arguments = {
        f"{tool.name}.{label}": ArgumentReport(
            examples=alignment.summaries[tool.name, label].num_examples,
            learned=_how_learned(alignment, tool.name, argument),
        )
        for tool in alignment.tools.values()
        for label, argument in tool.arguments.items()
    }
    return {"arguments": arguments, "unplaced": [value._asdict() for value in alignment.unaligned]}


def log_alignment(alignment: ValueAlignment, has_times: bool) -> None:
    """`has_times` says whether the rows have a time from which their dates count."""
    report = described(alignment)
    lines = (f"  {name} ({row['examples']:,}): {row['learned']}" for name, row in report["arguments"].items())
    logger.info("How the arguments are learned, with the number of examples:\n" + "\n".join(lines))
    if not (unaligned := report["unplaced"]):
        return
    warning = [f"These teach nothing, though the rest of their rows does ({len(unaligned):,}):"]
    warning += [f"  {unaligned_line(value)}" for value in unaligned[:_MOST_SHOWN]]
    if len(unaligned) > _MOST_SHOWN:
        warning.append("`hf-slu inspect FILE --tools TOOLS` lists them all.")
    arguments = (argument for tool in alignment.tools.values() for argument in tool.arguments.values())
    if not has_times and any(reading.is_moment for argument in arguments for reading in argument.readings):
        warning.append("Dates count from the present, unless the rows or --now give a time.")
    logger.warning("\n".join(warning))


def unaligned_line(value: Mapping[str, object]) -> str:
    return f"{value['place']}: {value['argument']} = {value['value']!r:.80}: {value['cause']}"


def _how_learned(alignment: ValueAlignment, tool: str, argument: Argument) -> str:
    ways = "; ".join(_ways(alignment, tool, argument))
    refusals = " or ".join(alignment.summaries[tool, argument.label].refusals)
    if not refusals:
        return ways or "not learned, since no row shows it"
    if ways:
        return f"{ways}; not learned where {refusals}"
    outcome = "calls report it as missing" if argument.is_required else "calls leave it out"
    return f"not learned, since {refusals}; {outcome}"


def _ways(alignment: ValueAlignment, tool: str, argument: Argument) -> list[str]:
    """The ways in which the argument gets a value."""
    ways = []
    is_ever_stated = alignment.summaries[tool, argument.label].num_stated > 0
    if argument.label in alignment.labels and argument.readings and (is_ever_stated or not argument.implied):
        row_counts = alignment.summaries[tool, argument.label].row_counts
        ways.append(", or ".join(map(partial(_counted_reading, argument), argument.readings, row_counts)))
        ways += _clock_notes(argument)
    if aliases := list(_alias_names(alignment, argument.label)):
        ways.append("also named " + ", ".join(aliases))
    if argument.sign:
        ways.append("negative" if argument.sign.options == [-1] else "with the sign that the sentence implies")
    if argument.implied:
        options = " or ".join("not given" if value is None else f"{value!r:.40}" for value in argument.implied.options)
        ways.append(f"implied where it is not said: {options}" if ways else f"implied: {options}")
    return ways


def _alias_names(alignment: ValueAlignment, label: str) -> Iterator[str]:
    for value, aliases in alignment.aliases[label].items():
        yield from (f"{alias!r} for {value!r}" for alias in aliases)


def _clock_notes(argument: Argument) -> Iterator[str]:
    if argument.hour_counts:
        first, last = next(reading.hours for reading in argument.readings if reading.hours)
        yield f"an hour without am or pm is from {first}:00 to {last}:00"
    if len(argument.zones) == 1:
        yield f"in the time zone {argument.zones[0]}"
    elif argument.zones:
        yield "in a time zone that the rows leave open (see --timezone)"


def _counted_reading(argument: Argument, reading: Reading, num_rows: int) -> str:
    """A form and a unit come with the number of rows that they explain."""
    name = _reading_name(reading, argument)
    has_unit = reading.measure or reading.unit not in (0, 1) or reading.type == "duration"
    return f"{name} ({counted(num_rows, 'row')})" if has_unit or reading.type == IDENTIFIER else name


def _reading_name(reading: Reading, argument: Argument) -> str:
    if reading.type == TEXT:
        return "one of the enum" if "enum" in argument.schema else "copied"
    if reading.type == IDENTIFIER:
        return f"an identifier of the form {reading.form}"
    if reading.base:
        relation = "after" if reading.type == "duration" else "on the day of"
        return f"a {reading.type} {relation} {reading.base}"
    if reading.type == "duration" and reading.form is None:
        return f"a duration in {_UNIT_NAMES[reading.unit]}"
    name = _TYPE_NAMES.get(reading.type, f"a {reading.type}")
    if reading.measure:
        name += " in the unit " + reading.measure.removeprefix(DIFFERENCE).replace("_", " ")
        name += ", as a difference" if reading.measure.startswith(DIFFERENCE) else ""
    if reading.unit != 1:
        name += f" times {1 / reading.unit:g}"
    if reading.prefer == "past":
        name += ", in the past"
    return name
