"""JSON or YAML as nodes that know their line, and say so when they lack the shape that a reader expects.

A reader of JSON recognises its format from plain values (`json_value`, `json_object`), which are quick to parse. It
then reads from `json_tree`, so that each problem has a line number.
"""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import yaml

from hf_slu.assistant.data.parsing.yaml_nodes import MAX_DEPTH, whole_scalar, yaml_documents
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError

JsonValue: TypeAlias = "dict[str, JsonValue] | list[JsonValue] | str | int | float | bool | None"
JsonObject: TypeAlias = dict[str, JsonValue]

TOO_DEEP = "the JSON is nested more deeply than any corpus, by hundreds of levels"
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{])')
# A string, with a colon if it is a key; a bracket; or a number, `true`, `false` or `null`.
_JSON_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*+:)?|[\[\]{}]|[^\s,\[\]{}]++')
_Expected = TypeVar("_Expected")


@dataclass(slots=True)
class Node:
    """A value in a JSON or YAML document, with the line that it starts on.

    Asking for a shape that the value lacks raises `InvalidUtteranceError`. A missing or null value counts as an empty
    object, an empty list and false, so `node["a"]["b"]` is always safe. It never counts as a text or a number.
    """

    source: Source
    line: int
    name: str  # the nearest key above the value
    value: Any  # a dict or list of nodes, or a scalar
    is_bare: bool = False  # whether it is a YAML scalar with no quotes, which may stand for a number

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Node":
        fields = self.fields()
        return fields[key] if key in fields else Node(self.source, self.line, key, None)

    def __iter__(self) -> Iterator["Node"]:
        return iter(self._expect(list, "a list") if self else ())

    def fields(self) -> dict[str, "Node"]:
        return self._expect(dict, "an object") if self else {}

    @property
    def text(self) -> str:
        return self._expect(str, "a text")

    @property
    def as_name(self) -> str:
        """The name that the node holds, which is empty if the node is. See `checked_name`."""
        return checked_name(self.plain(), self.name, self.place) if self else ""

    @property
    def number(self) -> int:
        if isinstance(self.value, float) and self.value.is_integer():
            return int(self.value)
        return self._expect(int, "a whole number")

    def each(self) -> list["Node"]:
        """Return a list's items. A text by itself counts as a list of one."""
        return [self] if isinstance(self.value, str) else list(self)

    def texts(self) -> list[str]:
        return [item.text for item in self]

    def plain(self) -> Any:
        """Return the value as `json.loads` would, with no nodes inside it."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def reading(self) -> Source:
        """Inside `with node.reading():`, an invalid utterance becomes a problem of this node's line."""
        return self.source.at(self.line)

    def declaring(self) -> AbstractContextManager[None]:
        """Inside `with node.declaring():`, an invalid list or pattern becomes a note on this node's line."""
        return self.source.declaring(self.line)

    def note_unused(self, *keys: str) -> None:
        """Add a note for each of these fields that holds something."""
        for key in keys:
            if self[key]:
                self.source.note(f"the field {key!r} is not used")

    def _expect(self, kind: type[_Expected], description: str) -> _Expected:
        if type(self.value) is kind:
            return self.value
        raise _unexpected(description, self.plain(), self.name, self.place)

    @property
    def place(self) -> str:
        return f"{self.source.path}:{self.line}"


def checked_name(value: object, key: str, place: str | None = None) -> str:
    """Return the name of a label, an entity or an intent. It may be written as a number, but not as a list or object.

    Args:
        value: What the file has.
        key: The key that it stands under, for the message.
        place: Its file and line, where those are not the ones being read.
    """
    if isinstance(value, list | dict):
        raise _unexpected("a name", value, key, place)
    return str(value)


def _unexpected(description: str, value: object, key: str, place: str | None) -> InvalidUtteranceError:
    found = "nothing" if value is None else json.dumps(value, ensure_ascii=False, default=str)[:60]
    under_key = f"under {key!r}" if key else ""
    return InvalidUtteranceError(f"expected {description} {under_key}; got {found}", place)


class ParsedJson(NamedTuple):
    value: JsonValue
    objects: list[JsonObject]  # every object in `value`, in the order in which they close


def is_json(source: Source) -> bool:
    """Whether the file starts as a JSON object does, or as a list of objects or lists."""
    return _JSON_START.match(source.text) is not None


def not_json(error: ValueError) -> str:
    """Describe an error of `json.loads` for the user."""
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return "not valid JSON: a number has thousands of digits"


def parse_json(source: Source) -> ParsedJson:
    objects: list[JsonObject] = []

    def remember(found: JsonObject) -> JsonObject:
        objects.append(found)
        return found

    try:
        return ParsedJson(json.loads(source.text, object_hook=remember), objects)
    except ValueError as error:
        line = getattr(error, "lineno", 1)
        raise ValueError(f"{source.path}:{line}: {not_json(error)}.") from error
    except RecursionError as error:
        raise ValueError(f"{source.path}: {TOO_DEEP}.") from error


def json_value(source: Source) -> JsonValue:
    """Return what a JSON file holds, or None for a folder or another kind of file."""
    if source.path.is_dir() or not is_json(source):
        return None
    return source.once(parse_json).value


def json_object(source: Source) -> dict[str, Any]:
    """Return the object that a JSON file holds, or an empty one for anything else."""
    value = json_value(source)
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[dict[str, Any]]:
    """Return the objects among a list's items. Any other value has none."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def json_tree(source: Source) -> Node:
    """Parse a JSON file into nodes."""
    source.once(parse_json)  # from here on, the text is known to be valid
    text = source.text
    holder = Node(source, 1, "", [])  # its one item will be the document
    open_nodes = [holder]
    key = ""
    line = 1
    counted_to = 0  # the offset up to which `line` has counted the line breaks
    for match in _JSON_TOKEN.finditer(text):
        token = match["string"] or match[0]
        if token in ("]", "}"):
            open_nodes.pop()
            continue
        if match["colon"]:
            key = _json_string(token)
            continue
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        parent = open_nodes[-1]
        node = Node(source, line, parent.name, _initial_value(token))
        _attach(parent, key, node)
        if token in ("[", "{"):
            open_nodes.append(node)
            if len(open_nodes) > MAX_DEPTH:
                raise ValueError(f"{source.path}:{line}: nesting passes {MAX_DEPTH} levels, which is the limit.")
    return holder.value[0]


def yaml_trees(source: Source) -> list[Node]:
    """Parse each document of a YAML file into nodes. Every scalar stays a text."""
    return [_from_yaml(source, document, name="") for document in yaml_documents(source)]


def _from_yaml(source: Source, node: yaml.Node, name: str) -> Node:
    line = node.start_mark.line + 1
    if isinstance(node, yaml.ScalarNode):
        return Node(source, line, name, whole_scalar(source, node), is_bare=not node.style)
    if isinstance(node, yaml.SequenceNode):
        return Node(source, line, name, [_from_yaml(source, item, name) for item in node.value])
    mapping = Node(source, line, name, {})
    for key_node, value_node in node.value:
        key = str(key_node.value)
        _attach(mapping, key, _from_yaml(source, value_node, key))
    return mapping


def _initial_value(token: str) -> JsonValue:
    """Return a scalar's value, or the empty container that an opening bracket starts."""
    if token[0] == '"':
        return _json_string(token)
    if token == "{":
        return {}
    if token == "[":
        return []
    return json.loads(token)


def _json_string(token: str) -> str:
    """Most strings have no escapes, and slicing those is much quicker than parsing them."""
    return json.loads(token) if "\\" in token else token[1:-1]


def _attach(parent: Node, key: str, node: Node) -> None:
    """Add a node to a list, or to an object under `key`."""
    if isinstance(parent.value, list):
        parent.value.append(node)
        return
    if key in parent.value:
        node.source.note(f"the key {key!r} is repeated on line {node.line}, and only its last value is used")
    node.name = key
    parent.value[key] = node
