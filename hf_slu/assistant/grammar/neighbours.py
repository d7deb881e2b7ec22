"""Which words and symbols the rules allow side by side: a grammar's FIRST and FOLLOW sets.

A text is cut into runs, and a parse is pruned, wherever the rules allow nothing to follow.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Keys = frozenset[str]  # a key is a word, or a symbol with `<` in front


class Sides(NamedTuple):
    """How a token can connect to the tokens beside it."""

    starts: Keys  # the keys that may begin with it
    followers: Keys  # the keys that may come after it


class Uses(NamedTuple):
    """What a phrase of one symbol can become."""

    counts_as: Keys  # the symbols that may consist of it alone
    continuations: Keys  # the keys with which a longer phrase that begins with it may go on


class Neighbours:
    def __init__(self) -> None:
        # Each of these maps a key to other keys.
        self._symbols_begun = defaultdict[str, set[str]](set)
        self._symbols_ended = defaultdict[str, set[str]](set)
        self._symbols_filled = defaultdict[str, set[str]](set)
        self._next_keys = defaultdict[str, set[str]](set)  # anywhere in a rule
        self._second_keys = defaultdict[str, set[str]](set)  # in a rule that the key begins
        self._sides: dict[tuple[str, ...], Sides] = {}  # a cache, with no more entries than the rules have words

    def add_rule(self, symbol: str, keys: Sequence[str]) -> None:
        """Notes that the symbol may consist of these keys."""
        self._sides.clear()
        self._symbols_begun[keys[0]].add(symbol)
        self._symbols_ended[keys[-1]].add(symbol)
        if len(keys) > 1:
            self._second_keys[keys[0]].add(keys[1])
        else:
            self._symbols_filled[keys[0]].add(symbol)

    def add_pair(self, key: str, next_key: str) -> None:
        """Notes that one key may come right after another."""
        self._next_keys[key].add(next_key)

    def sides(self, keys: tuple[str, ...]) -> Sides:
        """The sides of a token that counts as these keys."""
        if keys not in self._sides:
            ended = _closure(keys, self._symbols_ended)
            self._sides[keys] = Sides(_closure(keys, self._symbols_begun), _successors(ended, self._next_keys))
        return self._sides[keys]

    def uses(self, symbol: str) -> Uses:
        counts_as = _closure([symbol], self._symbols_filled)
        return Uses(counts_as, _successors(counts_as, self._second_keys))


def _successors(keys: Iterable[str], edges: Mapping[str, set[str]]) -> Keys:
    return frozenset().union(*(edges.get(key, ()) for key in keys))


def _closure(keys: Iterable[str], edges: Mapping[str, set[str]]) -> Keys:
    """The keys, and all that can be reached from them."""
    reached = frontier = frozenset(keys)
    while frontier := _successors(frontier, edges) - reached:
        reached |= frontier
    return reached
