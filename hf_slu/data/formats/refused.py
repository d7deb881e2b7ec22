"""Formats that are known and not read, each with what to do instead."""

import re
from collections.abc import Callable

from hf_slu.data.parsing.archives import children
from hf_slu.data.source import NotDataError, Source


def _has(source: Source, *patterns: str) -> bool:
    return all(re.search(pattern, source.text[:20_000], re.MULTILINE) for pattern in patterns)


def _is_lu(source: Source) -> bool:
    marks = r"^@ *(?:ml|list|prebuilt|regex|phraselist) |^- [^{\n]*\{@?\w+ *=[^{}\n]+\}"
    return source.path.suffix.lower() == ".lu" or (_has(source, r"^# *\w+ *\n+- ", marks) and not _has(source, "^nlu:"))


def _is_botpress_intent(source: Source) -> bool:
    return not _has(source, '"intents?"') and _has(source, r"\A\s*\{", r'"contexts"\s*:\s*\[', r'"utterances"\s*:')


def _has_botpress_intents(source: Source) -> bool:
    files = [path for path in children(source.path / "intents") if path.suffix == ".json" and path.is_file()]
    return any(_is_botpress_intent(Source(path, source.options)) for path in files[:3])


_RHASSPY = (
    "it holds Rhasspy's sentence templates. Rewrite them as Home Assistant's, which are read and have nearly the same "
    "syntax, or give sentences made from them as Rasa YAML"
)
_BOTPRESS = (
    "it is from Botpress. Its utterances mark slots as Rasa does, so copy them into Rasa YAML or into a CSV with "
    "`text` and `intent`, and its entities into a --schema"
)
Refusals = dict[str, Callable[[Source], bool]]
_FOLDERS: Refusals = {
    _RHASSPY: lambda source: (source.path / "sentences.ini").is_file(),
    _BOTPRESS: lambda source: (source.path / "bot.config.json").is_file() or _has_botpress_intents(source),
    "it is an Office document. Save it as CSV, in UTF-8": lambda source: any(
        (source.path / name).is_file() for name in ("[Content_Types].xml", "META-INF/manifest.xml")
    ),
}
_BINARY = {".bpz": _BOTPRESS, ".blob": "it is a Dialogflow CX agent in binary. Export it as a JSON package"}
_FILES: Refusals = {
    "line 1 opens a Markdown code block. Remove the lines of backticks": lambda source: _has(source, r"\A```\w*\n"),
    "line 1 is a comment, which JSON does not allow. Remove it": lambda source: _has(
        source, r'\A(?://.*\n|/\*.*\*/)\s*+[\[{]\s*+["\[{]'
    ),
    "it is in LUIS's .lu format. Export the app as JSON, or convert the file with `bf luis:convert`": _is_lu,
    _RHASSPY: lambda source: source.path.suffix == ".ini" and _has(source, r"^\[\w+\] *\n", r"^[^=\[#;\n]+(?:$|[(\[])"),
    _BOTPRESS: _is_botpress_intent,
    "it holds Rasa's stories or responses. Give the file of `## intent:` sections": lambda source: (
        source.path.suffix.lower() == ".md"
        and _has(source, r"^## ", r"^\* .*\n[ \t]+- ")
        and not _has(source, r"^## *intent *:")
    ),
    "it is one file of a Dialogflow agent. Give the exported zip, or its whole folder": lambda source: (
        "_usersays_" in source.path.name and _has(source, r'"data"\s*:\s*\[')
    ),
}


def refuse_by_name(source: Source) -> None:
    if cause := _BINARY.get(source.path.suffix.lower()):
        raise NotDataError(source.path, cause)
    for cause, applies in (_FOLDERS if source.path.is_dir() else _FILES).items():
        if applies(source):
            raise NotDataError(source.path, cause)
