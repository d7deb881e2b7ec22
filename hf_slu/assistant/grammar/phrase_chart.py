"""A chart parser: every symbol that the rules find in a run of tokens, from right to left."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hf_slu.assistant.grammar.moments import checked_range
from hf_slu.assistant.grammar.neighbours import Keys, Sides
from hf_slu.assistant.grammar.numerals import (
    NUMBER_KEYS,
    SEEN_BY_NUMBERS,
    Place,
    calculated,
    decimals,
    digit_readings,
    spelled_numbers,
)
from hf_slu.assistant.grammar.rule_trie import GLUED, Frame, Node, Rule, RuleTrie
from hf_slu.assistant.grammar.time_lengths import summed_length
from hf_slu.assistant.grammar.word_pieces import Token
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.stopping import checkpoint

MAX_PHRASE = 40  # tokens; this makes the cost linear
# A rule fails unless these features are whole numbers within their limits.
_LIMITS = {"hour": (0, 24), "minute": (0, 59), "second": (0, 59), "day": (1, 31), "month": (1, 12), "week": (1, 53)}
_LIMITS |= {"year": (1000, 9999), "recent_year": (1800, 2099), "short_year": (0, 99), "century": (19, 20)}
_LIMITS |= {"former": (1, 99), "latter": (1, 31), "quarter": (1, 4), "place": (-1, 53), "cents": (0, 99)}
_LIMITS |= {"over_nine": (10, 99), "thousands": (1, 10**15), "lead": (1, 999), "fives": (5, 25)}
_STORED_AS = {"recent_year": "year", "over_nine": "n", "lead": "n", "fives": "minute"}
_FLAGS = frozenset({"needs", "unless", "loose", "vague"})
# These symbols note where they lie, for the candidates that are parts of a phrase.
_MARKED = dict.fromkeys(("<dated", "<near_day", "<named_weekday", "<todays_part"), "date_at")
_MARKED |= {"<month_scope": "month_at", "<clock": "clock_at", "<idle": "idle_at"}
_FIRST_WINS = {"needs", *_MARKED.values()}
_BUILDERS: dict[str, Callable[[Frame], Frame | None]] = {
    **dict.fromkeys(("<length", "<rolling", "<in_weeks", "<a_week"), summed_length),
    "<decimals": decimals,
    "<when": lambda frame: None if "timed" in frame and "hour" in frame else frame,
    "<when_range": checked_range,
    "<money_range": lambda frame: frame if "currency" in frame["first"] | frame["last"] else None,
}
_SPECIAL = frozenset({*_MARKED, *_BUILDERS})
_WORD: Frame = {}
_Child = tuple[int, int, Frame]


class _Here(NamedTuple):
    chart: list[Place]
    start: int
    expected: Keys  # what the token before may go on with


class Parser:
    """`wanted` are the keys that the caller reads. Any other is built only where a neighbour could use it."""

    def __init__(self, trie: RuleTrie, wanted: Iterable[str], decimal_marks: str, elides: bool) -> None:
        self._first, self._glued_first = trie.root.following, trie.root.guards[GLUED, True].following
        self._trie, self._decimal_marks, self._elides = trie, decimal_marks, elides
        self._wanted, self._uses = {*wanted, *trie.signs, *NUMBER_KEYS, *SEEN_BY_NUMBERS}, Memo(self._uses_of)
        for key in NUMBER_KEYS:  # what `spelled_numbers` may do
            trie.neighbours.add("<nth" if key == "<rank" else "<n", [key])
            trie.neighbours.join("<joiner", key)
            for later in (*NUMBER_KEYS, "<joiner"):
                trie.neighbours.join(key, later)
        trie.neighbours.add("<nth", ["<n", "<rank"])

    def sides(self, word: str) -> Sides:
        return self._sides(word, self._digits(word))

    def parse(self, tokens: Sequence[Token]) -> list[Place]:
        """What begins at each token. The last place is empty."""
        chart: list[Place] = [{} for _ in range(len(tokens) + 1)]
        digits = [self._digits(word) for word, _ in tokens]
        for start in reversed(range(len(tokens))):
            checkpoint()
            word, glued = tokens[start]
            here = _Here(
                chart, start, self._sides(tokens[start - 1][0], digits[start - 1]).after if start else frozenset()
            )
            if glued:
                chart[start][GLUED] = []
            for key, frame in [(word, _WORD), *digits[start]]:
                self._add(here, key, start + 1, frame)
            if not NUMBER_KEYS.isdisjoint(chart[start]):
                for key, end, frame in spelled_numbers(chart, start, self._elides):
                    self._add(here, key, end, frame)
        return chart

    def _digits(self, word: str) -> list[tuple[str, Frame]]:
        return list(digit_readings(word, self._decimal_marks)) if word[-1:].isdigit() else []

    def _sides(self, word: str, digits: list[tuple[str, Frame]]) -> Sides:
        return self._trie.neighbours.sides((word if word in self._trie.words else "", *[key for key, _ in digits]))

    def _uses_of(self, symbol: str) -> tuple[Keys, Keys] | None:
        filled, second = self._trie.neighbours.uses(symbol)
        return (filled, second) if filled.isdisjoint(self._wanted) else None

    def _add(self, here: _Here, key: str, end: int, frame: Frame) -> None:
        chart, start, _ = here
        found = chart[start].setdefault(key, [])
        if (end, frame) not in found and end - start <= MAX_PHRASE:
            found.append((end, frame))
            if node := self._first.get(key):
                self._extend(here, node, ((start, end, frame),))
            if (node := self._glued_first.get(key)) and GLUED in chart[start]:
                self._extend(here, node, ((start, end, frame),))

    def _extend(self, here: _Here, node: Node, children: tuple[_Child, ...]) -> None:
        end = children[-1][1]
        ahead = here.chart[end]
        for rule in node.rules:
            uses = self._uses[rule.symbol]
            if uses and uses[0].isdisjoint(here.expected) and uses[1].isdisjoint(ahead):
                continue
            # Most rules only rename a phrase, and frames are never changed once built.
            frame = children[0][2] if rule.renames and rule.symbol not in _SPECIAL else _built(rule, children)
            if frame is not None:
                self._add(here, rule.symbol, end, frame)
        for (key, wanted), following in node.guards.items() if node.guards else ():
            if (key in ahead) == wanted:
                self._extend(here, following, children)
        for key in filter(ahead.__contains__, node.following) if ahead and node.following else ():
            for later, frame in ahead[key]:
                self._extend(here, node.following[key], (*children, (end, later, frame)))


def _built(rule: Rule, children: tuple[_Child, ...]) -> Frame | None:
    """The features of a rule and of its children together, or None if two of them disagree."""
    frame = dict(rule.features)
    for name, (start, end, child) in zip(rule.names, children, strict=True):
        if name in ("first", "last"):
            child = {name: child | {"at": (start, end)}}
        elif name:
            value = child.get("n", child)
            if (limits := _LIMITS.get(name)) and not (type(value) is int and limits[0] <= value <= limits[1]):
                return None
            if name == "fives" and value % 5:  # `5 to 8` is a time, but `6 to 8` is a range
                return None
            flags = {} if _FLAGS.isdisjoint(child) else {flag: child[flag] for flag in _FLAGS.intersection(child)}
            child = {_STORED_AS.get(name, name): value, **flags}
        if not frame:
            frame.update(child)
            continue
        for feature, value in child.items():
            if frame.setdefault(feature, value) != value and feature not in _FIRST_WINS:
                return None
    if "sure" in frame:
        for feature in ("sure", "needs", "loose", "bare"):
            frame.pop(feature, None)
    if rule.symbol in _MARKED:
        frame[_MARKED[rule.symbol]] = (children[0][0], children[-1][1])
    return _BUILDERS.get(rule.symbol, calculated)(frame)
