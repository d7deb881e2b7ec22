"""The reader of Rasa's Markdown training data, from before Rasa 2."""

import re

from hf_slu.assistant.data.platforms.export_fields import SAMPLED_CHARACTERS
from hf_slu.assistant.data.platforms.rasa import declare_lookup_file, read_rasa_example, reading_line
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError

_SECTION = re.compile(
    r"^[ \t]*+#{2,}+[ \t]*+(?P<kind>intent|synonym|regex|lookup)[ \t]*+:(?P<name>.*)", re.MULTILINE | re.IGNORECASE
)
_FIRST_ITEM = re.compile(r"\s*+(?:[-*+<#]|\S+\.txt\b)")  # a bullet, a comment, a heading or a lookup's file
_OTHER_FORMAT = re.compile(r"^nlu:|^```|\t(?:O|B-\S+)$", re.MULTILINE)  # Rasa's YAML, a code block or CoNLL
_RULE_OR_BOLD = re.compile(r"-{3,}|\*{2}.*")  # they start as a bullet does
_HTML_COMMENT = re.compile(r"<!--(?:.*?--!?>|.*)", re.DOTALL)


def is_rasa_markdown(source: Source) -> bool:
    """CoNLL may have `## intent: x` as a comment too, but no list below it. A guide has it in a code block."""
    start = source.text[:SAMPLED_CHARACTERS]
    for section in _SECTION.finditer(start):
        first_item = _FIRST_ITEM.match(start, section.end())
        if first_item and not first_item[0].endswith("#"):
            return not _OTHER_FORMAT.search(start)
    return False


def read_rasa_markdown(source: Source) -> None:
    """Read the list under each heading of an intent, synonym, regex or lookup."""
    kind = None
    name = ""
    lines = _without_comments(source).split("\n")
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line:
            continue
        source.at(number)
        if section := _SECTION.match(line):
            kind = section["kind"].lower()
            name = section["name"].strip()
        elif line.startswith("##"):
            kind = None
            source.note(
                f"the section {line!r}, on line {number}, is no intent, synonym, regex or lookup, and is not used"
            )
        elif kind is not None and _is_list_item(line):
            with reading_line(source, kind, number):
                if not name:
                    raise InvalidUtteranceError(f"the {kind} has no name")
                read_rasa_example(source, kind, name, line[1:])
        elif kind == "lookup" and not line.startswith("#"):
            declare_lookup_file(source, name, line)
        else:
            source.note_first("lines that are no list item of an intent, synonym, regex or lookup are not used")


def _is_list_item(line: str) -> bool:
    return line.startswith(("-", "*", "+")) and not _RULE_OR_BOLD.fullmatch(line)


def _without_comments(source: Source) -> str:
    """A comment leaves its line breaks behind, so that the other lines keep their numbers."""

    def line_breaks(comment: re.Match[str]) -> str:
        if not comment[0].endswith(">"):
            line = source.text.count("\n", 0, comment.start()) + 1
            raise ValueError(f"{source.path}:{line}: the comment is never closed with -->.")
        return "\n" * comment[0].count("\n")

    return _HTML_COMMENT.sub(line_breaks, source.text)
