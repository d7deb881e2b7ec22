"""One language's grammar, put together from the shared rules, the language's file and CLDR's words."""

from functools import lru_cache

from hf_slu.assistant.grammar.neighbours import Keys, Sides
from hf_slu.assistant.grammar.phrase_chart import Parser
from hf_slu.assistant.grammar.rule_trie import RuleTrie
from hf_slu.assistant.grammar.whole_phrases import CONTEXT_KEYS, FAMILIES, Parse
from hf_slu.assistant.grammar.word_pieces import GrammarTokenizer, Interval, chunks
from hf_slu.assistant.languages.cldr_words import calendar_words, currency_names, number_words, scale_words
from hf_slu.assistant.languages.language_conventions import conventions_of
from hf_slu.assistant.languages.language_files import language_data
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.stopping import checkpoint

_RULE_TABLES = ("numbers", "money", "lengths", "clocks", "dates", "ranges", "context")
_WANTED_KEYS = (*FAMILIES, *CONTEXT_KEYS, "<measure", "<any_currency")
_CACHE_BYTES = 2_000_000
_NO_KEYS: Keys = frozenset()


class Grammar:
    """Cuts a text into runs of known words, and parses each. `grammar_of` keeps one for each language.

    Attributes:
        has_rules: Whether the language has a file. If not, it has only digits and CLDR's words.
        parses: The Parse of a run's text, cached.
        candidates: The candidates of a run's text. They are cached apart from the parses, which are far larger and
            needed only under a slot.
    """

    def __init__(self, code: str, all_currencies: bool) -> None:
        language = language_data(code)
        spelling = language.get("spelling", {})
        self.conventions = conventions_of(code)
        self.has_rules = any(name in language for name in _RULE_TABLES)
        self._tokenizer = GrammarTokenizer(spelling.get("respellings", {}), spelling.get("compounds", False))

        root = language_data("root")
        tables = [file[name] for file in (root, language) for name in _RULE_TABLES if name in file]
        if not self.has_rules:
            tables += [root["others"], scale_words(self.conventions)]
        elif spelling.get("cldr", True):
            tables += [number_words(self.conventions), calendar_words(self.conventions)]
        trie = RuleTrie(lru_cache(None)(self._tokenizer.words))
        for table in tables:
            trie.add_table(table)
        self._tokenizer.set_vocabulary(trie.words)

        decimal_marks = "".join(dict.fromkeys(spelling.get("decimal_mark", "") + self.conventions.decimal_mark))
        self._parser = Parser(trie, _WANTED_KEYS, decimal_marks, spelling.get("elides", False))
        for name, head in currency_names(self.conventions, all_currencies).items():
            if not self._is_currency(name):  # a name that the files have keeps its meaning
                trie.add_table({head: name})
        self._tokenizer.set_vocabulary(trie.words)

        self._sides = Memo(self._sides_of_chunk, _CACHE_BYTES)
        self.parses = Memo(self._parse)
        self.candidates = Memo(lambda run: self.parses[run].candidates, _CACHE_BYTES)

    def runs(self, text: str) -> list[Interval]:
        """The parts of a text that can be parsed apart, since no phrase leaves one. Unknown words are in none."""
        runs: list[Interval] = []
        expected = _NO_KEYS
        for chunk in chunks(text):
            sides = self._sides[chunk[0]]
            if sides is None:
                expected = _NO_KEYS
                continue
            if expected.isdisjoint(sides.starts):
                runs.append(chunk.span())
            else:
                runs[-1] = (runs[-1][0], chunk.end())
            expected = sides.followers
        return runs

    def _is_currency(self, name: str) -> bool:
        tokens = [token for token, _ in self._tokenizer.tokens(name)]
        first_cell = self._parser.parse(tokens)[0]
        return any(end == len(tokens) for end, _ in first_cell.get("<any_currency", ()))

    def _sides_of_chunk(self, chunk: str) -> Sides | None:
        checkpoint()
        if self._tokenizer.is_unknown(chunk):
            return None
        words = [word for (word, _), _ in self._tokenizer.tokens(chunk)]
        return Sides(self._parser.sides(words[0]).starts, self._parser.sides(words[-1]).followers)

    def _parse(self, run: str) -> Parse:
        tokens, offsets = zip(*self._tokenizer.tokens(run), strict=True)
        return Parse(tokens, offsets, self._parser.parse(tokens))


@lru_cache(maxsize=32)
def grammar_of(code: str, all_currencies: bool = False) -> Grammar:
    """A language's grammar. With `all_currencies` it has every name that CLDR knows, which takes Babel and time."""
    return Grammar(code, all_currencies)
