"""The schema that a run trains with: a trained model's own, then what the data declares, then `--schema`."""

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
_SHOWN = 10


def training_schema(
    data: ReadOptions,
    declarations: Declarations,
    utterances: Sequence[Utterance],
    before: Schema,
    other_labels: Iterable[str],
) -> Schema:
    """`before` is a trained model's. `other_labels` are its labels, and those that tools will give the rows."""
    entries = dict(before.entries)
    for name, entry in declarations.entries(utterances).items():
        entries[name] = _merged(entries[name], entry) if name in entries else entry
    scheme = LabelScheme([*other_labels, *labels_of(utterances)])
    with schema_option(data.schema) as written:
        given = parse_entries({} if written is None else written)
        for name, entry in given.items():
            for label in served_labels(name, scheme.names, given) or [_new_label(name, entry, scheme, entries)]:
                _note_replaced(label, entries.get(label), entry)
                entries[label] = replace(entry, feature_only=label == ANY_LABEL)
    dotted = {label: entry.entity for label, entry in before.entries.items() if entry.entity} | declarations.dotted
    for label in filter(dotted.get, scheme.names):
        entries[label] = replace(entries.get(label, Entry()), entity=dotted[label])
    valued = {label for one in utterances for _, _, label, value in one.slots or () if needs_a_type(value)}
    if untyped := sorted(label for label in valued if entries.get(label, Entry()).type is None):
        logger.warning(
            f"The data gives numbers, dates or the like as values of {', '.join(map(repr, untyped))}. "
            "Give each a type in --schema, or its value will be its text."
        )
    return Schema(entries, ",".join(check_languages(data.language or before.language)))


def note_unreadable(utterances: Iterable[Utterance], schema: Schema) -> None:
    if found := unreadable_values(utterances, schema):
        shown = "".join(f"\n  {problem}" for problem in found[:_SHOWN])
        rest = "\n`hf-slu inspect --json` lists them all." * (len(found) > _SHOWN)
        logger.warning(f"{counted(len(found), 'annotated value')} cannot be read:{shown}{rest}")


def _note_replaced(label: str, old: Entry | None, new: Entry) -> None:
    if old and (lost := sorted({*old.texts(), *old.patterns}.difference(new.texts(), new.patterns))):
        logger.warning(
            f"--schema replaces the entry of {label!r}, which loses {len(lost):,} texts, such as {lost[:3]}."
        )


def _merged(old: Entry, new: Entry) -> Entry:
    values = {**old.values, **{one: (*old.values.get(one, ()), *others) for one, others in new.values.items()}}
    values = {one: tuple(dict.fromkeys(others)) for one, others in values.items()}
    patterns = tuple(dict.fromkeys(old.patterns + new.patterns))
    return replace(old, values=values, patterns=patterns, type=old.type or new.type, closed=old.closed or new.closed)


def _new_label(name: str, entry: Entry, scheme: LabelScheme, declared: dict[str, Entry]) -> str:
    """One that is found by its matches."""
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
