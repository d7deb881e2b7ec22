"""A record's spans: `[start, end, label]`, or objects as doccano, Prodigy, Label Studio and Rasa write them."""

import json
import math
from collections.abc import Mapping, Sequence

from hf_slu.assistant.data.formats.markup import SEVERAL_ENTITIES, rasa_label
from hf_slu.assistant.data.parsing.cells import excerpt, whole_number
from hf_slu.assistant.data.parsing.offsets import Marked, placed
from hf_slu.assistant.data.records.field_names import Fields
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import CorpusFile, InvalidUtteranceError
from hf_slu.core.data.utterance import Slot, Utterance


def read_spans(source: Source, text: str, items: list[object]) -> list[Slot]:
    """Return the slots that a list of spans marks in a text, with their offsets in characters."""
    spans = [span for item in _first_entity_of_each_span(source, items) for span in _parse_span(source, item)]
    return placed(source, text, spans)


def slots_beside_tags(source: Source, utterance: Utterance, items: object) -> list[Slot] | None:
    """`convert` and `load_corpus` write spans beside the tags. They count if the words and tags were made from them."""
    if not isinstance(items, list):
        return None
    try:
        slots = [span.slot for item in items for span in _parse_span(source, item)]
        from_spans = CorpusFile(source.path).add_spans(utterance.text, slots)
    except InvalidUtteranceError:
        return None
    if from_spans.tokens == utterance.tokens and from_spans.tags == utterance.tags:
        return from_spans.slots
    return None


def fields_with_spans(fields: Fields) -> tuple[str, ...]:
    """Name the fields that hold labelled spans. In Label Studio's short export, the user chooses their names."""
    return tuple(name for name, value in fields.items() if isinstance(value, list) and value and _is_span(value[0]))


def _is_span(item: object) -> bool:
    if not isinstance(item, Mapping):
        return False
    has_start = "start" in item or "start_offset" in item
    return has_start and any(key in item for key in ("label", "labels", "entity"))


def _first_entity_of_each_span(source: Source, items: list[object]) -> Sequence[object]:
    """Rasa allows one span to have several entities."""
    entities = [item for item in items if isinstance(item, Mapping) and "entity" in item]
    if len(entities) < len(items):
        return items
    first_by_edges: dict[str, object] = {}
    for entity in entities:
        start, end = _edges(entity)
        first = first_by_edges.setdefault(f"{start} {end}", entity)  # as text, since a faulty edge may be a list
        if first != entity:
            source.note_first(SEVERAL_ENTITIES)
    return list(first_by_edges.values())


def _edges(span: Mapping[str, object]) -> tuple[object, object]:
    return span.get("start", span.get("start_offset")), span.get("end", span.get("end_offset"))


def _parse_span(source: Source, item: object) -> list[Marked]:
    """Return a slot for each of the span's labels."""
    if isinstance(item, list | tuple) and len(item) == 3:
        span: Mapping[str, object] = dict(zip(("start", "end", "label"), item, strict=True))
    else:
        span = item if isinstance(item, Mapping) else {}
    start, end = map(whole_number, _edges(span))
    labels = span.get("labels") or [_single_label(source, span)]
    value = _value(span)
    if start is None or end is None or not isinstance(labels, list) or any(type(label) is not str for label in labels):
        raise InvalidUtteranceError(f"a span needs a whole-number start and end, and a label; got {excerpt(item)}")
    stated_text = span.get("text")
    if not isinstance(stated_text, str):
        stated_text = None
    return [Marked(Slot(start, end, label, value), stated_text) for label in labels]


def _single_label(source: Source, span: Mapping[str, object]) -> object:
    if "entity" in span:
        return rasa_label(source, span)
    return span.get("label", span.get("type"))


def _value(span: Mapping[str, object]) -> object:
    value = span.get("value")
    value_json = span.get("value_json")
    if value_json:
        try:
            value = json.loads(value_json if isinstance(value_json, str) else "")
        except (ValueError, RecursionError) as error:
            raise InvalidUtteranceError("a slot's value_json is not JSON") from error
    is_empty_cell = isinstance(value, float) and math.isnan(value)  # as a data frame has it
    return None if is_empty_cell else value
