"""Formats that are known and not read, each with what to do instead."""

import re
from collections.abc import Callable

from hf_slu.data.source import NotDataError, Source


def _has(source: Source, *patterns: str) -> bool:
    return all(re.search(pattern, source.text[:20_000], re.MULTILINE) for pattern in patterns)


def _is_lu(source: Source) -> bool:
    marks = r"^@ *(?:ml|list|prebuilt|regex|phraselist) |^- [^{\n]*\{@?\w+ *=[^{}\n]+\}"
    return source.path.suffix.lower() == ".lu" or (_has(source, r"^# *\w+ *\n+- ", marks) and not _has(source, "^nlu:"))


Refusals = dict[str, Callable[[Source], bool]]
_FOLDERS: Refusals = {
    "it is a Dialogflow CX agent, and only ES agents are read. Export its training phrases as CSV, and keep a column "
    "`text` and a column `intent`": lambda source: (
        (source.path / "agent.json").is_file() and (source.path / "flows").is_dir()
    ),
    "it is an Office document. Save it as CSV, in UTF-8": lambda source: any(
        (source.path / name).is_file() for name in ("[Content_Types].xml", "META-INF/manifest.xml")
    ),
}
_FILES: Refusals = {
    "line 1 opens a Markdown code block. Remove the lines of backticks": lambda source: _has(source, r"\A```\w*\n"),
    "line 1 is a comment, which JSON does not allow. Remove it": lambda source: _has(
        source, r'\A(?://.*\n|/\*.*\*/)\s*+[\[{]\s*+["\[{]'
    ),
    "it is in LUIS's .lu format. Export the app as JSON, or convert the file with `bf luis:convert`": _is_lu,
    "it holds Home Assistant's sentence templates. Export sentences made from them, as Rasa YAML or as a CSV with "
    "`text` and `intent`": lambda source: (
        _has(source, r"^(?:language|intents|data):", r"^ *+(?:- +)?data:", r"^ *+(?:- +)?sentences:")
        and not _has(source, "^nlu:")
    ),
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
    for cause, applies in (_FOLDERS if source.path.is_dir() else _FILES).items():
        if applies(source):
            raise NotDataError(source.path, cause)
