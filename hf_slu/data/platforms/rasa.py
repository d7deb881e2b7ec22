"""Rasa's YAML training data, and the sections that its Markdown and JSON have too."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from hf_slu.data.formats.markup import parse_rasa
from hf_slu.data.formats.records import SPLIT_NAMES
from hf_slu.data.parsing.yaml_nodes import rest_of_line, whole_scalar, yaml_documents, yaml_lines
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.values.schema import ANY_LABEL

# How `convert --to rasa` keeps what Rasa has no word for.
COMMENT = "# hf-slu: "
METADATA_KEY = "hf_slu"
NO_INTENT = "hf_slu_no_intent"
_LOOKUP_FILE = re.compile(r"(?:\./)?((?:\w[\w .-]*/)*\w[\w .-]*\.txt)")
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
            elif name == "language" and isinstance(section, yaml.ScalarNode):  # of config.yml
                source.language = section.value or None
            elif name != "version":
                source.note(f"the section {name!r} is not used")
    if COMMENT in source.text:
        for number, line in source.lines():
            if line.startswith(COMMENT):
                with source.declaring(number):
                    _read_comment(source, _comment(line))


def _comment(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text.strip().removeprefix(COMMENT))}
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidUtteranceError(f"a comment that starts with {COMMENT!r} holds a JSON object") from error


def _read_comment(source: Source, comment: dict[str, Any]) -> None:
    if isinstance(comment.get("language"), str):
        source.language = comment["language"]
    for name, entry in comment["schema"].items() if isinstance(comment.get("schema"), dict) else ():
        source.declare(name, {"values": [], **entry} if isinstance(entry, dict) else entry)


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
        split, expected = _own_metadata(fields)
        for name in sorted(fields.keys() - {kind, "examples"}):
            source.note(f"the key {name!r} of `{kind}` is not used")
        name, after = fields[kind].value, rest_of_line(source, fields[kind]) if kind == "synonym" else ""
        for line, example in _examples(source, fields["examples"]):
            with at(line):
                if example is None:
                    raise InvalidUtteranceError("expected an example: a line that starts with `- `, or a `text`")
                if COMMENT in after:
                    source.declare_value(str(_comment(after).get("of", ANY_LABEL)), name, [example])
                else:
                    read_rasa_example(source, kind, name, example, split, expected)


def _own_metadata(fields: dict[str, yaml.Node]) -> tuple[str | None, tuple[str, ...]]:
    """The split and the expected slots, which are taken out of the fields."""
    metadata = dict(_pairs(fields["metadata"])) if "metadata" in fields else {}
    if list(metadata) != [METADATA_KEY]:
        return None, ()
    del fields["metadata"]
    own = {key: node.value for key, node in _pairs(metadata[METADATA_KEY])}
    labels = own.get("expected_slots", ())
    expected = tuple(label.value for label in labels if isinstance(label, yaml.ScalarNode))
    return SPLIT_NAMES.get(str(own.get("partition"))), expected


def read_rasa_example(
    source: Source, kind: str, name: str, example: str, split: str | None = None, expected: tuple[str, ...] = ()
) -> None:
    if kind == "intent":
        intent = None if name == NO_INTENT else name
        source.add_spans(*parse_rasa(source, example.strip(), True), intent, split).expected_slots = expected
    else:
        declare_rasa(source, kind, name, [example.strip()])


def declare_lookup_file(source: Source, name: str, written: str) -> None:
    """Its path starts at the project, which holds the file that names it. Only a text file in there is read."""
    match, folder = _LOOKUP_FILE.fullmatch(written.replace("\\", "/")), source.path.parent
    paths = [start / match[1] for start in (folder, folder.parent, folder.parent.parent)] if match else []
    if path := next((path for path in paths if path.is_file()), None):
        lookup = source.part(path)
        for number, line in lookup.filled_lines():
            with lookup.declaring(number):
                lookup.declare_value(name, line)
    else:
        source.note(f"the lookup {name!r} names {written!r}, which is no .txt file of the project; list its values")


def declare_rasa(source: Source, kind: str, name: Any, examples: Any) -> None:
    """A `synonym`, `regex` or `lookup`."""
    if kind == "synonym":
        source.declare(ANY_LABEL, {"values": {str(name): examples}})
    else:
        source.declare(name, {"pattern" if kind == "regex" else "values": examples})


def _examples(source: Source, node: yaml.Node) -> Iterator[tuple[int, str | None]]:
    if isinstance(node, yaml.ScalarNode):
        first = node.start_mark.line + 1 + (node.style in ("|", ">"))
        lines = _unfolded(source, node) if node.style == ">" else node.value.split("\n")
        for line, text in enumerate(map(str.strip, lines), first):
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
            whole = whole_scalar(source, example) if isinstance(example, yaml.ScalarNode) else None
            yield entry.start_mark.line + 1, whole
    else:
        yield node.start_mark.line + 1, None


def _unfolded(source: Source, node: yaml.ScalarNode) -> list[str]:
    """The lines under `>`, which YAML would join into one example. One without a dash does continue the last."""
    end = node.end_mark.line + (node.end_mark.column > 0)
    lines = [line.strip() for line in source.once(yaml_lines)[node.start_mark.line + 1 : end]]
    source.at(node.start_mark.line + 1).note_first("`examples: >` is read as `examples: |`, an example for each dash")
    last = None
    for at, line in enumerate(lines):
        if line.startswith("-"):
            last = at
        elif line and last is not None and not line.startswith("#"):
            lines[last], lines[at] = f"{lines[last]} {line}", ""
    return lines


def _pairs(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return [(key.value, value) for key, value in pairs if isinstance(key, yaml.ScalarNode)]
