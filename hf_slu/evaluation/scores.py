"""Scores of predicted tags and intents against gold ones. Labels are compared as strings, so unseen ones are errors."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import IOB2, Tokens

from hf_slu.text.labels import Span, is_bio
from hf_slu.text.semtags import META_TAGS, are_semtags

Tags = Sequence[Sequence[str]]
Scores = dict[str, Any]


def scored_spans(tags: Sequence[str], strict: bool) -> set[Span]:
    """seqeval's spans. By conlleval's rules a stray `I-` tag opens one; in strict IOB2 it counts for nothing."""
    if strict:
        return {Span(entity.start, entity.end, entity.tag) for entity in Tokens(list(tags), IOB2).entities}
    return {Span(start, end + 1, label) for label, start, end in get_entities(list(tags))}


def scored_units(tags: Sequence[str], has_spans: bool, strict: bool = False) -> set[Span]:
    """What per-label scores count: spans, or for plain tags, words."""
    return scored_spans(tags, strict) if has_spans else {Span(at, at + 1, tag) for at, tag in enumerate(tags)}


def tagging_scores(predictions: Tags, references: Tags, strict: bool = False) -> Scores:
    if len(predictions) != len(references):
        raise ValueError(f"{len(predictions)} predictions for {len(references)} references.")
    for number, (predicted, gold) in enumerate(zip(predictions, references, strict=True)):
        if len(predicted) != len(gold):
            raise ValueError(f"Sentence {number} has {len(predicted)} predicted tags for {len(gold)} gold ones.")
    pairs = Counter(zip(chain(*predictions), chain(*references), strict=True))
    labels = set(chain(*pairs))
    has_spans = is_bio(labels)

    found: Counter[str] = Counter()
    wanted: Counter[str] = Counter()
    right: Counter[str] = Counter()
    exact = 0
    for predicted, gold in zip(predictions, references, strict=True):
        gold_units, is_exact = scored_units(gold, has_spans, strict), list(predicted) == list(gold)
        units = gold_units if is_exact else scored_units(predicted, has_spans, strict)
        for counts, spans in ((found, units), (wanted, gold_units), (right, units & gold_units)):
            counts.update(span.label for span in spans)
        exact += is_exact

    scores: Scores = {"mode": ("strict" if strict else "conlleval") if has_spans else "tags"}
    if has_spans:
        overall = precision_recall(right.total(), found.total(), wanted.total())
        scores.update({f"slot_{name}": overall[name] for name in ("f1", "precision", "recall")})
    scores["tag_accuracy"] = ratio(sum(count for (a, b), count in pairs.items() if a == b), pairs.total())
    if are_semtags(labels):  # a tag with no meta-tag is a class of its own
        same = sum(count for (a, b), count in pairs.items() if META_TAGS.get(a, [a]) == META_TAGS.get(b, [b]))
        scores["meta_tag_accuracy"] = ratio(same, pairs.total())
    scores["sentence_accuracy"] = ratio(exact, len(references))
    scores["labels"] = {
        name: precision_recall(right[name], found[name], wanted[name]) for name in sorted(found | wanted)
    }
    return scores


def joint_scores(
    predictions: Tags,
    references: Tags,
    predicted_intents: Sequence[str | None],
    gold_intents: Sequence[str | None],
    strict: bool = False,
) -> Scores:
    """With intents on both sides, a sentence is right only if its intent is too. `a#b` is one intent."""
    scores = tagging_scores(predictions, references, strict)
    if any(predicted_intents) and any(gold_intents):
        rows = list(zip(predictions, references, predicted_intents, gold_intents, strict=True))
        right = sum(list(tags) == list(gold) and wanted in (intent, None) for tags, gold, intent, wanted in rows)
        scores["sentence_accuracy"] = ratio(right, len(rows))
        scores["intent_accuracy"] = intent_accuracy(predicted_intents, gold_intents)
    return scores


def intent_accuracy(predictions: Sequence[str | None], references: Sequence[str | None]) -> float:
    outcomes = [predicted == gold for predicted, gold in zip(predictions, references, strict=True) if gold is not None]
    return ratio(sum(outcomes), len(outcomes))


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def precision_recall(right: int, found: int, wanted: int) -> Scores:
    f1 = ratio(2 * right, found + wanted)
    return {"precision": ratio(right, found), "recall": ratio(right, wanted), "f1": f1, "support": wanted}
