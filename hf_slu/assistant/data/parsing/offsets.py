"""Finding out what a file's span offsets count.

Most tools count characters, but tools that run in a browser count UTF-16 units. The two differ only after a character
such as an emoji, which takes two units. Each record with such a character is tried both ways, and its verdict
("characters", "utf16" or "unclear") is kept in `Source.offset_units`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpus_file import InvalidUtteranceError, is_inside_word
from hf_slu.core.data.utterance import Slot

_TWO_UNIT_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


class Marked(NamedTuple):
    """A span with the file's own offsets, and the text that the file says it covers."""

    slot: Slot
    shown: str | None = None


class _Fit(NamedTuple):
    """How well some spans fit their text. Fits compare as tuples, so the earlier fields decide."""

    are_inside_text: bool
    matching_texts: int  # spans that cover what the file says they do
    are_whole_words: bool


def placed(source: Source, text: str, spans: Sequence[Marked]) -> list[Slot]:
    """Return the spans with offsets in characters, after checking that each covers what the file says it does."""
    if spans and not text.isascii() and _TWO_UNIT_CHARACTER.search(text):
        spans = _in_characters(source, text, spans)
    for slot, shown in spans:
        covered = text[slot.start : slot.end]
        if shown is not None and not _is_same_text(shown, covered):
            raise InvalidUtteranceError(
                f"the span {slot.start}-{slot.end} covers {covered!r}, but says that it is {shown!r}"
            )
    return [span.slot for span in spans]


def counts_utf16(source: Source) -> bool:
    """Whether some records could be read either way, and the others show that the file counts UTF-16 units."""
    return source.offset_units.keys() == {"utf16", "unclear"}


def note_unclear_offsets(source: Source) -> None:
    """Add a note if some records could be read either way, and the others do not settle it."""
    verdicts = source.offset_units.keys()
    if "unclear" in verdicts and verdicts != {"characters", "unclear"}:
        source.note(
            f"the offsets on line {source.offset_units['unclear']} follow an emoji, and are read as characters. "
            "If they come from doccano or another tool in a browser, give --offsets utf16"
        )


def _in_characters(source: Source, text: str, spans: Sequence[Marked]) -> Sequence[Marked]:
    """Convert the spans if they count UTF-16 units, as `--offsets` or else their fit to the text decides."""
    if source.options.offsets == "characters":
        return spans
    converted = _from_utf16(text, spans)
    if converted == list(spans):
        return spans
    unit = source.options.offsets
    if not unit:
        unit = _better_unit(as_characters=_fit(text, spans), as_utf16=_fit(text, converted))
        source.offset_units.setdefault(unit, source.line)
    if unit != "utf16":
        return spans
    source.note("offsets after an emoji are read as UTF-16 units; --offsets characters reads them as they stand")
    return converted


def _from_utf16(text: str, spans: Sequence[Marked]) -> list[Marked]:
    character_of_unit = []
    for index, character in enumerate(text):
        character_of_unit.append(index)
        if character > "\uffff":
            character_of_unit.append(index)

    def convert(offset: int) -> int:
        """An offset outside the text stays outside it by as much."""
        if offset < 0:
            return offset
        if offset >= len(character_of_unit):
            return len(text) + offset - len(character_of_unit)
        return character_of_unit[offset]

    return [
        Marked(Slot(convert(start), convert(end), label, value), shown) for (start, end, label, value), shown in spans
    ]


def _better_unit(as_characters: _Fit, as_utf16: _Fit) -> str:
    if as_characters == as_utf16:
        return "unclear"
    return "characters" if as_characters > as_utf16 else "utf16"


def _fit(text: str, spans: Sequence[Marked]) -> _Fit:
    matching_texts = 0
    for slot, shown in spans:
        expected = str(shown or slot.value or "").casefold()
        if expected and _is_same_text(expected, text[slot.start : slot.end].casefold()):
            matching_texts += 1
    return _Fit(
        are_inside_text=all(span.slot.end <= len(text) for span in spans),
        matching_texts=matching_texts,
        are_whole_words=all(_covers_whole_words(text, span.slot) for span in spans),
    )


def _covers_whole_words(text: str, slot: Slot) -> bool:
    covered = text[slot.start : slot.end]
    return covered == covered.strip() and not is_inside_word(text, slot.start) and not is_inside_word(text, slot.end)


def _is_same_text(shown: str, covered: str) -> bool:
    """Label Studio shows a line break as a backslash and an n."""
    return covered.split() in (shown.split(), shown.replace("\\n", " ").split())
