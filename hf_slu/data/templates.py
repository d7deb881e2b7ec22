"""The one template filler. A template is one utterance of a corpus, and several in training."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hf_slu.data.declarations import Declarations, Entity
from hf_slu.data.source import ReadOptions, Source
from hf_slu.data.system_types import pattern_examples, stand_ins
from hf_slu.data.utterance import Blank, Choice, Part, Piece, Utterance, joined

_MOST_FILLINGS = 8  # more would let intents with templates outweigh those without
_ENOUGH_FILLINGS = 4000  # in all


def fill_templates(sources: Sequence[Source], language: str | None) -> None:
    """Add each template once. This waits until all files are read, as one may list the values for another."""
    if not any(source.templates for source in sources):
        return
    pools, dealer = _Pools(sources, language), _Dealer(takes_first_option=True)
    for source in sources:
        for file, line, parts, intent, expected_slots in source.templates:
            with file.at(line):
                template = pools.resolved(file, parts)
                utterance = file.add_spans(*joined(dealer.pieces(template)), intent)
                utterance.expected_slots = expected_slots
                utterance.template = () if all(isinstance(part, Piece) for part in template) else template
        if source.templates:
            source.entries.sort(key=lambda entry: (entry.utterance.file, entry.utterance.line))


def with_fillings(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The utterances, with more fillings after each template. These keep its file and line."""
    templates = sum(bool(one.template) for one in utterances)
    tries = max(2, min(_MOST_FILLINGS, _ENOUGH_FILLINGS // max(1, templates))) - 1
    dealer, filled = _Dealer(), []
    for one in utterances:
        if not one.template:
            filled.append(one)
            continue
        scratch = Source(Path(one.file), ReadOptions())
        for _ in range(tries):
            with scratch.at(one.line):
                scratch.add_spans(*joined(dealer.pieces(one.template)))
        for new in {new.text: new for new in (one, *(entry.utterance for entry in scratch.entries))}.values():
            filled.append(replace(one, text=new.text, tokens=new.tokens, tags=new.tags, slots=new.slots, template=()))
    return filled


class _Pools:
    """The texts for each blank: its entity's list, or else the data's own examples, or else made-up ones."""

    def __init__(self, sources: Sequence[Source], language: str | None) -> None:
        self._language, self._declarations = language, Declarations()
        self._pools: dict[Blank, tuple[str, ...]] = {}
        self._examples: dict[str, list[str]] = defaultdict(list)
        for source in sources:
            self._declarations.add(source.declarations)
            slots = [slot for entry in source.entries for slot in entry.utterance.slot_texts()]
            pieces = (part for one in source.templates for part in one.parts if isinstance(part, Piece))
            slots += [(text, label, value) for text, label, value in pieces if label]
            for text, label, _ in slots:
                self._examples[label].append(text)

    def resolved(self, source: Source, parts: Iterable[Part]) -> tuple[Part, ...]:
        return tuple(self._resolved(source, part) for part in parts)

    def _resolved(self, source: Source, part: Part) -> Part:
        if isinstance(part, Choice):
            return Choice(tuple(self.resolved(source, option) for option in part.options))
        if isinstance(part, Piece):
            return part
        if part not in self._pools:
            self._pools[part] = tuple(dict.fromkeys(self._texts(source, part)))
        return part._replace(texts=self._pools[part])

    def _texts(self, source: Source, blank: Blank) -> list[str]:
        entity = self._declarations.entities.get(blank.entity, Entity())
        listed = [text.strip() for value, synonyms in entity.values.items() for text in (value, *synonyms)]
        own = listed or self._examples[blank.label]
        if own and entity.type is None:
            return own
        if fitting := [text for pattern in entity.patterns for text in pattern_examples(pattern)]:
            return fitting
        texts = stand_ins(entity.type or blank.entity, self._language)
        source.note(f"{blank.entity} lists no values, so it is filled with stand-ins such as {texts[0]!r}")
        return own + texts


class _Dealer:
    """Deals each blank's texts from a shuffled deck, so that all are seen before any is repeated."""

    def __init__(self, takes_first_option: bool = False) -> None:
        self._dice, self._takes_first_option = random.Random(int(takes_first_option)), takes_first_option
        self._decks: dict[tuple[str, str], list[str]] = {}

    def pieces(self, template: Iterable[Part]) -> list[Piece]:
        """One filling, without the doubled and outer spaces that a left-out option leaves."""
        pieces: list[Piece] = []
        for piece in self._dealt(template):
            if pieces and piece.label is None and pieces[-1].label is None:
                piece = Piece(re.sub(" +", " ", pieces.pop().text + piece.text))
            pieces.append(piece)
        for at, strip in ((0, str.lstrip), (-1, str.rstrip)) if pieces else ():
            pieces[at] = pieces[at]._replace(text=strip(pieces[at].text))
        return pieces

    def _dealt(self, parts: Iterable[Part]) -> Iterator[Piece]:
        for part in parts:
            if isinstance(part, Choice):
                yield from self._dealt(part.options[0] if self._takes_first_option else self._dice.choice(part.options))
            elif isinstance(part, Blank):
                if not self._decks.get(key := (part.label, part.entity)):
                    self._decks[key] = self._dice.sample(part.texts, len(part.texts))
                yield Piece(self._decks[key].pop(), part.label)
            else:
                yield part
