"""A chart parser: every symbol that the rules find in a run of tokens, from right to left."""

from collections.abc import Callable, Sequence

from hf_slu.grammar.moments import checked_range
from hf_slu.grammar.numerals import NUMBER_KEYS, Place, calculated, decimals, digit_readings, spelled_numbers
from hf_slu.grammar.rule_trie import GLUED, Frame, Node, Rule
from hf_slu.grammar.time_lengths import summed_length
from hf_slu.grammar.word_pieces import Token
from hf_slu.text.stopping import checkpoint

MAX_PHRASE = 40  # tokens; this makes the cost linear
# A rule fails unless these features are whole numbers within their limits.
_LIMITS = {"hour": (0, 24), "minute": (0, 59), "second": (0, 59), "day": (1, 31), "month": (1, 12), "week": (1, 53)}
_LIMITS |= {"year": (1000, 9999), "recent_year": (1800, 2099), "short_year": (0, 99), "century": (19, 20)}
_LIMITS |= {"former": (1, 99), "latter": (1, 31), "quarter": (1, 4), "place": (-1, 53), "cents": (0, 99)}
_LIMITS |= {"over_nine": (10, 99), "thousands": (1, 10**15), "lead": (1, 999), "fives": (5, 25)}
_STORED_AS = {"recent_year": "year", "over_nine": "n", "lead": "n", "fives": "minute"}
_FLAGS = frozenset({"needs", "loose", "vague"})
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


class Parser:
    def __init__(self, root: Node, decimal_marks: str, elides: bool) -> None:
        self._first, self._glued_first = root.following, root.guards[GLUED, True].following
        self._decimal_marks, self._elides = decimal_marks, elides

    def parse(self, tokens: Sequence[Token]) -> list[Place]:
        """What begins at each token. The last place is empty."""
        chart: list[Place] = [{} for _ in range(len(tokens) + 1)]
        for start in reversed(range(len(tokens))):
            checkpoint()
            word, glued = tokens[start]
            if glued:
                chart[start][GLUED] = []
            self._add(chart, word, start, start + 1, _WORD)
            for key, frame in digit_readings(word, self._decimal_marks) if word[-1:].isdigit() else ():
                self._add(chart, key, start, start + 1, frame)
            if not NUMBER_KEYS.isdisjoint(chart[start]):
                for key, end, frame in spelled_numbers(chart, start, self._elides):
                    self._add(chart, key, start, end, frame)
        return chart

    def _add(self, chart: list[Place], key: str, start: int, end: int, frame: Frame) -> None:
        found = chart[start].setdefault(key, [])
        if (end, frame) not in found and end - start <= MAX_PHRASE:
            found.append((end, frame))
            if node := self._first.get(key):
                self._extend(chart, node, ((start, end, frame),))
            if (node := self._glued_first.get(key)) and GLUED in chart[start]:
                self._extend(chart, node, ((start, end, frame),))

    def _extend(self, chart: list[Place], node: Node, children: tuple[_Child, ...]) -> None:
        start, end = children[0][0], children[-1][1]
        for rule in node.rules:
            # Most rules only rename a phrase, and frames are never changed once built.
            frame = children[0][2] if rule.renames and rule.symbol not in _SPECIAL else _built(rule, children)
            if frame is not None:
                self._add(chart, rule.symbol, start, end, frame)
        ahead = chart[end]
        for (key, wanted), following in node.guards.items() if node.guards else ():
            if (key in ahead) == wanted:
                self._extend(chart, following, children)
        for key in filter(ahead.__contains__, node.following) if ahead else ():
            for later, frame in ahead[key]:
                self._extend(chart, node.following[key], (*children, (end, later, frame)))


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
