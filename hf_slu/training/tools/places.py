"""The values in a row's calls, and the runs of its words where each may stand."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import permutations, product
from typing import Any, NamedTuple

import regex

from hf_slu.calls.readings import TEXT, Range, Reading, Said, form_of, value_of
from hf_slu.calls.tools import Argument, Tool
from hf_slu.data.source import DEFAULT_SPLITTER
from hf_slu.data.utterance import Utterance
from hf_slu.grammar.typed_text import TypedText
from hf_slu.text.alignment import words_touched
from hf_slu.text.labels import Span
from hf_slu.values.entries import Entry
from hf_slu.values.lexicon import Lexicon
from hf_slu.values.schema import Schema

# In the order in which they are preferred: `10 minutes` must teach a duration, or `two hours` would be 2.
_UNITS = {
    "duration": (60, 1, 3600, 86_400, 604_800, 0.001),
    "money": (1, 0.01),
    "number": (1, 100, 0.01),
    "ordinal": (1,),
}
_OFFICE_HOURS = (8, 20)
_FORMS = {"date": "0000-00-00", "time": "00:00:00", "date-time": "0000-00-00T00:00:00"}


class Place(NamedTuple):
    runs: tuple[Range, ...]  # of words: one, or a date's and a time's
    readings: tuple[Reading, ...]  # those that give the value; none where a phrase of its type gives another
    sign: int = 0  # that the words leave out

    @property
    def words(self) -> set[int]:
        return {at for run in self.runs for at in range(*run)}


@dataclass(eq=False)
class Wanted:
    """One value of one call."""

    call: int
    argument: Argument
    value: Any
    places: list[Place] = field(default_factory=list)
    chosen: Place | None = None
    is_from_prompt: bool = False  # so no word stands for it unless it looks like it


class CallRow:
    def __init__(self, utterance: Utterance, tools: Mapping[str, Tool], schema: Schema, now: datetime) -> None:
        self.utterance, self.calls, self._schema = utterance, utterance.calls or (), schema
        self.sentence = DEFAULT_SPLITTER.sentence(utterance.text)
        self.words = [word.lower() for word in self.sentence.words]
        self._said = Said(utterance.text, TypedText(utterance.text, schema.languages_of(utterance.language)), now)
        self.wanted = [
            Wanted(at, argument, value)
            for at, (name, arguments) in enumerate(self.calls)
            for argument in tools[name].arguments.values()
            for value in _values(argument, arguments.get(argument.name))
        ]
        self.labels = {label for name, _ in self.calls for label in tools[name].arguments}
        for one in self.wanted:
            one.places = [*self._copies(one), *self._typed(one)]

    def characters(self, run: Range) -> Range:
        return self.sentence.offsets[run[0]][0], self.sentence.offsets[run[1] - 1][1]

    def range_of(self, wanted: Wanted, run: Range) -> Range:
        """A value that is copied may be a part of a word, as in `Ann's`."""
        start, end = self.characters(run)
        is_copied = isinstance(wanted.value, str) and "enum" not in wanted.argument.schema
        is_part = is_copied and regex.match(rf"(?i){regex.escape(wanted.value)}\b['’]", self.sentence.text[start:end])
        return start, start + len(wanted.value) if is_part else end

    def text_of(self, run: Range) -> str:
        return self.sentence.text[slice(*self.characters(run))]

    def phrases(self, kind: str) -> list[Range]:
        found = (span for span in self._said.typed.candidates([kind]) if span.label == kind)
        return [span[:2] for span in words_touched(found, self.sentence.offsets)]

    @cached_property
    def numbers(self) -> set[int]:
        return {at for run in self._phrases["number"] for at in range(*run)}

    @cached_property
    def _matches(self) -> list[Span]:
        """The user's own slots, and those of the schema's lists."""
        given = words_touched(self.utterance.character_spans() or (), self.sentence.offsets)
        return [*given, *self._schema.matches(self.sentence)]

    def _copies(self, wanted: Wanted) -> list[Place]:
        value, label = wanted.value, wanted.argument.label
        if isinstance(value, bool) or form_of(value):
            return []
        runs = (
            {run[:2] for run in Lexicon({label: {value: ()}}).search(self.words)} if isinstance(value, str) else set()
        )
        for first, end, name in self._matches:
            if name == label and _is_same(self._schema.value(label, self.text_of((first, end)), self._said.now), value):
                runs.add((first, end))
        return [Place((run,), (Reading(TEXT),)) for run in sorted(runs)] if isinstance(value, str) else []

    def _typed(self, wanted: Wanted) -> list[Place]:
        found: dict[tuple[tuple[Range, ...], int], list[Reading]] = defaultdict(list)
        arguments, entry = self.calls[wanted.call].arguments, self._schema.entries.get(wanted.argument.label, Entry())
        for reading in _readings(wanted, arguments, entry):
            phrases = self._phrases[reading.type]
            pairs = product(self._phrases["date"], self._phrases["time"]) if reading.type == "datetime" else ()
            apart = [
                (a, b)
                for a, b in pairs
                if not any(first <= min(a + b) and max(a + b) <= end for first, end in self._whole)
            ]
            for runs in (*((run,) for run in phrases), *apart):
                ranges = list(map(self.characters, runs))
                others = [
                    self.characters(run)
                    for run in self._phrases["time" if runs[1:] else reading.type]
                    if run not in runs
                ]
                value = value_of(reading, self._said, ranges, others, arguments.get(reading.base or ""))
                if _is_same(value, wanted.value):
                    found[runs, 0].append(reading)
                elif isinstance(value, int | float) and _is_same(-value, wanted.value):
                    found[runs, -1].append(reading)
        return [Place(runs, tuple(readings), sign) for (runs, sign), readings in found.items()]

    @cached_property
    def _phrases(self) -> dict[str, list[Range]]:
        return {kind: self.phrases(kind) for kind in (*_UNITS, "date", "time", "datetime")}

    @cached_property
    def _whole(self) -> list[Range]:
        """The datetimes, with any two that are the ends of a range as one."""
        runs = self._phrases["datetime"]
        return [*runs, *((a[0], b[1]) for a, b in permutations(runs, 2) if 0 <= b[0] - a[1] <= 1)]


def usual_reading(argument: Argument, entry: Entry, example: Any = None) -> Reading:
    """What its schema, or one of its values, suggests."""
    form = form_of(example) or _FORMS.get(argument.schema.get("format", ""))
    if form:
        kind = "time" if form[2] == ":" else "date" if len(form) == len(_FORMS["date"]) else "datetime"
        return Reading(kind, 1, form, None, entry.prefer, entry.hours)
    if argument.schema.get("format") == "duration":
        return Reading("duration", 1, "")
    is_number = argument.kinds <= {"integer", "number"} or type(example) in (int, float)
    return Reading("number") if is_number else Reading(TEXT)


def _readings(wanted: Wanted, arguments: Mapping[str, Any], entry: Entry) -> Iterator[Reading]:
    value, form = wanted.value, form_of(wanted.value)
    if form:
        usual = usual_reading(wanted.argument, entry, value)
        for name, other in arguments.items():
            if form_of(other) == form and other < value:
                yield from (Reading("duration", days, form, name) for days in (0, -1)[: 1 + (usual.type == "date")])
                yield from [Reading("time", 1, form, name)] * (usual.type == "datetime")
        for kind in (usual.type, "date")[: 1 + (usual.type == "datetime")]:
            for prefer, hours in product(
                dict.fromkeys((usual.prefer, "past")), (usual.hours, usual.hours or _OFFICE_HOURS)
            ):
                yield Reading(kind, 1, form, None, prefer, hours)
    elif isinstance(value, str) and value[:1] == "P":
        yield Reading("duration", 1, "")
    elif not isinstance(value, bool) and (form is None or value.lstrip("-").replace(".", "", 1).isdecimal()):
        yield from (Reading(kind, unit, form) for kind, units in _UNITS.items() for unit in units)


def _values(argument: Argument, given: Any) -> list[Any]:
    values = given if isinstance(given, list) else [given]
    if argument.part is not None:
        parts = (one.get(argument.part) for one in values if isinstance(one, Mapping))
        values = [value for part in parts for value in (part if isinstance(part, list) else [part])]
    return [value for value in values if value is not None]


def _is_same(found: Any, value: Any) -> bool:
    return bool(found == value or (isinstance(found, str) and found.casefold() == str(value).casefold()))
