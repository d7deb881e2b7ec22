"""Value alignment: from rows of calls, which have values and no spans, to rows with slots and commands.

1. Each value gets the candidate spans that may state it (`candidate_spans.py`, `aliases.py`).
2. Each row is cut into commands, and each value gets one span within its command (`command_spans.py`).
3. Each argument learns how it is read, and what a sentence may imply of it (`argument_learning.py`,
   `reading_choice.py`).
4. Augmented examples are added for what the rows show too seldom (`declared_examples.py`, `varied_examples.py`).
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from hf_slu.assistant.alignment.aliases import align_aliases
from hf_slu.assistant.alignment.argument_learning import ArgumentLearner, ArgumentSummary, Unaligned
from hf_slu.assistant.alignment.candidate_spans import CallId, CallRow, Candidate, Example
from hf_slu.assistant.alignment.command_spans import AlignedCommand, CommandAligner
from hf_slu.assistant.alignment.context_values import IN_THE_PROMPT, context_values
from hf_slu.assistant.alignment.declared_examples import declared_examples, flag_examples
from hf_slu.assistant.alignment.possible_readings import usual_reading
from hf_slu.assistant.alignment.varied_examples import respelled_examples, turned_examples
from hf_slu.assistant.alignment.zone_learning import described_zone, fitting_zones
from hf_slu.assistant.calls.iso_times import has_offset
from hf_slu.assistant.calls.readings import IDENTIFIER, TEXT, Reading
from hf_slu.assistant.calls.time_zones import local_now, read_zone
from hf_slu.assistant.calls.tools import Argument, Tool
from hf_slu.assistant.grammar.typed_text import check_hours
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.replies import reply_words, small_words
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.data.utterance import Call, Slot, Utterance
from hf_slu.core.text.progress import progress

_NEVER_ALIASES = ("articles", "lists", "pronouns", "closers")  # lists of a language's file, beside its small words


class ValueAlignment:
    """Aligns the values of some rows' calls with their words, and writes what it learns into the tools' arguments.

    Args:
        utterances: The user's rows. Their calls must fit the tools.
        tools: They are changed in place.
        schema: The user's own lists and types.
        timezone: The speakers'. By default it is the one that the tools name, or any that fits the rows' offsets.

    Attributes:
        user_rows: The utterances, with slots and commands. In their `calls`, each command has one entry, whose
            arguments are the intent kernel's columns for what the command implies.
        rows: Those, and then the augmented examples.
        labels: Those of the slots in `rows`.
        summaries: By tool and label, how many examples each argument has.
        aliases: By label and value, the other words for it.
        unaligned: The values from which nothing is learned.
        num_columns: How many columns the intent kernel needs for what commands imply.

    Example:
        >>> rows = [Utterance("gym lights on", [], [], slots=[], calls=(Call("lights", {"area": "gym"}),))]
        >>> ValueAlignment(rows, tools, Schema()).user_rows[0].tags
        ['B-area', 'O', 'O']
    """

    def __init__(
        self, utterances: Sequence[Utterance], tools: Mapping[str, Tool], schema: Schema, timezone: str | None = None
    ) -> None:
        self.tools = tools
        self._user_schema = schema
        self._learner = ArgumentLearner(schema)
        self.aliases = self._learner.aliases
        self.unaligned = self._learner.unaligned
        self.summaries: dict[tuple[str, str], ArgumentSummary] = defaultdict(ArgumentSummary)
        self._examples: dict[tuple[str, str], list[Example]] = defaultdict(list)  # by tool and label

        zone = timezone or described_zone(tools)
        flags = [example for tool in tools.values() for example in flag_examples(utterances, tool)]
        rows = _call_rows([*utterances, *flags], tools, schema, zone)
        zones = [timezone] if timezone else fitting_zones(rows, zone)
        if zones and not zone and any(map(_needs_a_zone, rows)):
            zone = zones[0]
            rows = _call_rows([row.utterance for row in rows], tools, schema, zone)
        turned = turned_examples(rows[: len(utterances)], tools)
        rows += [CallRow(utterance, tools, schema, _now_of(utterance, zone), is_turned=True) for utterance in turned]
        self._complete_candidates(rows)
        aligner = CommandAligner(rows, tools, schema.languages)
        commands = {row: aligner.align(row) if row.calls else [] for row in progress(rows, "Aligning the calls", "row")}
        self._learn_arguments(commands)
        self._learn_zones(zones)
        self.num_columns = self._learner.num_columns

        labelled = {row: self._labelled(row, commands[row]) for row in rows}
        self.rows = list(labelled.values())
        self.user_rows = self.rows[: len(utterances)]
        self.rows += [example for tool in tools.values() for example in self._declared_examples(tool)]
        for (name, label), examples in self._examples.items():
            self.rows += respelled_examples(tools[name].arguments[label], examples, labelled)
        self.labels = {span.label for row in self.rows for span in row.spans()}

    def copied_labels(self) -> set[str]:
        """The slots whose text some tool takes as it stands, or in another form."""
        arguments = (argument for tool in self.tools.values() for argument in tool.arguments.values())
        return {
            argument.label for argument in arguments if argument.is_copied and any(map(_takes_words, argument.readings))
        }

    def schema(self) -> Schema:
        """The user's own entries, with each argument's type, or its enum and aliases."""
        by_label: dict[str, list[Argument]] = defaultdict(list)
        for tool in self.tools.values():
            for label, argument in tool.arguments.items():
                by_label[label].append(argument)
        entries = dict(self._user_schema.entries)
        for label, arguments in by_label.items():
            entry = entries.get(label, Entry())
            if label not in self.labels:
                if label in entries:  # a slot that is found by its matches alone would be tagged for any tool
                    entries[label] = replace(entry, feature_only=True)
                continue
            if reading := _shared_typed_reading(arguments):
                entry = replace(entry, type=reading.type, prefer=reading.prefer, hours=check_hours(reading.hours))
            else:
                entry = replace(entry, values=self._listed_values(label, entry, by_label))
            if entry != Entry():
                entries[label] = replace(entry, feature_only=False)
        return Schema(entries, self._user_schema.language)

    def _complete_candidates(self, rows: Sequence[CallRow]) -> None:
        """Beside the spans that state a value outright: its aliases, and phrases that read as something else."""
        languages = self._user_schema.languages
        from_context = context_values(rows, self.tools, small_words(languages))
        for row in rows:
            for target in row.targets:
                target.is_from_prompt = from_context[row.key_of(target)].get(target.value) == IN_THE_PROMPT
        align_aliases(rows, small_words(languages).union(*(reply_words(languages, name) for name in _NEVER_ALIASES)))
        for row in rows:
            _add_misread_candidates(row)
        _keep_to_marked_spans(rows)

    def _learn_arguments(self, commands: Mapping[CallRow, list[AlignedCommand] | None]) -> None:
        rows = list(commands)
        calls: dict[str, list[CallId]] = defaultdict(list)
        for row in rows:
            for index, call in enumerate(row.calls):
                calls[call.name].append((row, index))
            for target in row.targets if commands[row] else ():
                self._examples[row.key_of(target)].append(Example(row, target))
        # Once more, since the values that have an alias no longer count as unstated.
        from_context = context_values(rows, self.tools, small_words(self._user_schema.languages))
        for tool in self.tools.values():
            for label, argument in tool.arguments.items():
                key = tool.name, label
                self.summaries[key] = self._learner.learn(
                    tool, argument, self._examples[key], calls[tool.name], from_context[key]
                )
        for utterance in (row.utterance for row in rows if row.utterance.calls is None):  # with spans alone
            for span in utterance.spans():
                self.summaries[str(utterance.intent), span.label].num_stated += 1

    def _learn_zones(self, zones: list[str]) -> None:
        for argument in (argument for tool in self.tools.values() for argument in tool.arguments.values()):
            argument.zones = zones if any(reading.is_moment for reading in argument.readings) else []

    def _labelled(self, row: CallRow, aligned: list[AlignedCommand] | None) -> Utterance:
        utterance = row.utterance
        if aligned is None:
            cause = "the text is too short for so many calls"
            self.unaligned.append(Unaligned(utterance.place, "calls", len(row.calls), cause))
        if not aligned:
            return replace(utterance, calls=None, commands=() if utterance.calls == () else utterance.commands)
        commands = tuple(command for command, _ in aligned)
        calls = tuple(Call(str(command.intent), self._learner.columns[row, made[0]]) for command, made in aligned)
        if utterance.commands is not None or utterance.spans():  # the user's own spans stand
            commands = utterance.commands or commands
            do_agree = [command.intent for command in commands if command.intent] == [call.name for call in calls]
            slots = utterance.character_slots()
            return replace(utterance, commands=commands, calls=calls if do_agree else None, slots=slots)
        spans = {
            (*row.slot_characters(target, run), target.label)
            for target in row.targets
            if target.chosen
            for run in target.chosen.runs
        }
        slots = [Slot(*span) for span in sorted(spans)]
        labelled = replace(utterance, intent=calls[0].name, slots=slots, commands=commands, calls=calls)
        return labelled.split_by(DEFAULT_SPLITTER)

    def _declared_examples(self, tool: Tool) -> list[Utterance]:
        num_examples = {label: self.summaries[tool.name, label].num_examples for label in tool.arguments}
        return list(declared_examples(self.rows, tool, num_examples, self._user_schema.languages[0]))

    def _listed_values(
        self, label: str, entry: Entry, by_label: Mapping[str, list[Argument]]
    ) -> dict[str, Sequence[str]]:
        """The enums' members and the user's list, each with its aliases. A closed list gains the rows' values too."""
        listed = [member for argument in by_label[label] for member in argument.members]
        if entry.closed:
            for (_, example_label), examples in self._examples.items():
                listed += [target.value for _, target in examples if example_label == label and target.chosen]
        values: dict[str, Sequence[str]] = {value: () for value in listed if isinstance(value, str) and value.strip()}
        values |= entry.values
        for other_label, others in by_label.items():
            if _share_aliases(by_label[label][0], others[0]):
                for value, aliases in self.aliases[other_label].items():
                    values[value] = tuple(dict.fromkeys((*values.get(value, ()), *aliases)))
        return values


def _call_rows(
    utterances: Sequence[Utterance], tools: Mapping[str, Tool], schema: Schema, zone: str | None
) -> list[CallRow]:
    return [
        CallRow(utterance, tools, schema, _now_of(utterance, zone))
        for utterance in progress(utterances, "Finding the calls' values", "row")
    ]


def _now_of(utterance: Utterance, zone: str | None) -> datetime:
    now = datetime.fromisoformat(utterance.now) if utterance.now else None
    return local_now(now, read_zone(zone) if zone else None)


def _needs_a_zone(row: CallRow) -> bool:
    """Whether it has a time in UTC, and nothing else says how far the speaker's clock is from that."""
    times = (str(target.value) for target in row.targets if has_offset(target.value))
    return row.now.tzinfo is None and any(time.endswith("Z") for time in times)


def _takes_words(reading: Reading) -> bool:
    return reading.type in (TEXT, IDENTIFIER)


def _add_misread_candidates(row: CallRow) -> None:
    """A phrase of a value's type that gives another value still shows where the slot stands."""
    taken = row.candidate_words()
    for target in row.targets:
        kind = usual_reading(target.argument, Entry(), target.value).type
        is_default = target.value == target.argument.schema.get("default")
        if not (target.candidates or kind == TEXT or is_default or target.is_from_prompt):
            target.candidates = [Candidate((run,), ()) for run in row.phrases(kind) if taken.isdisjoint(range(*run))]


def _keep_to_marked_spans(rows: Sequence[CallRow]) -> None:
    """A value that a row's own spans leave out is implied, though a word may spell it. So it is in unmarked rows."""
    marked_labels = {row: {span.label for span in row.utterance.spans()} for row in rows}
    left_out = set()
    for row in (row for row in rows if marked_labels[row]):
        for target in row.targets:
            if target.label not in marked_labels[row]:
                target.candidates = []
                left_out.add(row.key_of(target))
    for row in (row for row in rows if not marked_labels[row]):
        for target in row.targets:
            if row.key_of(target) in left_out:
                target.candidates = []


def _shared_typed_reading(arguments: Sequence[Argument]) -> Reading | None:
    """The first reading of the arguments with one label, if they all read one type and none also takes words."""
    first_readings = [argument.readings[0] for argument in arguments if argument.readings]
    kinds = {reading.type for reading in first_readings}
    if len(kinds) != 1 or _takes_words(first_readings[0]) or any(map(_takes_numbers_and_words, arguments)):
        return None
    return first_readings[0]


def _takes_numbers_and_words(argument: Argument) -> bool:
    """As a step does that may be 10 or `up`."""
    return Reading(TEXT) in argument.readings[1:] and argument.readings[0].form is None


def _share_aliases(first: Argument, second: Argument) -> bool:
    has_same_enum = "enum" in first.schema and first.schema["enum"] == second.schema.get("enum")
    return first.label == second.label or has_same_enum
