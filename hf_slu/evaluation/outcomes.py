"""What a Tagger made of labelled utterances. Raw text goes in as text, and data that came as words goes in as words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from hf_slu.data.source import default_words
from hf_slu.data.utterance import Utterance
from hf_slu.evaluation.actions import Action, Actions, call_actions, command_actions
from hf_slu.evaluation.scores import scored_units
from hf_slu.tagging.tagged_batch import TaggedBatch
from hf_slu.tagging.tagged_text import Result
from hf_slu.tagging.tagger import Tagger
from hf_slu.text.alignment import cut_at, word_tags
from hf_slu.text.labels import Span
from hf_slu.text.names import call_text
from hf_slu.values.seen_values import value_digest

REFUSED = "(none)"  # the intent below the threshold
NOTHING = "nothing"
_TAGGED_AT_ONCE = 4096


class Outcome(NamedTuple):
    """One utterance and its result, over words on which both can be tagged. For plain tags, each word is a span."""

    utterance: Utterance
    tags: list[str]
    gold: set[Span]
    predicted: dict[Span, float]
    intent: str | None
    intent_score: float
    result: Result
    seen: set[Span] | None  # the spans whose label and words occurred together in training, if the model recalls any
    actions: Actions | None = None  # where the model or the row has commands or calls, and the row says what it asks

    @property
    def intent_is_wrong(self) -> bool:
        return None not in (self.intent, self.utterance.intent) and self.intent != self.utterance.intent

    @property
    def is_right(self) -> bool:
        if self.actions is not None:
            return self.actions.is_right
        return (self.tags == self.utterance.tags or not self.is_annotated) and not self.intent_is_wrong

    @property
    def is_annotated(self) -> bool:
        """Whether its gold spans are known. A row with only calls says nothing of them."""
        return self.utterance.calls is None or self.utterance.commands is not None or bool(self.gold)

    @property
    def has_one_intent(self) -> bool:
        """Whether one intent says what it asks for, as against its commands or calls."""
        given = self.utterance
        return self.actions is None or (
            self.is_annotated and len(given.commands or given.intents or given.calls or ()) < 2
        )

    @property
    def answer(self) -> str:
        return answer_of(self.result, self.actions.threshold if self.actions else 0.0)


def listed(actions: Iterable[Action]) -> str:
    return ", ".join(call_text(one.name, one.arguments) for one in actions) or NOTHING


def answer_of(result: Result, threshold: float) -> str:
    """What a caller would act on, with no scores."""
    if "calls" in result:
        return listed(Action(one["name"], one["arguments"]) for one in result["calls"] if one["score"] >= threshold)
    actions = []
    for command in result.get("commands", [result]):
        intent, arguments = command["intent"] or {"label": "", "score": 1.0}, defaultdict(list)
        for slot in command["slots"]:
            arguments[slot["label"]].append(slot["text"] if slot["value"] is None else slot["value"])
        if intent["label"] is not None and intent["score"] >= threshold:
            actions.append(Action(intent["label"], arguments))
    return listed(actions)


def top_score(result: Result) -> float:
    """The threshold above which nothing is left of a result."""
    scored = result["calls"] if "calls" in result else [one["intent"] for one in result.get("commands", [result])]
    return float(max((one["score"] for one in scored), default=0.0))


def tagged_batches(
    tagger: Tagger, utterances: Sequence[Utterance], options: Mapping[str, Any], strict: bool = False
) -> Iterator[tuple[list[int], list[Outcome], TaggedBatch]]:
    """Each batch, with the places of its utterances and their outcomes."""
    has_spans = tagger.backend.scheme.has_spans
    for is_raw in (True, False):
        chosen = [at for at, one in enumerate(utterances) if (one.slots is not None and has_spans) == is_raw]
        for first in range(0, len(chosen), _TAGGED_AT_ONCE):
            part = chosen[first : first + _TAGGED_AT_ONCE]
            inputs = [_input(utterances[at], is_raw, tagger) for at in part]
            for within, batch in tagger.batches(inputs, {**options, "is_split_into_words": not is_raw}):
                places = [part[at] for at in within]
                pairs = zip(places, batch.results(), strict=True)
                yield places, [_outcome(utterances[at], result, batch, strict) for at, result in pairs], batch


def on_common_words(utterance: Utterance, predicted: Sequence[Span]) -> tuple[Utterance, list[str]]:
    """A raw text's words, cut at every gold and predicted edge, so that equal tags mean equal character spans."""
    gold = utterance.character_spans() or []
    offsets = cut_at(utterance.sentence().offsets, [*gold, *predicted])
    words = [utterance.text[start:end] for start, end in offsets]
    return replace(utterance, tokens=words, tags=word_tags(gold, offsets)), word_tags(predicted, offsets)


def digest_of(utterance: Utterance, span: Span) -> int:
    """Of a span's label and words. Raw text is taken as a corpus splits it, which no model's splitter changes."""
    if utterance.slots is None:
        return value_digest(span.label, utterance.words_of(span))
    offsets = utterance.sentence().offsets
    text = utterance.text[offsets[span.start][0] : offsets[span.end - 1][1]]
    return value_digest(span.label, " ".join(default_words(text)))


def _input(utterance: Utterance, is_raw: bool, tagger: Tagger) -> dict[str, Any]:
    expected = [label for label in utterance.expected_slots if label in tagger.labels]
    own = {"expected_slots": expected or None, "now": utterance.now, "language": utterance.language}
    return {"text": utterance.text if is_raw else utterance.tokens, **own}


def _outcome(utterance: Utterance, result: Result, batch: TaggedBatch, strict: bool) -> Outcome:
    backend = batch.parts.backend
    tags, has_spans = result["tags"], backend.scheme.has_spans
    if utterance.slots is not None and has_spans:
        found = [Span(slot["start"], slot["end"], slot["label"]) for slot in result["slots"]]
        utterance, tags = on_common_words(utterance, found)
    else:
        utterance = replace(utterance, slots=None)
    offsets, scores = utterance.sentence().offsets, {slot["start"]: slot["score"] for slot in result["slots"]}
    spans = sorted(scored_units(tags, has_spans, strict))
    predicted = {span: scores[offsets[span.start][0]] for span in spans if offsets[span.start][0] in scores}
    intent = result["intent"]
    label, score = (intent["label"] or REFUSED, intent["score"]) if intent else (None, 0.0)
    gold, known = scored_units(utterance.tags, has_spans, strict), backend.seen_values
    seen = {span for span in {*gold, *predicted} if digest_of(utterance, span) in known} if known else None
    return Outcome(utterance, tags, gold, predicted, label, score, result, seen, _actions(utterance, result, batch))


def _actions(utterance: Utterance, result: Result, batch: TaggedBatch) -> Actions | None:
    """Only a threshold takes a negated command's label away, so commands get the automatic one if none is given."""
    if "calls" in result and utterance.calls is not None:
        return call_actions(utterance, result, batch.parts.tools)
    if "commands" not in result and result["intent"] and (utterance.commands, utterance.calls) != (None, None):
        result = {"commands": [{**result, "start": 0}]}  # to a model without commands, the whole text is one
    if "commands" not in result or "calls" in result:
        return None
    now = datetime.fromisoformat(utterance.now) if utterance.now else batch.now
    automatic = batch.options.threshold is None and batch.parts.backend.config.intent_threshold
    return command_actions(utterance, result, batch.schema, now, automatic or 0.0)
