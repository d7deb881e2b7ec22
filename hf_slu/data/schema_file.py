"""A schema as a YAML or JSON file."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from hf_slu.data.parsing.yaml_nodes import rest_of_line, yaml_documents
from hf_slu.data.source import ReadOptions, Source
from hf_slu.values.entries import SchemaError

logger = logging.getLogger(__name__)
_NO_COMMENT = re.compile(r"\s*#[\d\\\[(?*+{.]")  # as in `room #5` and `order #\d+`
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@contextmanager
def schema_option(given: Any) -> Iterator[Any]:
    """What a path holds, or else the option as it is. A fault found in it meanwhile gains its file and line."""
    if not isinstance(given, str | os.PathLike):
        yield given
        return
    path = Path(given).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"The schema {path} is not a file.")
    documents = yaml_documents(source := Source(path, ReadOptions()))
    if len(documents) != 1:
        raise ValueError(f"{path}:1: a schema is one mapping from slot labels to their entries.")
    try:
        written = _plain(source, documents[0], ())
        for note in source.notes:
            logger.warning(note)
        yield written
    except SchemaError as error:
        raise ValueError(f"{path}:{_line(documents[0], error.keys)}: {error}") from error


def _plain(source: Source, node: yaml.Node, keys: tuple[str, ...]) -> Any:
    """Scalars stay text, so that `no`, `007` and `1.50` are values as they were written."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain(source, item, (*keys, "")) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        if keys[1:] == ("closed",):
            return _SWITCHES.get(node.value.lower(), node.value)
        return node.value if node.style else _unquoted(source, node, keys)
    mapping = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
            cause = f"the key {key.value!r} is repeated" if isinstance(key, yaml.ScalarNode) else "a key must be a text"
            raise ValueError(f"{source.path}:{key.start_mark.line + 1}: {cause}.")
        mapping[key.value] = _plain(source, value, (*keys, key.value))
    return mapping


def _unquoted(source: Source, node: yaml.ScalarNode, keys: tuple[str, ...]) -> str | None:
    text, rest = node.value, rest_of_line(source, node) if keys[1:2] in (("pattern",), ("values",)) else ""
    source.at(node.end_mark.line + 1)
    if _NO_COMMENT.match(rest):
        source.note_first("a # that goes on as a number or a pattern is read as text, though YAML would end it there")
        return str(text + rest).strip()
    if re.match(r"\s*#(?:\S|.*\\)", rest):
        source.note_first("YAML cuts an unquoted text at ` #`, and the rest is a comment; quote the text to keep it")
    if text not in ("", "~", "null"):
        return str(text)
    if text and keys[-1:] == ("",):
        raise ValueError(
            f'{source.path}:{source.line}: a list holds {text}, which is no text. Write "{text}", or remove it.'
        )
    return "" if keys[-1:] == ("",) else None


def _line(node: yaml.Node, keys: tuple[Any, ...]) -> int:
    place = node
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            pairs = (
                node.value[key : key + 1]
                if isinstance(key, int)
                else [one for one in node.value if one[0].value == key]
            )
            place, node = pairs[0] if pairs else (place, node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            place = node = node.value[key]
    return int(place.start_mark.line) + 1
