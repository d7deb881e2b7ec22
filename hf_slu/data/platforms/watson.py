"""A Watson Assistant workspace or dialog skill."""

import re
from collections import Counter

from hf_slu.data.formats.markup import template_parts
from hf_slu.data.matching import ListMatcher
from hf_slu.data.parsing.offsets import Marked, placed
from hf_slu.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Part, Piece, Slot

_REFERENCE = re.compile(r"(?<!\w)@([\w-]+)(?::(?:\(([^()]+)\)|([\w-]+)))?")


def is_watson(source: Source) -> bool:
    document = json_object(source)
    workspace = document["workspace"] if isinstance(document.get("workspace"), dict) else document
    intents = [one for one in objects_in(workspace.get("intents")) if "intent" in one]
    examples = [example for intent in intents for example in objects_in(intent.get("examples"))]
    return any("text" in one for one in examples) and not any("entities" in one for one in examples)


def read_watson(source: Source) -> None:
    top = json_tree(source)
    workspace = top["workspace"] or top
    source.language = workspace["language"].text if workspace["language"] else None
    names = [_declare(entity) for entity in workspace["entities"]]
    titles = _titles(workspace)
    examples = [
        (titles[intent["intent"].text], example) for intent in workspace["intents"] for example in intent["examples"]
    ]
    # Watson stops matching an entity's list once it has annotations to learn from.
    annotated = {one.get("entity") for _, example in examples for one in _mentions(example)}
    matcher = ListMatcher(source, (name for name in names if name not in annotated))
    for intent, example in examples:
        with example.reading():
            text = example["text"].text
            if example["mentions"] or "@" not in text:
                slots = placed(source, text, list(map(_span, example["mentions"])))
                source.add_spans(text, matcher.completed(text, slots), intent)
            else:
                source.add_template(_parts(source, text, names, matcher), intent)
    workspace.note_unused("counterexamples", "dialog_nodes", "actions")
    source.note_unmarked(name[4:] for name in names if name.startswith("sys-"))
    source.note_unlearned(titles.values())


def _titles(workspace: Node) -> dict[str, str]:
    """The name for each intent: its id, or with `--intent_titles` the title of the action that it starts."""
    source, titles = workspace.source, dict[str, str]()
    for action in objects_in(workspace["actions"].plain()):
        intent = action["condition"].get("intent") if isinstance(action.get("condition"), dict) else None
        if isinstance(intent, str) and isinstance(action.get("title"), str) and action["title"].strip():
            titles.setdefault(intent, action["title"].strip())
    if titles and not source.options.intent_titles:
        intent, title = next(iter(titles.items()))
        source.note(f"intents have ids such as {intent}; --intent_titles gives their titles, such as {title!r}")
        titles = {}
    names = {intent: titles.get(intent, intent) for intent in (one["intent"].text for one in workspace["intents"])}
    counts = Counter(names.values())
    return {intent: name if counts[name] == 1 else f"{name} ({intent})" for intent, name in names.items()}


def _mentions(example: Node) -> list[dict[str, str]]:
    found = objects_in(example["mentions"].plain()) if isinstance(example.value, dict) else []
    return [one for one in found if isinstance(one.get("entity"), str)]


def _declare(entity: Node) -> str:
    name = entity["entity"].text
    for row in entity["values"]:
        with row.declaring():
            if row["patterns"]:
                entity.source.declare(name, {"pattern": row["patterns"].texts()})
            else:
                entity.source.declare_value(name, row["value"].text, row["synonyms"].texts())
    return name


def _span(mention: Node) -> Marked:
    location = [edge.number for edge in mention["location"]]
    if len(location) != 2:
        raise InvalidUtteranceError("the location of a mention is its start and its end")
    return Marked(Slot(location[0], location[1], _label(mention.source, mention["entity"].text)))


def _parts(source: Source, text: str, names: list[str], matcher: ListMatcher) -> list[Part]:
    """An example may name an entity, `@plant`, or one of its values, `@plant:fern`."""

    def slot(match: re.Match[str]) -> Part:
        if match[1] not in names and not match[1].startswith("sys-"):
            return Piece(match[0])
        label, value = _label(source, match[1]), match[2] or match[3]
        return Piece(value, label) if value else Blank(label, match[1])

    return list(matcher.marked(template_parts(text, _REFERENCE, slot)))


def _label(source: Source, entity: str) -> str:
    bind(source, label := entity.removeprefix("sys-"), entity)
    return label
