"""A slot's value in one language: that of the whole phrase which the slot lies in."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from typing import Any, NamedTuple

import regex

from hf_slu.assistant.grammar.calendar_days import Calendar
from hf_slu.assistant.grammar.date_translation import SPELLED_BY_LIBRARY
from hf_slu.assistant.grammar.moments import Clock
from hf_slu.assistant.grammar.numerals import Number, json_number
from hf_slu.assistant.grammar.phrase_chart import MAX_PHRASE
from hf_slu.assistant.grammar.rule_trie import Frame
from hf_slu.assistant.grammar.whole_phrases import Candidate, Grammar, Parse, Phrase, maximal
from hf_slu.assistant.grammar.word_pieces import Stretch
from hf_slu.assistant.languages.cldr_words import own_currencies
from hf_slu.assistant.languages.language_conventions import Conventions

WHEN = ("date", "time", "datetime", "period")
_VERB_REACH = 50  # characters
_OPENING = regex.compile(r"[\s\p{Cf}\"“«(¿¡'‘,]*")
_CLOSING = regex.compile(r"[\s\p{Cf}\"”»)?!,;'’.。，！？]*[-–]?")
_COUNTED = regex.compile(r"[\s\p{Cf}\"“«(¿¡]*(?:-?\p{L}[\p{L}\p{M}'’.-]*[\s,]*)*[\s\"”»)?!,;.]*+")


class TypedSlot(NamedTuple):
    """`start` and `end` count characters."""

    start: int
    end: int
    type: str
    prefer: str = "future"
    hours: tuple[int, int] | None = None


class PhraseValue(NamedTuple):
    whole: Stretch
    value: Any


class ParsedText:
    """One text in one language. All that it gives out counts characters."""

    def __init__(self, text: str, grammar: Grammar, conventions: Conventions | None = None) -> None:
        self._text, self.grammar, self._conventions = text, grammar, conventions or grammar.conventions
        self._lower = text.lower() if text.isascii() else text  # for the caches; other letters may change in length
        self._runs, self._parses = grammar.runs(self._lower), dict[Stretch, Parse]()

    def candidates(self) -> Iterator[Candidate]:
        for at, stop in self._runs:
            for start, end, label, (first, last), is_sure in self.grammar.candidates[self._lower[at:stop]]:
                yield Candidate(at + start, at + end, label, (at + first, at + last), is_sure)

    def numbers(self) -> Iterator[tuple[Stretch, int | float]]:
        """The cardinals in order, whatever they are a part of, unless that is an estimate such as `a few hundred`."""
        for run in self._parsed(self._runs):
            reached = 0
            numbers = [phrase for phrase in run[2].phrases if phrase.family == "number"]
            estimates = [phrase for phrase in maximal(numbers) if "vague" in phrase.frame]
            in_estimate = {token for phrase in estimates for token in range(phrase.start, phrase.end)}
            for one in maximal([phrase for phrase in numbers if _is_exact(phrase.frame)]):
                if one.start in in_estimate:
                    continue
                if one.start >= reached and (number := json_number(one.frame["n"])) is not None:
                    reached = one.end
                    yield _stretch(run, one[:2]), number

    def readings(self, slot: TypedSlot, others: Sequence[TypedSlot], now: datetime) -> list[PhraseValue]:
        """One for each phrase that accounts for the slot's words. Its value is None if it has none of that type."""
        family, found, context = "when" if slot.type in WHEN else slot.type, [], []
        first = bisect_right(self._runs, slot.start, key=lambda run: run[1])
        for run in self._parsed(self._runs[first : bisect_left(self._runs, slot.end, key=lambda run: run[0])]):
            at, _, parse = run
            low = bisect_right(parse.offsets, slot.start - at, key=lambda offsets: offsets[1])
            high = bisect_left(parse.offsets, slot.end - at, key=lambda offsets: offsets[0])
            phrases = [
                one
                for one in _near(parse.phrases, low, high)
                if one.family == family and (one.stands or low <= one.start < one.end <= high)
            ]
            found += [(run, one) for one in maximal(phrases)]
            context += [(*_stretch(run, one[:2]), one[2]) for one in _near(parse.context, low, high)]

        if slot.type == "period":  # `12-2015` is a month, and `5 to 8` a range
            least = min((phrase.doubt for _, phrase in found), default=0)
            found = [one for one in found if one[1].doubt == least]
        plain, ranges, paired = (list[PhraseValue]() for _ in range(3))
        for run, phrase in found:
            whole = _stretch(run, phrase[:2])
            parts = {name: _stretch(run, end["at"]) for name, end in phrase.ends.items() if slot.type != "period"}
            for name, part in parts.items() or [(None, whole)]:
                if _overlap(part, slot) and self._accounts_for(slot, part, phrase, context):
                    reading = PhraseValue(whole, self._value(slot, phrase.frame, name, now, run[0]))
                    (ranges if phrase.ends else plain).append(reading)
                    if any(_overlap(one, other) for one in parts.values() if one != part for other in others):
                        paired.append(reading)
        # `10 to 6` is a range if each end has a slot, or if a period is asked for.
        if paired or (ranges and slot.type == "period"):
            return paired or ranges
        return [
            PhraseValue(one.whole, None) if self._is_split(one, slot, others, now) else one for one in plain
        ] + ranges

    def _parsed(self, runs: Sequence[Stretch]) -> Iterator[tuple[int, int, Parse]]:
        for run in runs:
            if run not in self._parses:  # a long one would not stay in the grammar's cache
                self._parses[run] = self.grammar.parses[self._lower[run[0] : run[1]]]
            yield *run, self._parses[run]

    def _is_split(self, reading: PhraseValue, slot: TypedSlot, others: Sequence[TypedSlot], now: datetime) -> bool:
        """Whether two slots of a type share the phrase, and each could be meant alone: `twenty` and `five`."""
        sharing = [one for one in others if one.type == slot.type and _overlap(one, reading.whole)]
        for one in [slot, *sharing] if sharing else ():
            alone = ParsedText(text := self._text[one.start : one.end], self.grammar)
            if all(value is None for _, value in alone.readings(one._replace(start=0, end=len(text)), (), now)):
                return False
        return bool(sharing)

    def _accounts_for(
        self, slot: TypedSlot, part: Stretch, phrase: Phrase, context: list[tuple[int, int, str]]
    ) -> bool:
        """Whether the slot's words outside a phrase leave its value as it is."""
        # What is counted is an open class, so the files list the words that would make the number alone wrong.
        knows_numbers = self.grammar.has_rules or self._conventions.language in SPELLED_BY_LIBRARY
        may_count = knows_numbers and slot.type in ("number", "ordinal") and phrase.frame.get("needs") != "slot"
        for start, end, marks in ((slot.start, part[0], _OPENING), (part[1], slot.end, _CLOSING)):
            rest = list(self._text[start:end])
            inside = [
                (max(a, start) - start, min(b, end) - start, key) for a, b, key in context if a < end and b > start
            ]
            for first, last, key in inside if rest else ():
                if key in ("harmless", f"harmless_{slot.type}"):
                    rest[first:last] = " " * (last - first)
            left = "".join(rest)
            if not marks.fullmatch(left) and not (
                may_count
                and _COUNTED.fullmatch(left)
                and not any(key == "unsafe" and left[first:last].strip() for first, last, key in inside)
            ):
                return False
        return True

    def _value(self, slot: TypedSlot, frame: Frame, end: str | None, now: datetime, at: int) -> Any:
        if slot.type in WHEN:
            calendar = Calendar(now.date(), slot.prefer == "past" or "hitherto" in frame, self._conventions)
            clock = Clock(
                now, calendar, slot.hours, slot.type == "time" and not end, bool(end) and self._speaks_of_moving(at)
            )
            with suppress(ValueError, OverflowError):
                return clock.period(frame) if slot.type == "period" else clock.value(slot.type, frame, end)
            return None
        own, other = (frame[end], frame["last" if end == "first" else "first"]) if end else (frame, frame)
        if "vague" in own:
            return None
        if slot.type == "duration":
            return own["length"].isoformat()
        number = own["n"]
        if end == "first" and "scale" not in own and 0 < number * other.get("scale", 0) < other["n"]:
            number *= other["scale"]  # `2 to 3 million`
        if slot.type == "money":
            return self._money(number, own, own if "currency" in own else other)
        return json_number(number) if slot.type == "number" or (number > 0 and number.denominator == 1) else None

    def _speaks_of_moving(self, at: int) -> bool:
        last = bisect_right(self._runs, at, key=lambda run: run[0])
        near = self._parsed([run for run in self._runs[max(0, last - 8) : last] if run[1] > at - _VERB_REACH])
        return any(key == "moving" for _, _, parse in near for _, _, key in parse.context)

    def _money(self, number: Number, frame: Frame, named: Frame) -> dict[str, Any] | None:
        """A name that several currencies share means the region's own, or else the first. Two names must agree."""
        codes = named.get("currency", "?").split(",")
        codes = [code for code in codes if code in named.get("also", code).split(",")]
        if not codes or ("cents" in frame and number.denominator != 1):
            return None
        code = next((code for code in codes if code in own_currencies(self._conventions.region)), codes[0])
        number = Fraction(number, 100 if "small" in named else 1) + Fraction(frame.get("cents", 0), 100)
        amount = json_number(-number if "negative" in frame else number)
        return None if amount is None else {"amount": amount, "currency": None if code == "?" else code}


def _is_exact(frame: Frame) -> bool:
    return "n" in frame and frame.keys().isdisjoint(("needs", "vague"))


def _near(found: Sequence[Any], low: int, high: int) -> list[Any]:
    """Those that touch these tokens, of things that are sorted by their start."""
    first, last = (bisect_left(found, place, key=lambda one: one[0]) for place in (low - MAX_PHRASE, high))
    return [one for one in found[first:last] if one[1] > low]


def _stretch(run: tuple[int, int, Parse], tokens: Stretch) -> Stretch:
    start, end = run[2].stretch(tokens)
    return run[0] + start, run[0] + end


def _overlap(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return bool(one[0] < other[1] and other[0] < one[1])
