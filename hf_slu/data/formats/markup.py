"""Slots marked inside the text: Rasa's `[value](label)` and `[value]{...}`, and MASSIVE's `[label : value]`."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.data.utterance import Slot

RASA = re.compile(r"\[([^\[\]]*)\](?:\(([^()]*)\)|(\{[^{}]*\}|\[\s*\{[^\[\]]*\}\s*\]))")
BRACKETS = re.compile(r"\[([^\[\]:]*): ([^\[\]]*)\]")
_BROKEN_RASA = re.compile(r"\][({]|\]\[\{")
_MISTYPED_RASA = re.compile(r"\]\s+[({]|\)\[")


def rasa_label(source: Source, entity: Mapping[str, Any]) -> str:
    """The entity's name, with its role after a dot."""
    if not isinstance(entity.get("entity"), str):
        raise InvalidUtteranceError('an annotation has no "entity"')
    if entity.get("group") is not None:
        source.note("entity groups are not used")
    return f"{entity['entity']}.{entity['role']}" if entity.get("role") else entity["entity"]


def parse_rasa(source: Source, marked: str) -> tuple[str, list[Slot]]:
    def slot(match: re.Match[str]) -> tuple[str, list[tuple[str, Any]]]:
        if match[2] is not None:
            label, _, value = match[2].partition(":")
            entities = [{"entity": label, "value": value or None}]
        else:
            try:
                entities = json.loads(match[3] if match[3][0] == "[" else f"[{match[3]}]")
            except json.JSONDecodeError as error:
                raise InvalidUtteranceError(f"the annotation {match[3]} is not valid JSON") from error
        if any(not isinstance(entity, dict) for entity in entities):
            raise InvalidUtteranceError(f"the annotation {match[3]} is not a list of objects")
        return match[1], [(rasa_label(source, entity), entity.get("value")) for entity in entities]

    text, spans = _parse(marked, RASA, slot)
    if _BROKEN_RASA.search(text):
        raise InvalidUtteranceError("an annotation is unclosed, or nested in another")
    if _MISTYPED_RASA.search(text):
        source.note(f"the brackets on line {source.line} are read as text; a slot is written [value](label)")
    return text, spans


def parse_brackets(marked: str) -> tuple[str, list[Slot]]:
    text, spans = _parse(marked, BRACKETS, lambda match: (match[2].strip(), [(match[1], None)]))
    if re.search(r"\[[^\[\]:]* : ", text):
        raise InvalidUtteranceError("an annotation is unclosed, or nested in another")
    return text, spans


def parse_markup(source: Source, marked: str) -> tuple[str, list[Slot]]:
    return parse_rasa(source, marked) if _BROKEN_RASA.search(marked) else parse_brackets(marked)


def _parse(
    marked: str, pattern: re.Pattern[str], slot: Callable[[re.Match[str]], tuple[str, list[tuple[str, Any]]]]
) -> tuple[str, list[Slot]]:
    parts, spans, done, size = [], [], 0, 0
    for match in pattern.finditer(marked):
        words, labels = slot(match)
        start = size + match.start() - done
        parts += [marked[done : match.start()], words]
        done, size = match.end(), start + len(words)
        spans += [Slot(start, size, *labelled) for labelled in labels]
    return "".join(parts) + marked[done:], spans
