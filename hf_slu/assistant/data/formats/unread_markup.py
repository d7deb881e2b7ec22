"""Catching a file of templates in a syntax that no reader took up, before a model learns the syntax as words."""

import re

from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import Problem
from hf_slu.core.data.utterance import Utterance, pieces_of

_TEMPLATE_MARK = re.compile(
    r"[(\[][^()\[\]|]*+\|[^()\[\]]*+[)\]]"  # (this|that)
    r"|\{\{? ?[@$]?[^\W\d][\w.:= -]*+\}"  # {name}
    r"|(?<=\w )@(?!user\b)[a-z][a-z_.-]*+(?![\w@])"  # @name, but not at the start, where a post names its addressee
    r"|%[a-z_]++%"  # %name%
    r"|<(?!(?:unk|url|user|br|num)>)[a-z_]++>(?!.*</)"  # <name>, but neither HTML nor a corpus's special token
)
# Real messages have such marks now and then, so only a file that is full of them is suspect.
_MIN_SHARE_OF_ROWS = 0.4
_MIN_ROWS = 2
_CHARACTERS_SEARCHED = 2000  # of each text, which bounds the time that the pattern takes


def check_markup(source: Source, format_name: str) -> None:
    """If a file is full of template marks, turn each utterance that has one into a problem."""
    marked = []
    for utterance, _ in source.entries:
        mark = _first_mark(utterance)
        if mark:
            marked.append((utterance, mark))
    if len(marked) < max(_MIN_ROWS, _MIN_SHARE_OF_ROWS * len(source.entries)):
        return

    marks = [mark for _, mark in marked]
    are_mentions = format_name.startswith("rasa") and all(mark.startswith("@") for mark in marks)
    if source.options.format is not None or are_mentions:
        source.note(f"marks such as {marks[0]} are read as plain text")
        return
    advice = "looks like a template's markup, and would be learned as text. If it is text, name the file's --format"
    for utterance, mark in marked:
        source.problems.append(Problem(utterance.file, utterance.line, f"{mark[:60]} {advice}"))
    marked_ids = {id(utterance) for utterance, _ in marked}
    source.entries = [entry for entry in source.entries if id(entry.utterance) not in marked_ids]


def _first_mark(utterance: Utterance) -> str | None:
    """Find a mark outside the slots of a raw text. Words with tags, and texts with calls, are never templates."""
    if utterance.slots is None or utterance.calls is not None:
        return None
    pieces = pieces_of(utterance.text, utterance.slots)
    with_slots_masked = "".join("x" if piece.label else piece.text for piece in pieces)
    match = _TEMPLATE_MARK.search(with_slots_masked[:_CHARACTERS_SEARCHED])
    return match[0] if match else None
