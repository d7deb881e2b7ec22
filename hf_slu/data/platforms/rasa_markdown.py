"""Rasa's Markdown training data, from before Rasa 2."""

import re

from hf_slu.data.platforms.rasa import declare_lookup_file, read_rasa_example
from hf_slu.data.source import InvalidUtteranceError, Source

_SECTION = re.compile(r"^[ \t]*+#{2,}+[ \t]*+(intent|synonym|regex|lookup)[ \t]*+:(.*)", re.MULTILINE | re.IGNORECASE)
_FIRST_ITEM = re.compile(r"\s*+(?:[-*+<#]|\S+\.txt\b)")
_RULE_OR_BOLD = re.compile(r"-{3,}|\*{2}.*")
_COMMENT = re.compile(r"<!--(?:.*?--!?>|.*)", re.DOTALL)


def is_rasa_markdown(source: Source) -> bool:
    """CoNLL may have `## intent: x` as a comment too, but no list below it. A guide has it in a code block."""
    start = source.text[:100_000]
    items = (_FIRST_ITEM.match(start, section.end()) for section in _SECTION.finditer(start))
    return any(item and item[0][-1] != "#" for item in items) and not re.search(
        r"^nlu:|^```|\t(?:O|B-\S+)$", start, re.M
    )


def read_rasa_markdown(source: Source) -> None:
    def blank(comment: re.Match[str]) -> str:
        if not comment[0].endswith(">"):
            line = source.text.count("\n", 0, comment.start()) + 1
            raise ValueError(f"{source.path}:{line}: the comment is never closed with -->.")
        return "\n" * comment[0].count("\n")

    kind, name = None, ""
    for number, line in enumerate(map(str.strip, _COMMENT.sub(blank, source.text).split("\n")), 1):
        if not line:
            continue
        source.at(number)
        if section := _SECTION.match(line):
            kind, name = section[1].lower(), section[2].strip()
        elif line.startswith("##"):
            kind = None
            source.note(
                f"the section {line!r}, on line {number}, is no intent, synonym, regex or lookup, and is not used"
            )
        elif kind is not None and line[0] in "-*+" and not _RULE_OR_BOLD.fullmatch(line):
            with source.at(number) if kind == "intent" else source.declaring(number):
                if not name:
                    raise InvalidUtteranceError(f"the {kind} has no name")
                read_rasa_example(source, kind, name, line[1:])
        elif kind == "lookup" and not line.startswith("#"):
            declare_lookup_file(source, name, line)
        else:
            source.note_first("lines that are no list item of an intent, synonym, regex or lookup are not used")
