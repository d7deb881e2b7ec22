"""The rules of a language's file, compiled into one trie. `languages/root.toml` explains their notation."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

from hf_slu.assistant.grammar.neighbours import Neighbours

# The features of a phrase, such as {"hour": 7, "meridiem": "pm"}. The language files choose their names and types.
Frame = dict[str, Any]
GLUED = "<~"  # the key that a chart's cell has if no space comes before its token

_ELEMENT = re.compile(r"([!&]?)<(\w+)(?::(\w+))?>|(~)|([^<~!&]+)")  # guard, symbol, feature; or `~`; or words
_BRACKET_OR_BAR = re.compile(r"([][()|])")
_SIGN_FEATURES = ("needs", "unless")  # their value is a symbol that is looked for before the phrase
_Key = TypeVar("_Key")


class Rule(NamedTuple):
    symbol: str
    features: Frame
    child_features: tuple[str, ...]  # for each of its symbols and words: the feature that takes its value, or ""
    only_renames: bool  # whether its frame is that of its only child


class Node:
    """A point in the trie. Its keys are words, and symbols with `<` in front."""

    __slots__ = ("following", "guards", "rules")

    def __init__(self) -> None:
        self.following: dict[str, Node] = {}
        self.guards: dict[tuple[str, bool], Node] = {}  # by a key, and whether it must come next or must not
        self.rules: list[Rule] = []  # those that end here


class RuleTrie:
    """All the rules of a grammar, with their common beginnings shared.

    Args:
        split_words: Turns a rule's literal text into the tokens that a text would have.
    """

    def __init__(self, split_words: Callable[[str], list[str]]) -> None:
        self.root = Node()
        self.words: set[str] = set()
        self.signs: set[str] = set()  # the symbols that some rule looks for before its phrase
        self.neighbours = Neighbours()
        self._split_words = split_words

    def add_table(self, table: Mapping[str, str | list[str]]) -> None:
        """Adds the rules of one table of a language's file."""
        for head, patterns in table.items():
            symbol, features = _parse_head(head)
            for index, pattern in enumerate([patterns] if isinstance(patterns, str) else patterns):
                counted = features | {"n": features["n"] + index} if index else features
                for alternative in _alternatives(iter(_BRACKET_OR_BAR.split(pattern))):
                    self._add_rule(symbol, counted, alternative)

    def _add_rule(self, symbol: str, features: Frame, alternative: str) -> None:
        node = self.root
        keys: list[str] = []
        child_features: list[str] = []
        for guard, child, feature, glued, words in _ELEMENT.findall(alternative):
            if guard or glued:
                node = _child(node.guards, (f"<{child or glued}", guard != "!"))
                if guard and keys:
                    self.neighbours.add_pair(keys[-1], f"<{child}")
                continue
            if child:
                new_keys = [f"<{child}"]
            else:
                new_keys = self._split_words(words)
                self.words.update(new_keys)
            for key in new_keys:
                node = _child(node.following, key)
                if keys:
                    self.neighbours.add_pair(keys[-1], key)
                keys.append(key)
                child_features.append(feature)

        rule = Rule(f"<{symbol}", features, tuple(child_features), child_features == [""] and not features)
        if not keys or rule in node.rules:
            return
        node.rules.append(rule)
        self.neighbours.add_rule(rule.symbol, keys)
        for feature in _SIGN_FEATURES:
            if feature in features:
                sign = f"<{features[feature]}"
                self.signs.add(sign)
                self.neighbours.add_pair(sign, rule.symbol)


def _child(children: dict[_Key, Node], key: _Key) -> Node:
    if key not in children:
        children[key] = Node()
    return children[key]


def _alternatives(pieces: Iterator[str]) -> list[str]:
    """Every text without brackets and bars that a pattern allows, up to the bracket that closes it."""
    finished: list[str] = []
    current = [""]
    for piece in pieces:
        if piece in (")", "]"):
            break
        if piece == "|":
            finished += current
            current = [""]
            continue
        choices = _alternatives(pieces) if piece in ("(", "[") else [piece]
        if piece == "[":
            choices.append("")
        current = [text + choice for text in current for choice in choices]
    return finished + current


def _parse_head(head: str) -> tuple[str, Frame]:
    """`face minute=30 loose` gives `face` and {"minute": 30, "loose": True}."""
    symbol, *settings = head.split()
    features = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        features[name] = _feature_value(value)
    return symbol, features


def _feature_value(written: str) -> int | Fraction | str | bool:
    with suppress(ValueError):
        return Fraction(written) if "/" in written else int(written)
    return written or True
