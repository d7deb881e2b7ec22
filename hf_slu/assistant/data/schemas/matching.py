"""Slots that an export leaves unmarked, because its platform finds them by their lists and patterns alone."""

from collections.abc import Iterable, Iterator, Sequence

from hf_slu.assistant.data.source import Source
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.data.utterance import Part, Piece, Slot, pieces_of


class ListMatcher:
    """Marks the matches of some entities' lists and patterns as slots.

    Args:
        source: The export, whose entities have already been declared.
        names: The entities to match. Each name is also the label of its slots.
    """

    def __init__(self, source: Source, names: Iterable[str]) -> None:
        entities = source.declarations.entities
        self._source = source
        self._schema = Schema({name: entities[name].entry() for name in names if name in entities})

    def marked(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Yield a template's parts, with the matches in its plain text turned into slots."""
        for part in parts:
            if isinstance(part, Piece) and part.label is None:
                yield from pieces_of(part.text, self.completed(part.text))
            else:
                yield part

    def completed(self, text: str, slots: Sequence[Slot] = ()) -> list[Slot]:
        """Return the slots and the matches that overlap none of them, in order. Of two matches, the longer wins."""
        taken_characters: set[int] = set()
        for slot in slots:
            taken_characters.update(range(max(0, slot.start), min(slot.end, len(text))))

        sentence = DEFAULT_SPLITTER.sentence(text)
        longest_first = sorted(self._schema.matches(sentence), key=lambda span: span.end - span.start, reverse=True)
        all_slots = list(slots)
        for match in longest_first:
            start, _ = sentence.offsets[match.start]
            _, end = sentence.offsets[match.end - 1]
            if taken_characters.isdisjoint(range(start, end)):
                taken_characters.update(range(start, end))
                all_slots.append(Slot(start, end, match.label))
                self._source.note("its examples do not mark list and pattern entities, so their matches are the slots")
        return sorted(all_slots, key=lambda slot: slot.start)
