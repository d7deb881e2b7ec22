"""A bottom-up chart parser. It goes from right to left, so all that could follow a phrase is already in the chart."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hf_slu.assistant.grammar.moment_frames import checked_range
from hf_slu.assistant.grammar.neighbours import Keys, Sides, Uses
from hf_slu.assistant.grammar.numerals import (
    MAX_PHRASE,
    NUMBER_KEYS,
    SEEN_BY_NUMBERS,
    Cell,
    Reading,
    decimal_part,
    digit_readings,
    spelled_numbers,
    with_arithmetic_done,
)
from hf_slu.assistant.grammar.rule_trie import GLUED, Frame, Node, Rule, RuleTrie
from hf_slu.assistant.grammar.time_lengths import summed_length
from hf_slu.assistant.grammar.word_pieces import Token
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.stopping import checkpoint

# A rule fails unless these features are whole numbers within their limits.
_LIMITS = {
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 59),
    "fives": (5, 25),
    "day": (1, 31),
    "week": (1, 53),
    "month": (1, 12),
    "quarter": (1, 4),
    "year": (1000, 9999),
    "recent_year": (1800, 2099),
    "short_year": (0, 99),
    "century": (19, 20),
    "former": (1, 99),
    "latter": (1, 31),
    "place": (-1, 53),
    "cents": (0, 99),
    "over_nine": (10, 99),
    "lead": (1, 999),
    "thousands": (1, 10**15),
}
_STORED_AS = {"recent_year": "year", "over_nine": "n", "lead": "n", "fives": "minute"}  # these only narrow the limits
_INHERITED_FLAGS = frozenset({"needs", "unless", "loose", "vague"})  # even from a child that gives only its number
_CLEARED_BY_SURE = ("sure", "needs", "loose", "bare")
# These symbols note their tokens in a feature, for the candidates that are parts of a phrase.
_POSITION_FEATURES = {
    **dict.fromkeys(("<dated", "<near_day", "<named_weekday", "<todays_part"), "date_at"),
    "<month_scope": "month_at",
    "<clock": "clock_at",
    "<idle": "idle_at",
}
_MAY_DISAGREE = {"needs", *_POSITION_FEATURES.values()}  # the first child's value wins
_WORD_FRAME: Frame = {}
_Child = tuple[int, int, Frame]  # a start, an end and the features


def _with_one_clock(frame: Frame) -> Frame | None:
    """`in 2 hours at 5` is no phrase."""
    return None if "timed" in frame and "hour" in frame else frame


def _with_a_currency(frame: Frame) -> Frame | None:
    return frame if "currency" in frame["first"] or "currency" in frame["last"] else None


# The last step in building a frame, which may reject it. For every other symbol it is the arithmetic.
_FINISHERS: dict[str, Callable[[Frame], Frame | None]] = {
    **dict.fromkeys(("<length", "<rolling", "<in_weeks", "<a_week"), summed_length),
    "<decimals": decimal_part,
    "<when": _with_one_clock,
    "<when_range": checked_range,
    "<money_range": _with_a_currency,
}
_ALWAYS_BUILT = frozenset({*_POSITION_FEATURES, *_FINISHERS})


class _Position(NamedTuple):
    """The token whose cell is being filled."""

    chart: list[Cell]
    start: int
    expected: Keys  # what may follow the token before it


class Parser:
    """Finds every phrase that the rules allow in a run of tokens.

    Args:
        trie: The rules.
        wanted: The keys that the caller reads. Any other is built only where a neighbour could use it.
        decimal_marks: Those of the language, with the likelier first.
        elides: Whether a last scale may be left out, as in Chinese.
    """

    def __init__(self, trie: RuleTrie, wanted: Iterable[str], decimal_marks: str, elides: bool) -> None:
        self._trie = trie
        self._decimal_marks = decimal_marks
        self._elides = elides
        self._first_nodes = trie.root.following
        self._first_nodes_if_glued = trie.root.guards[GLUED, True].following
        self._wanted = {*wanted, *trie.signs, *NUMBER_KEYS, *SEEN_BY_NUMBERS}
        self._uses = Memo(self._uses_unless_wanted)
        self._declare_spelled_numbers()

    def sides(self, word: str) -> Sides:
        return self._sides(word, self._digit_readings(word))

    def parse(self, tokens: Sequence[Token]) -> list[Cell]:
        """The chart: a cell for each token with all that begins there, and an empty one at the end."""
        chart: list[Cell] = [{} for _ in range(len(tokens) + 1)]
        digits = [self._digit_readings(word) for word, _ in tokens]
        for start in reversed(range(len(tokens))):
            checkpoint()
            word, is_glued = tokens[start]
            expected = self._sides(tokens[start - 1][0], digits[start - 1]).followers if start else frozenset()
            position = _Position(chart, start, expected)
            if is_glued:
                chart[start][GLUED] = []
            for key, frame in [(word, _WORD_FRAME), *digits[start]]:
                self._add(position, key, start + 1, frame)
            if not NUMBER_KEYS.isdisjoint(chart[start]):
                for key, end, frame in spelled_numbers(chart, start, self._elides):
                    self._add(position, key, end, frame)
        return chart

    def _declare_spelled_numbers(self) -> None:
        """They are built by code and not by rules, so the pruning must be told what they consist of."""
        neighbours = self._trie.neighbours
        for key in NUMBER_KEYS:
            neighbours.add_rule("<nth" if key == "<rank" else "<n", [key])
            neighbours.add_pair("<joiner", key)
            for next_key in (*NUMBER_KEYS, "<joiner"):
                neighbours.add_pair(key, next_key)
        neighbours.add_rule("<nth", ["<n", "<rank"])
        neighbours.add_rule("<whole_numeral", ["<numeral"])

    def _digit_readings(self, word: str) -> list[Reading]:
        return list(digit_readings(word, self._decimal_marks)) if word[-1:].isdigit() else []

    def _sides(self, word: str, digits: list[Reading]) -> Sides:
        known_word = word if word in self._trie.words else ""
        return self._trie.neighbours.sides((known_word, *[key for key, _ in digits]))

    def _uses_unless_wanted(self, symbol: str) -> Uses | None:
        uses = self._trie.neighbours.uses(symbol)
        return uses if uses.counts_as.isdisjoint(self._wanted) else None

    def _add(self, position: _Position, key: str, end: int, frame: Frame) -> None:
        """Puts a phrase in the chart, and tries every rule that begins with it."""
        chart, start, _ = position
        found = chart[start].setdefault(key, [])
        if end - start > MAX_PHRASE or (end, frame) in found:
            return
        found.append((end, frame))
        if node := self._first_nodes.get(key):
            self._extend(position, node, ((start, end, frame),))
        if (node := self._first_nodes_if_glued.get(key)) and GLUED in chart[start]:
            self._extend(position, node, ((start, end, frame),))

    def _extend(self, position: _Position, node: Node, children: tuple[_Child, ...]) -> None:
        """Completes the rules that end at a node of the trie, and follows those that go on."""
        end = children[-1][1]
        ahead = position.chart[end]
        for rule in node.rules:
            uses = self._uses[rule.symbol]
            if uses and uses.counts_as.isdisjoint(position.expected) and uses.continuations.isdisjoint(ahead):
                continue  # no neighbour could use it
            # Most rules only rename a phrase. They can share its frame, which is never changed once it is built.
            shares_frame = rule.only_renames and rule.symbol not in _ALWAYS_BUILT
            frame = children[0][2] if shares_frame else _built_frame(rule, children)
            if frame is not None:
                self._add(position, rule.symbol, end, frame)
        if node.guards:
            for (key, must_come), guarded in node.guards.items():
                if (key in ahead) == must_come:
                    self._extend(position, guarded, children)
        if ahead and node.following:
            for key in filter(ahead.__contains__, node.following):
                for next_end, frame in ahead[key]:
                    self._extend(position, node.following[key], (*children, (end, next_end, frame)))


def _built_frame(rule: Rule, children: tuple[_Child, ...]) -> Frame | None:
    """The features of a rule and of its children, unified. None if two of them disagree."""
    frame = dict(rule.features)
    for name, (start, end, child) in zip(rule.child_features, children, strict=True):
        features = _as_feature(name, start, end, child) if name else child
        if features is None:
            return None
        if not frame:
            frame.update(features)
            continue
        for feature, value in features.items():
            if frame.setdefault(feature, value) != value and feature not in _MAY_DISAGREE:
                return None
    if "sure" in frame:
        for feature in _CLEARED_BY_SURE:
            frame.pop(feature, None)
    if rule.symbol in _POSITION_FEATURES:
        frame[_POSITION_FEATURES[rule.symbol]] = (children[0][0], children[-1][1])
    return _FINISHERS.get(rule.symbol, with_arithmetic_done)(frame)


def _as_feature(name: str, start: int, end: int, child: Frame) -> Frame | None:
    """What a child that is written `<symbol:name>` gives its rule. None if its value does not suit that feature."""
    if name in ("first", "last"):  # the ends of a range
        return {name: child | {"at": (start, end)}}
    value = child.get("n", child)
    if (limits := _LIMITS.get(name)) and not (type(value) is int and limits[0] <= value <= limits[1]):
        return None
    if name == "fives" and value % 5:  # `5 to 8` is a time, but `6 to 8` is a range
        return None
    features = {_STORED_AS.get(name, name): value}
    if not _INHERITED_FLAGS.isdisjoint(child):
        features.update({flag: child[flag] for flag in _INHERITED_FLAGS.intersection(child)})
    return features
