"""A slot's value in one language: that of the whole phrase which the slot lies in."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple, TypeVar

import regex

from hf_slu.assistant.grammar.amounts import Money, amount_value
from hf_slu.assistant.grammar.calendar_days import Calendar
from hf_slu.assistant.grammar.date_translation import SPELLED_BY_LIBRARY
from hf_slu.assistant.grammar.language_grammar import Grammar
from hf_slu.assistant.grammar.moments import MomentResolver, Period
from hf_slu.assistant.grammar.numerals import MAX_PHRASE, json_number
from hf_slu.assistant.grammar.rule_trie import Frame
from hf_slu.assistant.grammar.whole_phrases import WHEN, Candidate, Parse, Phrase, family_of, maximal
from hf_slu.assistant.grammar.word_pieces import Interval
from hf_slu.assistant.languages.language_conventions import Conventions
from hf_slu.core.text.labels import Span

TypedValue = int | float | str | Money | Period | None  # None is what cannot be read

# How far before a range a verb such as `move` is looked for.
_VERB_REACH_CHARACTERS = 50
_VERB_REACH_RUNS = 8
# What a slot may have before and after its phrase.
_OPENING_MARKS = regex.compile(r"[\s\p{Cf}\"“«(¿¡'‘,]*")
_CLOSING_MARKS = regex.compile(r"[\s\p{Cf}\"”»)?!,;'’.。，！？]*[-–]?")
_COUNTED_WORDS = regex.compile(r"[\s\p{Cf}\"“«(¿¡]*(?:-?\p{L}[\p{L}\p{M}'’.-]*+[\s,]*)*[\s\"”»)?!,;.]*+")
_START, _END = itemgetter(0), itemgetter(1)
_Found = TypeVar("_Found", Phrase, Span)


class TypedSlot(NamedTuple):
    """A slot to read, with the settings of its schema entry. `start` and `end` count characters."""

    start: int
    end: int
    type: str
    prefer: str = "future"
    hours: tuple[int, int] | None = None

    def covering(self, text: str) -> "TypedSlot":
        """The same kind of slot, over all of another text."""
        return self._replace(start=0, end=len(text))

    def overlaps(self, characters: Interval) -> bool:
        start, end = characters
        return self.start < end and start < self.end


class PhraseValue(NamedTuple):
    whole: Interval  # the phrase's characters
    value: TypedValue


class _Run(NamedTuple):
    """A parse, and the character of the text at which it begins."""

    start: int
    parse: Parse

    def characters(self, tokens: Interval) -> Interval:
        start, end = self.parse.characters(tokens)
        return self.start + start, self.start + end

    def tokens_under(self, slot: TypedSlot) -> Interval:
        offsets = self.parse.offsets
        first = bisect_right(offsets, slot.start - self.start, key=_END)
        return first, bisect_left(offsets, slot.end - self.start, key=_START)


class ParsedText:
    """One text in one language. All that it gives out counts characters.

    Args:
        text: The text.
        grammar: That of its language.
        conventions: Those of the speaker's language, if the text was translated into that of the grammar.
    """

    def __init__(self, text: str, grammar: Grammar, conventions: Conventions | None = None) -> None:
        self.grammar = grammar
        self._text = text
        self._conventions = conventions or grammar.conventions
        self._lowered = text.lower() if text.isascii() else text  # for the caches; other letters may change in length
        self._run_bounds = grammar.runs(self._lowered)
        self._parses: dict[Interval, Parse] = {}  # since a long one would not stay in the grammar's cache

    def candidates(self) -> Iterator[Candidate]:
        for offset, run_end in self._run_bounds:
            for start, end, label, whole, is_sure in self.grammar.candidates[self._lowered[offset:run_end]]:
                yield Candidate(offset + start, offset + end, label, (offset + whole[0], offset + whole[1]), is_sure)

    def numbers(self) -> Iterator[tuple[Interval, int | float]]:
        """The cardinals in order, whatever they are a part of, unless that is an estimate such as `a few hundred`."""
        for run in map(self._run, self._run_bounds):
            numbers = [phrase for phrase in run.parse.phrases if phrase.family == "number"]
            estimates = [phrase for phrase in maximal(numbers) if "vague" in phrase.frame]
            in_estimate = {token for phrase in estimates for token in range(phrase.start, phrase.end)}
            reached = 0
            for phrase in maximal([phrase for phrase in numbers if _is_exact_number(phrase.frame)]):
                number = json_number(phrase.frame["n"])
                if number is not None and phrase.start >= reached and phrase.start not in in_estimate:
                    reached = phrase.end
                    yield run.characters(phrase.tokens), number

    def readings(self, slot: TypedSlot, others: Sequence[TypedSlot], now: datetime) -> list[PhraseValue]:
        """One for each phrase that accounts for the slot's words. Its value is None if it has none of that type.

        `others` are the slots nearby, which tell whether a phrase is a range, or is several values.
        """
        phrases, context = self._under(slot)
        singles: list[PhraseValue] = []
        ranges: list[PhraseValue] = []
        ranges_of_two_slots: list[PhraseValue] = []
        for run, phrase in phrases:
            whole = run.characters(phrase.tokens)
            parts: dict[str | None, Interval] = {None: whole}
            if phrase.ends and slot.type != "period":
                parts = {name: run.characters(frame["at"]) for name, frame in phrase.ends.items()}
            for end, part in parts.items():
                if not (slot.overlaps(part) and self._accounts_for(slot, part, phrase, context)):
                    continue
                reading = PhraseValue(whole, self._value(slot, phrase.frame, end, run, now))
                (ranges if phrase.ends else singles).append(reading)
                other_ends = [characters for characters in parts.values() if characters != part]
                if any(other.overlaps(characters) for characters in other_ends for other in others):
                    ranges_of_two_slots.append(reading)

        # `10 to 6` is a range if each end has a slot, or if a period is asked for.
        if ranges_of_two_slots:
            return ranges_of_two_slots
        if ranges and slot.type == "period":
            return ranges
        for index, reading in enumerate(singles):
            if self._is_split(reading.whole, slot, others, now):
                singles[index] = PhraseValue(reading.whole, None)
        return singles + ranges

    def _run(self, bounds: Interval) -> _Run:
        start, end = bounds
        if bounds not in self._parses:
            self._parses[bounds] = self.grammar.parses[self._lowered[start:end]]
        return _Run(start, self._parses[bounds])

    def _under(self, slot: TypedSlot) -> tuple[list[tuple[_Run, Phrase]], list[Span]]:
        """The whole phrases of the slot's family that touch it, and the words of context that do."""
        family = family_of(slot.type)
        phrases: list[tuple[_Run, Phrase]] = []
        context: list[Span] = []
        first_run = bisect_right(self._run_bounds, slot.start, key=_END)
        end_run = bisect_left(self._run_bounds, slot.end, key=_START)
        for run in map(self._run, self._run_bounds[first_run:end_run]):
            first, end = run.tokens_under(slot)
            touching = [
                phrase
                for phrase in _touching(run.parse.phrases, first, end)
                if phrase.family == family and (phrase.is_candidate or first <= phrase.start < phrase.end <= end)
            ]
            phrases += [(run, phrase) for phrase in maximal(touching)]
            for span in _touching(run.parse.context, first, end):
                context.append(Span(*run.characters((span.start, span.end)), span.label))
        if slot.type == "period":  # `12-2015` is a month, and `5 to 8` a range
            least = min((phrase.uncertainty for _, phrase in phrases), default=0)
            phrases = [(run, phrase) for run, phrase in phrases if phrase.uncertainty == least]
        return phrases, context

    def _is_split(self, whole: Interval, slot: TypedSlot, others: Sequence[TypedSlot], now: datetime) -> bool:
        """Whether several slots of a type share the phrase, and each could be meant alone: `twenty` and `five`."""
        sharing = [other for other in others if other.type == slot.type and other.overlaps(whole)]
        return bool(sharing) and all(self._has_value_alone(part, now) for part in [slot, *sharing])

    def _has_value_alone(self, slot: TypedSlot, now: datetime) -> bool:
        text = self._text[slot.start : slot.end]
        readings = ParsedText(text, self.grammar).readings(slot.covering(text), (), now)
        return any(reading.value is not None for reading in readings)

    def _accounts_for(self, slot: TypedSlot, part: Interval, phrase: Phrase, context: list[Span]) -> bool:
        """Whether the slot's words outside a part of a phrase leave its value as it is."""
        # What is counted is an open class, so the files list the words that would make the number alone wrong.
        knows_numbers = self.grammar.has_rules or self._conventions.language in SPELLED_BY_LIBRARY
        may_count = knows_numbers and slot.type in ("number", "ordinal") and phrase.frame.get("needs") != "slot"
        for start, end, marks in ((slot.start, part[0], _OPENING_MARKS), (part[1], slot.end, _CLOSING_MARKS)):
            if start >= end:
                continue
            inside = [
                Span(max(span.start, start) - start, min(span.end, end) - start, span.label)
                for span in context
                if span.start < end and span.end > start
            ]
            harmless = [span for span in inside if span.label in ("harmless", f"harmless_{slot.type}")]
            rest = _blanked(self._text[start:end], harmless)
            if marks.fullmatch(rest):
                continue
            is_unsafe = any(span.label == "unsafe" and rest[span.start : span.end].strip() for span in inside)
            if is_unsafe or not (may_count and _COUNTED_WORDS.fullmatch(rest)):
                return False
        return True

    def _value(self, slot: TypedSlot, frame: Frame, end: str | None, run: _Run, now: datetime) -> TypedValue:
        """Of a whole phrase, or of the `first` or `last` end of a range."""
        if slot.type not in WHEN:
            return amount_value(slot.type, frame, end, self._conventions.region)
        prefer_past = slot.prefer == "past" or "hitherto" in frame  # `since Friday`
        resolver = MomentResolver(
            now,
            Calendar(now.date(), prefer_past, self._conventions),
            slot.hours,
            time_only=slot.type == "time" and end is None,
            is_move=end is not None and self._follows_verb_of_moving(run),
        )
        try:
            return resolver.period(frame) if slot.type == "period" else resolver.value(slot.type, frame, end)
        except (ValueError, OverflowError):
            return None

    def _follows_verb_of_moving(self, run: _Run) -> bool:
        after_run = bisect_right(self._run_bounds, run.start, key=_START)
        return any(
            self._run((start, end)).parse.has_verb_of_moving
            for start, end in self._run_bounds[max(0, after_run - _VERB_REACH_RUNS) : after_run]
            if end > run.start - _VERB_REACH_CHARACTERS
        )


def _is_exact_number(frame: Frame) -> bool:
    return "n" in frame and "needs" not in frame and "vague" not in frame


def _touching(found: Sequence[_Found], first: int, end: int) -> list[_Found]:
    """Of things that are sorted by their start, those that touch the tokens from `first` to `end`."""
    near = found[bisect_left(found, first - MAX_PHRASE, key=_START) : bisect_left(found, end, key=_START)]
    return [item for item in near if item.end > first]


def _blanked(text: str, spans: Sequence[Span]) -> str:
    """The text with spaces in place of these spans."""
    characters = list(text)
    for start, end, _ in spans:
        characters[start:end] = " " * (end - start)
    return "".join(characters)
