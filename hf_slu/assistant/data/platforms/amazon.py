"""The readers of Alexa interaction models and Lex bots.

All of them have samples with `{placeholders}`, and a type for each slot. Alexa and Lex V1 export one JSON file, and
Lex V2 exports a folder.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hf_slu.assistant.data.formats.markup import template_parts
from hf_slu.assistant.data.languages import choose_language
from hf_slu.assistant.data.parsing.archives import AnyPath, children
from hf_slu.assistant.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.assistant.data.platforms.export_fields import optional_text
from hf_slu.assistant.data.schemas.system_types import bind
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.data.templates.template_syntax import parse_template
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Blank, Choice, Part, Piece

_PLACEHOLDER = re.compile(r"\{(?:(?P<text>[^{}|]*)\|)?(?P<slot>[^{}|]+)\}")  # old Alexa skills write `{ferns|plant}`
_LOCALE = re.compile(r"[a-z]{2}[-_][A-Z]{2}")
# A composite slot of Lex V2 has an expression such as `size AND (colour OR pattern)`, which becomes a template.
_EXPRESSION_TOKEN = re.compile(r"[()]|[\w-]+")
_OPERATORS_IN_A_TEMPLATE = {"AND": " ", "OR": "|", "(": "(", ")": ")"}


class _IntentSlot(NamedTuple):
    name: str
    type: str
    replies: Iterable[Node]  # what users say when they are asked for it
    subslot_template: str | None = None  # only a composite slot has one


# Alexa


def is_alexa(source: Source) -> bool:
    """The language model may be the whole file, or stand inside an interaction model."""
    document = json_object(source)
    return any(isinstance(document.get(key), dict) for key in ("interactionModel", "languageModel"))


def read_alexa(source: Source) -> None:
    """Read the slot types and the intents. The language is in the file's name, as in `en-US.json`."""
    document = json_tree(source)
    interaction_model = document["interactionModel"] or document
    language_model = interaction_model["languageModel"]
    source.language = source.path.stem if _LOCALE.fullmatch(source.path.stem) else None
    for slot_type in language_model["types"]:
        _declare_alexa_type(slot_type)
    slot_names = []
    for intent in language_model["intents"]:
        slots = [_IntentSlot(slot["name"].text, slot["type"].text, slot["samples"]) for slot in intent["slots"]]
        slot_names += _read_intent(source, intent["name"].text, intent["samples"], slots)
    source.note_unmarked(slot_names)
    interaction_model.note_unused("dialog", "prompts")


def _declare_alexa_type(slot_type: Node) -> None:
    source = slot_type.source
    for row in slot_type["values"]:
        with row.declaring():
            source.declare_value(slot_type["name"].text, row["name"]["value"].text, row["name"]["synonyms"].texts())
            if row["id"]:
                source.note_first("the ids of values are not used, so a slot's value is the value's name")


# Lex


def is_lex(source: Source) -> bool:
    """A folder is a V2 bot if it has a locale. A V1 file holds a bot, one intent or one slot type."""
    if source.path.is_dir():
        return bool(_locale_folders(source.path))
    document = json_object(source)
    resource = document["resource"] if isinstance(document.get("resource"), dict) else document
    parts = (resource, *objects_in(resource.get("intents")))
    return any("sampleUtterances" in part or "enumerationValues" in part for part in parts)


def read_lex(source: Source) -> None:
    """Read the slot types and the intents of either version of Lex."""
    slot_names = _read_lex_v2(source) if source.path.is_dir() else _read_lex_v1(source)
    source.note_unmarked(slot_names)
    source.note("prompts and fulfilment are not used")


def _read_lex_v1(source: Source) -> list[str]:
    """Read a bot, one intent or one slot type, and return the names of the slots."""
    document = json_tree(source)
    resource = document["resource"] or document
    source.language = optional_text(resource["locale"])
    for slot_type in resource["slotTypes"]:
        _declare_lex_v1_type(slot_type)
    if resource["enumerationValues"]:
        _declare_lex_v1_type(resource)
    intents = [resource] if resource["sampleUtterances"] else resource["intents"]
    slot_names = []
    for intent in intents:
        slots = [
            _IntentSlot(slot["name"].text, slot["slotType"].text, slot["sampleUtterances"]) for slot in intent["slots"]
        ]
        slot_names += _read_intent(source, intent["name"].text, intent["sampleUtterances"], slots)
    return slot_names


def _declare_lex_v1_type(slot_type: Node) -> None:
    source = slot_type.source
    name = slot_type["name"].text
    is_closed = slot_type["valueSelectionStrategy"].value == "TOP_RESOLUTION"
    for row in slot_type["enumerationValues"]:
        with row.declaring():
            source.declare_value(name, row["value"].text, row["synonyms"].texts(), is_closed)
    for configuration in slot_type["slotTypeConfigurations"]:
        with configuration.declaring():
            source.declare(name, {"pattern": configuration["regexConfiguration"]["pattern"].text})


def _read_lex_v2(source: Source) -> list[str]:
    """Read one of the bot's locales, and return the names of the slots."""
    locales = _locale_folders(source.path)
    locale = locales[choose_language(source, locales)]
    slot_types = [tree for _, tree in _trees_in_subfolders(source, locale / "SlotTypes", "SlotType.json")]
    for slot_type in slot_types:
        _declare_lex_v2_type(slot_type)
    slot_names = []
    for intent_folder, intent in _trees_in_subfolders(source, locale / "Intents", "Intent.json"):
        slots = []
        for _, slot in _trees_in_subfolders(source, intent_folder / "Slots", "Slot.json"):
            slots += _lex_v2_slots(slot, slot_types)
        slot_names += _read_intent(source, intent["name"].text, _lex_v2_samples(intent), slots)
    return slot_names


def _locale_folders(folder: AnyPath) -> dict[str, AnyPath]:
    """A bot has a folder for each locale, under `BotLocales`. The export of one locale is that folder alone."""
    paths = [folder] if (folder / "BotLocale.json").is_file() else children(folder / "BotLocales")
    return {path.name: path for path in paths if (path / "Intents").is_dir()}


def _trees_in_subfolders(source: Source, folder: AnyPath, file_name: str) -> list[tuple[AnyPath, Node]]:
    """Return each subfolder that has a file of this name, with what the file holds."""
    trees = []
    for subfolder in children(folder):
        path = subfolder / file_name
        if path.is_file():
            trees.append((subfolder, json_tree(source.part(path))))
    return trees


def _declare_lex_v2_type(slot_type: Node) -> None:
    source = slot_type.source
    name = slot_type["name"].text
    selection = slot_type["valueSelectionSetting"]
    is_closed = str(selection["resolutionStrategy"].value).replace("_", "").lower() == "topresolution"
    for row in slot_type["slotTypeValues"]:
        with row.declaring():
            synonyms = [synonym["value"].text for synonym in row["synonyms"]]
            source.declare_value(name, row["sampleValue"]["value"].text, synonyms, is_closed)
    if selection["regexFilter"]:
        with selection.declaring():
            source.declare(name, {"pattern": selection["regexFilter"]["pattern"].text})


def _lex_v2_slots(slot: Node, slot_types: list[Node]) -> list[_IntentSlot]:
    """Return the slot, followed by its subslots if it is composite. Those are named `slot.subslot`."""
    name = slot["name"].text
    type_name = _lex_v2_type_name(slot, slot_types)
    subslots = {}
    for slot_type in slot_types:
        if slot_type["name"].value == type_name:
            for subslot in slot_type["compositeSlotTypeSetting"]["subSlots"]:
                subslots[subslot["name"].text] = subslot
    subslots.update(slot["subSlotSetting"]["slotSpecifications"].fields())

    template = None
    if subslots:
        expression = optional_text(slot["subSlotSetting"]["expression"]) or " AND ".join(subslots)
        template = _subslot_template(name, expression)
    slots = [_IntentSlot(name, type_name, _lex_v2_samples(slot["valueElicitationSetting"]), template)]
    for subslot_name, subslot in subslots.items():
        subslot_type = _lex_v2_type_name(subslot, slot_types)
        replies = _lex_v2_samples(subslot["valueElicitationSetting"])
        slots.append(_IntentSlot(f"{name}.{subslot_name}", subslot_type, replies))
    return slots


def _lex_v2_type_name(slot: Node, slot_types: list[Node]) -> str:
    """A slot may refer to its type by name or by id."""
    reference = slot["slotTypeName"].as_name or slot["slotTypeId"].as_name or slot.name
    for slot_type in slot_types:
        if slot_type["identifier"].value == reference:
            return slot_type["name"].text
    return reference


def _subslot_template(slot_name: str, expression: str) -> str:
    tokens = _EXPRESSION_TOKEN.findall(expression)
    return "".join(_OPERATORS_IN_A_TEMPLATE.get(token, f"{{{slot_name}.{token}}}") for token in tokens)


def _lex_v2_samples(owner: Node) -> list[Node]:
    return [sample["utterance"] for sample in owner["sampleUtterances"]]


# What they share


def _read_intent(source: Source, intent: str, samples: Iterable[Node], slots: list[_IntentSlot]) -> list[str]:
    """Add a template for each sample and for each slot's replies. Return the names of the slots that can be tagged."""
    # A subslot's replies name it without its parent.
    slots_by_name = {slot.name.partition(".")[2].casefold(): slot for slot in slots}
    slots_by_name.update({slot.name: slot for slot in slots})

    def slot_part(name: str, text: str | None = None) -> Part:
        slot = slots_by_name.get(name) or slots_by_name.get(name.casefold())
        if not name or slot is None:
            raise InvalidUtteranceError(f"the intent {intent!r} has no slot {name!r}")
        if slot.subslot_template:
            subslot_parts = tuple(parse_template(slot.subslot_template, slot_part))
            return Choice((subslot_parts,))  # a choice of one option groups several parts as one
        bind(source, slot.name, slot.type)
        return Piece(text.strip(), slot.name) if text else Blank(slot.name, slot.type)

    def placeholder_part(match: re.Match[str]) -> Part:
        return slot_part(match["slot"].strip(), match["text"])

    examples: list[tuple[Node, tuple[str, ...]]] = [(sample, ()) for sample in samples]
    for slot in slots:
        expected_slots = () if slot.subslot_template else (slot.name,)
        examples += [(reply, expected_slots) for reply in slot.replies]
    if not examples:
        source.note_empty(intent)
    for example, expected in examples:
        with example.reading():
            parts = template_parts(example.text, _PLACEHOLDER, placeholder_part, "{}")
            example.source.add_template(parts, intent, expected)
    return [slot.name for slot in slots if not slot.subslot_template]
