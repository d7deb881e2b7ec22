"""The fields of a model's config that come from its training data, added to those of a base model."""

from collections.abc import Sequence

from hf_slu.assistant.alignment.value_alignment import ValueAlignment
from hf_slu.assistant.languages.writing_systems import scripts_of
from hf_slu.assistant.values.hints import match_hint
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.schema_preprocessor import schema_preprocessor
from hf_slu.core.data.utterance import Utterance, intents_of, labels_of
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.text.labels import OUTSIDE, LabelScheme, sorted_labels
from hf_slu.core.tokenization import SluTokenizer


def config_facts(
    rows: Sequence[Utterance],
    alignment: ValueAlignment | None,
    tokenizer: SluTokenizer,
    scheme: LabelScheme,
    has_commands: bool,
    base: SluConfig | None,
) -> dict[str, object]:
    """`rows` are split as the tokenizer splits them."""
    preprocessor = schema_preprocessor(tokenizer.preprocessor)
    schema = preprocessor.schema
    labels = _appended(base.labels if base else [], _labels(rows, schema, scheme, has_commands))
    intents = _appended(base.intents if base else [], intents_of(rows, has_commands))
    intent_slots = {intent: set(base.intent_slots.get(intent, ()) if base else ()) for intent in intents}
    _add_intent_slots(intent_slots, rows, scheme, has_commands)
    facts: dict[str, object] = {
        "id2label": dict(enumerate(labels)),
        "intents": intents,
        "intent_slots": {intent: sorted(names) for intent, names in intent_slots.items()},
        "hints": preprocessor.hints.names,
        "scripts": sorted(scripts_of(row.text for row in rows).union(base.scripts if base else ())),
        "closed_hints": [match_hint(name) for name in schema.matching if schema.entries[name].closed],
        "patterned_slots": _patterned_slots(rows, schema, scheme, base),
    }
    if alignment:
        facts["tools"] = [tool.to_json() for tool in alignment.tools.values()]
        facts["num_choices"] = alignment.num_columns
    return facts


def _appended(old: Sequence[str], new: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*old, *new]))


def _labels(rows: Sequence[Utterance], schema: Schema, scheme: LabelScheme, has_commands: bool) -> list[str]:
    """A slot whose values may be longer than any example gets its `I-` label too."""
    labels = labels_of(rows)
    open_ended = scheme.slot_names if has_commands else [*schema.matching, *schema.typed]
    if scheme.has_spans and open_ended:
        labels.append(OUTSIDE)
        labels += [f"{prefix}-{name}" for name in open_ended if name in scheme.slot_names for prefix in "BI"]
    return sorted_labels(labels)


def _add_intent_slots(
    intent_slots: dict[str, set[str]], rows: Sequence[Utterance], scheme: LabelScheme, has_commands: bool
) -> None:
    for row in rows:
        if has_commands and row.commands and row.slots is not None:
            for start, end, intent in row.commands:
                if intent is not None:
                    intent_slots[intent].update(slot.label for slot in row.slots if start <= slot.start < end)
        elif row.intent is not None:
            names = [span.label for span in row.spans()] if scheme.has_spans else row.tags
            intent_slots[row.intent].update(names)


def _patterned_slots(
    rows: Sequence[Utterance], schema: Schema, scheme: LabelScheme, base: SluConfig | None
) -> list[str]:
    """A pattern may describe only a part of a label's values, as `\\d+` does of `5 kg`. These describe the whole."""
    names = {name for name, _ in schema.patterns if name in scheme.slot_names}
    if base:
        names -= set(LabelScheme(base.labels).slot_names).difference(base.patterned_slots)
    for row in rows:
        if not names:
            break
        if spans := {span for span in row.spans() if span.label in names}:
            names -= {span.label for span in spans.difference(schema.matches(row.sentence()))}
    return sorted(names)
