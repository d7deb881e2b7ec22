"""Rasa's YAML training data."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from hf_slu.data.formats.markup import parse_rasa
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.data.yaml_nodes import yaml_documents
from hf_slu.values.schema import ANY_LABEL

_KINDS = ("intent", "synonym", "regex", "lookup")


def is_rasa_yaml(source: Source) -> bool:
    return (
        source.path.suffix.lower() in (".yml", ".yaml") or re.search(r"^nlu:", source.text[:100_000], re.M) is not None
    )


def read_rasa_yaml(source: Source) -> None:
    for document in yaml_documents(source):
        for name, section in _pairs(document):
            if name == "nlu" and isinstance(section, yaml.SequenceNode):
                for item in section.value:
                    _read_item(source, item)
            elif name != "version":
                source.note(f"the section {name!r} is not used")


def _read_item(source: Source, item: yaml.Node) -> None:
    pairs = _pairs(item)
    fields = dict(pairs)
    kind = next((kind for kind in _KINDS if kind in fields), "intent")
    at = source.at if kind == "intent" else source.declaring
    with at(item.start_mark.line + 1):
        if len(fields) < len(pairs):
            raise InvalidUtteranceError("a key is repeated; is the `-` before an intent missing?")
        if not isinstance(fields.get(kind), yaml.ScalarNode) or "examples" not in fields:
            raise InvalidUtteranceError(f"expected `{kind}` and `examples`")
        for name in sorted(fields.keys() - {kind, "examples"}):
            source.note(f"the key {name!r} of `{kind}` is not used")
        for line, example in _examples(source, fields["examples"]):
            with at(line):
                if example is None:
                    raise InvalidUtteranceError("expected an example: a line that starts with `- `, or a `text`")
                if kind == "intent":
                    source.add_spans(*parse_rasa(source, example.strip()), fields[kind].value)
                else:
                    declare_rasa(source, kind, fields[kind].value, [example.strip()])


def declare_rasa(source: Source, kind: str, name: Any, examples: Any) -> None:
    """A `synonym`, `regex` or `lookup`."""
    if kind == "synonym":
        source.declare(ANY_LABEL, {"values": {str(name): examples}})
    else:
        source.declare(name, {"pattern" if kind == "regex" else "values": examples})


def _examples(source: Source, node: yaml.Node) -> Iterator[tuple[int, str | None]]:
    if isinstance(node, yaml.ScalarNode):
        first = node.start_mark.line + 1 + (node.style in ("|", ">"))
        for line, text in enumerate(map(str.strip, node.value.split("\n")), first):
            if text.startswith("#"):
                source.note("lines of examples that start with # are not used")
            elif text:
                yield line, text[1:] if text.startswith("-") else None
    elif isinstance(node, yaml.SequenceNode):
        for entry in node.value:
            fields = dict(_pairs(entry))
            if fields.keys() - {"text"}:
                source.note("the metadata of examples is not used")
            example = fields.get("text", entry)
            yield entry.start_mark.line + 1, example.value if isinstance(example, yaml.ScalarNode) else None
    else:
        yield node.start_mark.line + 1, None


def _pairs(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return [(key.value, value) for key, value in pairs if isinstance(key, yaml.ScalarNode)]
