"""A model and tokenizer for some training data: new ones, or trained ones grown to fit it."""

import logging
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

from hf_slu.assistant.alignment.value_alignment import ValueAlignment
from hf_slu.assistant.augmentation.phrasebook import Phrasebooks
from hf_slu.assistant.augmentation.swapping import typed_texts
from hf_slu.assistant.calls.tools import previous_label
from hf_slu.assistant.constants import NEWLY_TRAINED
from hf_slu.assistant.evaluation.outcomes import digest_of
from hf_slu.assistant.languages.writing_systems import scripts_of
from hf_slu.assistant.modeling.growth import grown, remember_values
from hf_slu.assistant.training.kept_text import with_kept_text
from hf_slu.assistant.values.hints import Hints, expected_hint, match_hint, type_entry
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.schema_preprocessor import schema_preprocessor
from hf_slu.assistant.values.seen_values import opening_digest
from hf_slu.core.data.utterance import Utterance, intents_of, labels_of
from hf_slu.core.metrics.scores import scored_units
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.models.registry import MODEL_CLASSES
from hf_slu.core.text.labels import OUTSIDE, LabelScheme, is_bio, sorted_labels
from hf_slu.core.text.word_learning import learn_settings, merged_settings
from hf_slu.core.text.words import WordSplitter, plain_typography
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.word_edges import with_slot_edges
from hf_slu.training.settings import Settings, model_flags

logger = logging.getLogger(__name__)
_PAUSES = frozenset(",;.，；。")  # which a model with commands reads, whatever its data has


class Trained(NamedTuple):
    model: SluModel
    tokenizer: SluTokenizer


def build(
    settings: Settings,
    utterances: Sequence[Utterance],
    schema: Schema,
    old: Trained | None,
    alignment: ValueAlignment | None = None,
    resumed: SluTokenizer | None = None,
) -> Trained:
    """With `old`, new labels, intents, hints and words are appended, so every old one keeps its weights.

    `resumed` is the tokenizer of a checkpoint whose weights will be loaded, and so whose words must keep their ids.
    """
    model_class, old_labels = MODEL_CLASSES[settings.model.model_type], old.model.config.labels if old else []
    chosen = _changes(settings, old.model.config, utterances) if old else _chosen(settings)
    given_labels = labels_of(utterances)
    if old and is_bio(old_labels) != is_bio(given_labels) and not set(given_labels) <= set(old_labels):
        raise ValueError("The model and the data do not agree on whether their tags are BIO slots or plain tags.")
    scheme = LabelScheme(list(dict.fromkeys([*old_labels, *given_labels])))
    sources = model_class.sources_class(
        **{one.name: chosen.pop(one.name) for one in fields(model_class.sources_class) if one.name in chosen}
    )
    start = old.tokenizer if old else model_class.new_tokenizer(sources)

    has_kernel = settings.format_version > 1 and bool(intents_of(utterances))
    is_spelled = bool(has_kernel or chosen.get("character_size") or chosen.get("word_shapes"))
    words = learn_settings([list(map(plain_typography, row.tokens)) for row in utterances], scheme.labels, is_spelled)
    words = with_slot_edges(words, utterances) if settings.format_version > 1 else words
    if alignment:
        words, kept = with_kept_text(words, alignment.user_rows, schema, alignment.copied_labels())
    else:
        words, kept = with_kept_text(words, utterances, schema)
    before = schema_preprocessor(start.preprocessor)
    if old:
        words = merged_settings(start.word_settings, words)
        kept = kept.after(before)
    is_current, has_commands = settings.format_version > 2, chosen.get("commands", old and old.model.config.commands)
    if is_current and schema.typed:
        words = replace(words, splits_ranges=True)
    if has_commands:
        if not (scheme.has_spans and has_kernel):
            raise ValueError("--commands needs training data with intents, and with slots or no tags at all.")
        words = replace(words, known_punctuation=_PAUSES | (words.known_punctuation or set()))
    splitter = words.splitter(words.signs or "")
    split = [one.split_by(splitter) for one in utterances]
    sentences = [[splitter.unsigned(plain_typography(word)) for word in row.tokens] for row in split]
    if settings.training.slot_swap_probability:
        typed = typed_texts(schema, not is_current)
        swapped_in = (texts for label, texts in typed.items() if label in scheme.slot_names)
        sentences += [splitter.sentence(text).words for texts in swapped_in for text in texts]
    phrases = _phrases(schema, splitter) if has_commands else []
    hints = _hints(split, schema, scheme, is_current)
    if alignment:
        hints += [expected_hint(label) for label in (*scheme.slot_names, *map(previous_label, alignment.tools))]
        chosen |= {"tools": [tool.to_json() for tool in alignment.tools.values()], "num_choices": alignment.num_columns}
    start = resumed or start
    hints = list(dict.fromkeys([*schema_preprocessor(start.preprocessor).hints.names, *hints]))
    additions = replace(before, schema=schema, hints=Hints(hints), **kept._asdict())
    tokenizer = start.changed(sentences + phrases, words, additions)

    facts = {
        **chosen,
        **_facts(split, tokenizer, scheme, old, bool(has_commands)),
        "format_version": settings.format_version,
        "constants": {**(old.model.config.constants if old else {}), **(NEWLY_TRAINED if is_current else {})},
    }
    model = grown(old.model, tokenizer, facts) if old else model_class.new(sources, tokenizer, facts)
    values = {digest_of(one, span) for one in utterances for span in scored_units(one.tags, scheme.has_spans)}
    values |= _openings(split, tokenizer) if is_current else set()
    tags = [*(one.tags for one in split), *([OUTSIDE] * len(phrase) for phrase in phrases)]
    model.remember(tokenizer, [*(one.tokens for one in split), *phrases], tags)
    remember_values(model, values)
    return Trained(model, tokenizer)


def _phrases(schema: Schema, splitter: WordSplitter) -> list[list[str]]:
    """The words that made-up rows add."""
    books = Phrasebooks(schema.languages).by_language
    if lacking := [code for code, book in books.items() if not book.negated]:
        logger.warning(
            f"There are no phrases for the language {', '.join(map(repr, lacking))}. The model learns commands "
            "that are joined by punctuation, and no negation or correction but those in your rows."
        )
    return [splitter.sentence(text).words for book in books.values() for text in book.vocabulary()]


def _openings(utterances: Sequence[Utterance], tokenizer: SluTokenizer) -> set[int]:
    skips = tokenizer.preprocessor.words.skips
    return {
        opening_digest(label, " ".join(word for word in one.tokens[:start] if not skips(word)))
        for one in utterances
        for start, _, label in one.spans()[:1]
    }


def _chosen(settings: Settings) -> dict[str, Any]:
    values = vars(settings.model)
    return {name: values[name] for name in model_flags(values["model_type"]) if values[name] is not None}


def _changes(settings: Settings, config: SluConfig, utterances: Sequence[Utterance]) -> dict[str, Any]:
    """The caller's own flags, which must leave a trained model's shape as it is."""
    flags = model_flags(config.model_type)
    for name in sorted(settings.given.keys() & {"model_type", *flags}):
        is_adjustable = name in flags and flags[name].metadata.get("adjustable")
        if not is_adjustable and settings.given[name] != getattr(config, name, None):
            raise ValueError(f"--{name} cannot change in a trained model.")
    changes = {name: settings.given[name] for name in settings.given.keys() & flags}
    # The kernel's share follows the size of the data. A first kernel knows only the new data's intents.
    knows_all = config.num_intent_centres or set(config.intents) <= set(intents_of(utterances))
    share = settings.model.kernel_share
    return {**({"kernel_share": share} if share is not None and knows_all else {}), **changes}


def _hints(utterances: Sequence[Utterance], schema: Schema, scheme: LabelScheme, with_types: bool) -> list[str]:
    expected = {label for one in utterances for label in one.expected_slots}
    if unknown := sorted(expected.difference(scheme.slot_names)):
        logger.warning(
            f"These expected slots have no example, so they are not learned: {', '.join(map(repr, unknown))}"
        )
    hints = [*map(match_hint, schema.matching), *map(expected_hint, sorted(expected.difference(unknown)))]
    hints += [match_hint(type_entry(kind)) for kind in schema.labels_by_type if with_types]
    return hints if scheme.has_spans else []


def _facts(
    utterances: Sequence[Utterance],
    tokenizer: SluTokenizer,
    scheme: LabelScheme,
    old: Trained | None,
    has_commands: bool,
) -> dict[str, Any]:
    """The fields of the config that come from the data."""
    schema, hints = tokenizer.preprocessor.schema, tokenizer.preprocessor.hints.names
    labels = labels_of(utterances)
    if scheme.has_spans and (
        open_ended := scheme.slot_names if has_commands else [*schema.matching, *schema.typed]
    ):  # a value may be longer than any example
        labels += [
            OUTSIDE,
            *(f"{edge}-{name}" for name in open_ended if name in scheme.slot_names for edge in "BI"),
        ]
    labels = list(dict.fromkeys([*(old.model.config.labels if old else []), *sorted_labels(labels)]))
    intents = list(dict.fromkeys([*(old.model.config.intents if old else []), *intents_of(utterances, has_commands)]))
    slots = {intent: set(old.model.config.intent_slots.get(intent, ()) if old else ()) for intent in intents}
    for one in utterances:
        if has_commands and one.commands and one.slots is not None:
            for start, end, intent in one.commands:
                slots.get(intent or "", set()).update(slot.label for slot in one.slots if start <= slot.start < end)
        elif one.intent is not None:
            slots[one.intent].update((span.label for span in one.spans()) if scheme.has_spans else one.tags)
    return {
        "id2label": dict(enumerate(labels)),
        "intents": intents,
        "intent_slots": {intent: sorted(names) for intent, names in slots.items()},
        "hints": hints,
        "scripts": sorted(scripts_of(one.text for one in utterances).union(old.model.config.scripts if old else ())),
        "closed_hints": [match_hint(name) for name in schema.matching if schema.entries[name].closed],
        "patterned_slots": _patterned_slots(utterances, schema, scheme, old),
    }


def _patterned_slots(
    utterances: Sequence[Utterance], schema: Schema, scheme: LabelScheme, old: Trained | None
) -> list[str]:
    """A pattern may describe only a part of a label's values, as `\\d+` does of `5 kg`. These describe the whole."""
    names = {name for name, _ in schema.patterns if name in scheme.slot_names}
    if old:
        names -= set(old.model.scheme.slot_names).difference(old.model.config.patterned_slots)
    for one in utterances if names else ():
        if spans := {span for span in one.spans() if span.label in names}:
            names -= {span.label for span in spans.difference(schema.matches(one.sentence()))}
    return sorted(names)
