"""Slots marked inside the text: Rasa's `[value](label)`, MASSIVE's `[label : value]`, and templates' blanks."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from hf_slu.assistant.data.parsing.trees import checked_name
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Part, Piece, Slot, joined

# `[text](label)`, `[text](label:value)`, `[text]{"entity": ...}` or `[text][{"entity": ...}, ...]`.
RASA_ANNOTATION = re.compile(
    r"\[(?P<text>[^\[\]]*)\](?:\((?P<label>[^()]*)\)|(?P<json>\{[^{}]*\}|\[\s*\{[^\[\]]*\}\s*\]))"
)
SEVERAL_ENTITIES = "where one span has several entities, the first is kept"
_TRACE_OF_RASA_ANNOTATION = re.compile(r"\][({]|\]\[\{")
_MISTYPED_RASA_ANNOTATION = re.compile(r"\]\s+[({]|\)\[")  # `[text] (label)` or `(text)[label]`
_MASSIVE_ANNOTATION = re.compile(r"\[(?P<label>[^\[\]:]*): (?P<text>[^\[\]]*)\]")
_TRACE_OF_MASSIVE_ANNOTATION = re.compile(r"\[[^\[\]:]* : ")
_IN_QUOTES = re.compile(r"""\s*["'“‘](?P<inside>.+)["'”’]\s*""")
_UNCLOSED = "an annotation is unclosed, or nested in another"
_Slot = TypeVar("_Slot")


def parse_markup(source: Source, marked: str) -> tuple[str, list[Slot]]:
    """Split a text in Rasa's or MASSIVE's markup into its plain text and its slots."""
    if _TRACE_OF_RASA_ANNOTATION.search(marked):
        return parse_rasa(source, marked)
    return parse_brackets(marked)


def parse_rasa(source: Source, marked: str, is_rasas_own: bool = False) -> tuple[str, list[Slot]]:
    """Split a text in Rasa's markup into its plain text and its slots.

    In Rasa's own files, `[x](a.b)` names an entity with a dot. In other files, `b` is a role of the entity `a`.
    """

    def slot(match: re.Match[str]) -> Piece:
        if match["label"] is None:
            return _json_annotation(source, match["text"], match["json"])
        label, value = _label_and_value(source, match["label"])
        if is_rasas_own:
            label = rasa_label(source, {"entity": label})
        return Piece(match["text"], label, value or None)

    text, slots = joined(_split(marked, RASA_ANNOTATION, slot))
    if _TRACE_OF_RASA_ANNOTATION.search(text):
        raise InvalidUtteranceError(_UNCLOSED)
    if _MISTYPED_RASA_ANNOTATION.search(text):
        source.note(f"the brackets on line {source.line} are read as text; a slot is written [value](label)")
    return text, slots


def _label_and_value(source: Source, written: str) -> tuple[str, str]:
    label, _, value = written.partition(":")
    quoted = _IN_QUOTES.fullmatch(label)
    if not quoted:
        return label, value
    source.note_first("the quotes around labels are left out of them")
    return quoted["inside"], _IN_QUOTES.sub(r"\g<inside>", value)


def _json_annotation(source: Source, text: str, written: str) -> Piece:
    try:
        entities = json.loads(written if written.startswith("[") else f"[{written}]")
    except (ValueError, RecursionError) as error:
        raise InvalidUtteranceError(f"the annotation {written} is not valid JSON") from error
    if any(not isinstance(entity, dict) for entity in entities):
        raise InvalidUtteranceError(f"the annotation {written} is not a list of objects")
    if len(entities) > 1:
        source.note_first(SEVERAL_ENTITIES)
    return Piece(text, rasa_label(source, entities[0]), entities[0].get("value"))


def rasa_label(source: Source, annotation: Mapping[str, object]) -> str:
    """Return the label of one of Rasa's annotations: the entity's name, with its role after a dot."""
    entity = annotation.get("entity")
    if not isinstance(entity, str):
        raise InvalidUtteranceError('an annotation has no "entity"')
    if annotation.get("group") is not None:
        source.note("entity groups are not used")
    role = annotation.get("role")
    label = f"{entity}.{checked_name(role, 'role')}" if role else entity
    if "." in entity:
        source.declarations.dotted[label] = entity
    return label


def parse_brackets(marked: str) -> tuple[str, list[Slot]]:
    """Split a text in MASSIVE's markup into its plain text and its slots."""
    pieces = _split(marked, _MASSIVE_ANNOTATION, lambda match: Piece(match["text"].strip(), match["label"]))
    text, slots = joined(pieces)
    if _TRACE_OF_MASSIVE_ANNOTATION.search(text):
        raise InvalidUtteranceError(_UNCLOSED)
    return text, slots


def template_parts(
    marked: str, pattern: re.Pattern[str], slot: Callable[[re.Match[str]], Part], brackets: str = ""
) -> list[Part]:
    """Split a template into plain text and slots.

    Args:
        marked: The template.
        pattern: Matches one slot.
        slot: Makes a part from a match.
        brackets: The characters that may stand only inside a match.
    """
    if brackets:
        stray = set(brackets).intersection(pattern.sub("", marked))
        if stray:
            raise InvalidUtteranceError(f"a slot is unclosed, or nested in another: there is a stray {min(stray)}")
    return list(_split(marked, pattern, slot))


def _split(marked: str, pattern: re.Pattern[str], slot: Callable[[re.Match[str]], _Slot]) -> Iterator[Piece | _Slot]:
    previous_end = 0
    for match in pattern.finditer(marked):
        yield Piece(marked[previous_end : match.start()])
        yield slot(match)
        previous_end = match.end()
    yield Piece(marked[previous_end:])
