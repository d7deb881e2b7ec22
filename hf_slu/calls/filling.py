"""A tool's arguments, from the slots of one command and from what its words imply."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from itertools import chain, islice, pairwise, product
from typing import Any, NamedTuple

import numpy as np
import regex

from hf_slu.calls.readings import TEXT, Range, Said, updated, value_of
from hf_slu.calls.tools import Argument, Choice, Json, Tool
from hf_slu.text.arrays import Floats
from hf_slu.text.words import UNSPACED
from hf_slu.values.lexicon import folded

_MOST_CALLS = 32  # that one command makes
_RESPELT = 0.8  # how often a value that was taken for a misspelling is right
_BORROWED = 0.8  # and one whose slot has the label of another tool's argument
_RIVALLED = 0.4  # and one of two
_PIECE = regex.compile(rf"{UNSPACED}|\w+|\S")
_FAR = 1000  # characters


class Filling(NamedTuple):
    """A property that was said but cannot be read, or does not fit its schema, has the value None."""

    said: Json
    implied: dict[str, tuple[Any, float]]  # for the others, with the probability
    sureness: float  # of `said`, given its slots

    def completed(self) -> tuple[Json, float]:
        """All the values, and how sure they are."""
        implied = {name: one for name, one in self.implied.items() if name not in self.said}
        values = {name: value for name, (value, _) in implied.items() if value is not None}
        return values | self.said, self.sureness * math.prod(probability for _, probability in implied.values())


class Filler:
    def __init__(self, tool: Tool, said: Said, choices: Floats, joiners: Container[str], earlier: Json) -> None:
        """`choices` are the kernel's logits of the options, and `earlier` the arguments of a call that this changes."""
        self._earlier = earlier
        self._tool, self._said, self._choices, self._joiners = tool, said, choices, joiners
        self._sureness = 1.0
        self._dated: list[Range] = []  # the slots of dates and times, in order

    def fillings(self, slots: Sequence[Json], others: Collection[Tool]) -> list[Filling]:
        """One, or where a property that takes one value has several, one for each."""
        tool, by_label = self._tool, self._by_label(slots, others)
        dated = (own for label, own in by_label.items() if any(one.form for one in tool.arguments[label].readings))
        self._dated = sorted((slot["start"], slot["end"]) for slot in chain(*dated))
        values: dict[str, list[tuple[int, Any]]] = {}
        for label in sorted(by_label, key=lambda label: any(one.base for one in tool.arguments[label].readings)):
            values[label] = self._values(tool.arguments[label], by_label[label], values)
        options = {name: self._options(name, values) for name in tool.properties}
        options = {name: [self._fitting(name, one) for one in own] for name, own in options.items() if own}
        implied = {
            label: self._chosen(one.implied)
            for label, one in tool.arguments.items()
            if one.implied and one.part is None and label not in options
        }
        is_zipped = len({len(own) for own in options.values()} - {1}) == 1  # `from 2 to 3 and from 5 to 6`
        count = max(map(len, options.values()), default=1)
        rows = zip(*(own * (count // len(own)) for own in options.values()), strict=False)
        every = list(islice(rows if is_zipped else product(*options.values()), _MOST_CALLS + 1))
        sureness = self._sureness * (len(every) <= _MOST_CALLS)
        return [Filling(dict(zip(options, row, strict=True)), implied, sureness) for row in every[:_MOST_CALLS]]

    def _by_label(self, slots: Sequence[Json], others: Collection[Tool]) -> dict[str, list[Json]]:
        """A slot of another tool stands for the one free argument that is read as it is. If none is, it casts doubt."""
        arguments, by_label = self._tool.arguments, defaultdict(list)
        for slot in sorted(slots, key=lambda slot: slot["label"] not in arguments):
            if slot["label"] in arguments:
                by_label[slot["label"]].append(slot)
                continue
            kinds = {_kind(tool.arguments[slot["label"]]) for tool in others if slot["label"] in tool.arguments}
            free = [
                label
                for label, one in arguments.items()
                if label not in by_label
                and _kind(one) in kinds - {None}
                and ("enum" not in one.schema or _member(one, slot))
            ]
            self._sureness *= _BORROWED if len(free) == 1 else 1 - slot["score"] * _BORROWED
            if len(free) == 1:
                by_label[free[0]].append(slot)
        return by_label

    def _values(
        self, argument: Argument, slots: list[Json], known: dict[str, list[tuple[int, Any]]]
    ) -> list[tuple[int, Any]]:
        """Each with the place of its slot."""
        if len(slots) == 2 and (whole := self._value(argument, slots, known)) is not None:
            return [(slots[0]["start"], whole)]
        values = [(slot["start"], self._value(argument, [slot], known)) for slot in slots]
        if argument.is_list or argument.part or all(self._joins(a["end"], b["start"]) for a, b in pairwise(slots)):
            return values
        # Two values where one fits, and they are no list: one of the slots is wrong.
        best = max(range(len(slots)), key=lambda at: (values[at][1] is not None, slots[at]["score"]))
        self._sureness *= _RIVALLED if any(value != values[best][1] for _, value in values) else 1
        return [values[best]]

    def _value(self, argument: Argument, slots: list[Json], known: dict[str, list[tuple[int, Any]]]) -> Any:
        ranges = [(slot["start"], slot["end"]) for slot in slots]
        near = bisect_left(self._dated, ranges[0])
        others = [one for one in self._dated[max(0, near - 2) : near + 4] if one not in ranges]
        for reading in argument.readings:
            if reading.type == TEXT:
                value = self._looked_up(argument, slots[0]) if len(slots) == 1 else None
            else:
                before = [one for start, one in known.get(reading.base or "", ()) if start < ranges[0][0]]
                bases = [
                    *before[::-1],
                    *(one for _, one in known.get(reading.base or "", ())),
                    self._earlier.get(reading.base or ""),
                ]
                old = self._earlier.get(argument.label) if len(slots) == 1 else None
                value = (updated(reading, self._said, ranges[0], old) if isinstance(old, str) else None) or value_of(
                    reading, self._said, ranges, others, bases[0]
                )
            if argument.sign and isinstance(value, int | float) and value > 0:
                sign, probability = self._chosen(argument.sign)
                value, self._sureness = sign * value, self._sureness * probability
            if value is not None:
                return value
        return None

    def _looked_up(self, argument: Argument, slot: Json) -> Any:
        if argument.is_copied:
            return slot["text"]
        self._sureness *= _RESPELT if slot.get("corrected") else 1
        if "enum" in argument.schema:
            return _member(argument, slot)
        return slot["value"] if isinstance(slot["value"], str) else None

    def _options(self, name: str, values: dict[str, list[tuple[int, Any]]]) -> list[Any]:
        """The property's value in each of the calls that it asks for."""
        arguments = [one for one in self._tool.arguments.values() if one.name == name]
        said = [one for one in arguments if one.label in values]
        if not said:
            return []
        schema = self._tool.properties[name]
        own = [value for _, value in values[name]] if name in values else self._objects(arguments, values)
        may_repeat = "items" in schema and not schema.get("uniqueItems") and "enum" not in schema["items"]
        own = own if may_repeat else _distinct(own)
        return [own] if "items" in schema else own

    def _objects(self, fields: list[Argument], values: dict[str, list[tuple[int, Any]]]) -> list[Json]:
        """The field that is said most often makes the objects, and every other value joins the nearest one."""
        said = [one for one in fields if one.label in values]
        main = max(said, key=lambda one: (not one.is_list, len(values[one.label]), not one.implied, one.is_required))
        starts = [start for start, _ in values[main.label]][: 1 if main.is_list else None]
        objects: list[Json] = [{} for _ in starts]
        for argument in said:
            part = str(argument.part)
            for start, value in values[argument.label]:
                free = (at for at, own in enumerate(objects) if argument.is_list or part not in own)
                nearest = objects[min(free, key=lambda at: self._distance(start, starts[at]))]
                nearest[part] = [*nearest.get(part, ()), value] if argument.is_list else value
        usual = {str(one.part): one.implied.options[0] for one in fields if one.implied}
        earlier = self._earlier.get(main.name, {})
        if isinstance(earlier := earlier[0] if isinstance(earlier, list) and len(earlier) == 1 else earlier, dict):
            lacking = {one.part for one in fields if one.is_required} - {one.part for one in said} - usual.keys()
            usual = earlier if lacking else usual  # `make that three`
        elif len(objects) == 1 and isinstance(earlier, list):  # `make that three coffees` leaves the other items
            names = [item for item in objects[0].items() if isinstance(item[1], str)]
            if len(same := [one for one in earlier if names and all(one.get(key) == own for key, own in names)]) == 1:
                return [{**one, **objects[0]} if one is same[0] else one for one in earlier]
        return [{**usual, **one} for one in objects]

    def _distance(self, first: int, second: int) -> float:
        return abs(first - second) + _FAR * self._joins(min(first, second), max(first, second))

    def _joins(self, start: int, end: int) -> int:
        """How many commas and words such as `and` stand between two characters."""
        return sum(
            word in self._joiners for word in _PIECE.findall(self._said.text[start : min(end, start + _FAR)].lower())
        )

    def _fitting(self, name: str, value: Any) -> Any:
        return None if _has_none(value) or self._tool.fault(name, value) else value

    def _chosen(self, choice: Choice) -> tuple[Any, float]:
        if len(choice.options) == 1 or not len(logits := self._choices[choice.columns]):
            return choice.options[0], 1 / len(choice.options)
        return choice.options[int(logits.argmax())], 1 / float(np.exp(logits - logits.max()).sum())


def _kind(argument: Argument) -> object:
    return (argument.readings[0].type, "enum" in argument.schema) if argument.readings else None


def _member(argument: Argument, slot: Json) -> Any:
    keys = {folded(one) for one in (slot["value"], slot["text"]) if isinstance(one, str)}
    return next((one for one in argument.schema["enum"] if folded(str(one)) in keys), None)


def _distinct(values: list[Any]) -> list[Any]:
    return list({repr(value).casefold(): value for value in values}.values())


def _has_none(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_has_none, parts))
