"""Choosing among a speech recogniser's hypotheses, by its scores together with the Tagger's."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain, pairwise
from numbers import Real
from typing import NamedTuple, TypeGuard

from hf_slu.assistant.tagging.respelled_text import Edit, Guess, RespelledText, overlapping
from hf_slu.assistant.tagging.respelling import Respeller
from hf_slu.core.results import Alternative, Result, SlotResult
from hf_slu.core.text.alignment import cut_at, word_tags, words_touched
from hf_slu.core.text.cuts import Offsets
from hf_slu.core.text.labels import Span
from hf_slu.core.text.word_encoder import WordEncoder
from hf_slu.core.text.words import check_length

MAX_HYPOTHESES = 1000
MAX_SPOKEN_CHARACTERS = 10_000
_SCORE_FOR_EACH_RANK = -0.5  # where the recogniser gives no scores

# What a hypothesis gains for each of these, as a log-probability. They were tuned on spoken coffee orders in noise.
_KNOWN_VALUE = 1.0
_UNREADABLE_VALUE = -2.0
_UNKNOWN_WORD = -0.5
_SOUND_ALIKE = -0.7
_LEAST_SLOT_SCORE = 1e-3  # so that one hopeless slot cannot outweigh all else
_LEAST_INTENT_SCORE = 1 / 3  # people do speak off topic, and that must not make a command of a worse hypothesis

# Tags some texts. In each, a slot's score is lowered by any guess that it overlaps, before calls are made of it.
Tag = Callable[[list[str], Sequence[Guess]], list[Result]]


class Hypothesis(NamedTuple):
    text: str
    score: float  # a log-probability


def read_hypotheses(spoken: Mapping[str, object]) -> list[Hypothesis]:
    """Those of one input. Where they have no scores, each counts as a little less likely than the one before."""
    listed = spoken["hypotheses"]
    if "text" in spoken:
        raise TypeError("An input has text or hypotheses, not both.")
    if isinstance(listed, str) or not isinstance(listed, Sequence):
        raise TypeError('hypotheses must be a list of {"text": ..., "score": log-probability}.')
    if len(listed) > MAX_HYPOTHESES:
        raise ValueError(f"An input has {len(listed):,} hypotheses, over the limit of {MAX_HYPOTHESES:,}.")
    return [_read_hypothesis(item, rank) for rank, item in enumerate(listed)]


def _read_hypothesis(item: object, rank: int) -> Hypothesis:
    fields = item if isinstance(item, Mapping) else {"text": item}
    text = fields.get("text")
    score = fields.get("score", _SCORE_FOR_EACH_RANK * rank)
    if not isinstance(text, str):
        raise TypeError(f'Hypothesis {rank + 1} must have a text, as in {{"text": "..."}}.')
    if not _is_log_probability(score):
        raise ValueError(f"The score of hypothesis {rank + 1} must be a log-probability; got {score!r:.40}.")
    check_length(len(text), MAX_SPOKEN_CHARACTERS, "characters")
    return Hypothesis(text, float(score))


def _is_log_probability(score: object) -> TypeGuard[float]:
    if isinstance(score, int):  # it can be too large for a float
        return not isinstance(score, bool) and abs(score) <= sys.float_info.max
    return isinstance(score, Real) and bool(score < math.inf)


class _Tagged(NamedTuple):
    respelled: RespelledText
    result: Result


class Chooser:
    """Tags each hypothesis in the model's own spelling, and carries the best one's result back to what was heard.

    Args:
        respeller: For the model and its schema.
        words: The model's word splitter.
        by_word: Whether each word is tagged for itself, as in semantic tagging. Nothing is respelled then.
    """

    def __init__(self, respeller: Respeller, words: WordEncoder, by_word: bool) -> None:
        self._respeller = respeller
        self._schema = respeller.schema
        self._words = words
        self._by_word = by_word

    def best(self, hypotheses: list[Hypothesis], tag: Tag, now: datetime) -> Result:
        """The result of the likeliest hypothesis. With none, it is that of an empty text."""
        hypotheses = hypotheses or [Hypothesis("", 0.0)]
        candidates = self._tagged([hypothesis.text for hypothesis in hypotheses], tag)
        totals = [heard.score + self._fit(tagged) for heard, tagged in zip(hypotheses, candidates, strict=True)]
        chosen = self._with_guesses_scored(candidates[totals.index(max(totals))], tag)
        result = self._carried_back(chosen, now) if chosen.respelled.edits else chosen.result
        if result["intent"] and not result["words"]:  # nothing was said
            result["intent"] = {"label": None, "score": 0.0}
            if "intent_ranking" in result:
                result["intent_ranking"] = []
        return result

    def _tagged(self, texts: list[str], tag: Tag) -> list[_Tagged]:
        """A value that only sounds right stays if the model finds a slot there. If not, the text is tagged again."""
        proposed = [RespelledText(text, [] if self._by_word else self._respeller.edits(text)) for text in texts]
        results = tag([respelled.text for respelled in proposed], ())
        confirmed = list(map(_confirmed, proposed, results))
        changed = [index for index, respelled in enumerate(confirmed) if respelled.edits != proposed[index].edits]
        for index, result in zip(changed, tag([confirmed[index].text for index in changed], ()), strict=True):
            results[index] = result
        return list(map(_Tagged, confirmed, results))

    def _fit(self, tagged: _Tagged) -> float:
        """How well a hypothesis suits the model, as a log-probability."""
        respelled, result = tagged
        scores = [max(slot["score"], _LEAST_SLOT_SCORE) for slot in result["slots"]]
        if result["intent"]:
            # The first command's, since the threshold decides which command the result's own intent comes from.
            intent = result["commands"][0]["intent"] if result.get("commands") else result["intent"]
            scores.append(max(intent["score"], _LEAST_INTENT_SCORE))
        readable = [slot for slot in result["slots"] if slot["value"] is not None]
        return (
            sum(map(math.log, scores))
            + _KNOWN_VALUE * sum(self._respeller.is_value(slot["label"], slot["text"]) for slot in readable)
            + _UNREADABLE_VALUE * (len(result["slots"]) - len(readable))
            + _UNKNOWN_WORD * self._respeller.count_unknown(respelled.text)
            + _SOUND_ALIKE * len(respelled.guesses)
        )

    def _with_guesses_scored(self, tagged: _Tagged, tag: Tag) -> _Tagged:
        """Tagged once more where it has guesses, so that its slots, calls and threshold all take them into account.

        A slot that is not on its closed list becomes one more guess, if it sounds like a value and stays a slot.
        """
        if snapped := self._snapped_slots(tagged):
            respelled = tagged.respelled.with_edits(snapped)
            result = tag([respelled.text], respelled.guesses)[0]
            if set(snapped) <= set(_confirmed(respelled, result).edits):
                return _Tagged(respelled, result)
        if guesses := tagged.respelled.guesses:
            return _Tagged(tagged.respelled, tag([tagged.respelled.text], guesses)[0])
        return tagged

    def _snapped_slots(self, tagged: _Tagged) -> list[Edit]:
        """For each slot with no value, an edit to the listed value that it may have been misheard for."""
        edits: list[Edit] = []
        for slot in () if self._by_word else tagged.result["slots"]:
            if slot["value"] is None and (listed := self._respeller.snapped(slot["label"], slot["text"])):
                start, end = tagged.respelled.heard_range(slot["start"], slot["end"])
                if not edits or edits[-1].end <= start:  # two slots may come from one heard word
                    edits.append(Edit(start, end, listed.value, listed.probability))
        return edits

    def _carried_back(self, tagged: _Tagged, now: datetime) -> Result:
        """The result, with the text, words and offsets of what was heard."""
        respelled, result = tagged
        self._restore_free_text(tagged, now)
        paths: list[Result | Alternative] = [result, *result.get("alternatives", ())]
        for path in paths:
            path["slots"] = _without_overlaps(self._heard_slot(slot, respelled, now) for slot in path["slots"])
        kept_slots = {slot["start"]: slot for slot in result["slots"]}
        for command in result.get("commands", ()):
            command["start"], command["end"] = respelled.heard_range(command["start"], command["end"])
            slots = (self._heard_slot(slot, respelled, now) for slot in command["slots"])
            command["slots"] = [slot for slot in slots if slot == kept_slots.get(slot["start"])]
        spans = [[Span(slot["start"], slot["end"], slot["label"]) for slot in path["slots"]] for path in paths]
        offsets = self._words.split(respelled.heard).offsets
        if any(_share_a_word(path_spans, offsets) for path_spans in spans):
            offsets = cut_at(offsets, chain(*spans))  # `3kg` holds two slots, and each needs a word for its tag
        for path, path_spans in zip(paths, spans, strict=True):
            path["tags"] = word_tags(path_spans, offsets)
        return {**result, "text": respelled.heard, "words": [respelled.heard[start:end] for start, end in offsets]}

    def _restore_free_text(self, tagged: _Tagged, now: datetime) -> None:
        """An argument of three words or more that is no known value is copied as it was heard."""
        heard = {}
        for slot in tagged.result["slots"]:
            text = slot["text"]
            if slot["value"] == text and text.count(" ") > 1 and not self._respeller.is_value(slot["label"], text):
                heard[text] = self._heard_slot(slot, tagged.respelled, now)["text"]
        for call in tagged.result.get("calls", ()):
            for name, value in call["arguments"].items():
                if isinstance(value, str) and value in heard:
                    call["arguments"][name] = heard[value]

    def _heard_slot(self, slot: SlotResult, respelled: RespelledText, now: datetime) -> SlotResult:
        start, end = respelled.heard_range(slot["start"], slot["end"])
        heard = respelled.heard[start:end]
        value = self._heard_value(slot, heard, now)
        moved: SlotResult = {**slot, "text": heard, "start": start, "end": end, "value": value}
        if value != heard and overlapping(respelled.guesses, slot["start"], slot["end"]):
            moved["corrected"] = True
        return moved

    def _heard_value(self, slot: SlotResult, heard: str, now: datetime) -> object:
        """The respelled slot's value, unless the words as they were heard give a better one."""
        label, value = slot["label"], slot["value"]
        if label in self._schema.typed:  # its reader knows written forms and spoken ones
            heard_value = self._schema.value(label, heard, now)
            return value if heard_value is None else heard_value
        is_unknown_text = value == slot["text"] and not self._respeller.is_value(label, value)
        if is_unknown_text and (value == heard.lower() or self._respeller.breaks_patterns(label, value)):
            return heard
        return value


def _confirmed(respelled: RespelledText, result: Result) -> RespelledText:
    return respelled.with_guesses_in({(slot["start"], slot["end"]) for slot in result["slots"]})


def _share_a_word(spans: list[Span], offsets: Offsets) -> bool:
    return any(first.end > second.start for first, second in pairwise(words_touched(spans, offsets)))


def _without_overlaps(slots: Iterable[SlotResult]) -> list[SlotResult]:
    """Slots in `twenty` and in `five` both go back to `25`, and then the likelier one stands."""
    kept: list[SlotResult] = []
    for slot in slots:
        if not kept or kept[-1]["end"] <= slot["start"]:
            kept.append(slot)
        elif slot["score"] > kept[-1]["score"]:
            kept[-1] = slot
    return kept
