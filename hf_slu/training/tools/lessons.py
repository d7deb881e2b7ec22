"""How each argument will be learned, and the rows with spans that teach it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from hf_slu.calls.readings import TEXT, Reading
from hf_slu.calls.tools import Argument, Choice, Tool
from hf_slu.data.source import DEFAULT_SPLITTER
from hf_slu.data.utterance import Call, Command, Slot, Utterance
from hf_slu.grammar.typed_text import check_hours, examples
from hf_slu.intents.fitting import name_text
from hf_slu.text.phrases import small_vocabulary
from hf_slu.training.tools.aligning import Aligner
from hf_slu.training.tools.context_values import IN_THE_PROMPT, context_values, is_time
from hf_slu.training.tools.names import learn_names
from hf_slu.training.tools.places import CallRow, Place, Wanted, usual_reading
from hf_slu.values.entries import Entry
from hf_slu.values.lexicon import folded
from hf_slu.values.replies import reply_words, small_words
from hf_slu.values.schema import Schema

_FEW_EXAMPLES = 2
_LONGEST_NAME = 4  # words


class Unplaced(NamedTuple):
    place: str
    argument: str
    value: Any
    cause: str


class Lessons:
    """It writes what it learns into the tools' arguments.

    In `rows`, `calls` has one entry for each command, with the kernel's column for each thing that the command implies.
    """

    def __init__(self, utterances: Sequence[Utterance], tools: Mapping[str, Tool], schema: Schema) -> None:
        self.tools, self.unplaced, self._given = tools, list[Unplaced](), schema
        self.counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by tool and label
        self.names: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))  # by label and value
        self.not_learned: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # the reasons, by tool and label
        num_user_rows = len(utterances)
        utterances = [*utterances, *_flag_rows(utterances, tools)]
        rows = [
            CallRow(one, tools, schema, datetime.fromisoformat(one.now) if one.now else datetime.now())
            for one in utterances
        ]
        self._small_words = small_words(schema.languages)
        from_context = context_values(rows, tools, self._small_words)
        for row in rows:
            for wanted in row.wanted:
                reasons = from_context[row.calls[wanted.call].name, wanted.argument.label]
                wanted.is_from_prompt = reasons.get(wanted.value) == IN_THE_PROMPT
        learn_names(
            rows,
            small_words(schema.languages).union(
                *(reply_words(schema.languages, name) for name in ("articles", "lists", "pronouns", "closers"))
            ),
        )
        self._add_misread(rows)
        _keep_to_given_spans(rows)
        self._from_context = context_values(rows, tools, self._small_words)  # now that fewer values are unstated
        aligner = Aligner(rows, tools, schema.languages)
        cut = [aligner.commands(row) if row.calls else [] for row in rows]
        self._said: dict[tuple[str, str], list[tuple[CallRow, Wanted]]] = defaultdict(list)
        for row, commands in zip(rows, cut, strict=True):
            for _, calls in commands or ():
                _share_places(row, calls)
            for one in row.wanted if commands else ():
                self._said[row.calls[one.call].name, one.argument.label].append((row, one))
        self._columns: dict[tuple[CallRow, int], dict[str, int]] = defaultdict(dict)
        self.num_columns = 0
        for tool in tools.values():
            own = [(row, at) for row in rows for at, call in enumerate(row.calls) if call.name == tool.name]
            for argument in tool.arguments.values():
                self._learn(tool, argument, own)
        self.rows = [self._labelled(row, commands) for row, commands in zip(rows, cut, strict=True)]
        self.user_rows = self.rows[:num_user_rows]
        for given in (given for given in utterances if given.calls is None):
            for span in given.spans():
                self.counts[str(given.intent), span.label]["read"] += 1
        self.rows += list(self._from_declarations())
        self.labels = {span.label for row in self.rows for span in row.spans()}  # of the slots that are taught

    def copied_labels(self) -> set[str]:
        """The slots whose text some tool takes as it stands."""
        arguments = (argument for tool in self.tools.values() for argument in tool.arguments.values())
        return {argument.label for argument in arguments if argument.is_copied and Reading(TEXT) in argument.readings}

    def schema(self) -> Schema:
        """The user's own entries, with each argument's enum, learned names and type."""
        by_label, entries, taught = defaultdict(list), dict(self._given.entries), self.labels
        for argument in (one for tool in self.tools.values() for one in tool.arguments.values()):
            by_label[argument.label].append(argument)
        for label in by_label.keys() & entries.keys() - taught:  # a slot by rule would be tagged for any tool
            entries[label] = replace(entries[label], feature_only=True)
        for label, arguments in ((label, own) for label, own in by_label.items() if label in taught):
            entry, kinds = entries.get(label, Entry()), {one.readings[0].type for one in arguments if one.readings}
            if len(kinds) == 1 and kinds != {TEXT} and not any(map(_is_mixed, arguments)):
                reading = next(one.readings[0] for one in arguments if one.readings)
                entry = replace(entry, type=reading.type, prefer=reading.prefer, hours=check_hours(reading.hours))
            else:
                listed = [value for one in arguments for value in one.schema.get("enum", ()) if isinstance(value, str)]
                said = (
                    one for (_, own), found in self._said.items() if own == label and entry.closed for _, one in found
                )
                listed += [one.value for one in said if one.chosen and isinstance(one.value, str)]
                values = {**dict.fromkeys(filter(str.strip, listed), ()), **entry.values}
                for other in (other for other in by_label if _are_alike(arguments[0], by_label[other][0])):
                    for value, names in self.names[other].items():
                        values[value] = tuple(dict.fromkeys((*values.get(value, ()), *names)))
                entry = replace(entry, values=values)
            entries.update({label: replace(entry, feature_only=False)} if entry != Entry() else {})
        return Schema(entries, self._given.language)

    def _add_misread(self, rows: Sequence[CallRow]) -> None:
        """A phrase of a value's type that gives another value still shows where the slot stands."""
        for row in rows:
            taken = {at for one in row.wanted for place in one.places for at in place.words}
            for one in row.wanted:
                kind = usual_reading(one.argument, Entry(), one.value).type
                is_default = one.value == one.argument.schema.get("default")
                if not (one.places or kind == TEXT or is_default or one.is_from_prompt):
                    one.places = [Place((run,), ()) for run in row.phrases(kind) if taken.isdisjoint(range(*run))]

    def _learn(self, tool: Tool, argument: Argument, calls: list[tuple[CallRow, int]]) -> None:
        said, label = self._said[tool.name, argument.label], argument.label
        counts = self.counts[tool.name, label]
        placed = [(row, one, one.chosen) for row, one in said if one.chosen]
        usual = usual_reading(argument, self._given.entries.get(label, Entry()), said[0][1].value if said else None)
        if argument.kinds != {"boolean"}:
            argument.readings = _covering([place.readings for *_, place in placed if place.readings], usual)
        from_context, private = self._from_context[tool.name, label], self._private_strings(argument, said)
        for row, one, place in placed:
            name = row.sentence.text[slice(*row.range_of(one, place.runs[0]))]
            is_named = place.readings[:1] == (Reading(TEXT),) and folded(name) != folded(one.value)
            is_named = is_named and one.value not in private
            if is_named and len(name.split()) <= _LONGEST_NAME:
                self.names[label][one.value][name.lower()] = None
            counts["named" if is_named else "read" if place.readings else "misread"] += 1
            if not place.readings:
                self.unplaced.append(
                    Unplaced(row.utterance.place, label, one.value, f"{name!r} reads as something else")
                )
        argument.is_copied = not ("enum" in argument.schema or counts["named"] or label in self._given.entries)
        if any(place.sign for *_, place in placed):
            numbers = [(row, one, place) for row, one, place in placed if not isinstance(one.value, str)]
            signs = {(row, one.call): place.sign or 1 for row, one, place in numbers if one.value > 0 or place.sign}
            argument.sign = self._choice(f"{label} sign", signs)

        unsaid = [(row, one) for row, one in said if not one.chosen]
        repeats, default = Counter(one.value for _, one in unsaid), argument.schema.get("default")
        default = (
            default if isinstance(default, Hashable) and default in repeats else None
        )  # the rows write it out, so it fits the schema
        is_closed = "enum" in argument.schema or argument.kinds == {"boolean"}
        implied = {
            (row, one.call): one.value
            for row, one in unsaid
            if not (argument.is_list or one.value in from_context or one.value in private)
            and (is_closed or repeats[one.value] + repeats[_opposite(one.value)] > 1 or one.value == default)
        }
        if argument.part is not None:  # a field can only have a usual value
            implied = {
                key: value
                for key, value in implied.items()
                if value == repeats.most_common(1)[0][0] and (value == default or not isinstance(value, str))
            }
        for row, one in unsaid:
            if (row, one.call) in implied:
                counts["implied"] += 1
            elif one.value in from_context:
                self.not_learned[tool.name, label][from_context[one.value]] = None
            else:
                self.unplaced.append(Unplaced(row.utterance.place, label, one.value, "it is not in the text"))
        refused = [(row, one.call) for row, one in unsaid if one.value in from_context or one.value in private]
        if refused and not (placed or implied or "enum" in argument.schema):
            argument.readings = []  # or a stray slot of another tool could stand in for it
        if refused and argument.is_required and not argument.is_list and _has_usable_default(argument):
            default = argument.schema["default"]
            implied = implied or dict.fromkeys(refused, default)
        if implied:
            absent = [key for key in calls if argument.name not in key[0].calls[key[1]].arguments and not argument.part]
            # A sentence like those that say the value implies none but the default, so none is made up.
            absent += [(row, one.call) for row, one, _ in placed if not argument.part]
            absent += [] if argument.part else refused
            argument.implied = self._choice(label, {**dict.fromkeys(absent, default), **implied})

    def _private_strings(self, argument: Argument, said: list[tuple[CallRow, Wanted]]) -> set[str]:
        """The values that are users' own text, which a model must not store as a name's meaning or as implied.

        Those are all but what the tool or the schema declares, a time, and a small recurring vocabulary.
        """
        if "enum" in argument.schema:
            return set()
        uses = {(row.utterance.text.casefold(), one.value) for row, one in said if isinstance(one.value, str)}
        sentence_counts = Counter(value for _, value in uses)
        public = small_vocabulary(sentence_counts, self._small_words)
        public -= {one.value for _, one in said if one.is_from_prompt}
        # An author set these on purpose: in a template, or beside the spans that a row marks.
        public |= {one.value for row, one in said if row.utterance.is_filling}
        public |= {one.value for row, one in said if row.utterance.spans() and not one.chosen}
        listed = self._given.entries.get(argument.label, Entry()).values
        return {
            value
            for value in sentence_counts.keys() - public
            if not (value in listed or value == argument.schema.get("default") or is_time(value))
        }

    def _choice(self, name: str, answers: Mapping[tuple[CallRow, int], Any]) -> Choice:
        choice = Choice(self.num_columns, list(dict.fromkeys(answers.values())))
        if len(choice.options) > 1:
            self.num_columns += len(choice.options)
            for key, answer in answers.items():
                self._columns[key][name] = choice.first + choice.options.index(answer)
        return choice

    def _labelled(self, row: CallRow, commands: list[tuple[Command, list[int]]] | None) -> Utterance:
        given = row.utterance
        if commands is None:
            self.unplaced.append(
                Unplaced(given.place, "calls", len(row.calls), "the text is too short for so many calls")
            )
        if not commands:
            return replace(given, calls=None, commands=() if given.calls == () else given.commands)
        calls = tuple(Call(str(command.intent), self._columns[row, own[0]]) for command, own in commands)
        if given.commands is not None or given.spans():  # the user's own spans stand
            spans = given.commands or tuple(command for command, _ in commands)
            is_alike = [one.intent for one in spans if one.intent] == [call.name for call in calls]
            return replace(given, commands=spans, calls=calls if is_alike else None, slots=given.character_slots())
        runs = {
            (*row.range_of(one, run), one.argument.label) for one in row.wanted if one.chosen for run in one.chosen.runs
        }
        slots, spans = [Slot(*run) for run in sorted(runs)], tuple(command for command, _ in commands)
        return replace(given, intent=calls[0].name, slots=slots, commands=spans, calls=calls).split_by(DEFAULT_SPLITTER)

    def _from_declarations(self) -> Iterator[Utterance]:
        """A description is an example of its tool, and an enum or a type gives one of an argument that has too few."""
        for name, tool in self.tools.items():
            frames = [one for one in self.rows if one.intent == name and len(one.commands or ()) == 1]
            if tool.description or not frames:
                yield _row(
                    tool.description.strip().split("\n")[0].partition(". ")[0][:200] or name_text(name), name, []
                )
            for label, argument in tool.arguments.items():
                kind = argument.readings[0].type if argument.readings else None
                texts = [one for one in argument.schema.get("enum", ()) if isinstance(one, str) and one.strip()]
                texts = texts if kind in (TEXT, None) else examples(kind, self._given.languages[0])
                counts = self.counts[name, label]
                for at, text in enumerate(texts[: max(0, _FEW_EXAMPLES - counts.total())]):
                    frame = frames[at % len(frames)] if frames else _row(name_text(name), name, [])
                    start = len(before := f"{frame.text.rstrip('.?! ')} {name_text(label.rpartition('.')[2])} ")
                    text = text.replace("_", " ")
                    kept = [slot for slot in frame.slots or () if slot.end < start]
                    yield _row(before + text, name, [*kept, Slot(start, start + len(text), label)])


def _flag_rows(utterances: Sequence[Utterance], tools: Mapping[str, Tool]) -> Iterator[Utterance]:
    """The name of an optional boolean is an example of it: `furnished`."""
    for name, tool in tools.items():
        rows = [
            one
            for one in utterances
            if one.calls and len(one.calls) == 1 and one.calls[0].name == name and not one.spans()
        ]
        for label, argument in tool.arguments.items():
            if argument.kinds == {"boolean"} and not (argument.is_required or argument.part or argument.is_list):
                lacking = [(one, call) for one in rows for call in one.calls or () if label not in call.arguments]
                for one, call in lacking[:_FEW_EXAMPLES] if argument.schema.get("default") is not True else ():
                    row = _row(f"{one.text.rstrip('.?! ')} {name_text(label)}", name, [])
                    calls = (Call(name, {**call.arguments, label: True}),)
                    yield replace(row, calls=calls, now=one.now, language=one.language, system=one.system)


def _has_usable_default(argument: Argument) -> bool:
    from jsonschema import Draft202012Validator

    default = argument.schema.get("default")
    return isinstance(default, str | int | float) and Draft202012Validator(argument.schema).is_valid(default)


def _opposite(value: Any) -> Any:
    return -value if type(value) in (int, float) and value else None


def _row(text: str, intent: str, slots: list[Slot]) -> Utterance:
    return Utterance(text, [], [], intent, slots).split_by(DEFAULT_SPLITTER)


def _keep_to_given_spans(rows: Sequence[CallRow]) -> None:
    """A value that a row's own spans leave out is implied, though a word may spell it, and so it is in other rows."""
    unmarked = {
        (row, row.calls[one.call].name, one.argument.label)
        for row in rows
        for one in row.wanted
        if (spans := row.utterance.spans()) and one.argument.label not in {span.label for span in spans}
    }
    implied = {key[1:] for key in unmarked}
    for row in rows:
        for one in row.wanted:
            key = row.calls[one.call].name, one.argument.label
            if (row, *key) in unmarked or (key in implied and not row.utterance.spans()):
                one.places = []


def _share_places(row: CallRow, calls: list[int]) -> None:
    """The calls of one command say what they have in common once."""
    own = [one for one in row.wanted if one.call in calls]
    places = {(one.argument.label, one.value): one.chosen for one in own if one.chosen}
    for one in own:
        one.chosen = one.chosen or (places.get((one.argument.label, one.value)) if len(calls) > 1 else None)


def _covering(options: list[tuple[Reading, ...]], usual: Reading) -> list[Reading]:
    """Few readings that between them give every example, and then the usual one.

    Those that need a base come first, and then those of numbers, since any words can be read as a text.
    """
    chosen, every = list[Reading](), options
    while options:
        chosen.append(Counter(reading for own in options for reading in dict.fromkeys(own)).most_common(1)[0][0])
        options = [own for own in options if chosen[-1] not in own]
    chosen += dict.fromkeys(
        one for own in every for one in own if one.base and one.type == "time" and one not in chosen
    )
    is_covered = any(one.type == usual.type and one.base is None for one in chosen)
    chosen += [usual] * (not is_covered)
    return sorted(chosen, key=lambda reading: (reading.base is None, reading.form is not None or reading.type == TEXT))


def _is_mixed(argument: Argument) -> bool:
    """Whether it takes numbers and words, as a step of 10 or `up`."""
    return Reading(TEXT) in argument.readings[1:] and argument.readings[0].form is None


def _are_alike(first: Argument, second: Argument) -> bool:
    """Whether names for the values of one serve the other."""
    return first.label == second.label or first.schema.get("enum", 0) == second.schema.get("enum", 1)
