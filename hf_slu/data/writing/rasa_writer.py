"""Writing Rasa YAML. What Rasa has no word for goes into comments and metadata, which only `formats/rasa.py` reads."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from hf_slu.data.files import Contents, counted
from hf_slu.data.formats.markup import parse_rasa
from hf_slu.data.platforms.rasa import COMMENT, METADATA_KEY, NO_INTENT
from hf_slu.data.source import InvalidUtteranceError, ReadOptions, Source, default_words
from hf_slu.data.utterance import Piece, Utterance, labels_of, pieces_of
from hf_slu.text.labels import is_bio
from hf_slu.values.entries import Entry
from hf_slu.values.schema import ANY_LABEL

_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d][\w./-]*(?: [\w./-]+)*")
Losses = defaultdict[str, list[Utterance]]


def rasa_yaml(contents: Contents) -> tuple[str, list[str]]:
    """The file, and notes on what Rasa cannot hold or will not use."""
    if not is_bio(labels_of(contents.utterances)):
        raise ValueError("Rasa cannot hold plain tags, only slots. Use --to jsonl or --to conll.")
    losses: Losses = defaultdict(list)
    groups = defaultdict(list)
    for split, utterances in contents.corpus.items():
        for one in utterances:
            if (example := _example(one, losses, contents.declarations.dotted)) is not None:
                groups[one.intent, split, one.expected_slots].append(example)
                _note_labels(one, split, losses)
    entries = contents.schema()
    lines = ['version: "3.1"']
    notes = [
        f"{loss}: {counted(len(ones), 'utterance')}, the first at {ones[0].place}" for loss, ones in losses.items()
    ]
    kinds = {
        name: {key: value for key in ("type", "closed") if (value := getattr(entry, key))}
        for name, entry in entries.items()
    }
    if kinds := {name: kind for name, kind in kinds.items() if kind}:
        lines.append(COMMENT + json.dumps({"schema": kinds}))
        notes.append(f"Rasa cannot hold types and closed lists, so a comment keeps those of {', '.join(kinds)}")
    if contents.language:
        lines.append(COMMENT + json.dumps({"language": contents.language}))
    lines.append("nlu:")
    for (intent, split, expected), examples in groups.items():
        lines.append(f"- intent: {_scalar(intent or NO_INTENT)}")
        metadata = {"partition": split != "train" and split, "expected_slots": list(expected)}
        if metadata := {key: value for key, value in metadata.items() if value}:
            lines.append(f"  metadata: {_quoted({METADATA_KEY: metadata})}")
        lines += _examples(examples)
    lines += _declarations(entries)
    return "\n".join(lines) + "\n", notes


def _example(utterance: Utterance, losses: Losses, dotted: Mapping[str, str]) -> str | None:
    """The marked text, or None if it would be read as something else."""
    slots = utterance.character_slots()
    pieces = pieces_of(utterance.text, slots or ())
    kept = [piece if isinstance(piece.value, str | int | float) else piece._replace(value=None) for piece in pieces]
    marked = "".join(_marked(piece, dotted) for piece in kept)
    try:
        is_faithful = slots is not None and pieces_of(*parse_rasa(Source(Path(), ReadOptions()), marked)) == kept
    except InvalidUtteranceError:
        is_faithful = False
    if not is_faithful:
        losses["Rasa cannot hold brackets that look like its own, or words that are not in the text; left out"].append(
            utterance
        )
        return None
    for loss, is_lost in (
        ("Rasa cannot hold values other than texts and numbers; written without them", kept != pieces),
        ("Rasa cannot hold blanks around a text; written without them", marked != marked.strip()),
        (
            "Rasa cannot hold words, only text; it will be split otherwise",
            utterance.slots is None and utterance.tokens != [word for one in kept for word in default_words(one.text)],
        ),
    ):
        if is_lost:
            losses[loss].append(utterance)
    return marked.strip()


def _note_labels(utterance: Utterance, split: str, losses: Losses) -> None:
    if utterance.intent is None:
        losses[f"Rasa cannot hold a text with no intent; written under {NO_INTENT}"].append(utterance)
    if split != "train":
        losses[f"Rasa cannot hold splits, and would train on the {split} split; named in metadata"].append(utterance)
    if utterance.expected_slots:
        losses["Rasa cannot hold expected slots; named in metadata"].append(utterance)


def _marked(piece: Piece, dotted: Mapping[str, str]) -> str:
    if piece.label is None:
        return piece.text
    if piece.value is None and re.fullmatch(r"[\w-]+", piece.label):
        return f"[{piece.text}]({piece.label})"
    entity = dotted.get(piece.label, piece.label.partition(".")[0])
    role = piece.label[len(entity) + 1 :]
    fields: dict[str, Any] = {"entity": entity, "role": role} if entity and role else {"entity": piece.label}
    inner = json.dumps(fields | ({} if piece.value is None else {"value": piece.value}), ensure_ascii=False)[1:-1]
    return f"[{piece.text}]{{" + inner.replace("{", r"\u007b").replace("}", r"\u007d") + "}"


def _declarations(entries: Mapping[str, Entry]) -> Iterator[str]:
    for name, entry in entries.items():
        for kind, texts in (("lookup", [] if name == ANY_LABEL else list(entry.values)), ("regex", entry.patterns)):
            if texts:
                yield from (f"- {kind}: {_scalar(name)}", *_examples(texts))
        # Rasa's synonyms hold for every entity.
        owner = "" if name == ANY_LABEL else f"  {COMMENT}{json.dumps({'of': name})}"
        for value, synonyms in entry.values.items():
            if synonyms or name == ANY_LABEL:
                yield from (f"- synonym: {_scalar(value)}{owner}", *_examples(synonyms or [value]))


def _examples(texts: Sequence[str]) -> list[str]:
    if all(map(str.isprintable, texts)):
        return ["  examples: |", *(f"    - {text}" for text in texts)]
    return ["  examples:", *(f"  - text: {_scalar(text)}" for text in texts)]


def _scalar(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _quoted(text)


def _quoted(value: object) -> str:
    """On one line, with YAML's own escapes."""
    dumped = yaml.safe_dump(value, default_style='"', default_flow_style=True, allow_unicode=True, width=sys.maxsize)
    return str(dumped).rstrip("\n")
