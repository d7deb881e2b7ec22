"""What a Tagger made of labelled utterances. Raw text goes in as text, and data that came as words goes in as words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hf_slu.assistant.calls.answering import passes
from hf_slu.assistant.evaluation.actions import (
    Action,
    Actions,
    actions_text,
    call_actions,
    command_actions,
    commands_of,
    predicted_actions,
)
from hf_slu.assistant.tagging.assistant_batch import AssistantBatch
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.assistant.values.seen_values import value_digest
from hf_slu.core.data.corpus_file import default_words
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.metrics.scores import scored_units
from hf_slu.core.results import Result
from hf_slu.core.text.alignment import cut_at, word_tags
from hf_slu.core.text.labels import Span
from hf_slu.core.text.progress import progress_bar

REFUSED = "(none)"  # the intent of a text that falls below the threshold
_TAGGED_AT_ONCE = 4096  # bounds the memory, and still lets texts of like length share a batch


class Outcome(NamedTuple):
    """One utterance and its result, over words on which both can be tagged. For plain tags, each word is a span."""

    utterance: Utterance
    tags: list[str]  # the predicted ones
    gold: set[Span]
    predicted: dict[Span, float]  # with their scores
    intent: str | None  # the predicted one; None if the model has no intents
    intent_score: float
    result: Result
    seen: set[Span] | None  # the spans whose label and words occurred together in training, if the model recalls any
    actions: Actions | None = None  # where the model or the row has commands or calls, and the row says what it asks

    @property
    def intent_is_wrong(self) -> bool:
        """False unless both the model and the data give an intent."""
        gold_intent = self.utterance.intent
        return self.intent is not None and gold_intent is not None and self.intent != gold_intent

    @property
    def is_right(self) -> bool:
        if self.actions is not None:
            return self.actions.is_right
        tags_are_wrong = self.is_annotated and self.tags != self.utterance.tags
        return not tags_are_wrong and not self.intent_is_wrong

    @property
    def is_whole_answer_right(self) -> bool:
        """Whether it is right with all of its commands or calls, as a caller has them when the text is answered."""
        return self.actions.at_threshold(0.0).is_right if self.actions else self.is_right

    @property
    def is_annotated(self) -> bool:
        """Whether its gold spans are known. A row with only calls says nothing of them."""
        return self.utterance.calls is None or self.utterance.commands is not None or bool(self.gold)

    @property
    def has_one_intent(self) -> bool:
        """Whether one intent says what it asks for, as against its commands or calls."""
        if self.actions is None:
            return True
        requests = self.utterance.commands or self.utterance.intents or self.utterance.calls or ()
        return self.is_annotated and len(requests) < 2

    @property
    def answer(self) -> str:
        return answer_text(self.result, self.actions.threshold if self.actions else 0.0)


class ScoredBatch(NamedTuple):
    indices: list[int]  # of its utterances, among all
    outcomes: list[Outcome]
    batch: AssistantBatch


def answer_text(result: Result, threshold: float) -> str:
    """What a caller would act on at this threshold, with no scores."""
    if "calls" in result:
        actions = [Action(call["name"], call["arguments"], call["score"]) for call in result["calls"]]
    else:
        actions = predicted_actions(commands_of(result))
    return actions_text(action for action in actions if passes(action.name, action.score, threshold))


def top_score(result: Result) -> float:
    """The threshold above which nothing is left of a result."""
    if "calls" in result:
        scores = [call["score"] for call in result["calls"]]
    else:
        scores = [command["intent"]["score"] for command in commands_of(result)]
    return float(max(scores, default=0.0))


def tagged_batches(
    tagger: AssistantTagger, utterances: Sequence[Utterance], options: Mapping[str, object], strict: bool = False
) -> Iterator[ScoredBatch]:
    """The outcomes of the utterances, a batch at a time and in no fixed order. The default threshold is ignored."""
    with progress_bar("Tagging", "text", total=len(utterances)) as bar:
        for scored in _scored_batches(tagger, utterances, options, strict):
            yield scored
            bar.update(len(scored.outcomes))


def _scored_batches(
    tagger: AssistantTagger, utterances: Sequence[Utterance], options: Mapping[str, object], strict: bool
) -> Iterator[ScoredBatch]:
    for is_raw in (True, False):
        indices = [index for index, utterance in enumerate(utterances) if _is_raw(utterance, tagger) == is_raw]
        for first in range(0, len(indices), _TAGGED_AT_ONCE):
            chunk = indices[first : first + _TAGGED_AT_ONCE]
            inputs = [_tagger_input(utterances[index], tagger) for index in chunk]
            for positions, batch in tagger.batches(inputs, {**options, "is_split_into_words": not is_raw}):
                batch_indices = [chunk[position] for position in positions]
                outcomes = [
                    _outcome(utterances[index], result, batch, tagger, strict)
                    for index, result in zip(batch_indices, batch.results(), strict=True)
                ]
                yield ScoredBatch(batch_indices, outcomes, batch)


def digest_of(utterance: Utterance, span: Span) -> int:
    """The digest of a span's label and words. Raw text is split as a corpus splits it, whatever the model does."""
    if utterance.slots is None:
        return value_digest(span.label, utterance.words_of(span))
    return value_digest(span.label, " ".join(default_words(span_text(utterance, span))))


def span_text(utterance: Utterance, span: Span) -> str:
    """The characters that a span of words covers."""
    text, _, offsets = utterance.sentence()
    return text[offsets[span.start][0] : offsets[span.end - 1][1]]


def _is_raw(utterance: Utterance, tagger: AssistantTagger) -> bool:
    """Whether it is scored by the character offsets of its slots, and not on words that the data gives."""
    return utterance.slots is not None and tagger.backend.scheme.has_spans


def _tagger_input(utterance: Utterance, tagger: AssistantTagger) -> dict[str, object]:
    expected_slots = [label for label in utterance.expected_slots if label in tagger.labels]
    return {
        "text": utterance.text if _is_raw(utterance, tagger) else utterance.tokens,
        "expected_slots": expected_slots or None,
        "now": utterance.now,
        "language": utterance.language,
    }


def _outcome(
    utterance: Utterance, result: Result, batch: AssistantBatch, tagger: AssistantTagger, strict: bool
) -> Outcome:
    if _is_raw(utterance, tagger):
        utterance, tags = _on_common_words(utterance, result)
    else:
        utterance = replace(utterance, slots=None)
        tags = result["tags"]
    has_spans = tagger.backend.scheme.has_spans
    gold = scored_units(utterance.tags, has_spans, strict)

    offsets = utterance.sentence().offsets
    score_by_start = {slot["start"]: slot["score"] for slot in result["slots"]}
    predicted = {}
    for span in sorted(scored_units(tags, has_spans, strict)):
        start = offsets[span.start][0]
        if start in score_by_start:
            predicted[span] = score_by_start[start]

    seen = None
    if seen_values := tagger.backend.seen_values:
        seen = {span for span in {*gold, *predicted} if digest_of(utterance, span) in seen_values}

    intent = None
    intent_score = 0.0
    if result["intent"]:
        intent = result["intent"]["label"] or REFUSED
        intent_score = result["intent"]["score"]
    actions = _actions(utterance, result, batch)
    return Outcome(utterance, tags, gold, predicted, intent, intent_score, result, seen, actions)


def _on_common_words(utterance: Utterance, result: Result) -> tuple[Utterance, list[str]]:
    """The utterance and the predicted tags, on words that are cut at every gold and predicted edge.

    On those words, equal tags mean equal character spans.
    """
    gold = utterance.character_spans() or []
    predicted = [Span(slot["start"], slot["end"], slot["label"]) for slot in result["slots"]]
    offsets = cut_at(utterance.sentence().offsets, [*gold, *predicted])
    words = [utterance.text[start:end] for start, end in offsets]
    return replace(utterance, tokens=words, tags=word_tags(gold, offsets)), word_tags(predicted, offsets)


def _actions(utterance: Utterance, result: Result, batch: AssistantBatch) -> Actions | None:
    if "calls" in result:
        return None if utterance.calls is None else call_actions(utterance, result, batch.parts.tools)
    if "commands" not in result:
        has_gold_actions = utterance.commands is not None or utterance.calls is not None
        if not result["intent"] or not has_gold_actions:
            return None
    now = datetime.fromisoformat(utterance.now) if utterance.now else batch.now
    # Only a threshold takes a negated command's label away, so the automatic one applies if the caller chose none.
    threshold = batch.parts.backend.config.intent_threshold if batch.options.threshold is None else None
    return command_actions(utterance, result, batch.schema, now, threshold or 0.0)
