"""What a record asks for (commands, calls), and when and in which language it was said.

Users' own columns may have these names, so a field is taken only if its content has the shape too.
"""

import json
import re
from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from typing import Any

from hf_slu.assistant.data.parsing.cells import as_list, language_of
from hf_slu.assistant.data.parsing.offsets import Marked, placed
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Call, Command, Slot, Utterance, moment_of

REQUEST_NAMES = ("commands", "calls", "now", "language")
_ARGUMENT_NAMES = ("arguments", "input", "args", "parameters")


def take_request(fields: dict[str, Any], chosen: set[str]) -> dict[str, Any]:
    """Remove these fields, unless an option has `chosen` them for something else, and return them parsed."""
    request: dict[str, Any] = {}
    for name, parse in zip(REQUEST_NAMES, (_commands, _calls, moment_of, language_of), strict=True):
        if name not in fields or name in chosen:
            continue
        if fields[name] in (None, ""):
            del fields[name]
        elif (parsed := parse(fields[name])) is not None:
            request[name] = parsed
            del fields[name]
        elif name in ("now", "language") and request:
            wanted = "a time such as 2026-03-09T14:00" if name == "now" else "a code such as de or en-GB"
            raise InvalidUtteranceError(f"{name} must be {wanted}; got {str(fields[name])[:60]!r}")
    return request


def apply_request(source: Source, utterance: Utterance, request: Mapping[str, Any]) -> None:
    utterance.calls, utterance.now, utterance.language = map(request.get, ("calls", "now", "language"))
    if commands := request.get("commands"):
        utterance.commands = _placed(source, utterance.text, commands)
        first = next((command.intent for command in commands if command.intent), None)
        if utterance.intent not in (None, first):
            source.note_first("where a row's intent is not that of its first command, the command's is used")
        utterance.intent = first
    elif commands is not None and utterance.intent is not None:
        source.note_first("an empty `commands` beside an intent is not used")
    else:
        utterance.commands = commands
    if utterance.intent is None and utterance.calls:
        utterance.intent = utterance.calls[0].name


def parse_call(item: Any) -> Call:
    """`{"name", "arguments"}`, alone or under `function` as OpenAI has it; or Anthropic's `{"name", "input"}`."""
    call = (item.get("function") or item) if isinstance(item, Mapping) else None
    if not isinstance(call, Mapping) or not isinstance(name := call.get("name"), str) or not name.strip():
        raise InvalidUtteranceError(f"a call needs a name; got {str(item)[:80]}")
    given: Any = next((call[key] for key in _ARGUMENT_NAMES if call.get(key) not in (None, "")), {})
    try:
        text = given if isinstance(given, str) else json.dumps(given, default=_iso)
        # A null is an argument that was not given: `datasets` and OpenAI's strict mode write one for each.
        arguments = json.loads(text, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v is not None})
        json.dumps(arguments, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise InvalidUtteranceError(f"the arguments of {name} must be a JSON object; got {str(given)[:80]}")
    return Call(name.strip(), arguments)


def _iso(value: Any) -> str:
    if not isinstance(value, date):
        raise TypeError(type(value).__name__)
    return value.isoformat()


def _objects(name: str, value: Any, key: str) -> list[Any] | None:
    items = as_list(value)
    if isinstance(items, str) and re.match(r"\s*\[\s*\{", items) and key in items:
        raise InvalidUtteranceError(f"the cell of {name} is not valid JSON")
    return items if isinstance(items, list) else [items] if isinstance(items, Mapping) else None


def _calls(value: Any) -> tuple[Call, ...] | None:
    items = _objects("calls", value, "arguments")
    keys = {key for item in items or () if isinstance(item, Mapping) for key in item}
    is_calls = items == [] or keys == {"name"} or not keys.isdisjoint(("function", *_ARGUMENT_NAMES))
    return tuple(map(parse_call, items or ())) if is_calls else None


def _commands(value: Any) -> tuple[Command, ...] | None:
    items = _objects("commands", value, "intent")
    keys = {key for item in items or () if isinstance(item, Mapping) for key in item}
    is_commands = items == [] or ("intent" in keys and not keys.isdisjoint(("start", "end")))
    return tuple(map(_command, items or ())) if is_commands else None


def _command(item: Any) -> Command:
    start, end, intent = map(item.get, Command._fields) if isinstance(item, Mapping) else (None, None, None)
    start, end = (int(at) if isinstance(at, float) and at.is_integer() else at for at in (start, end))
    intent = intent.get("label") if isinstance(intent, Mapping) else intent  # as a tagger's result has it
    if type(start) is not int or type(end) is not int or not isinstance(intent, str | None):
        raise InvalidUtteranceError(
            f"a command needs a whole-number start and end, and an intent or null; got {str(item)[:80]}"
        )
    return Command(start, end, (intent or "").strip() or None)


def _placed(source: Source, text: str, commands: tuple[Command, ...]) -> tuple[Command, ...]:
    slots = placed(source, text, [Marked(Slot(start, end, "")) for start, end, _ in commands])
    for start, end, *_ in slots:
        if not 0 <= start < end <= len(text) or not text[start:end].strip():
            raise InvalidUtteranceError(
                f"the command {start}-{end} is empty or outside a text of {len(text)} characters"
            )
    for one, other in pairwise(slots):
        if other.start < one.end:
            shown = f"{one.start}-{one.end} and {other.start}-{other.end}"
            raise InvalidUtteranceError(f"the commands {shown} overlap, or are not in the order spoken")
    return tuple(Command(slot.start, slot.end, one.intent) for slot, one in zip(slots, commands, strict=True))
