"""Slots that an export leaves unmarked, because its platform finds them by their lists and patterns alone."""

from collections.abc import Iterable, Iterator, Sequence

from hf_slu.data.source import DEFAULT_SPLITTER, Source
from hf_slu.data.utterance import Part, Piece, Slot, pieces_of
from hf_slu.values.schema import Schema


class ListMatcher:
    def __init__(self, source: Source, names: Iterable[str]) -> None:
        entities = source.declarations.entities
        self._source = source
        self._schema = Schema({name: entities[name].entry() for name in names if name in entities})

    def marked(self, parts: Iterable[Part]) -> Iterator[Part]:
        """A template, with the matches in its plain text as slots."""
        for part in parts:
            if isinstance(part, Piece) and part.label is None:
                yield from pieces_of(part.text, self.completed(part.text))
            else:
                yield part

    def completed(self, text: str, slots: Sequence[Slot] = ()) -> list[Slot]:
        """The slots and the matches that touch none of them, in order. Of two matches, the longer wins."""
        sentence, found = DEFAULT_SPLITTER.sentence(text), list(slots)
        taken = {at for slot in slots for at in range(max(0, slot.start), min(slot.end, len(text)))}
        for first, last, name in sorted(self._schema.matches(sentence), key=lambda span: span.start - span.end):
            start, end = sentence.offsets[first][0], sentence.offsets[last - 1][1]
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                found.append(Slot(start, end, name))
                self._source.note("its examples do not mark list and pattern entities, so their matches are the slots")
        return sorted(found, key=lambda slot: slot.start)
