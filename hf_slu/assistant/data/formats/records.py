"""One utterance as a mapping: a JSON object, or a row of a table or dataset. Its fields say how it is labelled."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hf_slu.assistant.data.formats.annotation_tools import categories, drop_model_words, label_studio_labels, list_spans
from hf_slu.assistant.data.formats.chats import CHAT_NAMES, chat_messages, chat_records, take_system_prompt
from hf_slu.assistant.data.formats.markup import SEVERAL_ENTITIES, parse_markup, rasa_label
from hf_slu.assistant.data.formats.requests import apply_request, take_request
from hf_slu.assistant.data.parsing.cells import as_list
from hf_slu.assistant.data.parsing.offsets import Marked, placed
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError, words_of
from hf_slu.core.data.iob_tags import is_span_tag
from hf_slu.core.data.utterance import Slot, Utterance

TOKEN_NAMES = ("tokens", "words", "token", "word", "form", "seq.in", "seq_in")
TEXT_NAMES = ("text", "utterance", "utt", "sentence", "query", "example", "data", "content")
MARKUP_NAMES = ("annot_utt", "sentence_annotation", "annotation", "annotated", "annotated_text", "annotated_utterance")
_WORD_TAG_NAMES = (
    *("tags", "tag", "ner_tags", "ner_tag", "slot_tags", "slot_labels", "slot_label"),
    *("bio", "iob", "bio_tags", "seq.out", "seq_out", "semtag"),
)
TAG_NAMES = (*_WORD_TAG_NAMES, "ner", "spans", "entities", "ents", "slots", "slot", "entity", "labels", "label")
INTENT_NAMES = ("intent", "intent_label", "intent_name", "intents", "cats")
CATEGORY_NAMES = ("category", "class")  # the intent of a text that has no other label
RECORD_LISTS = ("common_examples", "examples", "annotations", "data", "utterances", "sentences")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "validate", "val", "dev", "devel", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_TAGS_WITH_COMMAS = re.compile(r"(?:O|[BI]-[^ ,]+)(?:, ?(?:O|[BI]-[^ ,]+))+")


def column_name(name: object) -> str:
    return "_".join(str(name).lower().replace("-", " ").split())


def holds_text(source: Source, record: object) -> bool:
    """Whether a record is meant as an utterance, however faulty."""
    if not isinstance(record, Mapping):
        return False
    if source.options.text_column or source.options.tokens_column:
        return True
    fields = {column_name(key): value for key, value in record.items()}
    if isinstance(fields.get("data"), Mapping | list):
        return isinstance(fields["data"], Mapping) and not fields.keys().isdisjoint(("annotations", "completions"))
    names = TEXT_NAMES + MARKUP_NAMES + (() if fields.keys().isdisjoint(TAG_NAMES + INTENT_NAMES) else TOKEN_NAMES)
    return any(isinstance(fields.get(name), str | list) for name in names) or bool(chat_messages(fields))


def read_record(source: Source, record: object) -> None:
    if not isinstance(record, Mapping):
        raise InvalidUtteranceError(f"expected an object; got {type(record).__name__}")
    fields = {column_name(key): value for key, value in record.items()}
    if fields.pop("answer", "accept") in ("reject", "ignore"):
        source.note("examples that were rejected or ignored in Prodigy are not used")
        return
    options = source.options
    columns = (options.text_column, options.tokens_column, options.tags_column, options.intent_column)
    chosen = {column_name(name) for name in columns if name}
    if not chosen and not any(map(fields.get, TEXT_NAMES + TOKEN_NAMES)) and (messages := chat_messages(fields)):
        shared = {name: value for name, value in fields.items() if name not in CHAT_NAMES}
        shared["system"] = take_system_prompt(shared, messages)
        for turn in chat_records(source, messages):
            read_record(source, shared | turn)
        return
    if isinstance(fields.get("data"), Mapping):
        fields = _flatten_label_studio(source, fields)
    if options.tags_column is None and options.tokens_column is None and "words" in fields:
        drop_model_words(source, fields)
    list_spans(source, fields)
    expected = as_list(fields.pop("expected_slots", None)) or []
    expected = expected.replace(",", " ").split() if isinstance(expected, str) else expected
    if not isinstance(expected, list) or not all(isinstance(label, str) for label in expected):
        raise InvalidUtteranceError("expected_slots must be a list of slot labels")
    request = take_request(fields, chosen)
    system_prompt = take_system_prompt(fields) if "calls" in request else None
    if isinstance(listed := as_list(fields.get("intents")), list):
        fields["intents"] = listed
    utterance = _read_fields(source, fields, has_markup="calls" not in request)
    utterance.expected_slots = tuple(expected)
    utterance.system = system_prompt
    if isinstance(listed, list) and "#".join(map(str, listed)).strip() == (utterance.intent or ""):
        utterance.intents = tuple(str(name).strip() for name in listed if name)
    if utterance.intents is not None or listed is None:
        fields.pop("intents", None)
    try:
        apply_request(source, utterance, request)
    except InvalidUtteranceError:
        source.entries.pop()
        raise
    for name in fields:
        source.note(f"the field {name!r} is not used")


def _read_fields(source: Source, fields: dict[str, Any], has_markup: bool) -> Utterance:
    """Add the utterance, removing from `fields` each one that it uses."""
    options = source.options

    def take(chosen: str | None, names: tuple[str, ...]) -> Any:
        if chosen is not None and column_name(chosen) not in fields:
            raise ValueError(f"{source.path}:{source.line}: no column {chosen!r}. There are: {', '.join(fields)}.")
        present = [name for name in ((column_name(chosen),) if chosen else names) if name in fields]
        filled = [name for name in present if fields[name] not in (None, "", [])]
        return fields.pop((filled or present)[0]) if present else None

    partition = take(None, ("partition", "split"))
    split = SPLIT_NAMES.get(str(partition).lower())
    if split is None and partition not in (None, ""):
        source.note(f"the partition {partition!r} is read as training data")
    intent = take(options.intent_column, INTENT_NAMES)
    tokens, text = as_list(take(options.tokens_column, TOKEN_NAMES)), take(options.text_column, TEXT_NAMES)
    marked = None if options.tags_column else take(None, MARKUP_NAMES)
    if marked and isinstance(marked, str):
        return source.add_spans(*parse_markup(source, marked), _intent(source, intent), split)
    if text is not None and not isinstance(text, str):
        raise InvalidUtteranceError(f"the text must be a string; got {type(text).__name__}")

    if intent is None and options.tags_column is None and tokens is None and _is_intent(fields, text):
        intent = as_list(fields.pop("label"))
    needs_tags = options.tags_column is None and not fields.keys().isdisjoint(_WORD_TAG_NAMES)
    labels = as_list(take(options.tags_column, TAG_NAMES + _span_fields(fields)))
    if intent is None and isinstance(fields.get("label"), str | int):
        intent = fields.pop("label")
    if intent is None and labels is None and tokens is None:
        intent = take(None, tuple(name for name in CATEGORY_NAMES if isinstance(fields.get(name), str | int)))
    intent = _intent(source, intent)

    if isinstance(labels, str) and "[" in labels:
        return source.add_spans(*parse_markup(source, labels), intent, split)
    items = _tags_or_spans(source, labels)
    by_word = all(isinstance(item, str) for item in items) if items else needs_tags or (text is None and tokens)
    if by_word:
        utterance = source.add_words(_tokens(tokens, text), items, intent, text, split)
        utterance.slots = _slots_behind(source, utterance, fields.pop("slots", None))
        return utterance
    if text is None:
        raise InvalidUtteranceError(f"no text or tokens among the fields {', '.join(fields)}; use --text_column")
    if labels in (None, "") and has_markup:
        return source.add_spans(*parse_markup(source, text), intent, split)
    spans = [span for item in _first_entities(source, items) for span in _spans(source, item)]
    return source.add_spans(text, placed(source, text, spans), intent, split)


def _first_entities(source: Source, items: list[Any]) -> list[Any]:
    """Rasa allows one span several entities."""
    if len(items) < 2 or not all(isinstance(item, Mapping) and "entity" in item for item in items):
        return items
    firsts: dict[str, Any] = {}
    for item in items:
        edges = f"{item.get('start', item.get('start_offset'))} {item.get('end', item.get('end_offset'))}"
        if firsts.setdefault(edges, item) != item:
            source.note_first(SEVERAL_ENTITIES)
    return list(firsts.values())


def _slots_behind(source: Source, utterance: Utterance, items: Any) -> list[Slot] | None:
    """`convert` and `load_corpus` write spans beside the tags. The text is raw if its words were made from them."""
    if isinstance(items, list):
        with suppress(InvalidUtteranceError):
            slots = [span.slot for item in items for span in _spans(source, item)]
            raw = Source(source.path, source.options).add_spans(utterance.text, slots)
            return raw.slots if (raw.tokens, raw.tags) == (utterance.tokens, utterance.tags) else None
    return None


def _tags_or_spans(source: Source, labels: Any) -> list[Any]:
    if isinstance(labels, str):
        return words_of(labels.replace(",", " ") if _TAGS_WITH_COMMAS.fullmatch(labels) else labels)
    if not isinstance(labels, list | None):
        raise InvalidUtteranceError(f"expected a list of tags or spans; got {type(labels).__name__}")
    if any(isinstance(item, int) for item in labels or ()):
        raise ValueError(f"{source.path}:{source.line}: the tags are numbers, and the file does not hold their names.")
    if None in (labels or ()):
        raise InvalidUtteranceError("a tag is missing")
    return labels or []


def _is_intent(fields: Mapping[str, Any], text: str | None) -> bool:
    """A text's `label` is its intent, unless it holds spans, span tags or marked text."""
    label = as_list(fields.get("label"))
    names = (
        label.replace(",", " ").split() if isinstance(label, str) else [str(label)] if isinstance(label, int) else label
    )
    if text is None or not names or not isinstance(names, list):
        return False
    return all(isinstance(name, str) and not is_span_tag(name) and "[" not in name for name in names)


def _span_fields(fields: Mapping[str, Any]) -> tuple[str, ...]:
    """Fields that hold labelled spans under a name of the user's own, as Label Studio's short export has them."""
    firsts = {name: value[0] for name, value in fields.items() if isinstance(value, list) and value}
    return tuple(
        name
        for name, item in firsts.items()
        if isinstance(item, Mapping)
        and item.keys() & {"start", "start_offset"}
        and item.keys() & {"label", "labels", "entity"}
    )


def _intent(source: Source, value: Any) -> str | None:
    if isinstance(value, Mapping):
        named = [value[key] for key in ("name", "label") if key in value and not isinstance(value[key], int | float)]
        value = named[0] if named else categories(source, value)
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return "#".join(value)
    if value is not None and not isinstance(value, str | int):
        raise InvalidUtteranceError(f"the intent must be a name; got {type(value).__name__}")
    return None if value is None else str(value)


def _tokens(tokens: Any, text: str | None) -> list[str]:
    if tokens is None or isinstance(tokens, str):
        return words_of(tokens or text or "")
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise InvalidUtteranceError("the tokens must be a list of strings")
    return tokens


def _spans(source: Source, item: Any) -> list[Marked]:
    """`[start, end, label]`, or an object as doccano, Prodigy, Label Studio or Rasa write it."""
    shown = value = None
    if isinstance(item, Mapping):
        start, end = item.get("start", item.get("start_offset")), item.get("end", item.get("end_offset"))
        labels = item.get("labels") or [
            rasa_label(source, item) if "entity" in item else item.get("label", item.get("type"))
        ]
        shown, value = item.get("text"), _value(item)
    elif isinstance(item, list | tuple) and len(item) == 3:
        start, end, labels = item[0], item[1], [item[2]]
    else:
        start = end = labels = None
    start, end = (int(at) if isinstance(at, float) and at.is_integer() else at for at in (start, end))
    if type(start) is not int or type(end) is not int or not isinstance(labels, list) or {*map(type, labels)} != {str}:
        raise InvalidUtteranceError(f"a span needs a whole-number start and end, and a label; got {str(item)[:80]}")
    return [Marked(Slot(start, end, label, value), shown if isinstance(shown, str) else None) for label in labels]


def _value(item: Mapping[str, Any]) -> Any:
    try:
        value = json.loads(item["value_json"]) if item.get("value_json") else item.get("value")
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidUtteranceError("a slot's value_json is not JSON") from error
    return None if value != value else value  # NaN is a data frame's empty cell


def _flatten_label_studio(source: Source, task: dict[str, Any]) -> dict[str, Any]:
    fields = {column_name(key): value for key, value in task["data"].items()}
    if len(fields) == 1:
        fields = {source.options.text_column or "text": next(iter(fields.values()))}
    return {**fields, **label_studio_labels(source, task)}
