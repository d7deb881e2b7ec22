"""JSON with a list of texts for each intent, as `intents.json` has; and `[text, intent]` pairs, as CLINC150 has."""

import re
from typing import Any

from hf_slu.data.formats.markup import RASA, parse_rasa
from hf_slu.data.formats.records import (
    MARKUP_NAMES,
    RECORD_LISTS,
    SPLIT_NAMES,
    TAG_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    column_name,
    holds_text,
    read_record,
)
from hf_slu.data.parsing.iob_tags import is_span_tag
from hf_slu.data.parsing.trees import Node, json_tree, json_value, objects_in
from hf_slu.data.source import InvalidUtteranceError, Source

_NAMES = ("tag", "intent", "intentname", "name", "label", "tags", "category", "class", "title", "id")
_EXAMPLES = (
    *("patterns", "pattern", "examples", "utterances", "trainingphrases", "phrases", "samples", "sentences"),
    *("questions", "queries", "inputs", "input", "texts", "text", "keywords"),
)


def is_intent_lists(source: Source) -> bool:
    document = json_value(source)
    # Many files hold names with lists of texts, so in a folder the usual keys, or the file's name, must agree.
    is_named = not source.is_in_folder or re.search(r"(?i)intent|train|valid|dev|test", source.path.stem) is not None
    if not isinstance(document, dict):
        return _has_groups(document, is_named) or (is_named and _is_pairs(document))
    if any(isinstance(document.get(key), str) for key in TEXT_NAMES):
        return False
    records = (one for key in RECORD_LISTS for one in objects_in(document.get(key))[:1])
    if any(holds_text(source, one) and not _is_group(one) for one in records):
        return False
    if any(_is_pairs(value) for key, value in document.items() if key in SPLIT_NAMES):
        return True
    if section := _section(document):
        return section.lower() == "intents" or _has_groups(document[section], is_named)
    return is_named and _is_mapping(document) and document.keys().isdisjoint(TOKEN_NAMES + TEXT_NAMES + TAG_NAMES)


def read_intent_lists(source: Source) -> None:
    top, document = json_tree(source), json_value(source)
    if _is_pairs(document):
        return _read_pairs(top, None)
    if not isinstance(document, dict):
        return _read_groups(top)
    if used := [key for key in document if key in SPLIT_NAMES and _is_pairs(document[key])]:
        for key in used:
            _read_pairs(top[key], SPLIT_NAMES[key])
    elif section := _section(document):
        used = [section]
        _read_groups(top[section])
    else:
        return _read_groups(top)
    return top.note_unused(*(key for key in document if key not in used))


def _read_pairs(pairs: Node, split: str | None) -> None:
    for pair in pairs:
        with pair.reading():
            if len(texts := pair.texts()) != 2:
                raise InvalidUtteranceError("expected a text and its intent")
            pair.source.add_spans(texts[0], [], texts[1], split)


def _read_groups(groups: Node) -> None:
    source = groups.source
    named = groups.fields().items() if isinstance(groups.value, dict) else ((None, group) for group in groups)
    for key, group in named:
        with group.reading():
            intent, examples = _name_and_examples(key, group)
            for example in examples.each():
                with example.reading():
                    if isinstance(example.value, dict):
                        read_record(source, {**example.plain(), "intent": intent})
                    elif example.text.strip():
                        text = example.text  # other brackets are text, as in `a[1: 3]`
                        source.add_spans(*(parse_rasa(source, text) if RASA.search(text) else (text, [])), intent)
                    else:
                        source.note_first("empty examples are not used")
            if not examples:
                source.note_empty(intent)


def _name_and_examples(key: str | None, group: Node) -> tuple[str, Node]:
    if key is not None and not isinstance(group.value, dict):
        return key, group
    fields = group.fields()
    name, examples = _find(fields, _NAMES) if key is None else None, _find(fields, _EXAMPLES)
    intent = key if name is None else fields[name].plain()
    if isinstance(intent, list) and len(intent) == 1:
        (intent,) = intent
    if not isinstance(intent, str | int) or not str(intent).strip():
        raise InvalidUtteranceError('the intent has no name, under "tag", "intent" or "name"')
    group.note_unused(*(field for field in fields if field not in (name, examples)))
    return str(intent), group[examples or "patterns"]


def _find(fields: dict[str, Any], names: tuple[str, ...]) -> str | None:
    spelled = {re.sub(r"[\W_]", "", key.lower()): key for key in fields}
    return next((spelled[name] for name in names if name in spelled), None)


def _section(document: dict[str, Any]) -> str | None:
    """The key that holds the intents."""
    for key, value in document.items():
        is_intents = key.lower() == "intents"
        if any(_is_group(one, is_intents) for one in objects_in(value)[:20]) or (is_intents and _is_mapping(value)):
            return key
    return None


def _has_groups(value: Any, has_any_keys: bool) -> bool:
    groups = filter(_is_group, objects_in(value)[:20])
    return any(has_any_keys or _find(group, ("tag", "intent", "patterns", "utterances")) for group in groups)


def _is_group(group: dict[str, Any], may_hold_records: bool = False) -> bool:
    """An intent with its texts, as against one utterance with its words."""
    fields, key = {column_name(name): value for name, value in group.items()}, _find(group, _EXAMPLES)
    if key is None or _find(group, _NAMES) is None:
        return False
    has_text = any(isinstance(fields.get(name), str) for name in TEXT_NAMES + MARKUP_NAMES)
    has_tags = any(_is_texts(fields.get(name)) and is_span_tag(fields[name][0]) for name in TAG_NAMES)
    if key != "patterns" and (has_text or has_tags or not fields.keys().isdisjoint(TOKEN_NAMES)):
        return False
    return _is_texts(group[key]) or (may_hold_records and bool(group[key]))


def _is_mapping(value: Any) -> bool:
    """From each intent to its texts, or to an object that holds them."""
    groups = list(value.values()) if isinstance(value, dict) else []
    lists = [group.get(_find(group, _EXAMPLES) or "", []) if isinstance(group, dict) else group for group in groups]
    return any(map(_is_texts, lists)) and all(isinstance(one, list) for one in lists)


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _is_pairs(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, list) and [type(item) for item in first] == [str, str]
