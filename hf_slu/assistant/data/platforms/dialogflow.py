"""The readers of Dialogflow's ES and CX agents.

Each intent and entity has a file of settings, and a file of rows for each language. ES tells these apart by their
names, and CX puts them in a folder.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from hf_slu.assistant.data.formats.markup import template_parts
from hf_slu.assistant.data.languages import choose_language, with_root
from hf_slu.assistant.data.parsing.archives import AnyPath, children
from hf_slu.assistant.data.parsing.trees import Node, checked_name, json_tree, objects_in
from hf_slu.assistant.data.platforms.export_fields import empty_node, optional_text
from hf_slu.assistant.data.schemas.system_types import bind, is_built_in
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.utterance import Blank, Piece, joined

_LANGUAGE_FILE = re.compile(r"(?P<name>.+)_(?:usersays|entries)_(?P<language>[a-zA-Z]{2,3}(?:-\w+)*)\.json")
_REFERENCE = re.compile(r"(?<!\w)@(?P<entity>[\w-]+(?:\.[\w-]+)*)(?::(?P<alias>[\w-]+))?")  # as `@sys.date:day`

_FilesByLanguage = dict[str | None, AnyPath]  # the file of settings is under None


class _Resource(NamedTuple):
    """An intent or an entity."""

    name: str
    settings: Node
    rows: list[Node]  # its training phrases or its entries, in the languages that are read


# Dialogflow ES


def is_dialogflow(source: Source) -> bool:
    """An ES agent has JSON files straight inside `intents`."""
    names = [path.name for path in children(source.path / "intents") if path.suffix == ".json"]
    has_phrase_files = any("_usersays_" in name for name in names)
    return has_phrase_files or (bool(names) and (source.path / "agent.json").is_file())


def read_dialogflow(source: Source) -> None:
    """Read an ES agent's entities and intents, in one of its languages."""
    _read_default_language(source, "language")
    intent_files = _files_by_resource(source.path / "intents")
    entity_files = _files_by_resource(source.path / "entities")
    available = {language for files in intent_files.values() for language in files if language}
    languages = _choose_languages(source, available)

    for entity in _es_resources(source, entity_files, "entries", languages):
        is_closed = entity.settings["automatedExpansion"].value is False
        _declare_entity(source, entity, is_regexp=bool(entity.settings["isRegexp"]), is_closed=is_closed)
    required_parameters = []
    for intent in _es_resources(source, intent_files, "userSays", languages):
        for phrase in _phrases_to_read(source, intent):
            with phrase.reading():
                _read_es_phrase(source, intent.name, phrase)
        required_parameters += _required_parameters(intent.settings)
    source.note_unmarked(required_parameters)
    source.note("responses, contexts and events are not used")


def _files_by_resource(folder: AnyPath) -> dict[str, _FilesByLanguage]:
    files: dict[str, _FilesByLanguage] = defaultdict(dict)
    for path in children(folder):
        if path.suffix != ".json" or not path.is_file():
            continue
        if match := _LANGUAGE_FILE.fullmatch(path.name):
            files[match["name"]][match["language"].lower()] = path
        else:
            files[path.stem][None] = path
    return files


def _es_resources(
    source: Source, files_by_resource: dict[str, _FilesByLanguage], inline_key: str, languages: list[str]
) -> Iterator[_Resource]:
    """Old agents keep their rows in the file of settings, under `inline_key`."""
    for file_stem, files in files_by_resource.items():
        settings = json_tree(source.part(files[None])) if None in files else empty_node(source)
        row_lists = [json_tree(source.part(files[language])) for language in languages if language in files]
        rows = list(settings[inline_key])
        for row_list in row_lists:
            rows += row_list
        yield _Resource(optional_text(settings["name"]) or file_stem, settings, rows)


def _read_es_phrase(source: Source, intent: str, phrase: Node) -> None:
    def blank(reference: re.Match[str]) -> Blank:
        return Blank(_bound_label(source, reference["entity"], reference["alias"]), reference["entity"])

    text, slots = joined(_es_piece(source, chunk) for chunk in phrase["data"])
    if phrase["isTemplate"] and not slots:
        phrase.source.add_template(template_parts(text, _REFERENCE, blank), intent)
    else:
        phrase.source.add_spans(text, slots, intent)


def _es_piece(source: Source, chunk: Node) -> Piece:
    text = chunk["text"].text
    entity = chunk["meta"]
    alias = chunk["alias"]
    if entity.value == "@sys.ignore" or not (entity or alias) or not text.strip():
        return Piece(text)
    entity_name = (entity or alias).text.removeprefix("@")
    return Piece(text, _bound_label(source, entity_name, optional_text(alias)))


def _required_parameters(settings: Node) -> list[str]:
    names = []
    for response in objects_in(settings["responses"].plain()):
        for parameter in objects_in(response.get("parameters")):
            if parameter.get("required"):
                names.append(checked_name(parameter.get("name"), "name", settings["responses"].place))
    return names


# Dialogflow CX


def is_dialogflow_cx(source: Source) -> bool:
    """A CX agent has flows, or a folder of training phrases for an intent."""
    intent_folders = children(source.path / "intents")
    has_flows = (source.path / "agent.json").is_file() and (source.path / "flows").is_dir()
    return has_flows or any((folder / "trainingPhrases").is_dir() for folder in intent_folders)


def read_dialogflow_cx(source: Source) -> None:
    """Read a CX agent's entity types and intents, in one of its languages."""
    _read_default_language(source, "defaultLanguageCode")
    available = set()
    for folder in children(source.path / "intents"):
        available |= {path.stem.lower() for path in children(folder / "trainingPhrases") if path.suffix == ".json"}
    languages = _choose_languages(source, available)

    for entity in _cx_resources(source, "entityTypes", "entities", languages):
        is_closed = entity.settings["autoExpansionMode"].value != "AUTO_EXPANSION_MODE_DEFAULT"
        _declare_entity(source, entity, is_regexp=entity.settings["kind"].value == "KIND_REGEXP", is_closed=is_closed)
    parameter_names: set[str] = set()
    for intent in _cx_resources(source, "intents", "trainingPhrases", languages):
        entity_by_parameter = _cx_parameters(intent.settings)
        for phrase in _phrases_to_read(source, intent):
            parameter_names.update(entity_by_parameter)
            with phrase.reading():
                text, slots = joined(_cx_piece(source, part, entity_by_parameter) for part in phrase["parts"])
                phrase.source.add_spans(text, slots, intent.name)
    source.note_unmarked(parameter_names)


def _cx_resources(source: Source, folder_name: str, rows_name: str, languages: list[str]) -> Iterator[_Resource]:
    """`rows_name` is both the subfolder with a file for each language, and the key of the rows in those files."""
    for folder in children(source.path / folder_name):
        if not folder.is_dir():
            continue
        documents = [json_tree(source.part(path)) for path in children(folder) if path.suffix == ".json"]
        settings = documents[0] if documents else empty_node(source)
        rows: list[Node] = []
        for path in children(folder / rows_name):
            if path.stem.lower() in languages:
                rows += json_tree(source.part(path))[rows_name]
        yield _Resource(optional_text(settings["displayName"]) or unquote(folder.name), settings, rows)
        if (folder / "excludedPhrases").is_dir():
            source.note("the excluded phrases of entity types are not used")


def _cx_parameters(settings: Node) -> dict[str, str]:
    """Map each parameter to its entity, which is written as `@sys.date` or as `projects/.../entityTypes/sys.date`."""
    entity_by_parameter = {}
    for parameter in settings["parameters"]:
        name = parameter["id"].text
        entity_by_parameter[name] = re.split("[@/]", parameter["entityType"].text)[-1]
    return entity_by_parameter


def _cx_piece(source: Source, part: Node, entity_by_parameter: dict[str, str]) -> Piece:
    text = optional_text(part["text"]) or ""
    if not part["parameterId"] or not text.strip():
        return Piece(text)
    parameter = part["parameterId"].text
    entity = entity_by_parameter.get(parameter, parameter)
    return Piece(text, _bound_label(source, entity, parameter))


# What they share


def _read_default_language(source: Source, key: str) -> None:
    """Check that the source is a whole agent, and take its language from `agent.json` if that is there."""
    if not source.path.is_dir():
        raise ValueError(f"{source.path}: a Dialogflow agent is the exported zip, or its folder with `intents` in it.")
    agent_path = source.path / "agent.json"
    source.language = optional_text(json_tree(source.part(agent_path))[key]) if agent_path.is_file() else None


def _choose_languages(source: Source, available: set[str]) -> list[str]:
    """Return the codes whose files are read. A locale such as `en-gb` adds to the rows of `en`."""
    if not available:
        return []
    return with_root(choose_language(source, available, source.language))


def _declare_entity(source: Source, entity: _Resource, *, is_regexp: bool, is_closed: bool) -> None:
    for row in entity.rows:
        with row.declaring():
            value = row["value"].text
            synonyms = row["synonyms"].texts()
            if is_regexp:
                source.declare(entity.name, {"pattern": value})
            elif _REFERENCE.search(value):
                is_closed = False  # the list that is read lacks these entries
                source.note(f"the entries of {entity.name!r} that are made of other entities are not used")
            else:
                source.declare_value(entity.name, value, synonyms)
    if entity.name in source.declarations.entities:
        source.declarations.entities[entity.name].closed = is_closed and not is_regexp and not is_built_in(entity.name)


def _phrases_to_read(source: Source, intent: _Resource) -> list[Node]:
    """Return the intent's training phrases, unless it is switched off. A note says why there are none."""
    priority = intent.settings["priority"].value
    if isinstance(priority, int | float) and priority < 0:
        source.note(f"the intent {intent.name!r} is switched off by its negative priority, and is not used")
        return []
    is_fallback = intent.settings["fallbackIntent"] or intent.settings["isFallback"]
    if not intent.rows and not is_fallback:
        source.note_empty(intent.name)
    return intent.rows


def _bound_label(source: Source, entity: str, alias: str | None) -> str:
    """Return the slot label for an entity, and record that it takes that entity's values."""
    label = alias or entity.removeprefix("sys.")
    bind(source, label, entity)
    return label
