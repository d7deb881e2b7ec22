"""Running a model over labelled utterances, and all that can be said of the outcome."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hf_slu.data.utterance import Utterance, labels_of, to_utterances
from hf_slu.evaluation.actions import action_scores
from hf_slu.evaluation.coverage import Coverage, answered_at_95, coverage
from hf_slu.evaluation.intent_scores import intent_scores, off_topic_scores, scores_by_name
from hf_slu.evaluation.outcomes import REFUSED, Outcome, tagged_batches, top_score
from hf_slu.evaluation.provenance import caveat
from hf_slu.evaluation.scores import Scores, joint_scores, precision_recall, ratio
from hf_slu.evaluation.slot_values import values_right
from hf_slu.evaluation.statistics import Parts, bootstrap_interval, calibration_error, proportion_interval
from hf_slu.loading import load
from hf_slu.tagging.tagged_text import Result
from hf_slu.tagging.tagger import Tagger
from hf_slu.text.labels import OUTSIDE, is_bio

NO_SLOT = "(none)"


@dataclass
class Assessment:
    """The outcomes of one model, or of several that each tagged the utterances that it had not seen."""

    outcomes: list[Outcome]
    unfiltered: list[Outcome]  # as they are with no threshold; the same list, unless the caller chose one
    has_spans: bool
    strict: bool = False
    threshold: float | None = None  # the automatic one
    unknown: dict[str, list[str]] = field(default_factory=dict)  # gold labels and intents that the model lacks
    off_topic: list[Result] = field(default_factory=list)
    off_topic_threshold: float = 0.0  # the automatic one, unless the results have had another

    @classmethod
    def of(
        cls,
        tagger: Tagger,
        utterances: Sequence[Utterance],
        strict: bool = False,
        off_topic: Sequence[str] = (),
        **options: Any,
    ) -> "Assessment":
        if not utterances:
            raise ValueError("There are no utterances to evaluate on.")
        has_spans, config, labels = tagger.backend.scheme.has_spans, tagger.backend.config, labels_of(utterances)
        if is_bio(labels) != has_spans and labels != [OUTSIDE]:
            kinds = ("slots", "plain tags") if has_spans else ("plain tags", "slots")
            raise ValueError("The model predicts {}, but the data holds {}.".format(*kinds))
        if off_topic and not config.intents:
            raise ValueError("This model was trained without intents, so it cannot tell off-topic texts.")
        tagger = tagger.for_scoring(**options)
        outcomes = _outcomes(tagger, utterances, strict)
        unfiltered = outcomes
        if tagger.options.threshold:
            unfiltered = _outcomes(tagger.for_scoring(threshold=None), utterances, strict)
        intents = {one.utterance.intent for one in outcomes if one.utterance.intent is not None and config.intents}
        intents |= {wanted.name for one in outcomes if one.actions for wanted in one.actions.wanted}
        unknown = {
            "labels": sorted({span.label for one in outcomes for span in one.gold}.difference(tagger.labels)),
            "intents": sorted(intents.difference(config.intents)),
        }
        results = tagger(list(off_topic), is_split_into_words=False)
        least = config.intent_threshold if tagger.options.threshold is None else None
        return cls(outcomes, unfiltered, has_spans, strict, config.intent_threshold, unknown, results, least or 0.0)

    def scores(self) -> Scores:
        outcomes, actions = self.annotated, [one.actions for one in self.outcomes if one.actions]
        scores = {"utterances": len(self.outcomes), **action_scores(actions, self.action_name)}
        if actions:
            rows = self.coverage()
            if self.action_name == "call":
                scores["answered_at_95"] = answered_at_95(rows)
            scores["thresholds"] = rows
            scores[f"{self.action_name}s"] = scores_by_name(actions)
        if self.off_topic:
            scores["off_topic"] = off_topic_scores(self.outcomes, list(map(top_score, self.off_topic)), self.threshold)
        if not outcomes:
            return scores
        tags = [one.tags for one in outcomes], [one.utterance.tags for one in outcomes]
        intents = [one.intent for one in outcomes], [one.utterance.intent for one in outcomes]
        scores.update(joint_scores(*tags, *intents, self.strict))
        if not all(one.has_one_intent for one in outcomes):
            del scores["sentence_accuracy"]
        scores[f"{self.headline}_interval"] = bootstrap_interval(self.parts())
        if confidences := self.slot_confidences():
            name = "slot_calibration_error" if self.has_spans else "tag_calibration_error"
            scores[name] = calibration_error(confidences)
        if "intent_accuracy" in scores:
            scores["intent_calibration_error"] = calibration_error(self.intent_confidences())
            scores.update(intent_scores(outcomes))
            if not all(one.has_one_intent for one in self.outcomes):
                scores["intent_utterances"] = sum(one.utterance.intent is not None for one in outcomes)
        if right := [right for one in outcomes for right in values_right(one.utterance, one.result)]:
            scores["value_accuracy"] = ratio(sum(right), len(right))
            scores["value_accuracy_interval"] = proportion_interval(sum(right), len(right))
        if any(one.seen is not None for one in outcomes):
            scores["values"] = self._by_novelty()
        scores["labels"] = scores.pop("labels")
        return scores

    def coverage(self) -> list[Coverage]:
        return coverage(self.unfiltered, self.threshold)

    @property
    def annotated(self) -> list[Outcome]:
        return [one for one in self.outcomes if one.is_annotated]

    @property
    def headline(self) -> str:
        return "slot_f1" if self.has_spans else "tag_accuracy"

    @property
    def action_name(self) -> str:
        return "call" if "calls" in self.outcomes[0].result else "command"

    def slot_confidences(self) -> list[tuple[float, bool]]:
        return [(score, span in one.gold) for one in self.annotated for span, score in one.predicted.items()]

    def action_confidences(self) -> list[tuple[float, bool]]:
        every = (one.actions._replace(threshold=0.0) for one in self.outcomes if one.actions)
        return [(one.score, mark) for own in every for one, mark in zip(own.found, own.marks(), strict=True)]

    def intent_confidences(self) -> list[tuple[float, bool]]:
        return [
            (one.intent_score, not one.intent_is_wrong)
            for one in self.outcomes
            if one.intent not in (None, REFUSED) and one.utterance.intent
        ]

    def confusions(self) -> Counter[tuple[str, str]]:
        """(gold, predicted) for each wrong span. The same label twice means that the span's edges were wrong."""
        counts: Counter[tuple[str, str]] = Counter()
        for one in self.annotated:
            spurious = sorted(one.predicted.keys() - one.gold)
            unmatched = set(spurious)
            for gold in sorted(one.gold - one.predicted.keys()):
                touching = [span for span in spurious if span.start < gold.end and gold.start < span.end]
                counts[gold.label, touching[0].label if touching else NO_SLOT] += 1
                unmatched.difference_update(touching)
            counts.update((NO_SLOT, span.label) for span in sorted(unmatched))
        return counts

    def parts(self) -> Parts:
        """Of the headline figure."""
        if not self.has_spans:
            return np.array(
                [(sum(map(str.__eq__, one.tags, one.utterance.tags)), len(one.tags)) for one in self.annotated]
            )
        return np.array(
            [(2 * len(one.gold & one.predicted.keys()), len(one.gold) + len(one.predicted)) for one in self.annotated]
        )

    def _by_novelty(self) -> Scores:
        """Scores on spans whose label and words occurred together in training, and on the rest."""
        counts: Counter[tuple[bool, str]] = Counter()
        for one in self.annotated:
            for kind, spans in (
                ("wanted", one.gold),
                ("found", one.predicted),
                ("right", one.gold & one.predicted.keys()),
            ):
                counts.update((span in (one.seen or ()), kind) for span in spans)
        return {
            name: precision_recall(counts[seen, "right"], counts[seen, "found"], counts[seen, "wanted"])
            for name, seen in (("seen", True), ("unseen", False))
        }


def _outcomes(tagger: Tagger, utterances: Sequence[Utterance], strict: bool) -> list[Outcome]:
    batches = tagged_batches(tagger, utterances, {}, strict)
    by_place = {at: one for places, outcomes, _ in batches for at, one in zip(places, outcomes, strict=True)}
    outcomes = [by_place[at] for at in range(len(utterances))]
    return [
        one if one.has_one_intent else one._replace(utterance=replace(one.utterance, intent=None)) for one in outcomes
    ]


def evaluate_model(model: Any, dataset: Any, *, strict: bool = False, **decoding: Any) -> Scores:
    """The scores that `hf-slu evaluate --json` prints.

    Args:
        model: A folder or Hub id, what `hf_slu.load` returns, or a `slot-filling` or `semantic-tagging` pipeline.
        dataset: One split from `load_corpus`.
        strict: Whether spans are scored by IOB2, and not by conlleval's rules.
        decoding: Options of the pipeline, such as `num_beams`; and `off_topic`, a list of texts with no intent.
    """
    tagger = load(model) if isinstance(model, str | os.PathLike) else getattr(model, "tagger", model)
    if not hasattr(tagger, "batches"):
        raise TypeError('A model needs its tokenizer: pass pipeline("slot-filling", model=model, tokenizer=tokenizer).')
    utterances = to_utterances(dataset)
    return Assessment.of(tagger, utterances, strict, **decoding).scores() | caveat(tagger.backend.config, utterances)
