"""JSON or YAML as nodes that know their line, and say so when they lack the shape that a reader expects."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from hf_slu.data.parsing.yaml_nodes import MAX_DEPTH, whole_scalar, yaml_documents
from hf_slu.data.source import InvalidUtteranceError, Source

TOO_DEEP = "the JSON is nested more deeply than any corpus, by hundreds of levels"
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[\[\]{}]|[^\s,\[\]{}]++')


@dataclass(slots=True)
class Node:
    """What is missing or null is an empty object, an empty list and false, but no text or number."""

    source: Source
    line: int
    name: str
    value: Any  # a dict or list of nodes, or a scalar
    is_bare: bool = False  # a scalar of YAML with no quotes, which may stand for a number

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
    def number(self) -> int:
        is_whole = isinstance(self.value, float) and self.value.is_integer()
        return int(self.value) if is_whole else self._expect(int, "a whole number")

    def each(self) -> list["Node"]:
        """A list's items, or one text by itself."""
        return [self] if isinstance(self.value, str) else list(self)

    def texts(self) -> list[str]:
        return [item.text for item in self]

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self] if isinstance(self.value, list) else self.value

    def reading(self) -> Source:
        return self.source.at(self.line)

    def declaring(self) -> AbstractContextManager[None]:
        return self.source.declaring(self.line)

    def note_unused(self, *keys: str) -> None:
        for key in keys:
            if self[key]:
                self.source.note(f"the field {key!r} is not used")

    def _expect(self, kind: type, wanted: str) -> Any:
        if type(self.value) is kind:
            return self.value
        found = "nothing" if self.value is None else json.dumps(self.plain(), ensure_ascii=False)[:60]
        place = f"{self.source.path}:{self.line}"
        raise InvalidUtteranceError(f"expected {wanted} {f'under {self.name!r}' * bool(self.name)}; got {found}", place)


class ParsedJson(NamedTuple):
    value: Any
    objects: list[dict[str, Any]]  # in the order in which they close


def is_json(source: Source) -> bool:
    return re.match(r'\s*(?:\{\s*["}]|\[\s*[\[\]{])', source.text) is not None


def not_json(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return "not valid JSON: a number has thousands of digits"


def parse_json(source: Source) -> ParsedJson:
    objects: list[dict[str, Any]] = []

    def remember(found: dict[str, Any]) -> dict[str, Any]:
        objects.append(found)
        return found

    try:
        return ParsedJson(json.loads(source.text, object_hook=remember), objects)
    except ValueError as error:
        raise ValueError(f"{source.path}:{getattr(error, 'lineno', 1)}: {not_json(error)}.") from error
    except RecursionError as error:
        raise ValueError(f"{source.path}: {TOO_DEEP}.") from error


def json_value(source: Source) -> Any:
    """What a JSON file holds, by which to recognise its format. None for a folder or another file."""
    return source.once(parse_json).value if not source.path.is_dir() and is_json(source) else None


def json_object(source: Source) -> dict[str, Any]:
    return value if isinstance(value := json_value(source), dict) else {}


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def json_tree(source: Source) -> Node:
    source.once(parse_json)  # from here on, the text is known to be valid
    text, top = source.text, Node(source, 1, "", [])
    opened, key, line, counted = [top], "", 1, 0
    for match in _TOKEN.finditer(text):
        token, parent = match[1] or match[0], opened[-1]
        if token in ("]", "}"):
            opened.pop()
        elif match[2]:
            key = _scalar(token)
        else:
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            node = Node(source, line, parent.name, {} if token == "{" else [] if token == "[" else _scalar(token))
            _attach(parent, key, node)
            opened += [node] if token in ("[", "{") else []
            if len(opened) > MAX_DEPTH:
                raise ValueError(f"{source.path}:{line}: nesting passes {MAX_DEPTH} levels, which is the limit.")
    return top.value[0]


def yaml_trees(source: Source) -> list[Node]:
    """A tree for each document. Every scalar is a text."""

    def tree(node: yaml.Node, name: str) -> Node:
        built = Node(source, node.start_mark.line + 1, name, {})
        if isinstance(node, yaml.ScalarNode):
            built.value, built.is_bare = whole_scalar(source, node), not node.style
        elif isinstance(node, yaml.SequenceNode):
            built.value = [tree(item, name) for item in node.value]
        else:
            for key, value in node.value:
                _attach(built, str(key.value), tree(value, str(key.value)))
        return built

    return [tree(document, "") for document in yaml_documents(source)]


def _scalar(token: str) -> Any:
    return token[1:-1] if token[0] == '"' and "\\" not in token else json.loads(token)


def _attach(parent: Node, key: str, node: Node) -> None:
    if isinstance(parent.value, list):
        parent.value.append(node)
        return
    if key in parent.value:
        node.source.note(f"the key {key!r} is repeated on line {node.line}, and only its last value is used")
    node.name, parent.value[key] = key, node
