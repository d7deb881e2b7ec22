"""Slots marked inside the text: Rasa's `[value](label)`, MASSIVE's `[label : value]`, and templates' blanks."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from hf_slu.data.source import InvalidUtteranceError, Problem, Source
from hf_slu.data.utterance import Part, Piece, Slot, Utterance, joined, pieces_of

RASA = re.compile(r"\[([^\[\]]*)\](?:\(([^()]*)\)|(\{[^{}]*\}|\[\s*\{[^\[\]]*\}\s*\]))")
BRACKETS = re.compile(r"\[([^\[\]:]*): ([^\[\]]*)\]")
_BROKEN_RASA = re.compile(r"\][({]|\]\[\{")
_MISTYPED_RASA = re.compile(r"\]\s+[({]|\)\[")
_QUOTED = re.compile(r"""\s*(["'“‘])(.+)["'”’]\s*""")
# A choice, a placeholder, or a rule. `@name` counts only inside a text, since a post opens with its addressee.
_UNREAD = re.compile(
    r"[(\[][^()\[\]|]*+\|[^()\[\]]*+[)\]]|\{\{? ?[@$]?[^\W\d][\w.:= -]*+\}|(?<=\w )@(?!user\b)[a-z][a-z_.-]*+(?![\w@])"
    r"|%[a-z_]++%|<(?!(?:unk|url|user|br|num)>)[a-z_]++>(?!.*</)"
)
_FULL_OF_MARKUP = 0.4  # of a file's rows
_Found = TypeVar("_Found")
SEVERAL_ENTITIES = "where one span has several entities, the first is kept"


def rasa_label(source: Source, entity: Mapping[str, Any]) -> str:
    """The entity's name, with its role after a dot."""
    if not isinstance(entity.get("entity"), str):
        raise InvalidUtteranceError('an annotation has no "entity"')
    if entity.get("group") is not None:
        source.note("entity groups are not used")
    label: str = f"{entity['entity']}.{entity['role']}" if entity.get("role") else entity["entity"]
    if "." in entity["entity"]:
        source.declarations.dotted[label] = entity["entity"]
    return label


def parse_rasa(source: Source, marked: str, is_rasas_own: bool = False) -> tuple[str, list[Slot]]:
    """In Rasa's own files `[x](a.b)` names an entity with a dot. In others, `b` is a role."""

    def slot(match: re.Match[str]) -> Piece:
        if match[2] is not None:
            label, _, value = match[2].partition(":")
            if quoted := _QUOTED.fullmatch(label):
                label, value = quoted[2], _QUOTED.sub(r"\2", value)
                source.note_first("the quotes around labels are left out of them")
            return Piece(match[1], rasa_label(source, {"entity": label}) if is_rasas_own else label, value or None)
        try:
            entities = json.loads(match[3] if match[3][0] == "[" else f"[{match[3]}]")
        except (ValueError, RecursionError) as error:
            raise InvalidUtteranceError(f"the annotation {match[3]} is not valid JSON") from error
        if any(not isinstance(entity, dict) for entity in entities):
            raise InvalidUtteranceError(f"the annotation {match[3]} is not a list of objects")
        if len(entities) > 1:
            source.note_first(SEVERAL_ENTITIES)
        return Piece(match[1], rasa_label(source, entities[0]), entities[0].get("value"))

    text, spans = joined(_split(marked, RASA, slot))
    if _BROKEN_RASA.search(text):
        raise InvalidUtteranceError("an annotation is unclosed, or nested in another")
    if _MISTYPED_RASA.search(text):
        source.note(f"the brackets on line {source.line} are read as text; a slot is written [value](label)")
    return text, spans


def parse_brackets(marked: str) -> tuple[str, list[Slot]]:
    text, spans = joined(_split(marked, BRACKETS, lambda match: Piece(match[2].strip(), match[1])))
    if re.search(r"\[[^\[\]:]* : ", text):
        raise InvalidUtteranceError("an annotation is unclosed, or nested in another")
    return text, spans


def parse_markup(source: Source, marked: str) -> tuple[str, list[Slot]]:
    return parse_rasa(source, marked) if _BROKEN_RASA.search(marked) else parse_brackets(marked)


def check_markup(source: Source, format_name: str) -> None:
    """Where a file is full of some template syntax that no reader took up, each such row is a problem."""
    rows = (entry.utterance for entry in source.entries)
    raw = (one for one in rows if one.slots is not None and one.calls is None)
    found = {id(one): (one, match[0]) for one in raw if (match := _UNREAD.search(_outside_slots(one)))}
    if len(found) < max(2, _FULL_OF_MARKUP * len(source.entries)):
        return
    are_mentions = format_name.startswith("rasa") and all(mark[0] == "@" for _, mark in found.values())
    if source.options.format is not None or are_mentions:
        source.note(f"marks such as {next(iter(found.values()))[1]} are read as plain text")
        return
    advice = "looks like a template's markup, and would be learned as text. If it is text, name the file's --format"
    source.problems += [Problem(one.file, one.line, f"{mark[:60]} {advice}") for one, mark in found.values()]
    source.entries = [entry for entry in source.entries if id(entry.utterance) not in found]


def _outside_slots(utterance: Utterance) -> str:
    pieces = pieces_of(utterance.text, utterance.slots or ())
    return "".join("x" if label else text for text, label, _ in pieces)[:2000]


def template_parts(
    marked: str, pattern: re.Pattern[str], slot: Callable[[re.Match[str]], Part], brackets: str = ""
) -> list[Part]:
    """The text between a pattern's matches, and what `slot` makes of each. `brackets` may stand only in a match."""
    if brackets and (stray := set(brackets).intersection(pattern.sub("", marked))):
        raise InvalidUtteranceError(f"a slot is unclosed, or nested in another: there is a stray {min(stray)}")
    return list(_split(marked, pattern, slot))


def _split(marked: str, pattern: re.Pattern[str], slot: Callable[[re.Match[str]], _Found]) -> Iterator[Piece | _Found]:
    done = 0
    for match in pattern.finditer(marked):
        yield Piece(marked[done : match.start()])
        yield slot(match)
        done = match.end()
    yield Piece(marked[done:])
