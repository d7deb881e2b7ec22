"""The reader of Rasa's YAML training data, and of the sections that its Markdown and JSON have too."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager

import yaml

from hf_slu.assistant.data.formats.markup import parse_rasa
from hf_slu.assistant.data.parsing.archives import AnyPath
from hf_slu.assistant.data.parsing.trees import checked_name
from hf_slu.assistant.data.parsing.yaml_nodes import rest_of_line, whole_scalar, yaml_documents, yaml_lines
from hf_slu.assistant.data.platforms.export_fields import SAMPLED_CHARACTERS
from hf_slu.assistant.data.records.field_names import SPLIT_NAMES
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.values.schema import ANY_LABEL
from hf_slu.core.data.corpus_file import InvalidUtteranceError

# `convert --to rasa` keeps what Rasa has no word for in comments, in metadata, and under an intent of this name.
COMMENT = "# hf-slu: "
METADATA_KEY = "hf_slu"
NO_INTENT = "hf_slu_no_intent"

_ITEM_KINDS = ("intent", "synonym", "regex", "lookup")
_NLU_SECTION = re.compile(r"^nlu:", re.MULTILINE)
_LOOKUP_FILE = re.compile(r"(?:\./)?(?P<path>(?:\w[\w .-]*/)*\w[\w .-]*\.txt)")  # a relative path with no `..`


def is_rasa_yaml(source: Source) -> bool:
    """Any YAML file counts, because the other YAML formats are tried first."""
    return source.path.suffix.lower() in (".yml", ".yaml") or has_nlu_section(source)


def has_nlu_section(source: Source) -> bool:
    """Tell whether the start of the file has the top-level key of Rasa's YAML."""
    return _NLU_SECTION.search(source.text[:SAMPLED_CHARACTERS]) is not None


def read_rasa_yaml(source: Source) -> None:
    """Read the `nlu` section, the language of a `config.yml`, and the comments that `convert` wrote."""
    for document in yaml_documents(source):
        for name, section in _pairs(document):
            if name == "nlu" and isinstance(section, yaml.SequenceNode):
                for item in section.value:
                    _read_item(source, item)
            elif name == "language" and isinstance(section, yaml.ScalarNode):
                source.language = section.value or None
            elif name != "version":
                source.note(f"the section {name!r} is not used")
    if COMMENT in source.text:
        for number, line in source.lines():
            if line.startswith(COMMENT):
                with source.declaring(number):
                    _read_comment(source, line)


def reading_line(source: Source, kind: str, line: int) -> AbstractContextManager[None]:
    """Inside this context, a faulty example of an intent becomes a problem, and any other fault becomes a note."""
    return source.at(line) if kind == "intent" else source.declaring(line)


def read_rasa_example(
    source: Source, kind: str, name: str, example: str, split: str | None = None, expected_slots: tuple[str, ...] = ()
) -> None:
    """Add one example of the intent, synonym, regex or lookup that is called `name`."""
    if kind != "intent":
        declare_rasa(source, kind, name, [example.strip()])
        return
    text, slots = parse_rasa(source, example.strip(), is_rasas_own=True)
    utterance = source.add_spans(text, slots, None if name == NO_INTENT else name, split)
    utterance.expected_slots = expected_slots


def declare_rasa(source: Source, kind: str, name: str, examples: object) -> None:
    """Declare the examples of a synonym, regex or lookup. They are checked as a schema's entry is."""
    if kind == "synonym":
        source.declare(ANY_LABEL, {"values": {name: examples}})
    elif kind == "regex":
        source.declare(name, {"pattern": examples})
    else:
        source.declare(name, {"values": examples})


def declare_lookup_file(source: Source, name: str, written_path: str) -> None:
    """Declare each line of a lookup's text file as a value."""
    path = _find_lookup_file(source, written_path)
    if path is None:
        source.note(
            f"the lookup {name!r} names {written_path!r}, which is no .txt file of the project; list its values"
        )
        return
    lookup = source.part(path)
    for number, line in lookup.filled_lines():
        with lookup.declaring(number):
            lookup.declare_value(name, line)


def _find_lookup_file(source: Source, written_path: str) -> AnyPath | None:
    """The path starts at the project's folder, which is at most two levels above the source's folder."""
    match = _LOOKUP_FILE.fullmatch(written_path.replace("\\", "/"))
    if match is None:
        return None
    folder = source.path.parent
    for project in (folder, folder.parent, folder.parent.parent):
        path = project / match["path"]
        if path.is_file():
            return path
    return None


def _read_item(source: Source, item: yaml.Node) -> None:
    """Read one item of the `nlu` list."""
    pairs = _pairs(item)
    fields = dict(pairs)
    kind = next((kind for kind in _ITEM_KINDS if kind in fields), "intent")
    with reading_line(source, kind, _line_of(item)):
        if len(fields) < len(pairs):
            raise InvalidUtteranceError("a key is repeated; is the `-` before an intent missing?")
        if not isinstance(fields.get(kind), yaml.ScalarNode) or "examples" not in fields:
            raise InvalidUtteranceError(f"expected `{kind}` and `examples`")
        split, expected_slots = _pop_our_metadata(fields)
        for key in sorted(fields.keys() - {kind, "examples"}):
            source.note(f"the key {key!r} of `{kind}` is not used")
        name = fields[kind].value
        after_name = rest_of_line(source, fields[kind]) if kind == "synonym" else ""
        for line, example in _examples(source, fields["examples"]):
            with reading_line(source, kind, line):
                if example is None:
                    raise InvalidUtteranceError("expected an example: a line that starts with `- `, or a `text`")
                if COMMENT in after_name:  # it names the entity that the synonym belongs to
                    entity = checked_name(_parse_comment(after_name).get("of", ANY_LABEL), "of")
                    source.declare_value(entity, name, [example])
                else:
                    read_rasa_example(source, kind, name, example, split, expected_slots)


def _pop_our_metadata(fields: dict[str, yaml.Node]) -> tuple[str | None, tuple[str, ...]]:
    """Return the split and the expected slots that `convert` wrote, and remove them from the fields."""
    metadata = dict(_pairs(fields["metadata"])) if "metadata" in fields else {}
    if list(metadata) != [METADATA_KEY]:
        return None, ()
    del fields["metadata"]
    settings = {key: node.value for key, node in _pairs(metadata[METADATA_KEY])}
    split = SPLIT_NAMES.get(str(settings.get("partition")))
    labels = settings.get("expected_slots", ())
    return split, tuple(label.value for label in labels if isinstance(label, yaml.ScalarNode))


def _read_comment(source: Source, line: str) -> None:
    """A comment on a line by itself holds the language, or the entities' types and whether their lists are closed."""
    comment = _parse_comment(line)
    language = comment.get("language")
    if isinstance(language, str):
        source.language = language
    schema = comment.get("schema")
    if isinstance(schema, dict):
        for name, entry in schema.items():
            source.declare(name, {"values": [], **entry} if isinstance(entry, dict) else entry)


def _parse_comment(text: str) -> dict[str, object]:
    try:
        return {**json.loads(text.strip().removeprefix(COMMENT))}
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidUtteranceError(f"a comment that starts with {COMMENT!r} holds a JSON object") from error


def _examples(source: Source, node: yaml.Node) -> Iterator[tuple[int, str | None]]:
    """Yield each example's line and text. The text is None where something else stands in an example's place."""
    if isinstance(node, yaml.ScalarNode):
        yield from _examples_in_block(source, node)
    elif isinstance(node, yaml.SequenceNode):
        for entry in node.value:
            fields = dict(_pairs(entry))
            if fields.keys() - {"text"}:
                source.note("the metadata of examples is not used")
            example = fields.get("text", entry)
            text = whole_scalar(source, example) if isinstance(example, yaml.ScalarNode) else None
            yield _line_of(entry), text
    else:
        yield _line_of(node), None


def _examples_in_block(source: Source, node: yaml.ScalarNode) -> Iterator[tuple[int, str | None]]:
    """This is the usual form: one text under `examples: |`, in which each line starts with a dash."""
    first_line = _line_of(node)
    if node.style in ("|", ">"):
        first_line += 1
    lines = _unfolded_lines(source, node) if node.style == ">" else node.value.split("\n")
    for number, line in enumerate(map(str.strip, lines), first_line):
        if line.startswith("#"):
            source.note("lines of examples that start with # are not used")
        elif line.startswith("-"):
            yield number, line[1:]
        elif line:
            yield number, None


def _unfolded_lines(source: Source, node: yaml.ScalarNode) -> list[str]:
    """Return the lines under `>`, which YAML would join into one example. A line with no dash continues the last."""
    end = node.end_mark.line
    if node.end_mark.column > 0:  # the file ends with no line break
        end += 1
    lines = [line.strip() for line in source.once(yaml_lines)[node.start_mark.line + 1 : end]]
    source.at(_line_of(node)).note_first("`examples: >` is read as `examples: |`, an example for each dash")
    last_example = None
    for index, line in enumerate(lines):
        if line.startswith("-"):
            last_example = index
        elif line and last_example is not None and not line.startswith("#"):
            lines[last_example] += f" {line}"
            lines[index] = ""  # it stays, so that the later lines keep their numbers
    return lines


def _pairs(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    """Return a mapping's keys and values, repeated keys included. Any other node has none."""
    if not isinstance(node, yaml.MappingNode):
        return []
    return [(key.value, value) for key, value in node.value if isinstance(key, yaml.ScalarNode)]


def _line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1  # YAML counts from zero
