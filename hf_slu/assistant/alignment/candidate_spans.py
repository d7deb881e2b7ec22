"""The values in a row's calls, and the candidate spans of its words that may state each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

import regex

from hf_slu.assistant.calls.readings import TEXT, Range, Reading, Said, form_of, value_of
from hf_slu.assistant.calls.tools import Argument, Json, Tool, as_items
from hf_slu.assistant.grammar.typed_text import TypedText
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.lexicon import Lexicon
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.alignment import words_touched
from hf_slu.core.text.labels import Span

Scalar = str | int | float | bool

# The units in which a number may count each type, in the order in which they are preferred: `10 minutes` must be
# learned as a duration, or `two hours` would be 2. A duration's units are in seconds.
_UNITS = {
    "duration": (60, 1, 3600, 86_400, 604_800, 0.001),
    "money": (1, 0.01),
    "number": (1, 100, 0.01),
    "ordinal": (1,),
}
_OFFICE_HOURS = (8, 20)  # tried for a clock time with no am or pm, where the schema gives no hours
_FORMS = {"date": "0000-00-00", "time": "00:00:00", "date-time": "0000-00-00T00:00:00"}  # by JSON Schema's `format`


class Candidate(NamedTuple):
    """Words that may state a value."""

    runs: tuple[Range, ...]  # of words: one run, or a date's and a time's
    readings: tuple[Reading, ...]  # those that give the value; none where a phrase of its type gives another
    sign: int = 0  # -1 where the value is negative and the words leave that out

    @property
    def words(self) -> set[int]:
        return {position for run in self.runs for position in range(*run)}


@dataclass(eq=False)
class Target:
    """One value of one call, which is to be aligned with the row's words."""

    call: int  # its index in the row
    argument: Argument
    value: Scalar
    candidates: list[Candidate] = field(default_factory=list)
    chosen: Candidate | None = None
    is_from_prompt: bool = False  # so no word is an alias of it unless it looks like it

    @property
    def label(self) -> str:
        return self.argument.label


class CallRow:
    """A training row with calls, and the candidate spans of each of their values.

    Args:
        utterance: The row.
        tools: Those that its calls may name.
        schema: The user's own lists, which may say that some words stand for a value.
        now: What its dates count from.
    """

    def __init__(self, utterance: Utterance, tools: Mapping[str, Tool], schema: Schema, now: datetime) -> None:
        self.utterance = utterance
        self.calls = utterance.calls or ()
        self.sentence = DEFAULT_SPLITTER.sentence(utterance.text)
        self.words = [word.lower() for word in self.sentence.words]
        self.labels = {label for call in self.calls for label in tools[call.name].arguments}
        self._schema = schema
        self._said = Said(utterance.text, TypedText(utterance.text, schema.languages_of(utterance.language)), now)
        self.targets = [
            Target(index, argument, value)
            for index, call in enumerate(self.calls)
            for argument in tools[call.name].arguments.values()
            for value in _scalars(argument, call.arguments.get(argument.name))
        ]
        for target in self.targets:
            target.candidates = [*self._text_candidates(target), *self._typed_candidates(target)]

    def key_of(self, target: Target) -> tuple[str, str]:
        """The names of its tool and of its argument."""
        return self.calls[target.call].name, target.label

    def candidate_words(self) -> set[int]:
        """The positions of the words that are in any value's candidate."""
        return {position for target in self.targets for span in target.candidates for position in span.words}

    def characters(self, run: Range) -> Range:
        return self.sentence.offsets[run[0]][0], self.sentence.offsets[run[1] - 1][1]

    def slot_characters(self, target: Target, run: Range) -> Range:
        """As `characters`, but a value that is copied may be only a part of a word, as in `Ann's`."""
        start, end = self.characters(run)
        if isinstance(target.value, str) and "enum" not in target.argument.schema:
            before_apostrophe = rf"(?i){regex.escape(target.value)}\b['’]"
            if regex.match(before_apostrophe, self.sentence.text[start:end]):
                end = start + len(target.value)
        return start, end

    def phrases(self, kind: str) -> list[Range]:
        """The runs of words that the grammar reads as this type."""
        found = (span for span in self._said.typed.candidates([kind]) if span.label == kind)
        return [(span.start, span.end) for span in words_touched(found, self.sentence.offsets)]

    @cached_property
    def number_words(self) -> set[int]:
        return {position for run in self._phrases["number"] for position in range(*run)}

    def _text_candidates(self, target: Target) -> list[Candidate]:
        """Where a string stands as it is, in a slot of the user's own, or under a synonym from the schema."""
        value, label = target.value, target.label
        if not isinstance(value, str) or form_of(value):
            return []
        runs = {(first, end) for first, end, _ in Lexicon({label: {value: ()}}).search(self.words)}
        for first, end, name in self._marked_and_listed:
            text = self.sentence.text[slice(*self.characters((first, end)))]
            if name == label and _is_same(self._schema.value(label, text, self._said.now), value):
                runs.add((first, end))
        return [Candidate((run,), (Reading(TEXT),)) for run in sorted(runs)]

    def _typed_candidates(self, target: Target) -> list[Candidate]:
        """Where some reading of a number, a duration, a date or a time gives the value, or its opposite."""
        arguments = self.calls[target.call].arguments
        found: dict[tuple[tuple[Range, ...], int], list[Reading]] = defaultdict(list)  # by runs and sign
        for reading in _possible_readings(target, arguments, self._schema.entries.get(target.label, Entry())):
            for runs in self._runs_for(reading):
                value = self._read(reading, runs, arguments.get(reading.base or ""))
                if _is_same(value, target.value):
                    found[runs, 0].append(reading)
                elif isinstance(value, int | float) and _is_same(-value, target.value):
                    found[runs, -1].append(reading)
        return [Candidate(runs, tuple(readings), sign) for (runs, sign), readings in found.items()]

    def _runs_for(self, reading: Reading) -> Iterator[tuple[Range, ...]]:
        """Each phrase of its type. A datetime may also be a date and a time that stand apart."""
        yield from ((run,) for run in self._phrases[reading.type])
        if reading.type == "datetime":
            for day, clock in product(self._phrases["date"], self._phrases["time"]):
                first, end = min(*day, *clock), max(*day, *clock)
                if not any(whole[0] <= first and end <= whole[1] for whole in self._whole_datetimes):
                    yield day, clock

    def _read(self, reading: Reading, runs: tuple[Range, ...], base: object) -> object:
        kind = "time" if len(runs) > 1 else reading.type
        other_ends = [self.characters(run) for run in self._phrases[kind] if run not in runs]  # of a range
        return value_of(reading, self._said, list(map(self.characters, runs)), other_ends, base)

    @cached_property
    def _marked_and_listed(self) -> list[Span]:
        """The user's own slots, and the matches of the schema's lists."""
        marked = words_touched(self.utterance.character_spans() or (), self.sentence.offsets)
        return [*marked, *self._schema.matches(self.sentence)]

    @cached_property
    def _phrases(self) -> dict[str, list[Range]]:
        return {kind: self.phrases(kind) for kind in (*_UNITS, "date", "time", "datetime")}

    @cached_property
    def _whole_datetimes(self) -> list[Range]:
        """The datetimes, and as one more, any two with at most a word between them: they are the ends of a range."""
        runs = self._phrases["datetime"]
        ranges = ((first[0], second[1]) for first, second in permutations(runs, 2) if 0 <= second[0] - first[1] <= 1)
        return [*runs, *ranges]


def usual_reading(argument: Argument, entry: Entry, example: Scalar | None = None) -> Reading:
    """The reading that an argument's schema, or one of its values, suggests."""
    if form := form_of(example) or _FORMS.get(argument.schema.get("format", "")):
        return Reading(_type_of_form(form), form=form, prefer=entry.prefer, hours=entry.hours)
    if argument.schema.get("format") == "duration":
        return Reading("duration", form="")
    is_number = argument.kinds <= {"integer", "number"} or type(example) in (int, float)
    return Reading("number" if is_number else TEXT)


def _type_of_form(form: str) -> str:
    if form.startswith("00:"):
        return "time"
    return "date" if len(form) == len(_FORMS["date"]) else "datetime"


def _possible_readings(target: Target, arguments: Json, entry: Entry) -> Iterator[Reading]:
    """Every typed reading that could give the value, the preferred ones first. `arguments` are those of its call."""
    value = target.value
    if isinstance(value, bool):
        return
    if not isinstance(value, str):
        yield from _number_readings(None)
    elif form_of(value):
        yield from _moment_readings(value, usual_reading(target.argument, entry, value), arguments)
    elif value.startswith("P"):  # a duration in ISO 8601
        yield Reading("duration", form="")
    elif value.lstrip("-").replace(".", "", 1).isdecimal():
        yield from _number_readings("")


def _number_readings(form: str | None) -> Iterator[Reading]:
    return (Reading(kind, unit, form) for kind, units in _UNITS.items() for unit in units)


def _moment_readings(value: str, usual: Reading, arguments: Json) -> Iterator[Reading]:
    """A date or time may be counted from an earlier argument of the same form, or be said outright."""
    for base, base_value in arguments.items():
        if form_of(base_value) == usual.form and base_value < value:
            yield Reading("duration", 0, usual.form, base)
            if usual.type == "date":
                yield Reading("duration", -1, usual.form, base)  # a stay may count its last day
            if usual.type == "datetime":
                yield Reading("time", 1, usual.form, base)
    kinds = [usual.type, "date"] if usual.type == "datetime" else [usual.type]
    preferences = dict.fromkeys((usual.prefer, "past"))
    for kind, prefer, hours in product(kinds, preferences, (usual.hours, usual.hours or _OFFICE_HOURS)):
        yield Reading(kind, 1, usual.form, None, prefer, hours)


def _scalars(argument: Argument, property_value: object) -> list[Scalar]:
    """The argument's values within a property's value, which may be a list, an object or a list of objects."""
    values = as_items(property_value)
    if argument.part is not None:
        objects = (value for value in values if isinstance(value, Mapping))
        values = [value for fields in objects for value in as_items(fields.get(argument.part))]
    return [value for value in values if isinstance(value, Scalar)]


def _is_same(found: object, value: Scalar) -> bool:
    return found == value or (isinstance(found, str) and found.casefold() == str(value).casefold())
