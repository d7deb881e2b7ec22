"""The calls that the commands of a text make, with the probability that each is wholly right."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from hf_slu.assistant.calls.dialogue import Draft, new_request, pointing_back, replied, restated, without_restatements
from hf_slu.assistant.calls.filling import Filler, Filling
from hf_slu.assistant.calls.guesses import CLEAR, confidence_in, offset_probability, single_event_probability
from hf_slu.assistant.calls.objects import Joiners
from hf_slu.assistant.calls.previous import Context, Previous, read_previous
from hf_slu.assistant.calls.reply_purpose import Purpose, ReplyWord, purpose_of
from hf_slu.assistant.calls.said import Said
from hf_slu.assistant.calls.time_zones import possible_zones
from hf_slu.assistant.calls.tools import Json, Tool
from hf_slu.assistant.confidence.evidence import CallEvidence, argument_features
from hf_slu.assistant.confidence.scorer import Scorer
from hf_slu.assistant.grammar.whole_phrases import WHEN
from hf_slu.assistant.tagging.assistant_text import AssistantText
from hf_slu.assistant.tagging.batch_intents import BatchIntents
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.replies import agrees, declines, reply_words
from hf_slu.core.results import CallResult, CommandResult
from hf_slu.core.text.alignment import words_touched
from hf_slu.core.text.arrays import Floats

_QUANTITIES = ("number", "ordinal", "money", "duration", "time")
_LIST_MARKS = frozenset(",，&")


@dataclass(frozen=True)
class BatchCalls:
    """What the texts of one batch share."""

    tools: Mapping[str, Tool]
    intents: BatchIntents
    names: list[str | None]  # each command span's tool, or None where it is no request
    fixed: str | None  # the intent that the caller gave
    scorer: Scorer
    zones: Sequence[str]  # the time zones that the model has learned
    callers_entries: Mapping[str, Entry]  # those of the schema that came with the request
    evidence: list[tuple[CallResult, CallEvidence]]  # it gains each new call, with what its score rests on

    def of(self, row: int, text: AssistantText, commands: Sequence[CommandResult], outside: Floats) -> list[CallResult]:
        """`outside` has, for each word that is read and is in no slot, the probability of that."""
        return _TextCalls(self, text, outside).calls(
            list(zip(self.intents.indices_by_row[row], commands, strict=False))
        )


class _TextCalls:
    def __init__(self, batch: BatchCalls, text: AssistantText, outside: Floats) -> None:
        self._batch = batch
        self._text = text
        self._outside = outside
        self._context = text.item.previous
        self._languages = text.languages
        self._zones = possible_zones(text.now, batch.zones)
        now = text.now.replace(tzinfo=self._zones[0]) if self._zones else text.now
        self._said = Said(text.sentence.text, text.typed, now)
        self._joiners = Joiners(text.sentence.text, reply_words(self._languages, "lists") | _LIST_MARKS)

    def calls(self, commands: list[tuple[int, CommandResult]]) -> list[CallResult]:
        """`commands` come with the indices of their spans. Calls that still wait follow those that a reply met."""
        waiting = [call.unchanged() for call in self._context.waiting]
        if (answered := self._answered_yes_or_no()) is not None:
            return answered + waiting if answered else []
        is_declined = self._is_declined(commands)
        calls: list[CallResult] = []
        goes_on = False
        for turn, (index, command) in enumerate(commands):
            tool = self._batch.tools.get(self._batch.names[index] or "")
            if tool is None or (is_declined and not self._stands_alone(command)):
                continue
            if turn == 0 and self._goes_on(tool):
                drafts = list(self._continued(index, tool, command))
                goes_on = bool(drafts)
            else:
                context = self._context if turn == 0 else read_previous(calls[-1:], self._batch.tools)
                drafts = list(self._requested(index, tool, command, context))
            for draft in drafts:
                evidence = self._evidence(index, tool, command, draft)
                score = min(self._batch.scorer.call_score(evidence), draft.highest_score)
                calls.append(tool.call(draft.values, score, draft.partial, command=turn))
                self._batch.evidence.append((calls[-1], evidence))
        calls = without_restatements(calls)
        return calls + waiting if goes_on else calls

    def _answered_yes_or_no(self) -> list[CallResult] | None:
        addressed = self._context.addressed
        if not addressed or not addressed[0].asks_yes_or_no:
            return None
        if (answer := agrees(self._text.sentence.words, self._languages)) is None:
            return None
        tool, name = addressed[0].tool, addressed[0].missing[0]
        if tool.fault(name, answer) or self._batch.fixed not in (None, tool.name):
            return []
        return [tool.call({**call.values, name: answer}, call.score, call.partial) for call in addressed]

    def _is_declined(self, commands: list[tuple[int, CommandResult]]) -> bool:
        has_slots = any(command["slots"] for _, command in commands)
        return bool(self._context) and not has_slots and declines(self._text.sentence.words, self._languages)

    def _stands_alone(self, command: CommandResult) -> bool:
        """After a finished call, a word such as `stop` may be a request of its own."""
        is_reply = self._text.continues or self._context.addressed[0].missing
        return not is_reply and command["intent"]["score"] >= CLEAR

    def _goes_on(self, tool: Tool) -> bool:
        """Whether the first command is a reply, or asks again for a call that lacked something."""
        if not self._context:
            return False
        earlier = self._context.addressed[0]
        return earlier.tool is tool and (self._text.continues or bool(earlier.missing))

    def _continued(self, index: int, tool: Tool, command: CommandResult) -> Iterator[Draft]:
        now = self._said.now
        for earlier in self._context.addressed:
            if not self._text.continues:
                for filling in self._fillings(index, tool, command, earlier.arguments):
                    yield restated(earlier, filling, now)
            elif purpose := self._purpose(command, earlier):
                for filling in self._fillings(index, tool, command, _known_to_reply(earlier, purpose)):
                    if draft := replied(earlier, filling, purpose, now):
                        yield draft

    def _requested(self, index: int, tool: Tool, command: CommandResult, context: Context) -> Iterator[Draft]:
        fillings = self._fillings(index, tool, command, {})
        if not context or not self._has_pronoun(command):
            yield from (new_request(tool, filling, self._said.now) for filling in fillings)
            return
        for earlier in context.addressed:
            yield from (pointing_back(earlier, tool, filling, self._said.now) for filling in fillings)

    def _fillings(self, index: int, tool: Tool, command: CommandResult, earlier: Json) -> list[Filling]:
        columns = tuple(column for choice in tool.choice_columns for column in choice)
        logits = self._batch.intents.choice_logits(index, columns)
        filler = Filler(tool, self._said, self._joiners, logits, earlier, self._batch.callers_entries)
        return filler.fillings(command["slots"], self._batch.tools.values())

    def _purpose(self, command: CommandResult, earlier: Previous) -> Purpose | None:
        if self._text.dictated is not None:
            return Purpose.ANSWER
        if self._names_another_time(command, earlier.tool):
            return None
        is_tools_word = partial(self._batch.intents.is_word_of, earlier.tool.name)
        return purpose_of(self._words(command, 0), self._languages, not earlier.missing, is_tools_word)

    def _names_another_time(self, command: CommandResult, tool: Tool) -> bool:
        """Whether a reply has a time that the tool cannot take. `in 20 minutes` does not say for how long."""
        if any(reading.type in WHEN for argument in tool.arguments.values() for reading in argument.readings):
            return False
        for start, end, label in self._said.typed.candidates(["datetime"]):
            is_in_command = label == "datetime" and start < command["end"]
            is_in_slot = any(slot["start"] <= start and end <= slot["end"] for slot in command["slots"])
            is_now = self._said.text[start:end].lower() in reply_words(self._languages, "closers")
            if is_in_command and not is_in_slot and not is_now:
                return True
        return False

    def _has_pronoun(self, command: CommandResult) -> bool:
        pronouns = reply_words(self._languages, "pronouns")
        words = self._words(command, command["start"])
        return any(not word.is_in_slot and word.text.lower() in pronouns for word in words)

    def _words(self, command: CommandResult, start: int) -> list[ReplyWord]:
        """From a character to the command's end."""
        _, texts, offsets = self._text.sentence
        first = bisect_left(offsets, (start, 0))
        words = [ReplyWord(text) for text in texts[first : bisect_left(offsets, (command["end"], 0))]]
        for slot in command["slots"]:
            positions = range(bisect_left(offsets, (slot["start"], 0)), bisect_left(offsets, (slot["end"], 0)))
            # A slot that is read as a number may have taken in the word that says what is counted: `court 4`.
            is_count = self._said.read("number", (slot["start"], slot["end"])) is not None
            for position in positions:
                types = self._phrase_types.get(position, set())
                words[position - first] = ReplyWord(texts[position], bool(types) or not is_count, types == {"number"})
        return words

    @cached_property
    def _phrase_types(self) -> dict[int, set[str]]:
        """For the position of each word that is in a number, an amount or a duration, which of those."""
        types = defaultdict(set)
        phrases = self._said.typed.candidates(_QUANTITIES)
        for phrase in (phrase for phrase in phrases if phrase.label in _QUANTITIES):
            for start, end, _ in words_touched([phrase], self._text.sentence.offsets):
                for position in range(start, end):
                    types[position].add(phrase.label)
        return types

    def _evidence(self, index: int, tool: Tool, command: CommandResult, draft: Draft) -> CallEvidence:
        span = self._batch.intents.spans[index]
        is_tools_word = partial(self._batch.intents.is_word_of, tool.name)
        probabilities = (
            span.structure_confidence,
            *(slot["score"] for slot in command["slots"]),
            self._outside[span.start : span.end].prod(),
            draft.confidence,
            confidence_in(single_event_probability(command["slots"], self._languages, is_tools_word)),
            confidence_in(offset_probability(draft.values, self._said.now, self._zones)),
        )
        return CallEvidence(
            tool.name,
            span.request_probability,
            self._batch.intents.evidence_for_tool(index, tool.name),
            argument_features(math.prod(probabilities), draft.irregularities),
        )


def _known_to_reply(earlier: Previous, purpose: Purpose) -> Json:
    """The arguments that a reply may change in part. `one more water` must not bring back the other items."""
    if purpose is not Purpose.REPEAT:
        return earlier.arguments
    return {
        name: value for name, value in earlier.arguments.items() if not (isinstance(value, list) and len(value) > 1)
    }
