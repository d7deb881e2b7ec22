"""The records of Label Studio, spaCy, NLU++ and `hf-slu tag --json`, put into the shape that `records.py` reads."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.text.alignment import character_spans, find_words
from hf_slu.text.labels import is_bio

_SWITCHES = {"true": 1, "yes": 1, "false": 0, "no": 0}


def label_studio_labels(source: Source, task: Mapping[str, Any]) -> dict[str, Any]:
    try:
        done = [one for one in task.get("annotations", task.get("completions", [])) if not one.get("was_cancelled")]
        values = [{**result.get("value", {})} for result in done[0]["result"]] if done else None
        choices = [choice for value in values or [] if "start" not in value for choice in value.get("choices", [])]
    except (AttributeError, KeyError, TypeError) as error:
        raise InvalidUtteranceError("its annotations are not as Label Studio writes them") from error
    if values is None:
        raise InvalidUtteranceError("the task has no finished annotation")
    if len(done) > 1:
        source.note("where a task has several annotations, only the first is used")
    if any("labels" not in value and ("choices" not in value or "start" in value) for value in values):
        source.note("results other than labels, and choices for the whole text, are not used")
    return {"spans": [value for value in values if "labels" in value], **({"intent": choices} if choices else {})}


def categories(source: Source, scores: Mapping[str, Any]) -> list[str]:
    """spaCy's `cats` that hold: those from a half up, or else the likeliest of some that exclude each other."""
    if any(isinstance(score, float) and math.isnan(score) for score in scores.values()):
        source.note_first("a category whose score is NaN does not count")
    # A dataset or a data frame gives every row every category, as null or NaN where it has none.
    scores = {name: _score(name, score) for name, score in scores.items() if score not in (None, "") and score == score}
    if any(0 < score < 1 for score in scores.values()):
        source.note("categories have scores, so those from 0.5 up are the intent, or else the likeliest")
    likeliest = [max(scores, key=scores.__getitem__)] if abs(sum(scores.values()) - 1) < 0.02 else []
    return [name for name, score in scores.items() if score >= 0.5] or likeliest


def _score(name: str, written: Any) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if math.isfinite(score := float(_SWITCHES.get(str(written).lower(), written))):
            return score
    raise InvalidUtteranceError(f"the category {name!r} needs a score, or true or false; got {str(written)[:40]}")


def list_spans(source: Source, fields: dict[str, Any]) -> None:
    """Make a list of spans out of spaCy's groups, or out of NLU++'s mapping from labels."""
    groups, slots = fields.get("spans"), fields.get("slots")
    if isinstance(groups, dict) and all(isinstance(group, list) for group in groups.values()):
        fields["spans"] = [span for group in groups.values() for span in group]
        if (fields.get("ents") or fields.get("entities")) and fields.pop("spans"):
            source.note("where there are both, `ents` are the slots and `spans` are not used")
    if isinstance(slots, dict):
        fields["slots"] = []
        for label, slot in slots.items():
            if isinstance(slot, dict) and isinstance(slot.get("span"), list) and len(slot["span"]) == 2:
                fields["slots"].append({**slot, "start": slot["span"][0], "end": slot["span"][1], "label": label})
            elif slot is not None:  # a dataset gives every row every label
                raise InvalidUtteranceError(f'the slot {label!r} needs "span": its start and end')


def drop_model_words(source: Source, fields: dict[str, Any]) -> None:
    """In a tagger's result the text and slots are the data. Its words are only how that model split the text."""
    text, words, tags, slots = map(fields.get, ("text", "words", "tags", "slots"))
    if not (isinstance(text, str) and isinstance(slots, list) and all(isinstance(one, dict) for one in slots)):
        return
    if not (isinstance(words, list) and isinstance(tags, list) and {*map(type, words + tags)} <= {str}):
        return
    spans = [(one.get("start"), one.get("end"), one.get("label")) for one in slots]
    offsets = find_words(text, words) if len(words) == len(tags) and is_bio(tags) else None
    if offsets is None:
        return
    agree = character_spans(tags, offsets) == spans
    if agree or isinstance(fields.get("intent"), dict) or any("score" in one for one in slots):
        del fields["words"], fields["tags"]
        if not agree:
            source.note_first("where a result's tags and slots disagree, its slots are used")
