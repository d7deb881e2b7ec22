"""The schema that a run trains with: a base model's, then what the data declares, then `--schema`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.schemas.declarations import Declarations, needs_a_type
from hf_slu.assistant.data.schemas.schema_file import schema_option
from hf_slu.assistant.data.schemas.unreadable import unreadable_values
from hf_slu.assistant.languages.language_files import check_languages
from hf_slu.assistant.values.entries import Entry, SchemaError, parse_entries, served_labels
from hf_slu.assistant.values.schema import ANY_LABEL, Schema
from hf_slu.core.data.utterance import Utterance, labels_of
from hf_slu.core.text.counting import counted
from hf_slu.core.text.labels import LabelScheme
from hf_slu.core.text.names import choices, suggestion

logger = logging.getLogger(__name__)
_MOST_VALUES_SHOWN = 10
_MOST_LOST_TEXTS_SHOWN = 3


def training_schema(
    data: ReadOptions,
    declarations: Declarations,
    utterances: Sequence[Utterance],
    base: Schema,
    other_labels: Iterable[str],
) -> Schema:
    """Merge the three sources of slot values. The later one wins.

    Args:
        data: Its `schema` and `language` are used.
        declarations: What the training files say of the slots' values.
        utterances: The training data.
        base: In continued training, the base model's schema.
        other_labels: Those that the data lacks: the base model's, and those that tools will give the rows.
    """
    entries = dict(base.entries)
    for name, entry in declarations.entries(utterances).items():
        entries[name] = _merged(entries[name], entry) if name in entries else entry

    scheme = LabelScheme([*other_labels, *labels_of(utterances)])
    with schema_option(data.schema) as written:
        written_entries = parse_entries({} if written is None else written)
        for name, entry in written_entries.items():
            labels = served_labels(name, scheme.names, written_entries) or [_new_label(name, entry, scheme, entries)]
            for label in labels:
                _note_replaced(label, entries.get(label), entry)
                entries[label] = replace(entry, feature_only=label == ANY_LABEL)

    dotted_entities = {label: entry.entity for label, entry in base.entries.items()} | declarations.dotted
    for label in scheme.names:
        if entity := dotted_entities.get(label):
            entries[label] = replace(entries.get(label, Entry()), entity=entity)
    _note_untyped(utterances, entries)
    return Schema(entries, ",".join(check_languages(data.language or base.language)))


def note_unreadable(utterances: Iterable[Utterance], schema: Schema) -> None:
    problems = unreadable_values(utterances, schema)
    if not problems:
        return
    message = f"{counted(len(problems), 'annotated value')} cannot be read:"
    message += "".join(f"\n  {problem}" for problem in problems[:_MOST_VALUES_SHOWN])
    if len(problems) > _MOST_VALUES_SHOWN:
        message += "\n`hf-slu inspect --json` lists them all."
    logger.warning(message)


def _note_untyped(utterances: Iterable[Utterance], entries: dict[str, Entry]) -> None:
    need_types = {slot.label for row in utterances for slot in row.slots or () if needs_a_type(slot.value)}
    if untyped := sorted(label for label in need_types if entries.get(label, Entry()).type is None):
        logger.warning(
            f"The data gives numbers, dates or the like as values of {', '.join(map(repr, untyped))}. "
            "Give each a type in --schema, or its value will be its text."
        )


def _note_replaced(label: str, old: Entry | None, new: Entry) -> None:
    if old is None:
        return
    if lost := sorted({*old.texts(), *old.patterns}.difference(new.texts(), new.patterns)):
        logger.warning(
            f"--schema replaces the entry of {label!r}, which loses {len(lost):,} texts, "
            f"such as {lost[:_MOST_LOST_TEXTS_SHOWN]}."
        )


def _merged(old: Entry, new: Entry) -> Entry:
    values = {}
    for value in {**old.values, **new.values}:
        synonyms = (*old.values.get(value, ()), *new.values.get(value, ()))
        values[value] = tuple(dict.fromkeys(synonyms))
    patterns = tuple(dict.fromkeys(old.patterns + new.patterns))
    return replace(old, values=values, patterns=patterns, type=old.type or new.type, closed=old.closed or new.closed)


def _new_label(name: str, entry: Entry, scheme: LabelScheme, declared: dict[str, Entry]) -> str:
    """The label of an entry that has no example in the data, and so is found by its matches alone."""
    if name == ANY_LABEL:
        return name
    if not entry.can_match or not scheme.has_spans:
        need = "with no example, a slot needs values or a pattern"
        raise SchemaError(
            f"the data has no such slot label, and {need}.{choices(name, sorted(set(scheme.names)))}", name
        )
    if name not in declared or declared[name].feature_only:
        logger.warning(
            f"The data has no example of {name!r}, so every match of its list or pattern will be tagged, whatever the "
            f"context.{suggestion(name, scheme.names)}"
        )
    return name
