"""Scores of predicted tags and intents against gold ones. Labels are compared as strings, so unseen ones are errors."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, TypedDict

from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import IOB2, Tokens

from hf_slu.core.text.labels import Span, is_bio
from hf_slu.core.text.semtags import META_TAGS, are_semtags

Tags = Sequence[Sequence[str]]  # for each sentence
Scores = dict[str, Any]  # the keys depend on the model and the data; docs/evaluation.md lists them


class PrecisionRecall(TypedDict):
    precision: float
    recall: float
    f1: float
    support: int  # the number of gold items


def scored_spans(tags: Sequence[str], strict: bool) -> set[Span]:
    """seqeval's spans. By conlleval's rules a stray `I-` tag opens one; in strict IOB2 it counts for nothing."""
    if strict:
        return {Span(entity.start, entity.end, entity.tag) for entity in Tokens(list(tags), IOB2).entities}
    return {Span(start, last + 1, label) for label, start, last in get_entities(list(tags))}


def scored_units(tags: Sequence[str], has_spans: bool, strict: bool = False) -> set[Span]:
    """What per-label scores count: spans, or for plain tags, words."""
    if has_spans:
        return scored_spans(tags, strict)
    return {Span(index, index + 1, tag) for index, tag in enumerate(tags)}


def tagging_scores(predictions: Tags, references: Tags, strict: bool = False) -> Scores:
    """Scores of spans, of words and of whole sentences, and under `labels` those of each label."""
    _check_lengths(predictions, references)
    tag_pairs = Counter(zip(chain(*predictions), chain(*references), strict=True))  # (predicted, gold)
    all_tags = set(chain(*tag_pairs))
    has_spans = is_bio(all_tags)

    predicted: Counter[str] = Counter()
    gold: Counter[str] = Counter()
    right: Counter[str] = Counter()
    num_exact = 0
    for predicted_tags, gold_tags in zip(predictions, references, strict=True):
        gold_units = scored_units(gold_tags, has_spans, strict)
        if list(predicted_tags) == list(gold_tags):
            num_exact += 1
            predicted_units = gold_units
        else:
            predicted_units = scored_units(predicted_tags, has_spans, strict)
        predicted.update(span.label for span in predicted_units)
        gold.update(span.label for span in gold_units)
        right.update(span.label for span in predicted_units & gold_units)

    scores: Scores = {"mode": "tags"}
    if has_spans:
        overall = precision_recall(right.total(), predicted.total(), gold.total())
        scores["mode"] = "strict" if strict else "conlleval"
        scores.update(slot_f1=overall["f1"], slot_precision=overall["precision"], slot_recall=overall["recall"])
    same_tags = sum(count for (tag, gold_tag), count in tag_pairs.items() if tag == gold_tag)
    scores["tag_accuracy"] = ratio(same_tags, tag_pairs.total())
    if are_semtags(all_tags):
        same_meta_tags = sum(count for pair, count in tag_pairs.items() if _share_a_meta_tag(*pair))
        scores["meta_tag_accuracy"] = ratio(same_meta_tags, tag_pairs.total())
    scores["sentence_accuracy"] = ratio(num_exact, len(references))
    scores["labels"] = scores_by_label(right, predicted, gold)
    return scores


def joint_scores(
    predictions: Tags,
    references: Tags,
    predicted_intents: Sequence[str | None],
    gold_intents: Sequence[str | None],
    strict: bool = False,
) -> Scores:
    """`tagging_scores`, and the intent accuracy if both sides have intents. A sentence then needs its intent too."""
    scores = tagging_scores(predictions, references, strict)
    if any(predicted_intents) and any(gold_intents):
        sentences = zip(predictions, references, predicted_intents, gold_intents, strict=True)
        num_right = sum(
            list(tags) == list(gold_tags) and gold_intent in (intent, None)
            for tags, gold_tags, intent, gold_intent in sentences
        )
        scores["sentence_accuracy"] = ratio(num_right, len(references))
        scores["intent_accuracy"] = intent_accuracy(predicted_intents, gold_intents)
    return scores


def intent_accuracy(predictions: Sequence[str | None], references: Sequence[str | None]) -> float:
    """Over the sentences that have a gold intent. `a#b` is one intent."""
    verdicts = [predicted == gold for predicted, gold in zip(predictions, references, strict=True) if gold is not None]
    return ratio(sum(verdicts), len(verdicts))


def ratio(part: float, whole: float) -> float:
    """A share, which is 0 of nothing."""
    return part / whole if whole else 0.0


def precision_recall(num_right: int, num_predicted: int, num_gold: int) -> PrecisionRecall:
    return PrecisionRecall(
        precision=ratio(num_right, num_predicted),
        recall=ratio(num_right, num_gold),
        f1=ratio(2 * num_right, num_predicted + num_gold),
        support=num_gold,
    )


def scores_by_label(right: Counter[str], predicted: Counter[str], gold: Counter[str]) -> dict[str, PrecisionRecall]:
    """From counts by label, in alphabetical order."""
    return {label: precision_recall(right[label], predicted[label], gold[label]) for label in sorted(predicted | gold)}


def _check_lengths(predictions: Tags, references: Tags) -> None:
    if len(predictions) != len(references):
        raise ValueError(f"{len(predictions)} predictions for {len(references)} references.")
    for number, (predicted, gold) in enumerate(zip(predictions, references, strict=True)):
        if len(predicted) != len(gold):
            raise ValueError(f"Sentence {number} has {len(predicted)} predicted tags for {len(gold)} gold ones.")


def _share_a_meta_tag(first: str, second: str) -> bool:
    """A tag with no meta-tag is a class of its own."""
    return first == second or (first in META_TAGS and META_TAGS[first] == META_TAGS.get(second))
