"""The reader of Home Assistant's sentence files, and of the sentence triggers of its automations.

Rules and lists hold across all the files of a language, so those files are read together. `hassil_grammar.py` turns
their sentences into templates.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hf_slu.assistant.data.languages import named_language
from hf_slu.assistant.data.parsing.trees import Node, is_json, json_object, json_tree, objects_in, yaml_trees
from hf_slu.assistant.data.platforms.export_fields import empty_node
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.languages.typed_libraries import library

if TYPE_CHECKING:
    from hf_slu.assistant.data.platforms.hassil_grammar import HassilGrammar

_SECTIONS = ("language", "intents", "data", "conversation", "lists", "expansion_rules", "skip_words", "settings")
_TOP_LEVEL_KEY = re.compile(r"^(\w+) *:", re.MULTILINE)
_GRAMMAR_KEY = re.compile(
    r"^(?:lists|expansion_rules|skip_words) *:|^[ -]*+sentences *:|^conversation: *\n(?: .*\n|\n)*? +intents:",
    re.MULTILINE,
)
_SENTENCE_TRIGGER = re.compile(r"""^[ -]*+(?:trigger|platform) *: *["']?conversation\b""", re.MULTILINE)
_LANGUAGE = re.compile(r"""^(?:language|\s*\{?\s*"language") *: *["']?(?P<code>[\w-]+)""", re.MULTILINE)


def is_home_assistant(source: Source) -> bool:
    """A file counts if it has sentences, rules, lists or a sentence trigger, or if it is a file of responses."""
    if is_json(source):
        return _has_sentences(json_object(source).get("intents"))
    top_level_keys = set(_TOP_LEVEL_KEY.findall(source.text))
    if "nlu" in top_level_keys:  # it is Rasa's
        return False
    has_grammar = _GRAMMAR_KEY.search(source.text) and not top_level_keys.isdisjoint((*_SECTIONS, "tests"))
    has_only_responses = top_level_keys == {"language", "responses"}
    return bool(has_grammar or has_only_responses or _SENTENCE_TRIGGER.search(source.text))


def _has_sentences(intents: object) -> bool:
    if not isinstance(intents, dict):
        return False
    for intent in objects_in(list(intents.values())):
        if any("sentences" in block for block in objects_in(intent.get("data"))):
            return True
    return False


def find_language(source: Source) -> None:
    """Find only the file's language. It is read later, once the files of the other languages are set aside."""
    stated = _LANGUAGE.search(source.text)
    source.language = stated["code"] if stated else named_language(source.path.parent)


def read_home_assistant(sources: Sequence[Source]) -> None:
    """Read all the files of one language."""
    documents = []
    for source in sources:
        trees = [json_tree(source)] if is_json(source) else yaml_trees(source)
        documents += [tree for tree in trees if tree]
    automations = [automation for document in documents for automation in _automations(document)]
    sentence_files = [document for document in documents if _is_sentence_file(document)]
    language = next((source.language for source in sources if source.language), "en")

    library("hassil")  # a standalone export lacks it, and this says how to install it
    from hf_slu.assistant.data.platforms.hassil_grammar import HassilGrammar

    grammar = HassilGrammar(sentence_files, language)
    for automation in automations:
        with automation.reading():
            _read_triggers(automation, grammar)
    for document in sentence_files:
        _read_sentence_file(document, grammar)


def _is_sentence_file(document: Node) -> bool:
    return isinstance(document.value, dict) and not _triggers_of(document)


def _read_sentence_file(document: Node, grammar: "HassilGrammar") -> None:
    source = document.source
    other_keys = [key for key in document.fields() if key not in (*_SECTIONS, "automation")]
    document.note_unused(*other_keys)
    intents = {_intent_named_by_path(source): document} if document["data"] else document["intents"].fields()
    for name, intent in intents.items():
        for block in intent["data"]:
            with block.reading():
                grammar.read_block(name, block, block["sentences"])
    for name, sentences in document["conversation"]["intents"].fields().items():  # in configuration.yaml
        grammar.read_block(name, empty_node(source, sentences.line), sentences)
    source.note_unlearned(name for name, intent in intents.items() if not intent["data"])


def _intent_named_by_path(source: Source) -> str:
    """Home Assistant's repository has a folder for each intent, as in `en/HassTurnOn/name_only.yaml`."""
    path = source.path.absolute() if isinstance(source.path, Path) else source.path
    folder = path.parent
    if named_language(folder.parent) or folder.name.startswith("Hass"):
        return folder.name
    source.note(f"it names no intent, and is in no intent's folder, so its intent is {source.path.stem!r}")
    return source.path.stem


def _automations(document: Node) -> list[Node]:
    """Return the automations of `automations.yaml` or `configuration.yaml`, or the one that the editor shows."""
    section = document
    if isinstance(document.value, dict) and document["automation"]:
        section = document["automation"]
    candidates = list(section) if isinstance(section.value, list) else [section]
    return [candidate for candidate in candidates if isinstance(candidate.value, dict) and not candidate["blueprint"]]


def _triggers_of(automation: Node) -> Node:
    return automation["triggers"] or automation["trigger"]


def _read_triggers(automation: Node, grammar: "HassilGrammar") -> None:
    """A sentence trigger's intent is its automation's name and then the trigger's id, by which the actions branch."""
    source = automation.source
    section = _triggers_of(automation)
    triggers = [section] if isinstance(section.value, dict) else list(section)
    for trigger in triggers:
        if (trigger["trigger"] or trigger["platform"]).value != "conversation":
            continue
        automation_name = automation["alias"] or automation["id"]
        names = [name.text for name in (automation_name, trigger["id"]) if name]
        intent = ".".join(names) or source.path.stem
        grammar.read_block(intent, empty_node(source, trigger.line), trigger["command"])
