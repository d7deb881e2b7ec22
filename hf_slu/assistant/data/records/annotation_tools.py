"""The records of Label Studio, spaCy, NLU++ and `hf-slu tag --json`, put into the shape that `reading.py` reads."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeGuard, TypeVar

from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.text.alignment import character_spans, find_words
from hf_slu.core.text.labels import is_bio

_SCORE_OF_WORD = {"true": 1, "yes": 1, "false": 0, "no": 0}
_MIN_CATEGORY_SCORE = 0.5  # a category holds if it is at least as likely as not
_ROUNDING_TOLERANCE = 0.02  # scores that were rounded to two digits may miss a sum of 1 by this much
_Item = TypeVar("_Item")


def label_studio_labels(source: Source, task: Mapping[str, Any]) -> dict[str, object]:
    """Return the fields `spans` and `intent`, from a task's first finished annotation."""
    try:
        annotations = task.get("annotations", task.get("completions", []))
        finished = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
        if not finished:
            raise InvalidUtteranceError("the task has no finished annotation")
        results = [{**result.get("value", {})} for result in finished[0]["result"]]
        whole_text_results = [result for result in results if "start" not in result]
        choices = [choice for result in whole_text_results for choice in result.get("choices", [])]
    except (AttributeError, KeyError, TypeError) as error:
        raise InvalidUtteranceError("its annotations are not as Label Studio writes them") from error

    if len(finished) > 1:
        source.note("where a task has several annotations, only the first is used")
    for result in results:
        is_intent = "choices" in result and "start" not in result
        if "labels" not in result and not is_intent:
            source.note("results other than labels, and choices for the whole text, are not used")
    fields: dict[str, object] = {"spans": [result for result in results if "labels" in result]}
    if choices:
        fields["intent"] = choices
    return fields


def categories(source: Source, written_scores: Mapping[str, object]) -> list[str]:
    """List spaCy's `cats` that hold. If none does, and they exclude each other, the likeliest one counts."""
    if any(map(_is_nan, written_scores.values())):
        source.note_first("a category whose score is NaN does not count")
    scores = {}
    for name, written in written_scores.items():
        # A dataset or a data frame gives every row every category, as null or NaN where the row has none.
        if written not in (None, "") and not _is_nan(written):
            scores[name] = _score(name, written)
    if any(0 < score < 1 for score in scores.values()):
        source.note("categories have scores, so those from 0.5 up are the intent, or else the likeliest")

    likely = [name for name, score in scores.items() if score >= _MIN_CATEGORY_SCORE]
    exclude_each_other = abs(sum(scores.values()) - 1) < _ROUNDING_TOLERANCE
    if not likely and exclude_each_other:
        return [max(scores, key=lambda name: scores[name])]
    return likely


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _score(name: str, written: Any) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        score = float(_SCORE_OF_WORD.get(str(written).lower(), written))
        if math.isfinite(score):
            return score
    raise InvalidUtteranceError(f"the category {name!r} needs a score, or true or false; got {str(written)[:40]}")


def list_spans(source: Source, fields: dict[str, object]) -> None:
    """Turn spaCy's groups of `spans`, and NLU++'s mapping from labels to `slots`, into lists of spans in place."""
    groups = fields.get("spans")
    if isinstance(groups, dict) and all(isinstance(group, list) for group in groups.values()):
        spans = [span for group in groups.values() for span in group]
        if fields.get("ents") or fields.get("entities"):
            del fields["spans"]
            if spans:
                source.note("where there are both, `ents` are the slots and `spans` are not used")
        else:
            fields["spans"] = spans

    slots = fields.get("slots")
    if isinstance(slots, dict):
        # A dataset gives every row every label, as null where the row has no such slot.
        fields["slots"] = [_nlupp_span(label, slot) for label, slot in slots.items() if slot is not None]


def _nlupp_span(label: str, slot: object) -> dict[str, object]:
    if not (isinstance(slot, dict) and isinstance(slot.get("span"), list) and len(slot["span"]) == 2):
        raise InvalidUtteranceError(f'the slot {label!r} needs "span": its start and end')
    start, end = slot["span"]
    return {**slot, "start": start, "end": end, "label": label}


def drop_model_words(source: Source, fields: dict[str, object]) -> None:
    """Remove the `words` and `tags` of a tagger's result, in place.

    In such a record the text and the slots are the data. The words only show how that model split the text.
    """
    text = fields.get("text")
    words = fields.get("words")
    tags = fields.get("tags")
    slots = fields.get("slots")
    if not (isinstance(text, str) and _is_list_of(slots, dict) and _is_list_of(words, str) and _is_list_of(tags, str)):
        return
    if len(words) != len(tags) or not is_bio(tags):
        return
    offsets = find_words(text, words)
    if offsets is None:
        return

    slot_spans = [(slot.get("start"), slot.get("end"), slot.get("label")) for slot in slots]
    if character_spans(tags, offsets) != slot_spans:
        is_surely_a_result = isinstance(fields.get("intent"), dict) or any("score" in slot for slot in slots)
        if not is_surely_a_result:
            return
        source.note_first("where a result's tags and slots disagree, its slots are used")
    del fields["words"]
    del fields["tags"]


def _is_list_of(value: object, kind: type[_Item]) -> TypeGuard[list[_Item]]:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)
