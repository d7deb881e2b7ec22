"""JSON with a list of texts for each intent, as `intents.json` has; and `[text, intent]` pairs, as CLINC150 has.

An intent with its texts is called a group here. These layouts are read:

    [{"tag": "greet", "patterns": ["hi"]}]      a list of groups, at the top or under a key such as "intents"
    {"greet": ["hi"]}                           a mapping of groups, likewise
    [["hi", "greet"]]                           pairs, at the top or under the names of splits
"""

import re
from collections.abc import Iterable, Mapping

from hf_slu.assistant.data.formats.markup import RASA_ANNOTATION, parse_rasa
from hf_slu.assistant.data.parsing.trees import JsonObject, JsonValue, Node, json_tree, json_value, objects_in
from hf_slu.assistant.data.records.field_names import (
    MARKUP_NAMES,
    RECORD_LISTS,
    SPLIT_NAMES,
    TAG_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    column_name,
)
from hf_slu.assistant.data.records.reading import holds_text, read_record
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.iob_tags import is_span_tag

# The keys of a group, in order of preference. They are compared in lower case and without separators.
_NAME_KEYS = ("tag", "intent", "intentname", "name", "label", "tags", "category", "class", "title", "id")
_EXAMPLES_KEYS = (
    *("patterns", "pattern", "examples", "utterances", "trainingphrases", "phrases", "samples", "sentences"),
    *("questions", "queries", "inputs", "input", "texts", "text", "keywords"),
)
_UNMISTAKABLE_KEYS = ("tag", "intent", "patterns", "utterances")
_DATA_FILE_NAME = re.compile(r"intent|train|valid|dev|test", re.IGNORECASE)
_OBJECTS_TRIED = 20  # of a list, since the first few intents may have no examples


def is_intent_lists(source: Source) -> bool:
    document = json_value(source)
    # Many files hold names with lists of texts. So in a folder, the file's name or its keys must show that it is data.
    is_named_as_data = not source.is_in_folder or _DATA_FILE_NAME.search(source.path.stem) is not None
    if not isinstance(document, dict):
        return _is_list_of_groups(document, is_named_as_data) or (is_named_as_data and _is_pairs(document))
    if _holds_records(source, document):
        return False
    if _splits_of_pairs(document):
        return True
    key = _key_of_groups(document)
    if key:
        return key.lower() == "intents" or _is_list_of_groups(document[key], is_named_as_data)
    has_fields_of_record = not document.keys().isdisjoint(TOKEN_NAMES + TEXT_NAMES + TAG_NAMES)
    return is_named_as_data and _is_mapping_of_groups(document) and not has_fields_of_record


def read_intent_lists(source: Source) -> None:
    top = json_tree(source)
    document = json_value(source)
    if _is_pairs(document):
        _read_pairs(top, split=None)
    elif isinstance(document, dict):
        _read_object(top, document)
    else:
        _read_groups(top)


def _read_object(top: Node, document: JsonObject) -> None:
    splits = _splits_of_pairs(document)
    if splits:
        for key in splits:
            _read_pairs(top[key], SPLIT_NAMES[key])
        top.note_unused(*(key for key in document if key not in splits))
        return
    groups_key = _key_of_groups(document)
    if groups_key:
        _read_groups(top[groups_key])
        top.note_unused(*(key for key in document if key != groups_key))
    else:
        _read_groups(top)


def _read_pairs(pairs: Node, split: str | None) -> None:
    for pair in pairs:
        with pair.reading():
            texts = pair.texts()
            if len(texts) != 2:
                raise InvalidUtteranceError("expected a text and its intent")
            text, intent = texts
            pair.source.add_spans(text, [], intent, split)


def _read_groups(groups: Node) -> None:
    if isinstance(groups.value, dict):
        for key, group in groups.fields().items():
            _read_group(group, key)
    else:
        for group in groups:
            _read_group(group, key=None)


def _read_group(group: Node, key: str | None) -> None:
    with group.reading():
        intent, examples = _intent_and_examples(group, key)
        for example in examples.each():
            with example.reading():
                _read_example(example, intent)
        if not examples:
            group.source.note_empty(intent)


def _read_example(example: Node, intent: str) -> None:
    source = example.source
    if isinstance(example.value, dict):
        read_record(source, {**example.plain(), "intent": intent})
    elif not example.text.strip():
        source.note_first("empty examples are not used")
    elif RASA_ANNOTATION.search(example.text):
        text, slots = parse_rasa(source, example.text)
        source.add_spans(text, slots, intent)
    else:  # other brackets are text, as in `a[1: 3]`
        source.add_spans(example.text, [], intent)


def _intent_and_examples(group: Node, key: str | None) -> tuple[str, Node]:
    """A group in a mapping is named by its `key`, and a group in a list by one of its own fields."""
    if key is not None and not isinstance(group.value, dict):
        return key, group
    fields = group.fields()
    name_key = _find_key(fields, _NAME_KEYS) if key is None else None
    examples_key = _find_key(fields, _EXAMPLES_KEYS)
    intent = key if name_key is None else fields[name_key].plain()
    if isinstance(intent, list) and len(intent) == 1:
        intent = intent[0]
    if not isinstance(intent, str | int) or not str(intent).strip():
        raise InvalidUtteranceError('the intent has no name, under "tag", "intent" or "name"')
    group.note_unused(*(field for field in fields if field not in (name_key, examples_key)))
    return str(intent), group[examples_key or "patterns"]


def _find_key(keys: Iterable[str], wanted: tuple[str, ...]) -> str | None:
    """Return the first of the wanted keys that is there, as the file spells it."""
    spellings = {re.sub(r"[\W_]", "", key.lower()): key for key in keys}
    return next((spellings[name] for name in wanted if name in spellings), None)


def _holds_records(source: Source, document: JsonObject) -> bool:
    """Whether the document is one utterance or has a list of them, which the format `json` reads."""
    if any(isinstance(document.get(key), str) for key in TEXT_NAMES):
        return True
    for key in RECORD_LISTS:
        objects = objects_in(document.get(key))
        if objects and holds_text(source, objects[0]) and not _is_group(objects[0]):
            return True
    return False


def _splits_of_pairs(document: JsonObject) -> list[str]:
    return [key for key, value in document.items() if key in SPLIT_NAMES and _is_pairs(value)]


def _key_of_groups(document: JsonObject) -> str | None:
    for key, value in document.items():
        is_named_intents = key.lower() == "intents"
        if any(_is_group(item, may_hold_records=is_named_intents) for item in objects_in(value)[:_OBJECTS_TRIED]):
            return key
        if is_named_intents and _is_mapping_of_groups(value):
            return key
    return None


def _is_list_of_groups(value: JsonValue, is_named_as_data: bool) -> bool:
    groups = (item for item in objects_in(value)[:_OBJECTS_TRIED] if _is_group(item))
    return any(is_named_as_data or _find_key(group, _UNMISTAKABLE_KEYS) for group in groups)


def _is_group(item: JsonObject, may_hold_records: bool = False) -> bool:
    """Whether an object is an intent with its texts, rather than one utterance with its words."""
    examples_key = _find_key(item, _EXAMPLES_KEYS)
    if examples_key is None or _find_key(item, _NAME_KEYS) is None:
        return False
    if examples_key != "patterns" and _looks_like_one_utterance(item):
        return False
    examples = item[examples_key]
    return _first_text(examples) is not None or (may_hold_records and bool(examples))


def _looks_like_one_utterance(item: Mapping[str, JsonValue]) -> bool:
    fields = {column_name(name): value for name, value in item.items()}
    has_text = any(isinstance(fields.get(name), str) for name in TEXT_NAMES + MARKUP_NAMES)
    has_words = not fields.keys().isdisjoint(TOKEN_NAMES)
    has_span_tags = any(is_span_tag(_first_text(fields.get(name)) or "") for name in TAG_NAMES)
    return has_text or has_words or has_span_tags


def _is_mapping_of_groups(value: JsonValue) -> bool:
    """Whether a value maps each intent to its texts, or to an object that holds them."""
    if not isinstance(value, dict):
        return False
    example_lists = [_examples_of(group) for group in value.values()]
    if not all(isinstance(examples, list) for examples in example_lists):
        return False
    return any(_first_text(examples) is not None for examples in example_lists)


def _examples_of(group: JsonValue) -> JsonValue:
    if not isinstance(group, dict):
        return group
    return group.get(_find_key(group, _EXAMPLES_KEYS) or "", [])


def _first_text(value: JsonValue) -> str | None:
    """Return the first item of a list of texts, or None for any other value."""
    if isinstance(value, list) and value and isinstance(value[0], str):
        return value[0]
    return None


def _is_pairs(value: JsonValue) -> bool:
    match value:
        case [[str(), str()], *_]:
            return True
    return False
