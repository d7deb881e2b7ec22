"""Running a model over labelled utterances, and all that can be said of the outcome."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hf_slu.data.utterance import Utterance, labels_of, to_utterances
from hf_slu.evaluation.actions import action_scores
from hf_slu.evaluation.intent_scores import intent_scores, off_topic_scores
from hf_slu.evaluation.outcomes import REFUSED, Outcome, tagged_batches
from hf_slu.evaluation.provenance import caveat
from hf_slu.evaluation.scores import Scores, joint_scores, precision_recall, ratio
from hf_slu.evaluation.slot_values import values_right
from hf_slu.evaluation.statistics import (
    Parts,
    bootstrap_interval,
    calibration_error,
    paired_p_value,
    proportion_interval,
)
from hf_slu.loading import load
from hf_slu.tagging.tagger import Tagger
from hf_slu.text.labels import OUTSIDE, is_bio

NO_SLOT = "(none)"


@dataclass
class Assessment:
    """The outcomes of one model, or of several that each tagged the utterances that it had not seen."""

    outcomes: list[Outcome]
    has_spans: bool
    strict: bool = False
    threshold: float | None = None  # the automatic one
    unknown: dict[str, list[str]] = field(default_factory=dict)  # gold labels and intents that the model lacks
    off_topic_scores: list[float] = field(default_factory=list)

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
        batches = tagged_batches(tagger, utterances, options, strict)
        by_place = {at: one for places, outcomes, _ in batches for at, one in zip(places, outcomes, strict=True)}
        outcomes = [by_place[at] for at in range(len(utterances))]
        intents = {one.intent for one in utterances if one.intent is not None and config.intents}
        unknown = {
            "labels": sorted({span.label for one in outcomes for span in one.gold}.difference(tagger.labels)),
            "intents": sorted(intents.difference(config.intents)),
        }
        results = tagger(list(off_topic), **{**options, "is_split_into_words": False})
        return cls(
            outcomes, has_spans, strict, config.intent_threshold, unknown, [one["intent"]["score"] for one in results]
        )

    def scores(self) -> Scores:
        outcomes = self.outcomes
        tags = [one.tags for one in outcomes], [one.utterance.tags for one in outcomes]
        intents = [one.intent for one in outcomes], [one.utterance.intent for one in outcomes]
        scores = {"utterances": len(outcomes), **joint_scores(*tags, *intents, self.strict)}
        scores[f"{self.headline}_interval"] = bootstrap_interval(self._parts())
        if confidences := self.slot_confidences():
            name = "slot_calibration_error" if self.has_spans else "tag_calibration_error"
            scores[name] = calibration_error(confidences)
        if "intent_accuracy" in scores:
            scores["intent_calibration_error"] = calibration_error(self.intent_confidences())
            scores.update(intent_scores(outcomes))
        if self.off_topic_scores:
            scores["off_topic"] = off_topic_scores(outcomes, self.off_topic_scores, self.threshold)
        scores.update(action_scores([one.actions for one in outcomes if one.actions], self.action_name))
        if right := [right for one in outcomes for right in values_right(one.utterance, one.result)]:
            scores["value_accuracy"] = ratio(sum(right), len(right))
            scores["value_accuracy_interval"] = proportion_interval(sum(right), len(right))
        if any(one.seen is not None for one in outcomes):
            scores["values"] = self._by_novelty()
        scores["labels"] = scores.pop("labels")
        return scores

    @property
    def headline(self) -> str:
        return "slot_f1" if self.has_spans else "tag_accuracy"

    @property
    def action_name(self) -> str:
        return "call" if "calls" in self.outcomes[0].result else "command"

    def slot_confidences(self) -> list[tuple[float, bool]]:
        return [(score, span in one.gold) for one in self.outcomes for span, score in one.predicted.items()]

    def intent_confidences(self) -> list[tuple[float, bool]]:
        return [
            (one.intent_score, not one.intent_is_wrong)
            for one in self.outcomes
            if one.intent not in (None, REFUSED) and one.utterance.intent
        ]

    def confusions(self) -> Counter[tuple[str, str]]:
        """(gold, predicted) for each wrong span. The same label twice means that the span's edges were wrong."""
        counts: Counter[tuple[str, str]] = Counter()
        for one in self.outcomes:
            spurious = sorted(one.predicted.keys() - one.gold)
            unmatched = set(spurious)
            for gold in sorted(one.gold - one.predicted.keys()):
                touching = [span for span in spurious if span.start < gold.end and gold.start < span.end]
                counts[gold.label, touching[0].label if touching else NO_SLOT] += 1
                unmatched.difference_update(touching)
            counts.update((NO_SLOT, span.label) for span in sorted(unmatched))
        return counts

    def compare(self, other: "Assessment") -> Scores:
        """Against another model on the same utterances."""
        mine, theirs = self._parts(), other._parts()
        own, others = ratio(*mine.sum(0).tolist()), ratio(*theirs.sum(0).tolist())
        pairs = list(zip(self.outcomes, other.outcomes, strict=True))
        return {
            "metric": self.headline,
            "score": own,
            "other_score": others,
            "difference": own - others,
            "p_value": paired_p_value(mine, theirs),
            "only_this_right": [a.utterance.text for a, b in pairs if a.is_right and not b.is_right],
            "only_other_right": [a.utterance.text for a, b in pairs if b.is_right and not a.is_right],
        }

    def _parts(self) -> Parts:
        if not self.has_spans:
            return np.array(
                [(sum(map(str.__eq__, one.tags, one.utterance.tags)), len(one.tags)) for one in self.outcomes]
            )
        return np.array(
            [(2 * len(one.gold & one.predicted.keys()), len(one.gold) + len(one.predicted)) for one in self.outcomes]
        )

    def _by_novelty(self) -> Scores:
        """Scores on spans whose label and words occurred together in training, and on the rest."""
        counts: Counter[tuple[bool, str]] = Counter()
        for one in self.outcomes:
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
