"""The reader of a Watson Assistant workspace or dialog skill."""

import re
from collections import Counter

from hf_slu.assistant.data.formats.markup import template_parts
from hf_slu.assistant.data.parsing.offsets import Marked, placed
from hf_slu.assistant.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.assistant.data.platforms.export_fields import optional_text
from hf_slu.assistant.data.schemas.matching import ListMatcher
from hf_slu.assistant.data.schemas.system_types import bind
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Blank, Part, Piece, Slot

_SYSTEM_PREFIX = "sys-"
# An example may name an entity, `@plant`, or one of its values, `@plant:fern` or `@plant:(tree fern)`.
_REFERENCE = re.compile(r"(?<!\w)@(?P<entity>[\w-]+)(?::(?:\((?P<phrase>[^()]+)\)|(?P<word>[\w-]+)))?")


def is_watson(source: Source) -> bool:
    """Watson's examples have a `text`. Examples with `entities` belong to another format."""
    document = json_object(source)
    workspace = document["workspace"] if isinstance(document.get("workspace"), dict) else document
    examples = []
    for intent in objects_in(workspace.get("intents")):
        if "intent" in intent:
            examples += objects_in(intent.get("examples"))
    has_texts = any("text" in example for example in examples)
    return has_texts and not any("entities" in example for example in examples)


def read_watson(source: Source) -> None:
    """Read the entities and the intents' examples."""
    document = json_tree(source)
    workspace = document["workspace"] or document
    source.language = optional_text(workspace["language"])
    entity_names = [_declare_entity(entity) for entity in workspace["entities"]]
    intent_names = _intent_names(workspace)
    examples = []
    for intent in workspace["intents"]:
        intent_name = intent_names[intent["intent"].text]
        examples += [(intent_name, example) for example in intent["examples"]]

    # Watson stops matching an entity's list once it has annotations to learn from.
    annotated = {name for _, example in examples for name in _mentioned_entities(example)}
    matcher = ListMatcher(source, [name for name in entity_names if name not in annotated])
    for intent_name, example in examples:
        with example.reading():
            text = example["text"].text
            if example["mentions"] or "@" not in text:
                slots = placed(source, text, [_span(mention) for mention in example["mentions"]])
                source.add_spans(text, matcher.completed(text, slots), intent_name)
            else:
                source.add_template(matcher.marked(_template(source, text, entity_names)), intent_name)

    workspace.note_unused("counterexamples", "dialog_nodes", "actions")
    system_entities = [name for name in entity_names if name.startswith(_SYSTEM_PREFIX)]
    source.note_unmarked(name.removeprefix(_SYSTEM_PREFIX) for name in system_entities)
    source.note_unlearned(intent_names.values())


def _intent_names(workspace: Node) -> dict[str, str]:
    """Map each intent's id to its name, which is the id or, with `--intent_titles`, the title of its action."""
    source = workspace.source
    titles = _action_titles(workspace)
    if titles and not source.options.intent_titles:
        intent_id, title = next(iter(titles.items()))
        source.note(f"intents have ids such as {intent_id}; --intent_titles gives their titles, such as {title!r}")
        titles = {}
    intent_ids = [intent["intent"].text for intent in workspace["intents"]]
    names = {intent_id: titles.get(intent_id, intent_id) for intent_id in intent_ids}
    counts = Counter(names.values())
    for intent_id, name in names.items():
        if counts[name] > 1:
            names[intent_id] = f"{name} ({intent_id})"
    return names


def _action_titles(workspace: Node) -> dict[str, str]:
    """Map an intent's id to the title of the first action that it starts."""
    titles: dict[str, str] = {}
    for action in objects_in(workspace["actions"].plain()):
        condition = action.get("condition")
        intent_id = condition.get("intent") if isinstance(condition, dict) else None
        title = action.get("title")
        if isinstance(intent_id, str) and isinstance(title, str) and title.strip():
            titles.setdefault(intent_id, title.strip())
    return titles


def _mentioned_entities(example: Node) -> list[str]:
    """A malformed example has none. Its problem is reported when it is read."""
    if not isinstance(example.value, dict):
        return []
    mentions = objects_in(example["mentions"].plain())
    return [mention["entity"] for mention in mentions if isinstance(mention.get("entity"), str)]


def _declare_entity(entity: Node) -> str:
    """Declare an entity's values and patterns, and return its name."""
    name = entity["entity"].text
    for row in entity["values"]:
        with row.declaring():
            if row["patterns"]:
                entity.source.declare(name, {"pattern": row["patterns"].texts()})
            else:
                entity.source.declare_value(name, row["value"].text, row["synonyms"].texts())
    return name


def _span(mention: Node) -> Marked:
    location = [offset.number for offset in mention["location"]]
    if len(location) != 2:
        raise InvalidUtteranceError("the location of a mention is its start and its end")
    start, end = location
    return Marked(Slot(start, end, _bound_label(mention.source, mention["entity"].text)))


def _template(source: Source, text: str, entity_names: list[str]) -> list[Part]:
    def reference_part(match: re.Match[str]) -> Part:
        entity = match["entity"]
        if entity not in entity_names and not entity.startswith(_SYSTEM_PREFIX):
            return Piece(match[0])
        label = _bound_label(source, entity)
        value = match["phrase"] or match["word"]
        return Piece(value, label) if value else Blank(label, entity)

    return template_parts(text, _REFERENCE, reference_part)


def _bound_label(source: Source, entity: str) -> str:
    """Return the slot label for an entity, and record that it takes that entity's values."""
    label = entity.removeprefix(_SYSTEM_PREFIX)
    bind(source, label, entity)
    return label
