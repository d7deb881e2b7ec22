"""What the rules allow side by side. Text is cut, and a parse is pruned, wherever they allow nothing."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Keys = frozenset[str]


class Sides(NamedTuple):
    begun: Keys  # the keys that may begin with a word
    after: Keys  # those that may come after it


class Neighbours:
    def __init__(self) -> None:
        # For each key: the symbols that it may begin, end, or be the whole of,
        self._begins, self._ends, self._fills = (defaultdict[str, set[str]](set) for _ in range(3))
        # and the keys that may come after it, anywhere or in a rule that it begins.
        self._next, self._second = (defaultdict[str, set[str]](set) for _ in range(2))
        self._sides: dict[tuple[str, ...], Sides] = {}  # no more than the rules have words

    def add(self, symbol: str, keys: Sequence[str]) -> None:
        self._sides.clear()
        self._begins[keys[0]].add(symbol)
        self._ends[keys[-1]].add(symbol)
        if keys[1:]:
            self._second[keys[0]].add(keys[1])
        else:
            self._fills[keys[0]].add(symbol)

    def join(self, key: str, later: str) -> None:
        self._next[key].add(later)

    def sides(self, keys: tuple[str, ...]) -> Sides:
        """Of a token that counts as these keys."""
        if keys not in self._sides:
            self._sides[keys] = Sides(_closure(keys, self._begins), _step(_closure(keys, self._ends), self._next))
        return self._sides[keys]

    def uses(self, symbol: str) -> tuple[Keys, Keys]:
        """The symbols that it may count as, and the keys with which a longer phrase may go on from it."""
        filled = _closure([symbol], self._fills)
        return filled, _step(filled, self._second)


def _step(keys: Iterable[str], edges: Mapping[str, set[str]]) -> Keys:
    return frozenset().union(*(edges.get(key, ()) for key in keys))


def _closure(keys: Iterable[str], edges: Mapping[str, set[str]]) -> Keys:
    found = new = frozenset(keys)
    while new := _step(new, edges) - found:
        found |= new
    return found
