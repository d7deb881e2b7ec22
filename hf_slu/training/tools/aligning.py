"""Cutting a row into one stretch of words for each of its calls, and choosing each value's place in its stretch."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise

from hf_slu.calls.readings import Range
from hf_slu.calls.tools import Tool
from hf_slu.data.utterance import Command
from hf_slu.intents.fitting import name_text
from hf_slu.training.rows.command_labels import Elided
from hf_slu.training.rows.phrasebook import Phrasebooks
from hf_slu.training.tools.names import Contexts
from hf_slu.training.tools.places import CallRow, Place, Wanted
from hf_slu.values.replies import small_words

_PLACED, _AT_A_JOINER, _AT_AN_OPENING, _IN_ORDER = 10.0, 2.0, 1.0, 0.5
_MOST_REORDERED = 5  # more calls are taken to be in the order spoken
_STOPS = frozenset(".?!,;。？！，；")


class Aligner:
    def __init__(self, rows: Sequence[CallRow], tools: Mapping[str, Tool], languages: tuple[str, ...]) -> None:
        self._contexts, self._books, self._small = Contexts(rows), Phrasebooks(languages), small_words(languages)
        self._words: dict[str, Counter[str]] = defaultdict(Counter)  # by tool
        single = [row for row in rows if len(row.calls) == 1]
        for row in single:
            self._words[row.calls[0].name].update(set(row.words))
        for name, tool in tools.items():
            self._words[name].update(name_text(f"{name} {tool.description}").split())
        self._all = sum(self._words.values(), Counter[str]())
        self._openings = {row.words[0] for row in single if row.words}

    def commands(self, row: CallRow) -> list[tuple[Command, list[int]]] | None:
        """Each with the calls that it makes, once the values' places are chosen. None if the row cannot be cut."""
        book = self._books.of(row.utterance)
        joiners = book.joining_words() | _STOPS
        if (regions := self._regions(row, joiners, book.articles)) is None:
            return None
        groups: list[tuple[Range, list[int]]] = []
        for call, region in regions:
            for one, place, _ in self._assigned(row, call, region):
                one.chosen = place
            if groups and self._is_a_list(row, groups[-1][1][-1], call):
                groups[-1] = (groups[-1][0][0], region[1]), [*groups[-1][1], call]
            else:
                groups.append((region, [call]))
        commands: list[tuple[Command, list[int]]] = []
        for (first, end), calls in groups:
            taken = {at for one in row.wanted if one.call in calls and one.chosen for at in one.chosen.words}
            while end < len(row.words) and end - 1 > first and row.words[end - 1] in joiners and end - 1 not in taken:
                end -= 1
            name, lead = row.calls[calls[0]].name, row.words[first : min(taken, default=end)]
            is_elided = commands and commands[-1][0].intent == name and set(lead) <= set(book.articles)
            commands.append(((Elided if is_elided else Command)(*row.characters((first, end)), name), calls))
        return commands

    def _regions(self, row: CallRow, joiners: set[str], articles: Sequence[str]) -> list[tuple[int, Range]] | None:
        size, count, openings = len(row.words), len(row.calls), {*articles, *self._openings}
        starts = {place.runs[0][0] for one in row.wanted for place in one.places}
        cuts = {
            at: _AT_A_JOINER * (before in joiners) + _AT_AN_OPENING * (word in openings and before not in openings)
            for at, (before, word) in enumerate(pairwise(row.words), 1)
            if word not in joiners
            and before not in articles
            and (before in joiners or word in openings or at in starts or count > len(starts))
        }

        longest = size if count <= _MOST_REORDERED else 3 * size // count  # words in a stretch

        @cache
        def worth(call: int, first: int, end: int) -> float:
            own = self._words[row.calls[call].name]
            share = own.total() / max(1, self._all.total())
            leaning = (
                math.log((own[word] + share) / (self._all[word] + 1) / share) for word in row.words[first:end] if share
            )
            return sum(weight for *_, weight in self._assigned(row, call, (first, end))) + 0.3 * sum(leaning)

        @cache
        def best(first: int, left: tuple[int, ...]) -> tuple[float, tuple[tuple[int, Range], ...]]:
            options: list[tuple[float, tuple[tuple[int, Range], ...]]] = [(-math.inf if left else 0, ())]
            for call in left[: 1 if count > _MOST_REORDERED else None]:
                rest = tuple(one for one in left if one != call)
                for end in [at for at in cuts if first < at <= first + longest] if rest else [size]:
                    score, regions = best(end, rest)
                    score += worth(call, first, end) + cuts.get(end, 0) + _IN_ORDER * (call == left[0])
                    options.append((score, ((call, (first, end)), *regions)))
            return max(options, key=lambda option: option[0])

        score, regions = best(0, tuple(range(count)))
        return list(regions) if score > -math.inf else None

    def _assigned(self, row: CallRow, call: int, region: Range) -> list[tuple[Wanted, Place, float]]:
        """Greedily. A value with one place goes first, and then longer places and those in a usual context."""
        options = [
            (one, place, self._weight(row, one, place))
            for one in row.wanted
            if one.call == call
            for place in one.places
            if region[0] <= min(place.words) and max(place.words) < region[1]
        ]
        counts, taken, chosen = Counter(one for one, *_ in options), set[int](), dict[Wanted, tuple[Place, float]]()
        for one, place, weight in sorted(
            options, key=lambda option: -option[2] - _PLACED / 4 * (counts[option[0]] == 1)
        ):
            if one not in chosen and taken.isdisjoint(place.words):
                taken |= place.words
                chosen[one] = place, weight
        return [(one, *own) for one, own in chosen.items()]

    def _weight(self, row: CallRow, wanted: Wanted, place: Place) -> float:
        if not place.readings:
            return 1.0
        run, label = place.runs[0], wanted.argument.label
        beside = (word[:3] for word in row.words[max(0, run[0] - 1) : run[1] + 1] if len(word) > 2)
        is_named = not {word[:3] for word in name_text(label).split()}.isdisjoint(beside)  # `2 baths`
        return _PLACED + 0.7 * len(place.words) + 0.3 * self._contexts.fit(row, label, run) + is_named

    def _is_a_list(self, row: CallRow, first: int, second: int) -> bool:
        """Whether two calls are `water the roses and the lawn`: alike but for one value, and those side by side."""
        (name, before), (other, after) = row.calls[first], row.calls[second]
        differing = {key for key in {*before, *after} if before.get(key) != after.get(key)}
        own = [[one for one in row.wanted if one.call == call and one.chosen] for call in (first, second)]
        ends = [one.chosen for one in (*own[0], *own[1]) if one.argument.name in differing and one.chosen]
        shared = [{one.argument.label for one in values if one.argument.name not in differing} for values in own]
        if name != other or len(differing) != 1 or len(ends) != 2 or shared[0] & shared[1]:
            return False
        return _are_small(row.words[max(ends[0].words) + 1 : min(ends[1].words)], self._small)


def _are_small(words: Iterable[str], small: frozenset[str]) -> bool:
    return all(word in small or not word.isalnum() for word in words)
