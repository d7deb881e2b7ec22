"""Choosing among a speech recogniser's guesses, by its scores together with the Tagger's."""

import math
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain, pairwise
from numbers import Real
from typing import Any

from hf_slu.tagging.respelling import Edit, Respeller
from hf_slu.tagging.tagged_text import Result
from hf_slu.text.alignment import cut_at, word_tags, words_touched
from hf_slu.text.labels import Span
from hf_slu.text.word_encoder import WordEncoder
from hf_slu.text.words import check_length

MAX_HYPOTHESES, MAX_SPOKEN_CHARACTERS = 1000, 10_000
# In the units of log-probability.
_KNOWN_VALUE, _NO_VALUE, _UNKNOWN_WORD, _GUESS = 1.0, -2.0, -0.5, -0.7
_LEAST_SCORE = 1e-3
_LEAST_INTENT_SCORE = 1 / 3  # people do speak off topic, and that must not make a command of a worse guess

Tag = Callable[[list[str]], list[Result]]


def read_hypotheses(given: Mapping[str, Any]) -> list[tuple[str, float]]:
    """Texts with their scores. Where there are none, each counts as a little less likely than the one before."""
    guesses, read = given["hypotheses"], []
    if "text" in given:
        raise TypeError("An input has text or hypotheses, not both.")
    if isinstance(guesses, str) or not isinstance(guesses, Sequence):
        raise TypeError('hypotheses must be a list of {"text": ..., "score": log-probability}.')
    if len(guesses) > MAX_HYPOTHESES:
        raise ValueError(f"An input has {len(guesses):,} hypotheses, over the limit of {MAX_HYPOTHESES:,}.")
    for rank, guess in enumerate(guesses):
        parts = guess if isinstance(guess, Mapping) else {"text": guess}
        text, score = parts.get("text"), parts.get("score", -rank / 2)
        if not isinstance(text, str):
            raise TypeError(f'Hypothesis {rank + 1} must have a text, as in {{"text": "..."}}.')
        if isinstance(score, bool) or not isinstance(score, Real) or not _is_score(score):
            raise ValueError(f"The score of hypothesis {rank + 1} must be a log-probability; got {score!r:.40}.")
        check_length(len(text), MAX_SPOKEN_CHARACTERS, "characters")
        read.append((text, float(score)))
    return read


def _is_score(score: Any) -> bool:
    """A whole number can be too large for a float."""
    return bool(abs(score) <= sys.float_info.max if isinstance(score, int) else score < math.inf)


class Chooser:
    """Each guess is tagged in the model's own spelling, and its slots are carried back to the text as it was given."""

    def __init__(self, respeller: Respeller, words: WordEncoder, by_word: bool) -> None:
        self._respeller, self._words, self._schema, self._by_word = respeller, words, respeller.schema, by_word

    def best(self, hypotheses: list[tuple[str, float]], tag: Tag, now: datetime) -> Result:
        texts, scores = zip(*hypotheses or [("", 0.0)], strict=True)
        versions = [_Version(text, [] if self._by_word else self._respeller.edits(text)) for text in texts]
        results = tag([one.text for one in versions])
        # A value that only sounds right stays if the model finds it there.
        checked = [one.confirmed(result["slots"]) for one, result in zip(versions, results, strict=True)]
        changed = [at for at, one in enumerate(checked) if one.edits != versions[at].edits]
        for at, result in zip(changed, tag([checked[at].text for at in changed]), strict=True):
            results[at] = result
        at = max(range(len(texts)), key=lambda at: scores[at] + self._fit(checked[at], results[at]))
        for path in (results[at], *results[at].get("alternatives", ())):
            for slot in path["slots"]:
                if slot["value"] is None and (listed := self._respeller.snapped(slot["label"], slot["text"])):
                    slot.update(value=self._schema.value(slot["label"], listed, now), corrected=True)
        result = self._carried_back(checked[at], results[at], now) if checked[at].edits else results[at]
        if result["intent"] and not result["words"]:  # nothing was said
            result["intent"] = {"label": None, "score": 0.0}
            result.update({"intent_ranking": []} if "intent_ranking" in result else {})
        return result

    def _fit(self, version: "_Version", result: Result) -> float:
        slots = result["slots"]
        scores = [one["score"] for one in slots]
        if result["intent"]:
            # The first command's, since the threshold decides which command the result's own intent comes from.
            first_command = (result.get("commands") or [result])[0]
            scores.append(max(first_command["intent"]["score"], _LEAST_INTENT_SCORE))
        known = sum(one["value"] is not None and self._respeller.is_value(one["label"], one["text"]) for one in slots)
        return (
            sum(math.log(max(score, _LEAST_SCORE)) for score in scores)
            + _KNOWN_VALUE * known
            + _NO_VALUE * sum(slot["value"] is None for slot in slots)
            + _UNKNOWN_WORD * self._respeller.count_unknown(version.text)
            + _GUESS * sum(edit.guessed is not None for edit in version.edits)
        )

    def _carried_back(self, version: "_Version", result: Result, now: datetime) -> Result:
        text, _, offsets = self._words.split(version.given)

        def moved(slot: Result) -> Result:
            start, end = version.given_range(slot["start"], slot["end"])
            label, heard, value = slot["label"], text[start:end], slot["value"]
            if label in self._schema.typed:  # its reader knows written forms and spoken ones
                value = value if (own := self._schema.value(label, heard, now)) is None else own
            elif value == slot["text"] and not self._respeller.is_value(label, value):
                value = heard if value == heard.lower() or self._respeller.breaks_patterns(label, value) else value
            mark = {"corrected": True} if value != heard and version.is_guessed(slot["start"], slot["end"]) else {}
            return {**slot, "text": heard, "start": start, "end": end, "value": value, **mark}

        free = (one for one in result["slots"] if one["value"] == one["text"] and one["text"].count(" ") > 1)
        heard = {
            one["text"]: moved(one)["text"] for one in free if not self._respeller.is_value(one["label"], one["text"])
        }
        for call in result.get("calls", ()):  # a free text is copied as it was heard
            call["arguments"].update(
                (name, heard[one]) for name, one in call["arguments"].items() if isinstance(one, str) and one in heard
            )
        paths = [result, *result.get("alternatives", ())]
        for path in paths:
            path["slots"] = _apart(map(moved, path["slots"]))
        spans = [[Span(one["start"], one["end"], one["label"]) for one in path["slots"]] for path in paths]
        if any(first.end > second.start for own in spans for first, second in pairwise(words_touched(own, offsets))):
            offsets = cut_at(offsets, chain(*spans))  # `3kg` holds two slots, and each needs a word for its tag
        for path, own in zip(paths, spans, strict=True):
            path["tags"] = word_tags(own, offsets)
        for command in result.get("commands", ()):
            command["start"], command["end"] = version.given_range(command["start"], command["end"])
            command["slots"] = [one for one in map(moved, command["slots"]) if one in result["slots"]]
        return {**result, "text": text, "words": [text[start:end] for start, end in offsets]}


def _apart(slots: Iterable[Result]) -> list[Result]:
    """Slots in `twenty` and in `five` both go back to `25`, and then the surer one stands."""
    kept: list[Result] = []
    for slot in slots:
        is_shared = kept and slot["start"] < kept[-1]["end"]
        kept.append(max(kept.pop(), slot, key=lambda one: one["score"]) if is_shared else slot)
    return kept


class _Version:
    """A text with edits made, which knows where each of its characters came from."""

    def __init__(self, given: str, edits: list[Edit]) -> None:
        self.given, self.edits, self.text = given, edits, ""
        self._pieces: list[tuple[int, int, int, bool]] = []  # its place, its range in `given`, and whether it is alike
        self._places: list[tuple[int, int]] = []  # of the edits
        done = 0
        for start, end, new, _ in edits:
            self._add(given[done:start], done, start)
            before, after = (" " * _is_spaced(beside) for beside in (self.text[-1:], given[end : end + 1]))
            is_reworded = new.lower() != given[start:end].lower()
            self._add(before * is_reworded, start, start)  # `12oz` is two words once it is spelt
            self._places.append((len(self.text), len(self.text) + len(new)))
            self._add(new, start, end)
            self._add(after * is_reworded, end, end)
            done = end
        self._add(given[done:], done, len(given))

    def confirmed(self, slots: list[Result]) -> "_Version":
        found = {(slot["start"], slot["end"]) for slot in slots}
        pairs = zip(self.edits, self._places, strict=True)
        return _Version(self.given, [edit for edit, place in pairs if not edit.guessed or place in found])

    def is_guessed(self, start: int, end: int) -> bool:
        """Whether the range has a part of a value that only sounds like what was heard."""
        pairs = zip(self.edits, self._places, strict=True)
        return any(edit.guessed and first < end and start < last for edit, (first, last) in pairs)

    def given_range(self, start: int, end: int) -> tuple[int, int]:
        """A range that begins or ends inside reworded text takes all that it replaced."""
        return self._origin(start)[0], self._origin(end - 1)[1]

    def _origin(self, at: int) -> tuple[int, int]:
        place, start, end, is_alike = self._pieces[bisect_right(self._pieces, at, key=lambda piece: piece[0]) - 1]
        return (start + at - place, start + at - place + 1) if is_alike else (start, end)

    def _add(self, text: str, start: int, end: int) -> None:
        is_alike = len(text) == end - start and text.lower() == self.given[start:end].lower()
        self._pieces += [(len(self.text), start, end, is_alike)] if text else []
        self.text += text


def _is_spaced(character: str) -> bool:
    return character.isascii() and character.isalnum()
