"""A project of Azure's conversational language understanding (CLU), or its file of utterances."""

from collections.abc import Iterable
from dataclasses import replace

from hf_slu.data.formats.records import SPLIT_NAMES
from hf_slu.data.languages import choose_language, with_root
from hf_slu.data.matching import ListMatcher
from hf_slu.data.parsing.offsets import Marked, placed
from hf_slu.data.parsing.trees import Node, json_object, json_tree, json_value, objects_in
from hf_slu.data.source import NotDataError, Source
from hf_slu.data.system_types import built_in_type
from hf_slu.data.utterance import Slot


def is_clu(source: Source) -> bool:
    document = json_object(source)
    spans = (span for one in objects_in(json_value(source))[:200] for span in objects_in(one.get("entities")))
    is_project = isinstance(document.get("assets"), dict) and ("metadata" in document or "stringIndexType" in document)
    return is_project or any({"category", "offset", "length"} <= span.keys() for span in spans)


def read_clu(source: Source) -> None:
    top = json_tree(source)
    if isinstance(top.value, list):
        top = replace(top, value={"assets": replace(top, value={"utterances": top})})
    assets, own = top["assets"], top["metadata"]["language"]
    if assets["documents"]:
        raise NotDataError(source.path, "it is an Azure project of documents, and does not hold their texts")
    if source.options.offsets is None:
        is_utf16 = top["stringIndexType"].value in (None, "Utf16CodeUnit")
        source.options = replace(source.options, offsets="utf16" if is_utf16 else "characters")
    utterances = list(assets["utterances"] or assets["examples"])
    default = own.text.lower() if own else None

    def language_of(row: Node) -> str | None:
        """In a project of plain `en`, `en-us` is no other language."""
        code = row["language"].text.lower() if row["language"] else default
        return default if code and code.partition("-")[0] == default else code

    codes = {code for one in utterances if isinstance(one.value, dict) and (code := language_of(one))}
    codes |= {default} if default else set()
    languages = with_root(choose_language(source, codes, default)) if codes else []

    names = [_declare(entity, languages) for entity in assets["entities"]]
    marked = {_name(span) for one in utterances if isinstance(one.value, dict) for span in one["entities"]}
    matcher = ListMatcher(source, (name for name in names if name not in marked))
    for utterance in utterances:
        with utterance.reading():
            if str(language_of(utterance) or source.language).lower() in (languages or ["none"]):
                text, intent = utterance["text"].text, utterance["intent"]
                slots = matcher.completed(text, placed(source, text, list(map(_span, utterance["entities"]))))
                split = SPLIT_NAMES.get(str(utterance["dataset"].value).lower())
                source.add_spans(text, slots, intent.text if intent else None, split)
    source.note_unmarked(names)
    source.note_unlearned(name for name in map(_name, assets["intents"]) if name != "None")


def _name(node: Node) -> str:
    """Previews wrote `name` and `entityName`."""
    return (node["name"] or node["entityName"] or node["category"]).text


def _span(entity: Node) -> Marked:
    return Marked(Slot(entity["offset"].number, entity["offset"].number + entity["length"].number, _name(entity)))


def _declare(entity: Node, languages: list[str]) -> str:
    def spoken(rows: Iterable[Node]) -> list[Node]:
        """Those of the language. Where a row has none, a multilingual project still matches the others."""
        return [one for one in rows if str(one["language"].value).lower() in languages] or list(rows)

    source, name = entity.source, _name(entity)
    is_closed = entity["requiredComponents"].plain() == ["list"]
    for row in entity["list"]["sublists"]:
        with row.declaring():
            synonyms = [text for one in spoken(row["synonyms"]) for text in one["values"].texts()]
            source.declare_value(name, row["listKey"].text, synonyms, is_closed)
    for row in spoken(entity["regex"]["expressions"]):
        with row.declaring():
            source.declare(name, {"pattern": row["regexPattern"].text})
    prebuilts = [(one["displayName"] or one["category"]).text for one in entity["prebuilts"]]
    if len(types := {built_in_type(source, one) for one in prebuilts}) > 1:
        source.note(f"the entity {name!r} has prebuilts of several types, so its value is its text")
    elif types:
        source.declarations.entities[name].type = types.pop()
    return name
