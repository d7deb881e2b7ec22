"""A language's grammar, and the whole phrases that it finds in a text."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from hf_slu.assistant.grammar.moments import has_clock, is_day, is_month
from hf_slu.assistant.grammar.neighbours import Sides
from hf_slu.assistant.grammar.numerals import Place
from hf_slu.assistant.grammar.phrase_chart import Parser
from hf_slu.assistant.grammar.rule_trie import Frame, RuleTrie
from hf_slu.assistant.grammar.word_pieces import UNKNOWN, Speller, Stretch, Token, chunks
from hf_slu.assistant.languages.cldr_words import calendar_words, currency_names, number_words, scale_words
from hf_slu.assistant.languages.language_conventions import conventions_of
from hf_slu.assistant.languages.language_files import language_data
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.stopping import checkpoint

TYPES = ("number", "ordinal", "money", "date", "time", "datetime", "duration", "period")
NONE = "none"  # the label of an idiom whose words are no value
_TABLES = ("numbers", "money", "lengths", "clocks", "dates", "ranges", "context")
# The symbols that are phrases, and the family of types that each serves.
_FAMILIES = {"<quantity": "number", "<number_range": "number", "<ordinal": "ordinal", "<length": "duration"}
_FAMILIES |= {"<money": "money", "<money_range": "money", "<when": "when", "<when_range": "when", "<idiom": NONE}
_CONTEXT = ("<unsafe", "<moving", "<harmless", *(f"<harmless_{name}" for name in TYPES))
_NO_KEYS = frozenset[str]()


class Phrase(NamedTuple):
    """Its places, and those in its frame, count the tokens of a run."""

    start: int
    end: int
    family: str
    frame: Frame
    stands: bool  # False for the `7` that is a time only because a slot says so

    @property
    def doubt(self) -> int:
        return 2 if "needs" in self.frame else int("loose" in self.frame)

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """`from 10 to 6` has two ends, `7 January 2018` has no time, and `segunda a sexta` has no ordinals."""
        ends = self.ends.values()
        return len(ends) == 1, "needs" in self.frame, sum(end.get("needs") == "on_the" for end in ends)

    @property
    def ends(self) -> dict[str, Frame]:
        return {name: self.frame[name] for name in ("first", "last") if name in self.frame}


class Candidate(NamedTuple):
    start: int
    end: int
    label: str
    whole: tuple[int, int]  # the phrase that it is a part of
    is_sure: bool


class Parse:
    """One run of known words. Its candidates count characters, and all else tokens."""

    def __init__(self, tokens: Sequence[Token], offsets: Sequence[Stretch], chart: list[Place]) -> None:
        self._tokens, self.offsets = tokens, offsets
        self.phrases = [
            Phrase(start, end, _FAMILIES[key], frame, self._stands(chart, start, frame))
            for start, place in enumerate(chart)
            for key in filter(place.__contains__, _FAMILIES)
            for end, frame in place[key]
            if self._is_apart(chart, start, end)
        ]
        self.context = [
            (start, end, key[1:])
            for start, place in enumerate(chart)
            for key in filter(place.__contains__, _CONTEXT)
            for end, _ in place[key]
        ]
        self.candidates = tuple(
            sorted(
                {
                    Candidate(*self.stretch(at), label, self.stretch(phrase[:2]), not phrase.doubt)
                    for phrase in maximal([phrase for phrase in self.phrases if phrase.stands])
                    for at, label in _labelled(phrase)
                }
            )
        )

    def __sizeof__(self) -> int:
        """Roughly, for the cache."""
        return 500 + 300 * (len(self._tokens) + len(self.context) + len(self.candidates)) + 1000 * len(self.phrases)

    def stretch(self, tokens: Stretch) -> Stretch:
        return self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1]

    def _stands(self, chart: list[Place], start: int, frame: Frame) -> bool:
        if "unless" in frame and self._has_sign(chart, start, frame["unless"]):
            return False
        return "needs" not in frame or self._has_sign(chart, start, frame["needs"])

    @staticmethod
    def _has_sign(chart: list[Place], start: int, symbol: str) -> bool:
        sign = f"<{symbol}"
        return any(end == start for place in chart[max(0, start - 5) : start] for end, _ in place.get(sign, ()))

    def _is_apart(self, chart: list[Place], start: int, end: int) -> bool:
        """No piece of a word or of an id, such as `PL-1042` or `7b`."""
        if not (self._tokens[start][1] or (end < len(self._tokens) and self._tokens[end][1])):
            return True

        def touching(place: int, step: int) -> list[str]:
            """The next two tokens in a direction, as far as there is no space."""
            found: list[str] = []
            while len(found) < 2 and 0 < place < len(self._tokens) and self._tokens[place][1]:
                found.append(self._tokens[place - (step < 0)][0])
                place += step
            return [*found, "", ""]

        before, after = touching(start, -1), touching(end, 1)
        if _is_word(before[0]) or (_is_word(after[0]) and "<measure" not in chart[end]):
            return False
        if self._tokens[start][0][-1:].isdigit() and before[0] in ("-", "/", "_", ":") and _is_word(before[1]):
            return before[0] == ":" and not before[1][-1].isdigit()
        return not (self._tokens[end - 1][0][-1:].isdigit() and after[0] in ("-", "/", ":") and after[1][:1].isdigit())


def _is_word(token: str) -> bool:
    return token == UNKNOWN or token[-1:].isalnum()


def maximal(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Those that lie in no longer phrase of their family, nor in an equal one that asks for less."""
    kept, reached = [], dict[str, int]()
    for (_, back, family), equals in groupby(sorted(phrases, key=_extent), _extent):
        if -back > reached.get(family, 0):
            reached[family], rivals = -back, list(equals)
            best = min(one.rank for one in rivals) if len(rivals) > 1 else None
            kept += [one for one in rivals if best is None or one.rank == best]
    return kept


def _extent(phrase: Phrase) -> tuple[int, int, str]:
    return phrase.start, -phrase.end, phrase.family


def _labelled(phrase: Phrase) -> Iterator[tuple[tuple[int, int], str]]:
    whole = phrase[:2]
    for frame in phrase.ends.values() or [phrase.frame]:
        at = frame.get("at", whole)
        if phrase.family != "when":
            yield frame.get("idle_at", at), phrase.family
        elif "extent" not in frame and "rolling" not in frame:
            names_day = (is_day(frame) or is_month(frame)) and "timed" not in frame
            if names_day:
                yield frame.get("date_at") or frame.get("month_at", at), "date"
            if has_clock(frame):
                yield frame.get("clock_at", at), "time"
            if (names_day or has_clock(frame)) and "bounded" not in frame:
                yield at, "datetime"
    if phrase.family == "when" and (phrase.ends or "rolling" in phrase.frame or not has_clock(phrase.frame)):
        yield whole, "period"


class Grammar:
    def __init__(self, code: str, all_currencies: bool) -> None:
        own, root, self.conventions = language_data(code), language_data("root"), conventions_of(code)
        self.has_rules = any(name in own for name in _TABLES)
        spelling = own.get("spelling", {})
        self.speller = Speller(spelling.get("respellings", {}), spelling.get("compounds", False))
        trie = RuleTrie(lru_cache(None)(self.speller.words))
        tables = [data[name] for data in (root, own) for name in _TABLES if name in data]
        if not self.has_rules:
            tables += [root["others"], scale_words(self.conventions)]
        elif spelling.get("cldr", True):
            tables += [number_words(self.conventions), calendar_words(self.conventions)]
        for table in tables:
            trie.add_table(table)
        self.speller.learn(trie.words)
        marks = "".join(dict.fromkeys(spelling.get("decimal_mark", "") + self.conventions.decimal_mark))
        self._parser = Parser(
            trie, (*_FAMILIES, *_CONTEXT, "<measure", "<any_currency"), marks, spelling.get("elides", False)
        )
        for name, head in currency_names(self.conventions, all_currencies).items():
            # A name that the files have keeps its meaning.
            tokens = [token for token, _ in self.speller.tokens(name)]
            if not any(end == len(tokens) for end, _ in self._parser.parse(tokens)[0].get("<any_currency", ())):
                trie.add_table({head: name})
        self.speller.learn(trie.words)
        self._sides = Memo(self._sides_of, 2_000_000)
        self.parses = Memo(self._parse)
        # Kept apart from the parses, which are far larger and needed only under a slot.
        self.candidates = Memo(lambda run: self.parses[run].candidates, 2_000_000)

    def runs(self, text: str) -> list[Stretch]:
        """The stretches that no phrase leaves. Words that the rules lack are in none."""
        runs, sides, expected = list[Stretch](), self._sides, _NO_KEYS
        for match in chunks(text):
            if not (found := sides[match[0]]):
                expected = _NO_KEYS
                continue
            runs.append(match.span() if expected.isdisjoint(found.begun) else (runs.pop()[0], match.end()))
            expected = found.after
        return runs

    def _sides_of(self, chunk: str) -> Sides | None:
        checkpoint()
        if self.speller.is_foreign(chunk):
            return None
        words = [word for (word, _), _ in self.speller.tokens(chunk)]
        return Sides(self._parser.sides(words[0]).begun, self._parser.sides(words[-1]).after)

    def _parse(self, run: str) -> Parse:
        tokens, offsets = zip(*self.speller.tokens(run), strict=True)
        return Parse(tokens, offsets, self._parser.parse(tokens))


@lru_cache(maxsize=32)
def grammar_of(code: str, all_currencies: bool = False) -> Grammar:
    """With `all_currencies` it has every name that CLDR knows, which takes Babel and some time."""
    return Grammar(code, all_currencies)
