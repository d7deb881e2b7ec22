"""Offsets count characters, or else UTF-16 units, as tools in a browser do. An emoji is one of those, or two."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hf_slu.data.source import InvalidUtteranceError, Source, is_inside_word
from hf_slu.data.utterance import Slot

_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")


class Marked(NamedTuple):
    """A span with the file's own offsets, and the text that the file says it covers."""

    slot: Slot
    shown: str | None = None


def placed(source: Source, text: str, spans: Sequence[Marked]) -> list[Slot]:
    """The spans over the text's characters."""
    if spans and not text.isascii() and source.options.offsets != "characters" and _TWO_UNITS.search(text):
        starts = [at for at, character in enumerate(text) for _ in range(1 + (character > "\uffff"))]
        shifted = [
            Marked(Slot(_character(text, starts, slot.start), _character(text, starts, slot.end), *slot[2:]), shown)
            for slot, shown in spans
        ]
        if shifted != list(spans) and (source.options.offsets or _unit(source, text, spans, shifted)) == "utf16":
            source.note(
                "offsets after an emoji are read as UTF-16 units; --offsets characters reads them as they stand"
            )
            spans = shifted
    for (start, end, *_), shown in spans:
        if shown is not None and not _is_same(shown, text[start:end]):
            covered = text[start:end]
            raise InvalidUtteranceError(f"the span {start}-{end} covers {covered!r}, but says that it is {shown!r}")
    return [span.slot for span in spans]


def counts_utf16(source: Source) -> bool:
    """Whether some records could be read either way, and the others show that the file counts UTF-16 units."""
    return source.offset_units.keys() == {"utf16", "unclear"}


def note_unclear_offsets(source: Source) -> None:
    if "unclear" in source.offset_units and source.offset_units.keys() != {"characters", "unclear"}:
        source.note(
            f"the offsets on line {source.offset_units['unclear']} follow an emoji, and are read as characters. "
            "If they come from doccano or another tool in a browser, give --offsets utf16"
        )


def _character(text: str, starts: list[int], unit: int) -> int:
    return unit if unit < 0 else starts[unit] if unit < len(starts) else unit - len(starts) + len(text)


def _unit(source: Source, text: str, spans: Sequence[Marked], shifted: Sequence[Marked]) -> str:
    plain, other = _fit(text, spans), _fit(text, shifted)
    unit = "unclear" if plain == other else "characters" if plain > other else "utf16"
    source.offset_units.setdefault(unit, source.line)
    return unit


def _fit(text: str, spans: Sequence[Marked]) -> tuple[bool, int, bool]:
    """Whether the spans are inside the text, how many cover what they say, and whether all are whole words."""
    covered = [text[slot.start : slot.end] for slot, _ in spans]
    said = [str(shown or slot.value or "").casefold() for slot, shown in spans]
    return (
        all(slot.end <= len(text) for slot, _ in spans),
        sum(bool(one) and _is_same(one, found.casefold()) for one, found in zip(said, covered, strict=True)),
        all(found == found.strip() for found in covered)
        and not any(is_inside_word(text, at) for slot, _ in spans for at in slot[:2]),
    )


def _is_same(shown: str, covered: str) -> bool:
    """Label Studio shows a line break as a backslash and an n."""
    return covered.split() in (shown.split(), shown.replace("\\n", " ").split())
