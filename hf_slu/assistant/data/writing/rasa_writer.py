"""The writer of Rasa's YAML.

What Rasa has no word for goes into comments and metadata, which Rasa ignores and `platforms/rasa.py` reads back.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from hf_slu.assistant.data.files import Contents
from hf_slu.assistant.data.formats.markup import parse_rasa
from hf_slu.assistant.data.platforms.rasa import COMMENT, METADATA_KEY, NO_INTENT
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.schema import ANY_LABEL
from hf_slu.core.data.corpus_file import InvalidUtteranceError, default_words
from hf_slu.core.data.utterance import Piece, Utterance, labels_of, pieces_of
from hf_slu.core.text.counting import counted
from hf_slu.core.text.labels import is_bio

# YAML reads such a text back as it stands, and not as a boolean, a null or a number.
_NEEDS_NO_QUOTES = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d][\w./-]*(?: [\w./-]+)*")
_SIMPLE_LABEL = re.compile(r"[\w-]+")


def rasa_yaml(contents: Contents) -> tuple[str, list[str]]:
    """Return the file's text, and notes on what Rasa cannot hold or will not use."""
    if not is_bio(labels_of(contents.utterances)):
        raise ValueError("Rasa cannot hold plain tags, only slots. Use --to jsonl or --to conll.")
    intent_lines, notes = _intent_items(contents)
    entries = contents.schema()
    lines = ['version: "3.1"']
    entry_settings = _types_and_closed_lists(entries)
    if entry_settings:
        lines.append(_comment({"schema": entry_settings}))
        names = ", ".join(entry_settings)
        notes.append(f"Rasa cannot hold types and closed lists, so a comment keeps those of {names}")
    if contents.language:
        lines.append(_comment({"language": contents.language}))
    lines += ["nlu:", *intent_lines, *_entity_items(entries)]
    return "\n".join(lines) + "\n", notes


def _intent_items(contents: Contents) -> tuple[list[str], list[str]]:
    """Return the lines of an item for each intent, split and set of expected slots, and notes on what was lost."""
    examples_by_item = defaultdict(list)
    utterances_by_loss = defaultdict(list)
    for split, utterances in contents.corpus.items():
        for utterance in utterances:
            example, losses = _example(utterance, contents.declarations.dotted)
            if example is not None:
                examples_by_item[utterance.intent, split, utterance.expected_slots].append(example)
                losses += _losses_of_labels(utterance, split)
            for loss in losses:
                utterances_by_loss[loss].append(utterance)

    lines = []
    for (intent, split, expected_slots), examples in examples_by_item.items():
        lines.append(f"- intent: {_scalar(intent or NO_INTENT)}")
        lines += _metadata_lines(split, expected_slots)
        lines += _example_lines(examples)
    notes = []
    for loss, utterances in utterances_by_loss.items():
        notes.append(f"{loss}: {counted(len(utterances), 'utterance')}, the first at {utterances[0].place}")
    return lines, notes


def _example(utterance: Utterance, dotted_entities: Mapping[str, str]) -> tuple[str | None, list[str]]:
    """Return the text with its slots marked, and what that loses. It is None if it would be read as something else."""
    slots = utterance.character_slots()
    pieces = pieces_of(utterance.text, slots or ())
    writable_pieces = [_with_writable_value(piece) for piece in pieces]
    example = "".join(_marked(piece, dotted_entities) for piece in writable_pieces)
    if slots is None or not _reads_back_as(example, writable_pieces):
        return None, ["Rasa cannot hold brackets that look like its own, or words that are not in the text; left out"]

    losses = []
    if writable_pieces != pieces:
        losses.append("Rasa cannot hold values other than texts and numbers; written without them")
    if example != example.strip():
        losses.append("Rasa cannot hold blanks around a text; written without them")
    if utterance.slots is None:  # the data came as words
        words_when_read = [word for piece in pieces for word in default_words(piece.text)]
        if words_when_read != utterance.tokens:
            losses.append("Rasa cannot hold words, only text; it will be split otherwise")
    return example.strip(), losses


def _with_writable_value(piece: Piece) -> Piece:
    return piece if isinstance(piece.value, str | int | float) else piece._replace(value=None)


def _reads_back_as(example: str, pieces: list[Piece]) -> bool:
    try:
        text, slots = parse_rasa(Source(Path(), ReadOptions()), example)
    except InvalidUtteranceError:
        return False
    return pieces_of(text, slots) == pieces


def _marked(piece: Piece, dotted_entities: Mapping[str, str]) -> str:
    """Write a slot as `[text](label)`, or with a role or a value as `[text]{"entity": ...}`.

    A dot in a label starts the role, unless `dotted_entities` says that it is part of the entity's name.
    """
    if piece.label is None:
        return piece.text
    if piece.value is None and _SIMPLE_LABEL.fullmatch(piece.label):
        return f"[{piece.text}]({piece.label})"
    entity = dotted_entities.get(piece.label, piece.label.partition(".")[0])
    role = piece.label[len(entity) + 1 :]
    fields: dict[str, object] = {"entity": entity, "role": role} if entity and role else {"entity": piece.label}
    if piece.value is not None:
        fields["value"] = piece.value
    inside_braces = json.dumps(fields, ensure_ascii=False)[1:-1]
    escaped = inside_braces.replace("{", r"\u007b").replace("}", r"\u007d")  # a brace would end the annotation
    return f"[{piece.text}]" + "{" + escaped + "}"


def _losses_of_labels(utterance: Utterance, split: str) -> Iterator[str]:
    if utterance.intent is None:
        yield f"Rasa cannot hold a text with no intent; written under {NO_INTENT}"
    if split != "train":
        yield f"Rasa cannot hold splits, and would train on the {split} split; named in metadata"
    if utterance.expected_slots:
        yield "Rasa cannot hold expected slots; named in metadata"


def _metadata_lines(split: str, expected_slots: Sequence[str]) -> list[str]:
    metadata: dict[str, object] = {}
    if split != "train":
        metadata["partition"] = split
    if expected_slots:
        metadata["expected_slots"] = list(expected_slots)
    return [f"  metadata: {_quoted({METADATA_KEY: metadata})}"] if metadata else []


def _types_and_closed_lists(entries: Mapping[str, Entry]) -> dict[str, dict[str, object]]:
    settings: dict[str, dict[str, object]] = defaultdict(dict)
    for name, entry in entries.items():
        if entry.type:
            settings[name]["type"] = entry.type
        if entry.closed:
            settings[name]["closed"] = entry.closed
    return settings


def _entity_items(entries: Mapping[str, Entry]) -> Iterator[str]:
    """Yield the lines of the lookups, regexes and synonyms."""
    for name, entry in entries.items():
        is_entity = name != ANY_LABEL  # that entry holds the synonyms of no entity
        if is_entity and entry.values:
            yield f"- lookup: {_scalar(name)}"
            yield from _example_lines(list(entry.values))
        if entry.patterns:
            yield f"- regex: {_scalar(name)}"
            yield from _example_lines(entry.patterns)
        # Rasa's synonyms hold for every entity, so a comment says which one they came from.
        owner_comment = f"  {_comment({'of': name})}" if is_entity else ""
        for value, synonyms in entry.values.items():
            if synonyms or not is_entity:
                yield f"- synonym: {_scalar(value)}{owner_comment}"
                yield from _example_lines(synonyms or [value])


def _example_lines(texts: Sequence[str]) -> list[str]:
    """Rasa's usual block cannot hold a line break or a control code. A list of quoted texts can."""
    if all(text.isprintable() for text in texts):
        return ["  examples: |", *(f"    - {text}" for text in texts)]
    return ["  examples:", *(f"  - text: {_scalar(text)}" for text in texts)]


def _comment(fields: Mapping[str, object]) -> str:
    return COMMENT + json.dumps(fields)


def _scalar(text: str) -> str:
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else _quoted(text)


def _quoted(value: object) -> str:
    """Write the value on one line, with YAML's escapes."""
    dumped = yaml.safe_dump(value, default_style='"', default_flow_style=True, allow_unicode=True, width=sys.maxsize)
    return str(dumped).rstrip("\n")
