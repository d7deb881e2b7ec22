"""The reader of a project of Azure's conversational language understanding (CLU), or of its file of utterances."""

from dataclasses import replace

from hf_slu.assistant.data.languages import choose_language, with_root
from hf_slu.assistant.data.parsing.offsets import Marked, placed
from hf_slu.assistant.data.parsing.trees import Node, json_object, json_tree, json_value
from hf_slu.assistant.data.platforms.export_fields import optional_text, sampled_annotations
from hf_slu.assistant.data.records.field_names import SPLIT_NAMES
from hf_slu.assistant.data.schemas.matching import ListMatcher
from hf_slu.assistant.data.schemas.system_types import built_in_type
from hf_slu.assistant.data.source import NotDataError, Source
from hf_slu.core.data.utterance import Slot

_FALLBACK_INTENT = "None"  # every project has it, and it needs no examples


def is_clu(source: Source) -> bool:
    """A project is known by its `assets`, and a file of utterances by the keys of its annotations."""
    document = json_object(source)
    if isinstance(document.get("assets"), dict) and ("metadata" in document or "stringIndexType" in document):
        return True
    annotations = sampled_annotations(json_value(source))
    return any({"category", "offset", "length"} <= annotation.keys() for annotation in annotations)


def read_clu(source: Source) -> None:
    """Read the entities and the utterances of one of the project's languages."""
    project = json_tree(source)
    if isinstance(project.value, list):  # a file of utterances is read as a project that has nothing else
        assets = replace(project, value={"utterances": project})
        project = replace(project, value={"assets": assets})
    assets = project["assets"]
    stated_language = project["metadata"]["language"]
    if assets["documents"]:
        raise NotDataError(source.path, "it is an Azure project of documents, and does not hold their texts")
    if source.options.offsets is None:
        is_utf16 = project["stringIndexType"].value in (None, "Utf16CodeUnit")
        source.options = replace(source.options, offsets="utf16" if is_utf16 else "characters")
    utterances = list(assets["utterances"] or assets["examples"])
    well_formed = [utterance for utterance in utterances if isinstance(utterance.value, dict)]
    default_language = stated_language.text.lower() if stated_language else None
    languages = _choose_languages(source, well_formed, default_language)

    entity_names = [_declare_entity(entity, languages) for entity in assets["entities"]]
    annotated = {_name_of(annotation) for utterance in well_formed for annotation in utterance["entities"]}
    matcher = ListMatcher(source, [name for name in entity_names if name not in annotated])
    for utterance in utterances:
        with utterance.reading():
            language = _language_of(utterance, default_language) or source.language
            if not languages or str(language).lower() in languages:
                _read_utterance(utterance, matcher)
    source.note_unmarked(entity_names)
    source.note_unlearned(name for name in map(_name_of, assets["intents"]) if name != _FALLBACK_INTENT)


def _choose_languages(source: Source, utterances: list[Node], default_language: str | None) -> list[str]:
    """Return the codes that are read, such as `en` and `en-gb`. There are none if the project names no language."""
    codes = [default_language, *(_language_of(utterance, default_language) for utterance in utterances)]
    available = {code for code in codes if code}
    if not available:
        return []
    return with_root(choose_language(source, available, default_language))


def _language_of(utterance: Node, default_language: str | None) -> str | None:
    """In a project of plain `en`, `en-us` is no other language."""
    if not utterance["language"]:
        return default_language
    code = utterance["language"].text.lower()
    return default_language if code.partition("-")[0] == default_language else code


def _read_utterance(utterance: Node, matcher: ListMatcher) -> None:
    source = utterance.source
    text = utterance["text"].text
    spans = [_span(annotation) for annotation in utterance["entities"]]
    slots = matcher.completed(text, placed(source, text, spans))
    split = SPLIT_NAMES.get(str(utterance["dataset"].value).lower())
    source.add_spans(text, slots, optional_text(utterance["intent"]), split)


def _span(annotation: Node) -> Marked:
    start = annotation["offset"].number
    end = start + annotation["length"].number
    return Marked(Slot(start, end, _name_of(annotation)))


def _name_of(node: Node) -> str:
    """The name is under `category`, but the previews of CLU wrote `name` and `entityName`."""
    return (node["name"] or node["entityName"] or node["category"]).text


def _declare_entity(entity: Node, languages: list[str]) -> str:
    """Declare an entity's list, patterns and prebuilt type, and return its name."""
    source = entity.source
    name = _name_of(entity)
    is_closed = entity["requiredComponents"].plain() == ["list"]
    for row in entity["list"]["sublists"]:
        with row.declaring():
            synonyms = []
            for translation in _in_languages(row["synonyms"], languages):
                synonyms += translation["values"].texts()
            source.declare_value(name, row["listKey"].text, synonyms, is_closed)
    for expression in _in_languages(entity["regex"]["expressions"], languages):
        with expression.declaring():
            source.declare(name, {"pattern": expression["regexPattern"].text})

    prebuilts = [(prebuilt["displayName"] or prebuilt["category"]).text for prebuilt in entity["prebuilts"]]
    types = {built_in_type(source, prebuilt) for prebuilt in prebuilts}
    if len(types) > 1:
        source.note(f"the entity {name!r} has prebuilts of several types, so its value is its text")
    elif types:
        source.declarations.entities[name].type = types.pop()
    return name


def _in_languages(rows: Node, languages: list[str]) -> list[Node]:
    """Return the rows in these languages, or all of them if there are none, as a multilingual project matches them."""
    matching = [row for row in rows if str(row["language"].value).lower() in languages]
    return matching or list(rows)
