"""Chat logs, as OpenAI, Anthropic and TRL write them. A user's turn and the calls that answer it are one record."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hf_slu.assistant.data.formats.requests import parse_call
from hf_slu.assistant.data.parsing.cells import as_list
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Call

CHAT_NAMES = ("messages", "prompt", "completion")
_SYSTEM_FIELDS = ("system", "instructions", "system_prompt")
_SYSTEM_ROLES = ("system", "developer")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_CALL_BLOCKS = ("tool_use", "function_call")
_QUESTION = re.compile("[?？؟]")
_BARE_REPLY = 2  # words


@dataclass
class Turn:
    text: str
    is_text_only: bool
    answer: str | None = None
    calls: list[Call] = field(default_factory=list)

    @property
    def is_asked_back(self) -> bool:
        return not self.calls and _QUESTION.search(self.answer or "") is not None


def chat_messages(fields: Mapping[str, Any]) -> list[Any]:
    """The record's messages, or none if it is no chat."""
    messages, prompt, completion = (as_list(fields.get(name)) for name in CHAT_NAMES)
    if not messages and isinstance(completion, list | Mapping):
        messages = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
        messages = [*messages, *(completion if isinstance(completion, list) else [completion])]
    is_chat = isinstance(messages, list) and any(isinstance(one, Mapping) and "role" in one for one in messages)
    return messages if is_chat else []


def take_system_prompt(fields: dict[str, Any], messages: Sequence[Any] = ()) -> str | None:
    """All that a record's fields and its system and developer messages told the assistant. The fields are removed."""
    told = [{"content": fields.pop(name)} for name in _SYSTEM_FIELDS if name in fields]
    told += [message for message in messages if isinstance(message, Mapping) and message.get("role") in _SYSTEM_ROLES]
    prompt = "\n".join(filter(None, (_text_of(_blocks(message)) for message in told)))
    return sys.intern(prompt) or None  # a log repeats one long prompt in every record


def chat_records(source: Source, messages: list[Any]) -> Iterator[dict[str, Any]]:
    turns = chat_turns(messages)
    if not turns:
        raise InvalidUtteranceError("the chat has no turn of a user")
    left_out, earlier = {}, set[str]()
    for at, turn in enumerate(turns):
        if turn.answer is None:
            left_out[at] = "turns that no assistant answers"
        elif not turn.is_text_only:
            left_out[at] = "turns that hold no text, or more than text,"
        elif at and _leans_on(turn, earlier, turns[at - 1].is_asked_back):
            left_out[at] = "turns whose calls draw on an earlier turn"
            # These were answered in words, but they did ask for something.
            while (at := at - 1) >= 0 and turns[at].is_asked_back:
                left_out[at] = "requests that were completed only after a question"
        earlier |= _words(turn.text)
    for at, turn in enumerate(turns):
        if at in left_out:
            source.note_first(f"{left_out[at]} are not used")
        else:
            yield {"text": turn.text, "calls": [call._asdict() for call in turn.calls]}


def chat_turns(messages: list[Any]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        if not isinstance(message, Mapping) or not (message.get("role") or message.get("type")):
            raise InvalidUtteranceError(f"a message needs a role; got {str(message)[:80]}")
        role, blocks = message.get("role"), _blocks(message)
        kinds = [block.get("type") for block in blocks]
        text = _text_of(blocks)
        if role == "user" and "tool_result" not in kinds:
            turns.append(Turn(text, bool(text) and all(kind in _TEXT_BLOCKS for kind in kinds)))
        elif turns and (role == "assistant" or message.get("type") in _CALL_BLOCKS):
            listed = as_list(message.get("tool_calls")) or message.get("function_call") or []
            calls = [block for block in (message, *blocks) if block.get("type") in _CALL_BLOCKS]
            turns[-1].calls += map(parse_call, calls + (listed if isinstance(listed, list) else [listed]))
            turns[-1].answer = text
    return turns


def _blocks(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    content = message.get("content") or []
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, Mapping) else {"type": "text", "text": part} for part in parts]


def _text_of(blocks: Sequence[Mapping[str, Any]]) -> str:
    return "\n".join(str(block.get("text") or "") for block in blocks if block.get("type") in _TEXT_BLOCKS).strip()


def _leans_on(turn: Turn, earlier: set[str], is_reply: bool) -> bool:
    """Whether a call has a value, or its tool's name, from earlier words alone; or follows a bare reply."""
    own = _words(turn.text)
    for name, arguments in turn.calls:
        for words in map(_words, _texts(arguments)):
            if words and words <= earlier and words.isdisjoint(own):
                return True
        named = _words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
        if named.isdisjoint(own) and (not named.isdisjoint(earlier) or (is_reply and len(own) <= _BARE_REPLY)):
            return True
    return False


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif not isinstance(value, bool):
        yield str(value)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
