"""Running a model over labelled utterances, and all that can be said of the outcome."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from transformers import AutoConfig, PreTrainedModel, pipeline

from hf_slu.data.utterance import Utterance, labels_of, to_utterances
from hf_slu.evaluation.scores import Scores, joint_scores, precision_recall, ratio, scored_units
from hf_slu.evaluation.statistics import Parts, bootstrap_interval, calibration_error, paired_p_value
from hf_slu.modeling.labels import Span, is_bio
from hf_slu.modeling.models import MODEL_CLASSES
from hf_slu.modeling.pipeline import SluPipeline
from hf_slu.modeling.tokenization import SluTokenizer
from hf_slu.modeling.words import joined_offsets

NO_SLOT = "(none)"


class Outcome(NamedTuple):
    """One utterance, and what the model made of it. For plain tags, each word is a span."""

    utterance: Utterance
    tags: list[str]
    gold: set[Span]
    predicted: dict[Span, float]
    intent: str | None
    intent_score: float

    @property
    def intent_is_wrong(self) -> bool:
        return None not in (self.intent, self.utterance.intent) and self.intent != self.utterance.intent

    @property
    def is_right(self) -> bool:
        return self.tags == self.utterance.tags and not self.intent_is_wrong


def open_tagger(model: "str | os.PathLike[str]", **options: Any) -> SluPipeline:
    """A pipeline on a saved model. Unlike `pipeline()`, it lets a loading error speak for itself."""
    name = os.fspath(model)
    if not Path(name, "config.json").is_file() and (Path(name).exists() or name.count("/") != 1 or name[0] in "./~"):
        raise FileNotFoundError(
            f"{name} is not a model: expected a folder with config.json, or a Hub id such as owner/name."
        )
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    except OSError as error:
        place = "" if Path(name).is_dir() else "There is no such folder, and on the Hub: "
        raise OSError(f"Cannot open the model {name}. {place}{str(error).splitlines()[0]}") from error
    if config.model_type not in MODEL_CLASSES:
        raise ValueError(f"{name} is a {config.model_type} model, and not one of {', '.join(MODEL_CLASSES)}.")
    loaded = MODEL_CLASSES[config.model_type].from_pretrained(name, config=config)
    try:
        tokenizer = SluTokenizer.from_pretrained(name)
    except Exception as error:  # `tokenizers` raises plain exceptions
        raise OSError(f"The tokenizer of {name} is missing or damaged: {str(error).splitlines()[0]}") from error
    task = "slot-filling" if loaded.scheme.has_spans else "semantic-tagging"
    tagger: SluPipeline = pipeline(task, model=loaded, tokenizer=tokenizer, **options)
    return tagger


def value_digest(label: str, value: str) -> int:
    """How a model remembers that it saw a slot value in training, without holding the text."""
    return int.from_bytes(hashlib.blake2b(f"{label}\t{value.casefold()}".encode(), digest_size=4).digest())


class Assessment:
    def __init__(
        self, tagger: SluPipeline, utterances: Sequence[Utterance], strict: bool = False, **decoding: Any
    ) -> None:
        if not utterances:
            raise ValueError("There are no utterances to evaluate on.")
        self.has_spans, self.strict = tagger.model.scheme.has_spans, strict
        labels = labels_of(utterances)
        if is_bio(labels) != self.has_spans and labels != ["O"]:
            kinds = ("slots", "plain tags") if self.has_spans else ("plain tags", "slots")
            raise ValueError("The model predicts {}, but the data holds {}.".format(*kinds))
        config, scheme = tagger.model.config, tagger.model.scheme
        gold = {span.label for one in utterances for span in scored_units(one.tags, self.has_spans, strict)}
        intents = {one.intent for one in utterances if one.intent is not None and config.intents}
        self.unknown = {
            "labels": sorted(gold.difference(scheme.slot_names if self.has_spans else scheme.labels)),
            "intents": sorted(intents.difference(config.intents)),
        }
        self._seen_values = set(tagger.model.seen_values.tolist())
        results = tagger([utterance.tokens for utterance in utterances], is_split_into_words=True, **decoding)
        self.outcomes = [
            self._outcome(utterance, result) for utterance, result in zip(utterances, results, strict=True)
        ]

    def _outcome(self, utterance: Utterance, result: dict[str, Any]) -> Outcome:
        starts = [start for start, _ in joined_offsets(utterance.tokens)]
        scores = {slot["start"]: slot["score"] for slot in result["slots"]}
        spans = scored_units(result["tags"], self.has_spans, self.strict)
        predicted = {span: scores[starts[span.start]] for span in sorted(spans) if starts[span.start] in scores}
        intent = result["intent"] or {"label": None, "score": 0.0}
        gold = scored_units(utterance.tags, self.has_spans, self.strict)
        return Outcome(utterance, result["tags"], gold, predicted, intent["label"], intent["score"])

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
        if self._seen_values:
            scores["values"] = self._by_novelty()
        scores["labels"] = scores.pop("labels")
        return scores

    @property
    def headline(self) -> str:
        return "slot_f1" if self.has_spans else "tag_accuracy"

    def slot_confidences(self) -> list[tuple[float, bool]]:
        return [(score, span in one.gold) for one in self.outcomes for span, score in one.predicted.items()]

    def intent_confidences(self) -> list[tuple[float, bool]]:
        return [
            (one.intent_score, not one.intent_is_wrong) for one in self.outcomes if one.intent and one.utterance.intent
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
                counts.update(
                    (value_digest(span.label, one.utterance.value(span)) in self._seen_values, kind) for span in spans
                )
        return {
            name: precision_recall(counts[seen, "right"], counts[seen, "found"], counts[seen, "wanted"])
            for name, seen in (("seen", True), ("unseen", False))
        }


def seen_value_digests(utterances: Iterable[Utterance], has_spans: bool) -> set[int]:
    pairs = {(span.label, one.value(span)) for one in utterances for span in scored_units(one.tags, has_spans)}
    return {value_digest(*pair) for pair in pairs}


def evaluate_model(model: Any, dataset: Any, *, strict: bool = False, **decoding: Any) -> Scores:
    """The scores that `hf-slu evaluate --json` prints.

    Args:
        model: A folder or Hub id, or a `slot-filling` or `semantic-tagging` pipeline.
        dataset: One split from `load_corpus`.
        strict: Whether spans are scored by IOB2, and not by conlleval's rules.
        decoding: Options of the pipeline, such as `num_beams`.
    """
    if isinstance(model, PreTrainedModel):
        raise TypeError('A model needs its tokenizer: pass pipeline("slot-filling", model=model, tokenizer=tokenizer).')
    tagger = open_tagger(model) if isinstance(model, str | os.PathLike) else model
    return Assessment(tagger, to_utterances(dataset), strict, **decoding).scores()
