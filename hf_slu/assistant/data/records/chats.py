"""Chat logs, as OpenAI, Anthropic and TRL write them. A user's turn and the calls that answer it are one record."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from hf_slu.assistant.calls.tools import as_items
from hf_slu.assistant.data.parsing.cells import as_list, excerpt
from hf_slu.assistant.data.records.field_names import Fields
from hf_slu.assistant.data.records.requests import parse_call
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Call

CHAT_NAMES = ("messages", "prompt", "completion")
_SYSTEM_FIELDS = ("system", "instructions", "system_prompt")
_SYSTEM_ROLES = ("system", "developer")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_CALL_BLOCKS = ("tool_use", "function_call")
_QUESTION_MARK = re.compile("[?？؟]")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_MAX_WORDS_OF_BARE_REPLY = 2  # such as `yes please`, which means nothing without its question

_Message: TypeAlias = Mapping[str, object]
_Block: TypeAlias = Mapping[str, object]  # a part of a message's content: a text, an image, a call or its result


@dataclass
class Turn:
    """What a user said, and what the assistant did about it."""

    text: str
    is_text_only: bool
    answer: str | None = None  # the text of the assistant's last message, or None if it sent none
    calls: list[Call] = field(default_factory=list)

    @property
    def is_asked_back(self) -> bool:
        """Whether the assistant answered with a question, and made no call."""
        return not self.calls and _QUESTION_MARK.search(self.answer or "") is not None


def chat_messages(fields: Fields) -> list[object]:
    """Return a record's messages, or an empty list if it is no chat."""
    messages = as_list(fields.get("messages"))
    prompt = as_list(fields.get("prompt"))
    completion = as_list(fields.get("completion"))
    if not messages and isinstance(completion, list | Mapping):
        prompt_messages = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
        messages = [*prompt_messages, *as_items(completion)]
    if isinstance(messages, list) and any(isinstance(message, Mapping) and "role" in message for message in messages):
        return messages
    return []


def take_system_prompt(fields: Fields, messages: Sequence[object] = ()) -> str | None:
    """Join all that a record's fields and its system messages told the assistant. Those fields are removed."""
    instructions: list[_Message] = [{"content": fields.pop(name)} for name in _SYSTEM_FIELDS if name in fields]
    for message in messages:
        if isinstance(message, Mapping) and message.get("role") in _SYSTEM_ROLES:
            instructions.append(message)
    texts = [_text_of(_blocks(message)) for message in instructions]
    prompt = "\n".join(text for text in texts if text)
    return sys.intern(prompt) or None  # a log repeats one long prompt in every record


def chat_records(source: Source, messages: Sequence[object]) -> Iterator[Fields]:
    """Yield a record for each turn that can be understood by itself, and add a note on the others."""
    turns = chat_turns(messages)
    if not turns:
        raise InvalidUtteranceError("the chat has no turn of a user")
    unusable = _unusable_turns(turns)
    for index, turn in enumerate(turns):
        if index in unusable:
            source.note_first(f"{unusable[index]} are not used")
        else:
            yield {"text": turn.text, "calls": [call._asdict() for call in turn.calls]}


def chat_turns(messages: Sequence[object]) -> list[Turn]:
    """Group the messages by the user's turns. A tool's result is no turn, even where it has the role `user`."""
    turns: list[Turn] = []
    for message in messages:
        if not isinstance(message, Mapping) or not (message.get("role") or message.get("type")):
            raise InvalidUtteranceError(f"a message needs a role; got {excerpt(message)}")
        blocks = _blocks(message)
        block_types = [block.get("type") for block in blocks]
        text = _text_of(blocks)
        is_users = message.get("role") == "user" and "tool_result" not in block_types
        is_assistants = message.get("role") == "assistant" or message.get("type") in _CALL_BLOCKS
        if is_users:
            is_text_only = bool(text) and all(block_type in _TEXT_BLOCKS for block_type in block_types)
            turns.append(Turn(text, is_text_only))
        elif is_assistants and turns:
            turns[-1].calls += _calls_of(message, blocks)
            turns[-1].answer = text
    return turns


def _calls_of(message: _Message, blocks: Sequence[_Block]) -> list[Call]:
    """A call may be the message itself, a block of its content, or an item of its `tool_calls`."""
    as_blocks = [block for block in (message, *blocks) if block.get("type") in _CALL_BLOCKS]
    as_fields = as_items(as_list(message.get("tool_calls")) or message.get("function_call") or [])
    return [parse_call(call) for call in (*as_blocks, *as_fields)]


def _blocks(message: _Message) -> list[_Block]:
    parts = as_items(message.get("content") or [])
    return [part if isinstance(part, Mapping) else {"type": "text", "text": part} for part in parts]


def _text_of(blocks: Sequence[_Block]) -> str:
    return "\n".join(str(block.get("text") or "") for block in blocks if block.get("type") in _TEXT_BLOCKS).strip()


def _unusable_turns(turns: Sequence[Turn]) -> dict[int, str]:
    """Map the index of each turn that cannot be learned from to the description of such turns in a note."""
    unusable = {}
    earlier_words: set[str] = set()
    for index, turn in enumerate(turns):
        if turn.answer is None:
            unusable[index] = "turns that no assistant answers"
        elif not turn.is_text_only:
            unusable[index] = "turns that hold no text, or more than text,"
        elif index > 0 and _draws_on_earlier_turns(turn, earlier_words, is_reply=turns[index - 1].is_asked_back):
            unusable[index] = "turns whose calls draw on an earlier turn"
            # The turns that led here got no call, but they did ask for something.
            for earlier_index in reversed(range(index)):
                if not turns[earlier_index].is_asked_back:
                    break
                unusable[earlier_index] = "requests that were completed only after a question"
        earlier_words |= _words(turn.text)
    return unusable


def _draws_on_earlier_turns(turn: Turn, earlier_words: set[str], is_reply: bool) -> bool:
    """Whether a call has a value or its tool's name from earlier words alone, or follows a bare reply."""
    turn_words = _words(turn.text)
    is_bare_reply = is_reply and len(turn_words) <= _MAX_WORDS_OF_BARE_REPLY
    for name, arguments in turn.calls:
        for value_words in map(_words, _texts_in(arguments)):
            if value_words and value_words <= earlier_words and value_words.isdisjoint(turn_words):
                return True
        name_words = _words(_CAMEL_CASE_BOUNDARY.sub(" ", name))
        was_named_earlier = not name_words.isdisjoint(earlier_words)
        if name_words.isdisjoint(turn_words) and (was_named_earlier or is_bare_reply):
            return True
    return False


def _texts_in(value: object) -> Iterator[str]:
    """Yield the strings and numbers in a JSON value. Nobody says `true`, so booleans are left out."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif not isinstance(value, bool):
        yield str(value)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
