"""A schema as a YAML or JSON file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from hf_slu.data.parsing.yaml_nodes import yaml_documents
from hf_slu.data.source import ReadOptions, Source
from hf_slu.values.entries import SchemaError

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
    documents = yaml_documents(Source(path, ReadOptions()))
    if len(documents) != 1:
        raise ValueError(f"{path}:1: a schema is one mapping from slot labels to their entries.")
    try:
        yield _plain(path, documents[0], ())
    except SchemaError as error:
        raise ValueError(f"{path}:{_line(documents[0], error.keys)}: {error}") from error


def _plain(path: Path, node: yaml.Node, keys: tuple[str, ...]) -> Any:
    """Scalars stay text, so that `no`, `007` and `1.50` are values as they were written."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain(path, item, (*keys, "")) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        if keys[1:] == ("closed",):
            return _SWITCHES.get(node.value.lower(), node.value)
        return None if not node.style and node.value in ("", "~", "null") and keys[-1:] != ("",) else node.value
    mapping = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
            cause = f"the key {key.value!r} is repeated" if isinstance(key, yaml.ScalarNode) else "a key must be a text"
            raise ValueError(f"{path}:{key.start_mark.line + 1}: {cause}.")
        mapping[key.value] = _plain(path, value, (*keys, key.value))
    return mapping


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
