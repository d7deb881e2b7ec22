"""Alexa interaction models and Lex bots. All have samples with `{placeholders}`, and a type for each slot."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hf_slu.data.formats.markup import template_parts
from hf_slu.data.languages import choose_language
from hf_slu.data.parsing.archives import AnyPath, children
from hf_slu.data.parsing.template_syntax import parse_template
from hf_slu.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Choice, Part, Piece

_PLACEHOLDER = re.compile(r"\{(?:([^{}|]*)\|)?([^{}|]+)\}")  # old Alexa skills write `{ferns|plant}`


class _Slot(NamedTuple):
    name: str
    type: str
    answers: Iterable[Node]  # what users say when they are asked for it
    parts: str | None = None  # of a composite slot: a template of its subslots


def is_alexa(source: Source) -> bool:
    document = json_object(source)
    return any(isinstance(document.get(key), dict) for key in ("interactionModel", "languageModel"))


def read_alexa(source: Source) -> None:
    top = json_tree(source)
    whole = top["interactionModel"] or top
    model = whole["languageModel"]
    source.language = source.path.stem if re.fullmatch(r"[a-z]{2}[-_][A-Z]{2}", source.path.stem) else None
    for kind in model["types"]:
        for row in kind["values"]:
            with row.declaring():
                source.declare_value(kind["name"].text, row["name"]["value"].text, row["name"]["synonyms"].texts())
                if row["id"]:
                    source.note_first("the ids of values are not used, so a slot's value is the value's name")
    declared: list[str] = []
    for intent in model["intents"]:
        slots = [_Slot(slot["name"].text, slot["type"].text, slot["samples"]) for slot in intent["slots"]]
        declared += _read_intent(source, intent["name"].text, intent["samples"], slots)
    source.note_unmarked(declared)
    whole.note_unused("dialog", "prompts")


def is_lex(source: Source) -> bool:
    if source.path.is_dir():
        return bool(_locales(source.path))
    document = json_object(source)
    bot = document["resource"] if isinstance(document.get("resource"), dict) else document
    parts = (bot, *objects_in(bot.get("intents")))
    return any("sampleUtterances" in part or "enumerationValues" in part for part in parts)


def read_lex(source: Source) -> None:
    if source.path.is_dir():
        return _read_lex_v2(source)
    top = json_tree(source)
    bot = top["resource"] or top  # or one intent, or one slot type
    source.language = bot["locale"].text if bot["locale"] else None
    for kind in bot["slotTypes"]:
        _declare_lex_v1(kind)
    if bot["enumerationValues"]:
        _declare_lex_v1(bot)
    declared: list[str] = []
    for intent in [bot] if bot["sampleUtterances"] else bot["intents"]:
        slots = [_Slot(one["name"].text, one["slotType"].text, one["sampleUtterances"]) for one in intent["slots"]]
        declared += _read_intent(source, intent["name"].text, intent["sampleUtterances"], slots)
    source.note_unmarked(declared)
    return source.note("prompts and fulfilment are not used")


def _declare_lex_v1(kind: Node) -> None:
    source, name = kind.source, kind["name"].text
    is_closed = kind["valueSelectionStrategy"].value == "TOP_RESOLUTION"
    for row in kind["enumerationValues"]:
        with row.declaring():
            source.declare_value(name, row["value"].text, row["synonyms"].texts(), is_closed)
    for setting in kind["slotTypeConfigurations"]:
        with setting.declaring():
            source.declare(name, {"pattern": setting["regexConfiguration"]["pattern"].text})


def _locales(folder: AnyPath) -> dict[str, AnyPath]:
    """Lex V2 has a folder for each, under `BotLocales`; the export of one locale has that folder alone."""
    paths = [folder] if (folder / "BotLocale.json").is_file() else children(folder / "BotLocales")
    return {path.name: path for path in paths if (path / "Intents").is_dir()}


def _read_lex_v2(source: Source) -> None:
    def trees(folder: AnyPath, name: str) -> list[tuple[AnyPath, Node]]:
        return [(one, json_tree(source.part(one / name))) for one in children(folder) if (one / name).is_file()]

    locales = _locales(source.path)
    locale = locales[choose_language(source, locales)]
    kinds = [kind for _, kind in trees(locale / "SlotTypes", "SlotType.json")]
    for kind in kinds:
        _declare_lex_v2(kind)
    declared: list[str] = []
    for folder, intent in trees(locale / "Intents", "Intent.json"):
        slots = [one for _, slot in trees(folder / "Slots", "Slot.json") for one in _lex_v2_slots(slot, kinds)]
        declared += _read_intent(source, intent["name"].text, _utterances(intent), slots)
    source.note_unmarked(declared)
    source.note("prompts and fulfilment are not used")


def _lex_v2_slots(slot: Node, kinds: list[Node]) -> list[_Slot]:
    """The slot, and then its subslots as `slot.subslot`."""

    def type_of(owner: Node) -> str:
        written = str((owner["slotTypeName"] or owner["slotTypeId"]).value or owner.name)
        return next((kind["name"].text for kind in kinds if kind["identifier"].value == written), written)

    name, setting = slot["name"].text, slot["subSlotSetting"]
    listed = (kind["compositeSlotTypeSetting"]["subSlots"] for kind in kinds if kind["name"].value == type_of(slot))
    subs = {one["name"].text: one for some in listed for one in some} | setting["slotSpecifications"].fields()
    marks = {"AND": " ", "OR": "|", "(": "(", ")": ")"}
    words = re.findall(r"[()]|[\w-]+", setting["expression"].value or " AND ".join(subs))
    parts = "".join(marks.get(word, f"{{{name}.{word}}}") for word in words) if subs else None
    return [
        _Slot(label, type_of(one), _utterances(one["valueElicitationSetting"]), parts if one is slot else None)
        for label, one in {name: slot, **{f"{name}.{sub}": one for sub, one in subs.items()}}.items()
    ]


def _utterances(owner: Node) -> list[Node]:
    return [sample["utterance"] for sample in owner["sampleUtterances"]]


def _declare_lex_v2(kind: Node) -> None:
    source, name, setting = kind.source, kind["name"].text, kind["valueSelectionSetting"]
    is_closed = str(setting["resolutionStrategy"].value).replace("_", "").lower() == "topresolution"
    for row in kind["slotTypeValues"]:
        with row.declaring():
            synonyms = [synonym["value"].text for synonym in row["synonyms"]]
            source.declare_value(name, row["sampleValue"]["value"].text, synonyms, is_closed)
    if setting["regexFilter"]:
        with setting.declaring():
            source.declare(name, {"pattern": setting["regexFilter"]["pattern"].text})


def _read_intent(source: Source, intent: str, samples: Iterable[Node], slots: list[_Slot]) -> list[str]:
    """Gives the names of its slots."""
    # A subslot's own samples name it without its parent.
    named = {slot.name.partition(".")[2].casefold(): slot for slot in slots} | {slot.name: slot for slot in slots}

    def blank(name: str, text: str | None = None) -> Part:
        if not name or not (slot := named.get(name) or named.get(name.casefold())):
            raise InvalidUtteranceError(f"the intent {intent!r} has no slot {name!r}")
        if slot.parts:
            return Choice((tuple(parse_template(slot.parts, blank)),))
        bind(source, slot.name, slot.type)
        return Piece(text.strip(), slot.name) if text else Blank(slot.name, slot.type)

    def placeholder(match: re.Match[str]) -> Part:
        return blank(match[2].strip(), match[1])

    asked: list[tuple[Node, tuple[str, ...]]] = [(sample, ()) for sample in samples]
    asked += [(answer, () if slot.parts else (slot.name,)) for slot in slots for answer in slot.answers]
    if not asked:
        source.note_empty(intent)
    for sample, expected in asked:
        with sample.reading():
            sample.source.add_template(template_parts(sample.text, _PLACEHOLDER, placeholder, "{}"), intent, expected)
    return [slot.name for slot in slots if not slot.parts]
