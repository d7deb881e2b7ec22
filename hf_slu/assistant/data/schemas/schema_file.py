"""Reading a schema from a YAML or JSON file."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from hf_slu.assistant.data.parsing.trees import JsonObject, JsonValue
from hf_slu.assistant.data.parsing.yaml_nodes import rest_of_line, yaml_documents
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.values.entries import SchemaError

logger = logging.getLogger(__name__)
_HASH_THAT_IS_TEXT = re.compile(r"\s*#[\d\\\[(?*+{.]")  # as in `room #5` and `order #\d+`
_HASH_THAT_MAY_BE_TEXT = re.compile(r"\s*#(?:\S|.*\\)")  # with no space after it, or with a backslash later on
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null")
_LIST_ITEM = ""  # in a path of keys, this marks a step into a list


@contextmanager
def schema_option(option: object) -> Iterator[Any]:
    """Yield the schema that an option gives: what its file holds if it is a path, or else the option itself.

    A `SchemaError` that is raised inside the `with` block becomes a `ValueError` that names the file and the line.
    """
    if not isinstance(option, str | os.PathLike):
        yield option
        return
    path = Path(option).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"The schema {path} is not a file.")
    source = Source(path, ReadOptions())
    documents = yaml_documents(source)
    if len(documents) != 1:
        raise ValueError(f"{path}:1: a schema is one mapping from slot labels to their entries.")
    written = _plain_value(source, documents[0], keys=())
    for note in source.notes:
        logger.warning(note)
    try:
        yield written
    except SchemaError as error:
        raise ValueError(f"{path}:{_line_of(documents[0], error.keys)}: {error}") from error


def _plain_value(source: Source, node: yaml.Node, keys: tuple[str, ...]) -> JsonValue:
    """Convert a node. Scalars stay text, so that `no`, `007` and `1.50` are values as they were written.

    `keys` lead from the top to the node: a slot label, then a key of its entry such as `values`, and so on.
    """
    if isinstance(node, yaml.SequenceNode):
        return [_plain_value(source, item, (*keys, _LIST_ITEM)) for item in node.value]
    if not isinstance(node, yaml.ScalarNode):
        return _mapping(source, node, keys)
    if keys[1:] == ("closed",):
        return _BOOLEANS.get(node.value.lower(), node.value)
    is_quoted = bool(node.style)
    return node.value if is_quoted else _unquoted_scalar(source, node, keys)


def _mapping(source: Source, node: yaml.Node, keys: tuple[str, ...]) -> JsonObject:
    mapping: JsonObject = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"{source.path}:{line}: a key must be a text.")
        if key.value in mapping:
            raise ValueError(f"{source.path}:{line}: the key {key.value!r} is repeated.")
        mapping[key.value] = _plain_value(source, value, (*keys, key.value))
    return mapping


def _unquoted_scalar(source: Source, node: yaml.ScalarNode, keys: tuple[str, ...]) -> str | None:
    text = str(node.value)
    source.at(node.end_mark.line + 1)
    if len(keys) > 1 and keys[1] in ("pattern", "values"):
        comment = rest_of_line(source, node)
        if _HASH_THAT_IS_TEXT.match(comment):
            source.note_first(
                "a # that goes on as a number or a pattern is read as text, though YAML would end it there"
            )
            return (text + comment).strip()
        if _HASH_THAT_MAY_BE_TEXT.match(comment):
            source.note_first(
                "YAML cuts an unquoted text at ` #`, and the rest is a comment; quote the text to keep it"
            )
    if text not in _NULLS:
        return text
    is_list_item = bool(keys) and keys[-1] == _LIST_ITEM
    if not is_list_item:
        return None
    if text:
        raise ValueError(
            f'{source.path}:{source.line}: a list holds {text}, which is no text. Write "{text}", or remove it.'
        )
    return ""


def _line_of(document: yaml.Node, keys: Iterable[object]) -> int:
    """Follow keys and indices down from the top, and return the line of the last one that is found."""
    node = document
    line = document.start_mark.line
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            for index, (key_node, value_node) in enumerate(node.value):
                if key in (index, key_node.value):
                    node = value_node
                    line = key_node.start_mark.line
                    break
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
            line = node.start_mark.line
    return int(line) + 1
