"""Other names for values, learned from the rows: `lounge` for `living_room`.

A name keeps to the rows that have the value. The surest are placed first: those that look like their value or recur.
They show where the argument's values stand, and which words are none, and so the names that occur once can follow.
"""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches

from hf_slu.calls.readings import TEXT, Range, Reading, form_of
from hf_slu.intents.fitting import name_text
from hf_slu.training.tools.places import CallRow, Place, Wanted
from hf_slu.values.lexicon import folded

_LONGEST_NAME = 3  # words, beyond those of the value
_LONGEST_VALUE = 8  # a longer one can only be nearly copied
_ALIKE, _NEARLY_COPIED = 0.65, 0.8
_FAITHFUL = 0.75  # the share of a name's rows that have the value
_SINGLE_NAMES = (False, False, True, True)  # in each round, whether a name may rest on one row and its context


class Contexts:
    """The words that stand before and after each label's values, in the rows where a value has one place."""

    def __init__(self, rows: Iterable[CallRow]) -> None:
        placed = ((row, one) for row in rows for one in row.wanted if len(one.places) == 1)
        self._counts = Counter(
            key for row, one in placed for key in _around(row, one.argument.label, one.places[0].runs[0])
        )

    def fit(self, row: CallRow, label: str, run: Range) -> float:
        return sum(math.log1p(self._counts[key]) for key in _around(row, label, run))

    def is_usual(self, row: CallRow, label: str, run: Range) -> bool:
        return sum(self._counts[key] for key in _around(row, label, run) if abs(key[1]) == 1) > 1


def _around(row: CallRow, label: str, run: Range) -> Iterator[tuple[str, int, str]]:
    for side, at in ((-2, run[0] - 2), (-1, run[0] - 1), (1, run[1])):
        if 0 <= at < len(row.words) and row.words[at].isalnum():
            yield label, side, "0" if at in row.numbers else row.words[at]


def learn_names(rows: Sequence[CallRow], small_words: Container[str]) -> None:
    """Give places to the texts that have none."""
    for takes_single in _SINGLE_NAMES:
        if any(map(_lacking, rows)):
            evidence = _Evidence(rows, small_words)
            options = [
                [one for wanted in _lacking(row) for one in evidence.options(row, wanted, takes_single)] for row in rows
            ]
            for row, own in zip(rows, options, strict=True):
                _place(row, own)


def _lacking(row: CallRow) -> list[Wanted]:
    return [one for one in row.wanted if not one.places and isinstance(one.value, str) and not form_of(one.value)]


def _place(row: CallRow, options: list[tuple[float, Range, Wanted]]) -> None:
    """The best first. Values that could change places are taken to be in the order spoken."""
    scores, chosen = {(run, one): score for score, run, one in options}, dict[Wanted, Range]()
    for _, run, one in sorted(options, key=lambda option: -option[0]):
        if one not in chosen and all(run[1] <= first or end <= run[0] for first, end in chosen.values()):
            chosen[one] = run
    ordered = dict(zip((one for one in row.wanted if one in chosen), sorted(chosen.values()), strict=True))
    totals = [sum(scores.get((run, one), -math.inf) for one, run in own.items()) for own in (ordered, chosen)]
    for one, run in (ordered if totals[0] > totals[1] - 1e-6 else chosen).items():
        one.places = [Place((run,), (Reading(TEXT),))]


class _Evidence:
    """How often each run of words that no value has taken goes with each label and value."""

    def __init__(self, rows: Sequence[CallRow], small_words: Container[str]) -> None:
        self._contexts, self._small_words = Contexts(rows), small_words
        placed = ((row, one, place) for row in rows for one in row.wanted for place in one.places)
        self._known = {(" ".join(row.words[slice(*place.runs[0])]), one.value) for row, one, place in placed}
        lacking = {(one.argument.label, one.value) for row in rows for one in _lacking(row)}
        labels, values = {label for label, _ in lacking}, {value for _, value in lacking}
        self._rows: Counter[tuple[object, ...]] = Counter()  # by the name, and what else is said of the row
        for row in rows:
            own, unplaced = {one.value for one in row.wanted} & values, {one.value for one in _lacking(row)}
            rival = labels & row.labels if row.calls else labels
            facts: list[tuple[object, ...]] = [(), *(("has", value) for value in own)]
            facts += [("rival", label, *rest) for label in rival for rest in ((), *((value,) for value in own))]
            facts += [("lacks", label, value) for label in rival for value in unplaced]
            facts += [("explained", label) for label in labels & row.labels if not unplaced]
            names = {name for _, name in _free_runs(row, small_words, 1, _LONGEST_NAME)}
            self._rows.update((name, *fact) for name in names for fact in facts)

    def options(self, row: CallRow, wanted: Wanted, takes_single: bool) -> Iterator[tuple[float, Range, Wanted]]:
        label, value, rows = wanted.argument.label, wanted.value, self._rows
        size, is_listed = len(name_text(value).split()), "enum" in wanted.argument.schema
        runs = dict(_free_runs(row, self._small_words, size - 2 if size > _LONGEST_VALUE else 1, size + _LONGEST_NAME))
        # Where two words could be the name, and no other row tells which, neither is.
        rare = [run for run, name in runs.items() if rows[(name,)] == 1 and run[1] - run[0] == 1]
        takes_single &= len(_lacking(row)) == 1 and sum(self._contexts.is_usual(row, label, run) for run in rare) < 2
        edges = {
            at for one in row.wanted if one.argument.label == label for place in one.places for at in place.runs[0]
        }
        for run, name in runs.items():
            likeness, words = 1.0 if (name, value) in self._known else _likeness(name, value), name.split()
            count = rows[name, "lacks", label, value] or 1
            faith = (rows[name, "rival", label, value] or 1) / (rows[name, "rival", label] or 1)
            stray = sum(rows[word, "explained", label] > 0 for word in words)
            is_usual = takes_single and not stray and edges.isdisjoint(run) and self._contexts.is_usual(row, label, run)
            is_own = rows[name, "has", value] >= _FAITHFUL * rows[(name,)] and stray < len(words) <= _LONGEST_NAME
            keeps_to_value = is_own and is_usual + (count > 1) + is_listed > 1
            is_name = likeness >= _ALIKE or (keeps_to_value and not wanted.is_from_prompt)
            if likeness >= _NEARLY_COPIED or (faith >= _FAITHFUL and is_name):
                score = 6 * likeness * (likeness >= _ALIKE) + 3 * faith + 2 * math.log(count) - stray
                yield score + self._contexts.fit(row, label, run) + 0.3 * len(words[:_LONGEST_NAME]), run, wanted


def _free_runs(row: CallRow, small_words: Container[str], shortest: int, longest: int) -> Iterator[tuple[Range, str]]:
    """Those that no value is sure to take, and that neither begin nor end with a small word."""
    taken = {at for one in row.wanted for place in one.places for at in place.words}
    is_full = [any(map(str.isalnum, word)) and word not in small_words for word in row.words]
    for first in filter(is_full.__getitem__, range(len(row.words))):
        for last in range(first, min(first + longest, len(row.words))):
            if last in taken:
                break
            if is_full[last] and last + 1 - first >= shortest:
                yield (first, last + 1), " ".join(row.words[first : last + 1])


def _likeness(name: str, value: str) -> float:
    """A name of whole words of the value, as `fries` is of `french_fries`, is alike enough."""
    first, second, words, own = folded(name), folded(value), name.split(), name_text(value).split()
    if len(words) > 1 and not all(word[:4] in second or get_close_matches(word, own) for word in (words[0], words[-1])):
        return 0.0
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    ratio = matcher.ratio() if matcher.quick_ratio() >= _ALIKE else 0.0
    is_part = all(any(one.startswith(word.removesuffix("s")) for one in own) and len(word) > 2 for word in words)
    return max(ratio, _ALIKE + 0.15 * len(first) / len(second)) if is_part and len(first) <= len(second) else ratio
