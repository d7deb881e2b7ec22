"""What a model with tools answers to a chat: calls, a question, or that it has done nothing.

The server keeps no state. A call that lacked something went out as a question, so it is found again by tagging anew the
turns since the last calls.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hf_slu.calls.dialogue import read_previous
from hf_slu.calls.tools import Json, tools_of
from hf_slu.data.formats.chats import Turn, chat_turns
from hf_slu.intents.fitting import name_text
from hf_slu.languages.language_files import language_data
from hf_slu.server.limits import LIMITS, RefusalError
from hf_slu.server.offers import Offer, own_name
from hf_slu.tagging.batch_intents import A_REQUEST
from hf_slu.tagging.tagged_text import Result
from hf_slu.tagging.tagger import Tagger
from hf_slu.values.replies import declines

Tag = Callable[[list[Any], dict[str, Any]], Awaitable[list[Result]]]
_MOST_OPTIONS_SAID = 10


class Answer(NamedTuple):
    words: str
    calls: Sequence[Json] = ()  # all of them wait while any lacks something
    is_unsure: bool = False

    @property
    def is_question(self) -> bool:
        return any(call["missing"] for call in self.calls)


class Chat:
    def __init__(self, tagger: Tagger, has_fallback: bool) -> None:
        """`has_fallback` says that the client has somewhere to pass what this model is unsure of."""
        config, options = tagger.backend.config, tagger.options
        self.tools, self._has_fallback = tools_of(config.tools), has_fallback
        self._threshold = float(options.threshold or 0)
        self._languages = tagger.preprocessor.schema.languages_of(options.language)
        self._phrases = {**language_data("en")["chat"], **language_data(self._languages[0]).get("chat", {})}

    async def answer(self, body: Json, tag: Tag) -> Answer:
        """Its calls are complete, and have the names that the request gave their tools."""
        offer = Offer(body)
        turns, results = _read(body["messages"])
        answer = await self._replayed(turns, offer, tag)
        needs_a_call = offer.needs_a_call and (answer.is_question or not answer.calls) and not results
        # Results of calls that this model would not have made are the fallback's, which may have more steps to take.
        if self._has_fallback and (needs_a_call or (answer.is_unsure and (offer or not results))):
            raise RefusalError(422, answer.words)
        if results:
            names = [call.name for call in turns[-1].calls[-len(results) :]]
            said = [
                self._say("result", tool=name_text(name), text=_in_words(one))
                for name, one in zip(names, results, strict=False)
            ]
            return Answer("\n".join([*said, answer.words * (bool(answer.calls) and not answer.is_question)]).strip())
        if answer.is_question:
            return Answer(answer.words)
        return answer._replace(calls=[{**call, "name": offer.name_of(call["name"])} for call in answer.calls])

    async def _replayed(self, turns: list[Turn], offer: Offer, tag: Tag) -> Answer:
        first = len(turns) - 1
        while first and turns[first - 1].is_asked_back and len(turns) - first < LIMITS["replayed_turns"]:
            first -= 1
        previous = self._made(turns[first - 1]) if first else []
        for turn in turns[first:]:
            answer = Answer(self._say("unsure"), is_unsure=True)
            if turn.is_text_only:
                # With no threshold, since one would leave calls out unseen.
                [result] = await tag([{"text": turn.text, "previous": previous}], {"threshold": 0})
                answer = await asyncio.to_thread(self._decided, result, previous, offer)
            previous = list(answer.calls) if answer.is_question else []
        return answer

    def _made(self, turn: Turn) -> list[Json]:
        """The last call that answered a turn, unless it is another model's, and not one that this could have made."""
        made = [{"name": own_name(name, self.tools), "arguments": own} for name, own in turn.calls[-1:]]
        with suppress(TypeError, ValueError):
            return [] if any(one.missing for one in read_previous(made, self.tools)) else made
        return []

    def _decided(self, result: Result, previous: list[Json], offer: Offer) -> Answer:
        waiting = previous if any(one.get("missing") for one in previous) else []
        if waiting and not result["calls"] and declines(result["words"], self._languages):
            return Answer(self._say("dropped"))
        commands, calls = result["commands"], _merged(waiting, result["calls"])
        # A call does not say which command made it, so they are counted.
        # Idle ones are negated, or else ask for something that no tool does. Only a fallback could tell which.
        idle = [one for one in commands if one["intent"]["score"] < A_REQUEST and len(commands) > 1]
        if (
            not calls
            or len(calls) > LIMITS["calls"]
            or len(result["calls"]) < len(commands) - len(idle)
            or min(call["score"] for call in calls) < self._threshold
            or (idle and (self._has_fallback or len(result["calls"]) > len(commands) - len(idle)))
        ):
            return Answer(self._say("unsure"), is_unsure=True)
        fitted = [one for call in calls if (one := offer.fitted(call, self.tools[call["name"]]))]
        if len(fitted) < len(calls):
            return Answer(self._say("not_offered"), is_unsure=True)
        if len(calls) > 1 and not offer.takes_several:
            return Answer(self._say("one_at_a_time"), is_unsure=True)
        left = [result["text"][one["start"] : one["end"]] for one in idle]
        left += [name_text(one["name"]) for one in waiting if not one["missing"] and one not in calls]
        words = [self._say("passed_over", text=text) for text in left]
        words += [self._question(call) for call in fitted if call["missing"]][:1]
        return Answer(" ".join(words), fitted)

    def _question(self, call: Json) -> str:
        name = call["missing"][0]
        schema = self.tools[call["name"]].properties[name]
        options = [str(one).replace("_", " ") for one in schema.get("items", schema).get("enum", ())]
        argument = name_text(name) + f" ({', '.join(options)})" * (0 < len(options) <= _MOST_OPTIONS_SAID)
        phrase = "ask_yes_or_no" if schema.get("type") == "boolean" else "ask"
        return self._say(phrase, tool=name_text(call["name"]), argument=argument)

    def _say(self, phrase: str, **parts: str) -> str:
        return str(self._phrases[phrase].format(**parts))


def _read(messages: list[Json]) -> tuple[list[Turn], list[Any]]:
    """The user's turns, and the tools' results that end the chat."""
    try:
        turns = chat_turns(messages)
    except ValueError as error:
        raise RefusalError(400, f"messages: {error}.") from error
    spoken, results = [one for one in messages if one.get("role") not in ("system", "developer")], list[Any]()
    while spoken and spoken[-1].get("role") in ("tool", "function"):
        results.append(spoken.pop().get("content"))
    if not turns or not (turns[-1].calls if results else turns[-1].answer is None):
        raise RefusalError(400, "messages must end with a turn of the user, or with the results of its calls.")
    return turns, results[::-1]


def _merged(waiting: list[Json], new: list[Json]) -> list[Json]:
    """A reply's calls take the place of those that were asked about. Any other request ends the wait."""
    asked = next(((one["name"], one["missing"]) for one in waiting if one["missing"]), None)
    if not asked or not new or new[0]["name"] != asked[0]:
        return new
    places = [at for at, one in enumerate(waiting) if (one["name"], one["missing"]) == asked]
    return [
        *waiting[: places[0]],
        *new,
        *(one for at, one in enumerate(waiting) if at > places[0] and at not in places),
    ]


def _in_words(content: Any) -> str:
    if isinstance(content, list):
        content = " ".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in content)
    with suppress(TypeError, ValueError, RecursionError):
        return ", ".join(_leaves(json.loads(content, parse_int=str, parse_float=str), "")) or content
    return str(content or "")


def _leaves(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, one in value.items():
            yield from _leaves(one, key.replace("_", " "))
    elif isinstance(value, list):
        for at, one in enumerate(value):
            yield from _leaves(one, "" if at else name)
    elif value not in (None, ""):
        yield f"{name} {json.dumps(value) if isinstance(value, bool) else value}".strip()
