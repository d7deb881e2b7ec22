"""The rules of a language's file, compiled into one trie. `languages/root.toml` explains their notation."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from hf_slu.assistant.grammar.neighbours import Neighbours

Frame = dict[str, Any]  # what a phrase says, such as {"hour": 7, "meridiem": "pm"}
GLUED = "<~"  # the key that a place has if no space comes before it

_SYMBOL = re.compile(r"([!&]?)<(\w+)(?::(\w+))?>|(~)|([^<~!&]+)")


class Rule(NamedTuple):
    symbol: str
    features: Frame
    names: tuple[str, ...]  # for each of its symbols and words: the feature that takes its value, or ""
    renames: bool  # whether its frame is that of its only child


class Node:
    """Its keys are words, and symbols with `<` in front."""

    __slots__ = ("following", "guards", "rules")

    def __init__(self) -> None:
        self.following: dict[str, Node] = {}
        self.guards: dict[tuple[str, bool], Node] = {}  # a key, and whether it must come next or must not
        self.rules: list[Rule] = []


class RuleTrie:
    def __init__(self, split: Callable[[str], list[str]]) -> None:
        self.root, self._split = Node(), split
        self.words, self.signs, self.neighbours = set[str](), set[str](), Neighbours()

    def add_table(self, table: Mapping[str, str | list[str]]) -> None:
        for head, patterns in table.items():
            symbol, *settings = head.split()
            features = {name: _parsed(value) for name, _, value in (one.partition("=") for one in settings)}
            for place, pattern in enumerate([patterns] if isinstance(patterns, str) else patterns):
                counted = features | {"n": features["n"] + place} if place else features
                for text in _expanded(iter(re.split(r"([][()|])", pattern))):
                    self._add(symbol, counted, text)

    def _add(self, symbol: str, features: Frame, text: str) -> None:
        node, names, path = self.root, [], list[str]()
        for guard, child, name, glued, words in _SYMBOL.findall(text):
            if guard or glued:
                node = _child(node.guards, (f"<{child or glued}", guard != "!"))
                if guard and path:
                    self.neighbours.join(path[-1], f"<{child}")
                continue
            keys = [f"<{child}"] if child else self._split(words)
            self.words.update(() if child else keys)
            for key in keys:
                node = _child(node.following, key)
                if path:
                    self.neighbours.join(path[-1], key)
                names.append(name)
                path.append(key)
        if (
            path
            and (rule := Rule(f"<{symbol}", features, tuple(names), names == [""] and not features)) not in node.rules
        ):
            node.rules.append(rule)
            self.neighbours.add(rule.symbol, path)
            for feature in features.keys() & {"needs", "unless"}:
                self.signs.add(sign := f"<{features[feature]}")
                self.neighbours.join(sign, rule.symbol)


def _child(children: dict[Any, Node], key: object) -> Node:
    return children.get(key) or children.setdefault(key, Node())


def _expanded(pieces: Iterator[str]) -> list[str]:
    """Every text that a pattern allows, up to the bracket that closes it."""
    done, texts = list[str](), [""]
    for piece in pieces:
        if piece in (")", "]"):
            break
        if piece == "|":
            done, texts = done + texts, [""]
        else:
            choices = _expanded(pieces) + [""] * (piece == "[") if piece in ("(", "[") else [piece]
            texts = [text + choice for text in texts for choice in choices]
    return done + texts


def _parsed(value: str) -> Any:
    with suppress(ValueError):
        return Fraction(value) if "/" in value else int(value)
    return value or True
