"""What a corpus holds, and what looks wrong in it."""

import difflib
import re
from collections import Counter, defaultdict
from itertools import chain, combinations
from typing import Any

import numpy as np

from hf_slu.data.files import Contents
from hf_slu.data.schema_file import schema_option
from hf_slu.data.unreadable import unreadable_values
from hf_slu.data.utterance import Utterance, labels_of
from hf_slu.languages.language_files import check_languages
from hf_slu.text.labels import is_bio
from hf_slu.values.entries import parse_entries, served_labels
from hf_slu.values.schema import Schema

_EXAMPLES = 3
_MOST_LABELS_COMPARED = 300  # of the rarest, each against all the others


def inspect_contents(contents: Contents, schema: Any = None, language: str | None = None) -> dict[str, Any]:
    """`schema` and `language` are the flags, which win over the files as they do in training."""
    utterances, entries = contents.utterances, contents.schema()
    has_spans = is_bio(labels_of(utterances))
    labels: Counter[str] = Counter()
    examples: dict[str, dict[str, None]] = defaultdict(dict)
    for utterance in utterances:
        for text, label, *_ in (
            utterance.slot_texts() if has_spans else zip(utterance.tokens, utterance.tags, strict=True)
        ):
            labels[label] += 1
            if len(examples[label]) < _EXAMPLES:
                examples[label][text] = None
    intents = Counter(utterance.intent for utterance in utterances if utterance.intent is not None)
    lengths = np.array([len(utterance.tokens) for utterance in utterances] or [0])
    keys = {split: list(map(_key, rows)) for split, rows in contents.corpus.items()}
    with schema_option(schema) as written:
        given = parse_entries(written or {})
    served = entries | {label: one for name, one in given.items() for label in served_labels(name, labels, given)}
    typed = {label: entry for label, entry in served.items() if entry.type}
    languages = check_languages(language or contents.language_code() or "en") if typed else ("en",)
    unreadable = unreadable_values(utterances, Schema(typed, ",".join(languages)))
    return {
        "format": "+".join(contents.formats),
        "utterances": len(utterances),
        "templates": sum(bool(utterance.template) for utterance in utterances),
        "language": contents.language,
        "words": int(lengths.sum()),
        "slots": labels.total() if has_spans else 0,
        "intents": len(intents),
        "scheme": "slots" if has_spans else "plain tags",
        "splits": {split: len(rows) for split, rows in contents.corpus.items()},
        "lengths": {"shortest": int(lengths.min()), "median": float(np.median(lengths)), "longest": int(lengths.max())},
        "labels": {label: {"count": count, "examples": list(examples[label])} for label, count in labels.most_common()},
        "intent_counts": dict(intents.most_common()),
        "without_intent": sum(utterance.lacks_intent for utterance in utterances) if intents else 0,
        **_requests(utterances),
        "schema": {
            name: {
                **entry.to_json(),
                "values": len(entry.values),
                "synonyms": entry.size - len(entry.values),
                "examples": list(entry.values)[:_EXAMPLES],
            }
            for name, entry in entries.items()
        },
        **_duplicates(utterances, list(chain(*keys.values()))),
        "similar_labels": _look_alikes(labels) + _look_alikes(intents),
        "overlap": {f"{a}/{b}": len(set(keys[a]).intersection(keys[b])) for a, b in combinations(keys, 2)},
        "problems": [problem._asdict() for problem in contents.problems],
        "unreadable_values": [problem._asdict() for problem in unreadable],
        "notes": contents.notes,
    }


def _requests(utterances: list[Utterance]) -> dict[str, Any]:
    """Counts of commands, calls, times and languages, each only where some row has them."""
    commands = [one.intents if one.commands is None else [part.intent for part in one.commands] for one in utterances]
    calls = [one.calls and [call.name for call in one.calls] for one in utterances]
    found: dict[str, Any] = {}
    for name, rows in (("commands", commands), ("calls", calls)):
        if sizes := [sum(map(bool, row)) for row in rows if row is not None]:
            several, none = sum(size > 1 for size in sizes), sizes.count(0)
            found[name] = {"count": sum(sizes), "utterances": len(sizes), "several": several, "none": none}
    languages = Counter(one.language for one in utterances if one.language)
    others = {"with_now": sum(one.now is not None for one in utterances), "languages": dict(languages.most_common())}
    return found | {name: value for name, value in others.items() if value}


def _key(utterance: Utterance) -> str:
    return "\t".join(utterance.tokens).casefold()


def _duplicates(utterances: list[Utterance], keys: list[str]) -> dict[str, Any]:
    first: dict[str, Utterance] = {}
    versions: dict[str, dict[tuple[str | None, ...], Utterance]] = {}
    for key, utterance in zip(keys, utterances, strict=True):
        earlier = first.setdefault(key, utterance)
        if (earlier.intent, earlier.tags) != (utterance.intent, utterance.tags):
            versions.setdefault(key, {(earlier.intent, *earlier.tags): earlier})[utterance.intent, *utterance.tags] = (
                utterance
            )
    conflicts = [
        {"text": first[key].text, "versions": [{"intent": one.intent, "tags": one.tags} for one in found.values()]}
        for key, found in versions.items()
    ]
    return {"duplicates": len(utterances) - len(first), "conflicts": conflicts}


def _look_alikes(counts: Counter[str]) -> list[list[str]]:
    """Pairs of [rarer, commoner] that differ only in case and separators, or by about one letter in a rare label."""
    plain = {label: re.sub(r"[\W_]+", "", label.casefold()) for label in counts}
    ranked = [label for label, _ in reversed(counts.most_common())]
    pairs = []
    for place, rare in enumerate(ranked[:_MOST_LABELS_COMPARED]):
        for common in ranked[place + 1 :]:
            a, b = plain[rare], plain[common]
            could_be_a_slip = 3 * counts[rare] <= counts[common] or counts[rare] <= 2
            if (a and a == b) or (
                could_be_a_slip and min(len(a), len(b)) >= 3 < max(len(a), len(b)) and _one_slip_apart(a, b)
            ):
                pairs.append([rare, common])
    return pairs


def _one_slip_apart(a: str, b: str) -> bool:
    """A letter added, dropped, changed or moved."""
    if abs(len(a) - len(b)) > 1:
        return False
    shared = sum(block.size for block in difflib.SequenceMatcher(None, a, b).get_matching_blocks())
    return max(len(a), len(b)) - shared <= 1
