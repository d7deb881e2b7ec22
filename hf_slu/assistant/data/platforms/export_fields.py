"""The ways of looking into an export that several platforms' readers share."""

from collections.abc import Mapping

from hf_slu.assistant.data.parsing.trees import Node, objects_in
from hf_slu.assistant.data.source import Source

# A format is recognised by the start of a file, so that a large file of another format is passed over quickly.
SAMPLED_CHARACTERS = 100_000
SAMPLED_RECORDS = 200


def sampled_annotations(records: object) -> list[Mapping[str, object]]:
    """Return the objects under `entities` in the first records of a JSON list. Their keys tell platforms apart."""
    annotations: list[Mapping[str, object]] = []
    for record in objects_in(records)[:SAMPLED_RECORDS]:
        annotations += objects_in(record.get("entities"))
    return annotations


def optional_text(node: Node) -> str | None:
    """Return the node's text, or None if it is missing or empty."""
    return node.text if node else None


def empty_node(source: Source, line: int = 1) -> Node:
    """Return a node with no fields, to stand for a file or a block of settings that the export lacks."""
    return Node(source, line, "", None)
