"""The whole phrases in the chart of one run of words, and the candidate spans that they give."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from hf_slu.assistant.grammar.moment_frames import has_clock, is_day_or_month
from hf_slu.assistant.grammar.numerals import Cell
from hf_slu.assistant.grammar.rule_trie import Frame
from hf_slu.assistant.grammar.word_pieces import UNKNOWN, Interval, Token
from hf_slu.core.text.labels import Span

TYPES = ("number", "ordinal", "money", "date", "time", "datetime", "duration", "period")
WHEN = ("date", "time", "datetime", "period")  # the types of the family `when`, which one phrase may all serve
NONE = "none"  # the label of an idiom whose words are no value
# The symbols that are phrases, and the family of types that each serves.
FAMILIES = {
    "<quantity": "number",
    "<number_range": "number",
    "<ordinal": "ordinal",
    "<length": "duration",
    "<money": "money",
    "<money_range": "money",
    "<when": "when",
    "<when_range": "when",
    "<idiom": NONE,
}
# The symbols that bear on the value of a phrase beside them.
CONTEXT_KEYS = ("<unsafe", "<moving", "<harmless", *(f"<harmless_{name}" for name in TYPES))
_LONGEST_SIGN = 5  # tokens, as in `a eso de las`


def family_of(label: str) -> str:
    return "when" if label in WHEN else label


class Phrase(NamedTuple):
    """Its positions, and those in its frame, count the tokens of a run."""

    start: int
    end: int
    family: str
    frame: Frame
    is_candidate: bool  # False for the `7` that is a time only if a slot says so

    @property
    def tokens(self) -> Interval:
        return self.start, self.end

    @property
    def ends(self) -> dict[str, Frame]:
        """The `first` and the `last` end of a range, as far as it has them."""
        return {name: self.frame[name] for name in ("first", "last") if name in self.frame}

    @property
    def uncertainty(self) -> int:
        """0 if it can be nothing else, 1 if it is `loose`, and 2 if it `needs` a sign or a slot."""
        if "needs" in self.frame:
            return 2
        return 1 if "loose" in self.frame else 0

    @property
    def cost(self) -> tuple[bool, bool, int]:
        """Of phrases over the same tokens, those of least cost are meant.

        So `from 10 to 6` has two ends, `7 January 2018` has no time, and `segunda a sexta` has no ordinals.
        """
        ends = self.ends.values()
        bare_ordinals = sum(end.get("needs") == "on_the" for end in ends)
        return len(ends) == 1, "needs" in self.frame, bare_ordinals


class Candidate(NamedTuple):
    """Where a slot of a type could be. Its positions count characters."""

    start: int
    end: int
    label: str
    whole: Interval  # the phrase that it is a part of
    is_sure: bool


class Parse:
    """What the grammar finds in one run of known words. Its candidates count characters, and all else tokens."""

    def __init__(self, tokens: Sequence[Token], offsets: Sequence[Interval], chart: list[Cell]) -> None:
        self.offsets = offsets
        self.phrases = [
            Phrase(start, end, FAMILIES[key], frame, _is_candidate(chart, start, frame))
            for start, cell in enumerate(chart)
            for key in filter(cell.__contains__, FAMILIES)
            for end, frame in cell[key]
            if _stands_apart(tokens, chart, start, end)
        ]
        self.context = [
            Span(start, end, key.removeprefix("<"))
            for start, cell in enumerate(chart)
            for key in filter(cell.__contains__, CONTEXT_KEYS)
            for end, _ in cell[key]
        ]
        candidates = {
            Candidate(*self.characters(part), label, self.characters(phrase.tokens), phrase.uncertainty == 0)
            for phrase in maximal([phrase for phrase in self.phrases if phrase.is_candidate])
            for part, label in _labelled_parts(phrase)
        }
        self.candidates = tuple(sorted(candidates))

    def __sizeof__(self) -> int:
        """Roughly, for the cache."""
        return 500 + 300 * (len(self.offsets) + len(self.context) + len(self.candidates)) + 1000 * len(self.phrases)

    @cached_property
    def has_verb_of_moving(self) -> bool:
        return any(span.label == "moving" for span in self.context)

    def characters(self, tokens: Interval) -> Interval:
        start, end = tokens
        return self.offsets[start][0], self.offsets[end - 1][1]


def maximal(phrases: Sequence[Phrase]) -> list[Phrase]:
    """The phrases that lie in no longer one of their family, nor in an equally long one that costs less."""
    kept = []
    furthest_end: dict[str, int] = {}  # by family
    for (_, negated_end, family), group in groupby(sorted(phrases, key=_longest_first), _longest_first):
        if -negated_end <= furthest_end.get(family, 0):
            continue
        furthest_end[family] = -negated_end
        rivals = list(group)
        if len(rivals) > 1:
            least = min(phrase.cost for phrase in rivals)
            rivals = [phrase for phrase in rivals if phrase.cost == least]
        kept += rivals
    return kept


def _longest_first(phrase: Phrase) -> tuple[int, int, str]:
    return phrase.start, -phrase.end, phrase.family


def _is_candidate(chart: list[Cell], start: int, frame: Frame) -> bool:
    if "unless" in frame and _comes_before(chart, start, frame["unless"]):
        return False
    return "needs" not in frame or _comes_before(chart, start, frame["needs"])


def _comes_before(chart: list[Cell], start: int, symbol: str) -> bool:
    key = f"<{symbol}"
    cells = chart[max(0, start - _LONGEST_SIGN) : start]
    return any(end == start for cell in cells for end, _ in cell.get(key, ()))


def _stands_apart(tokens: Sequence[Token], chart: list[Cell], start: int, end: int) -> bool:
    """Whether these tokens are no piece of a word or of an id, such as `PL-1042` or `7b`."""
    if not (_is_glued(tokens, start) or _is_glued(tokens, end)):
        return True
    # The two tokens on each side, as far as no space comes between.
    before = tokens[start - 1][0] if _is_glued(tokens, start) else ""
    further_before = tokens[start - 2][0] if before and _is_glued(tokens, start - 1) else ""
    after = tokens[end][0] if _is_glued(tokens, end) else ""
    further_after = tokens[end + 1][0] if after and _is_glued(tokens, end + 1) else ""

    if _is_word(before) or (_is_word(after) and "<measure" not in chart[end]):
        return False
    if _is_digits(tokens[start]) and before in ("-", "/", "_", ":") and _is_word(further_before):
        return before == ":" and not further_before[-1].isdigit()  # `total:5`
    return not (_is_digits(tokens[end - 1]) and after in ("-", "/", ":") and further_after[:1].isdigit())


def _is_glued(tokens: Sequence[Token], position: int) -> bool:
    """Whether there is a token here, and it touches the one before it."""
    return 0 < position < len(tokens) and tokens[position][1]


def _is_digits(token: Token) -> bool:
    return token[0][-1:].isdigit()


def _is_word(spelling: str) -> bool:
    return spelling == UNKNOWN or spelling[-1:].isalnum()


def _labelled_parts(phrase: Phrase) -> Iterator[tuple[Interval, str]]:
    """The tokens that a slot of each type would cover: `friday at 3` has a date, a time and a datetime."""
    for frame in phrase.ends.values() or [phrase.frame]:
        tokens: Interval = frame.get("at", phrase.tokens)
        if phrase.family != "when":
            yield frame.get("idle_at", tokens), phrase.family
        elif "extent" not in frame and "rolling" not in frame:
            is_date = is_day_or_month(frame) and "timed" not in frame
            if is_date:
                yield frame.get("date_at") or frame.get("month_at", tokens), "date"
            if has_clock(frame):
                yield frame.get("clock_at", tokens), "time"
            if (is_date or has_clock(frame)) and "bounded" not in frame:
                yield tokens, "datetime"
    if phrase.family == "when" and (phrase.ends or "rolling" in phrase.frame or not has_clock(phrase.frame)):
        yield phrase.tokens, "period"
