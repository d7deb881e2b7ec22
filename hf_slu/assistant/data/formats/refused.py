"""Formats that are recognised but not read, each with advice on what to do instead."""

import re
from collections.abc import Callable

from hf_slu.assistant.data.parsing.archives import children
from hf_slu.assistant.data.source import NotDataError, Source

_CHARACTERS_SEARCHED = 20_000  # a format shows early, and every file is searched many times
_BOTPRESS_FILES_TRIED = 3
_RHASSPY = (
    "it holds Rhasspy's sentence templates. Rewrite them as Home Assistant's, which are read and have nearly the same "
    "syntax, or give sentences made from them as Rasa YAML"
)
_BOTPRESS = (
    "it is from Botpress. Its utterances mark slots as Rasa does, so copy them into Rasa YAML or into a CSV with "
    "`text` and `intent`, and its entities into a --schema"
)


def refuse_unsupported(source: Source) -> None:
    """Raise a `NotDataError` with advice, if the source is in one of these formats."""
    suffix = source.path.suffix.lower()
    if suffix in _BINARY_FILES:
        raise NotDataError(source.path, _BINARY_FILES[suffix])
    advice_by_check = _FOLDERS if source.path.is_dir() else _TEXT_FILES
    for applies, advice in advice_by_check.items():
        if applies(source):
            raise NotDataError(source.path, advice)


def _contains(source: Source, *patterns: str) -> bool:
    """Whether the start of the file has a match of every pattern."""
    start = source.text[:_CHARACTERS_SEARCHED]
    return all(re.search(pattern, start, re.MULTILINE) for pattern in patterns)


def _is_rhasspy_folder(source: Source) -> bool:
    return (source.path / "sentences.ini").is_file()


def _is_botpress_folder(source: Source) -> bool:
    if (source.path / "bot.config.json").is_file():
        return True
    files = [path for path in children(source.path / "intents") if path.suffix == ".json" and path.is_file()]
    return any(_is_botpress_intent(Source(path, source.options)) for path in files[:_BOTPRESS_FILES_TRIED])


def _is_office_document(source: Source) -> bool:
    """Such a document is a zip, and so it is seen as a folder."""
    return (source.path / "[Content_Types].xml").is_file() or (source.path / "META-INF/manifest.xml").is_file()


def _is_code_block(source: Source) -> bool:
    return _contains(source, r"\A```\w*\n")


def _is_json_after_comment(source: Source) -> bool:
    return _contains(source, r'\A(?://.*\n|/\*.*\*/)\s*+[\[{]\s*+["\[{]')


def _is_luis_lu(source: Source) -> bool:
    if source.path.suffix.lower() == ".lu":
        return True
    intent_heading = r"^# *\w+ *\n+- "
    entity = r"^@ *(?:ml|list|prebuilt|regex|phraselist) |^- [^{\n]*\{@?\w+ *=[^{}\n]+\}"
    return _contains(source, intent_heading, entity) and not _contains(source, "^nlu:")


def _is_rhasspy_sentences(source: Source) -> bool:
    section = r"^\[\w+\] *\n"
    sentence = r"^[^=\[#;\n]+(?:$|[(\[])"  # other .ini files have only `key = value` lines
    return source.path.suffix == ".ini" and _contains(source, section, sentence)


def _is_botpress_intent(source: Source) -> bool:
    if _contains(source, '"intents?"'):
        return False
    return _contains(source, r"\A\s*\{", r'"contexts"\s*:\s*\[', r'"utterances"\s*:')


def _is_rasa_stories(source: Source) -> bool:
    if source.path.suffix.lower() != ".md":
        return False
    return _contains(source, r"^## ", r"^\* .*\n[ \t]+- ") and not _contains(source, r"^## *intent *:")


def _is_one_dialogflow_file(source: Source) -> bool:
    return "_usersays_" in source.path.name and _contains(source, r'"data"\s*:\s*\[')


_BINARY_FILES = {
    ".bpz": _BOTPRESS,
    ".blob": "it is a Dialogflow CX agent in binary. Export it as a JSON package",
}
_FOLDERS: dict[Callable[[Source], bool], str] = {
    _is_rhasspy_folder: _RHASSPY,
    _is_botpress_folder: _BOTPRESS,
    _is_office_document: "it is an Office document. Save it as CSV, in UTF-8",
}
_TEXT_FILES: dict[Callable[[Source], bool], str] = {
    _is_code_block: "line 1 opens a Markdown code block. Remove the lines of backticks",
    _is_json_after_comment: "line 1 is a comment, which JSON does not allow. Remove it",
    _is_luis_lu: "it is in LUIS's .lu format. Export the app as JSON, or convert the file with `bf luis:convert`",
    _is_rhasspy_sentences: _RHASSPY,
    _is_botpress_intent: _BOTPRESS,
    _is_rasa_stories: "it holds Rasa's stories or responses. Give the file of `## intent:` sections",
    _is_one_dialogflow_file: "it is one file of a Dialogflow agent. Give the exported zip, or its whole folder",
}
