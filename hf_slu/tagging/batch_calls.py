"""The calls that the commands of a text make, with the probability that each is wholly right."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from hf_slu.calls.dialogue import CLEAR, Previous, Role, continued, read_previous
from hf_slu.calls.filling import Filler
from hf_slu.calls.readings import Said
from hf_slu.calls.tools import Tool
from hf_slu.constants import Constants
from hf_slu.grammar.typed_text import TypedText
from hf_slu.tagging.batch_intents import BatchIntents
from hf_slu.tagging.tagged_text import Result, TaggedText
from hf_slu.text.arrays import Floats
from hf_slu.values.replies import agrees, declines, reply_words
from hf_slu.values.schema import Schema


@dataclass(frozen=True)
class BatchCalls:
    tools: Mapping[str, Tool]
    intents: BatchIntents
    names: list[str | None]  # each stretch's tool, or None where it is no request
    fixed: str | None  # the intent that the caller gave
    schema: Schema
    constants: Constants
    now: datetime

    def of(self, row: int, text: TaggedText, result: Result, outside: Floats) -> list[Result]:
        """`outside` has, for each word that is read and is in no slot, the probability of that."""
        item, calls = text.item, list[Result]()
        languages, previous = self.schema.languages_of(item.language), item.previous
        if previous and previous[0].asks_yes_or_no and (answer := agrees(result["words"], languages)) is not None:
            tool, _, (name, *_), _ = previous[0]
            fits = not tool.fault(name, answer) and self.fixed in (None, tool.name)
            return [tool.call({**one.values, name: answer}, one.score) for one in previous if fits]
        is_declined = bool(previous) and not result["slots"] and declines(result["words"], languages)
        said = Said(result["text"], text.candidates.typed or TypedText(result["text"], languages), item.now or self.now)
        for turn, (at, command) in enumerate(zip(self.intents.places[row], result["commands"], strict=False)):
            is_dropped = is_declined and (text.continues or previous[0].missing or command["intent"]["score"] < CLEAR)
            if is_dropped or self.names[at] not in self.tools:
                continue
            tool, earlier = self.tools[str(self.names[at])], read_previous(calls[-1:], self.tools) if turn else previous
            if not turn and text.continues:
                role = Role.REPLY
            elif not turn and earlier and earlier[0].tool is tool and earlier[0].missing:
                role = Role.MORE
            else:
                role = Role.PRONOUN
                earlier = earlier if _has_any(text, command, reply_words(languages, "pronouns")) else ()
            _, start, end, *_ = self.intents.stretches[at]
            parts = (
                command["intent"]["score"],
                math.prod(slot["score"] for slot in command["slots"]),
                outside[start:end].prod(),
            )
            for values, sureness in self._values(at, tool, command, said, earlier, role, languages):
                calls.append(tool.call(values, self._calibrated(*parts, sureness)))
        return calls

    def _values(
        self,
        at: int,
        tool: Tool,
        command: Result,
        said: Said,
        earlier: tuple[Previous, ...],
        role: Role,
        languages: tuple[str, ...],
    ) -> Iterator[tuple[Result, float]]:
        has_choices = any(one.implied or one.sign for one in tool.arguments.values())
        choices = self.intents.choices(at) if has_choices else np.zeros(0)
        for one in earlier or [None]:
            known = one.arguments if one and role is not Role.PRONOUN else {}
            filler = Filler(tool, said, choices, reply_words(languages, "lists") | {",", "，", "&"}, known)
            for filling in filler.fillings(command["slots"], self.tools.values()):
                if found := filling.completed() if one is None else continued(one, tool, filling, role):
                    yield found

    def _calibrated(self, *parts: float) -> float:
        *powers, most = self.constants.call_link
        return float(most * math.prod(map(pow, parts, powers)))


def _has_any(text: TaggedText, command: Result, wanted: frozenset[str]) -> bool:
    """Among the command's words that are in no slot."""
    _, words, offsets = text.sentence
    own = range(*(bisect_left(offsets, (command[edge], 0)) for edge in ("start", "end")))
    places = (offsets[at][0] for at in own if words[at].lower() in wanted)
    return any(not any(slot["start"] <= at < slot["end"] for slot in command["slots"]) for at in places)
