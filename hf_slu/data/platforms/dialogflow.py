"""A Dialogflow agent. Each intent and entity has a file, and another for each language; CX puts these in a folder."""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from hf_slu.data.formats.markup import template_parts
from hf_slu.data.languages import choose_language, with_root
from hf_slu.data.parsing.archives import AnyPath, children
from hf_slu.data.parsing.trees import Node, json_tree, objects_in
from hf_slu.data.source import Source
from hf_slu.data.system_types import bind, is_built_in
from hf_slu.data.utterance import Blank, Piece, joined

_IN_LANGUAGE = re.compile(r"(.+)_(?:usersays|entries)_([a-zA-Z]{2,3}(?:-\w+)*)\.json")
_REFERENCE = re.compile(r"(?<!\w)@([\w-]+(?:\.[\w-]+)*)(?::([\w-]+))?")
Files = dict[str, dict[str | None, AnyPath]]  # by name, then by language; None is the intent's or entity's own file


def is_dialogflow(source: Source) -> bool:
    names = [path.name for path in children(source.path / "intents") if path.suffix == ".json"]
    return any("_usersays_" in name for name in names) or bool(names and (source.path / "agent.json").is_file())


def read_dialogflow(source: Source) -> None:
    if not source.path.is_dir():
        raise ValueError(f"{source.path}: a Dialogflow agent is the exported zip, or its folder with `intents` in it.")
    agent = source.path / "agent.json"
    own = json_tree(source.part(agent))["language"] if agent.is_file() else None
    source.language = own.text if own else None
    intents, entities = _files(source.path / "intents"), _files(source.path / "entities")
    languages: list[str] = []
    if available := {language for files in intents.values() for language in files if language}:
        languages = with_root(choose_language(source, available, source.language))
    asked_for: list[str] = []
    for kind, read, inline in ((entities, _declare_entity, "entries"), (intents, _read_intent, "userSays")):
        for name, files in kind.items():
            head = json_tree(source.part(files[None])) if None in files else Node(source, 1, "", None)
            lists = [json_tree(source.part(files[language])) for language in languages if language in files]
            rows = [row for rows in (head[inline], *lists) for row in rows]
            read(source, head["name"].text if head["name"] else name, head, rows)
            parameters = (
                one
                for response in objects_in(head["responses"].plain())
                for one in objects_in(response.get("parameters"))
            )
            asked_for += [str(one.get("name")) for one in parameters if one.get("required")]
    source.note_unmarked(asked_for)
    source.note("responses, contexts and events are not used")


def is_dialogflow_cx(source: Source) -> bool:
    folders = children(source.path / "intents")
    has_flows = (source.path / "agent.json").is_file() and (source.path / "flows").is_dir()
    return has_flows or any((folder / "trainingPhrases").is_dir() for folder in folders)


def read_dialogflow_cx(source: Source) -> None:
    def members(kind: str, inner: str, key: str) -> Iterator[tuple[str, Node, list[Node]]]:
        for folder in filter(lambda path: path.is_dir(), children(source.path / kind)):
            heads = [json_tree(source.part(path)) for path in children(folder) if path.suffix == ".json"]
            head = heads[0] if heads else Node(source, 1, "", None)
            files = [path for path in children(folder / inner) if path.stem.lower() in languages]
            rows = [row for path in files for row in json_tree(source.part(path))[key]]
            yield head["displayName"].text if head["displayName"] else unquote(folder.name), head, rows
            if (folder / "excludedPhrases").is_dir():
                source.note("the excluded phrases of entity types are not used")

    if not source.path.is_dir():
        raise ValueError(f"{source.path}: a Dialogflow agent is the exported zip, or its folder with `intents` in it.")
    agent = source.path / "agent.json"
    own = json_tree(source.part(agent))["defaultLanguageCode"] if agent.is_file() else None
    source.language = own.text if own else None
    files = [path for folder in children(source.path / "intents") for path in children(folder / "trainingPhrases")]
    available = {path.stem.lower() for path in files if path.suffix == ".json"}
    languages = with_root(choose_language(source, available, source.language)) if available else []
    for name, head, rows in members("entityTypes", "entities", "entities"):
        is_open = head["autoExpansionMode"].value == "AUTO_EXPANSION_MODE_DEFAULT"
        _declare_rows(source, name, rows, head["kind"].value == "KIND_REGEXP", not is_open)
    parameters: list[str] = []
    for intent, head, phrases in members("intents", "trainingPhrases", "trainingPhrases"):
        types = {one["id"].text: re.split("[@/]", one["entityType"].text)[-1] for one in head["parameters"]}
        for phrase in phrases if _is_used(source, intent, head, phrases) else ():
            parameters += types
            with phrase.reading():
                phrase.source.add_spans(*joined(_cx_piece(source, part, types) for part in phrase["parts"]), intent)
    source.note_unmarked(parameters)


def _cx_piece(source: Source, part: Node, types: dict[str, str]) -> Piece:
    text = part["text"].text if part["text"] else ""
    if not part["parameterId"] or not text.strip():
        return Piece(text)
    label = part["parameterId"].text
    return Piece(text, _label(source, types.get(label, label), label))


def _is_used(source: Source, intent: str, head: Node, phrases: list[Node]) -> bool:
    if isinstance(priority := head["priority"].value, int | float) and priority < 0:
        source.note(f"the intent {intent!r} is switched off by its negative priority, and is not used")
        return False
    if not phrases and not (head["fallbackIntent"] or head["isFallback"]):
        source.note_empty(intent)
    return True


def _files(folder: AnyPath) -> Files:
    files: Files = defaultdict(dict)
    for path in children(folder):
        if path.suffix == ".json" and path.is_file():
            match = _IN_LANGUAGE.fullmatch(path.name)
            files[match[1] if match else path.stem][match[2].lower() if match else None] = path
    return files


def _declare_entity(source: Source, name: str, head: Node, rows: list[Node]) -> None:
    _declare_rows(source, name, rows, bool(head["isRegexp"]), head["automatedExpansion"].value is False)


def _declare_rows(source: Source, name: str, rows: list[Node], is_regexp: bool, is_closed: bool) -> None:
    for row in rows:
        with row.declaring():
            value, synonyms = row["value"].text, row["synonyms"].texts()
            if is_regexp:
                source.declare(name, {"pattern": value})
            elif _REFERENCE.search(value):
                is_closed = False
                source.note(f"the entries of {name!r} that are made of other entities are not used")
            else:
                source.declare_value(name, value, synonyms)
    if name in source.declarations.entities:
        source.declarations.entities[name].closed = is_closed and not is_regexp and not is_built_in(name)


def _read_intent(source: Source, intent: str, head: Node, phrases: list[Node]) -> None:
    def blank(match: re.Match[str]) -> Blank:
        return Blank(_label(source, match[1], match[2]), match[1])

    for phrase in phrases if _is_used(source, intent, head, phrases) else ():
        with phrase.reading():
            text, slots = joined(_piece(source, chunk) for chunk in phrase["data"])
            if phrase["isTemplate"] and not slots:
                phrase.source.add_template(template_parts(text, _REFERENCE, blank), intent)
            else:
                phrase.source.add_spans(text, slots, intent)


def _piece(source: Source, chunk: Node) -> Piece:
    text, entity, alias = chunk["text"].text, chunk["meta"], chunk["alias"]
    if entity.value == "@sys.ignore" or not (entity or alias) or not text.strip():
        return Piece(text)
    return Piece(text, _label(source, (entity or alias).text.removeprefix("@"), alias.text if alias else None))


def _label(source: Source, entity: str, alias: str | None) -> str:
    label = alias or entity.removeprefix("sys.")
    bind(source, label, entity)
    return label
