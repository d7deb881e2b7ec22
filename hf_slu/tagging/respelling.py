"""Rewriting a recogniser's text in the forms that a model knows: `12 oz` as `twelve ounce`, or the other way round."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import NamedTuple

import regex

from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.text.memo import Memo
from hf_slu.text.phrases import in_turns
from hf_slu.text.stopping import checkpoint
from hf_slu.values.entries import Entry
from hf_slu.values.lexicon import Lexicon, runs_together
from hf_slu.values.patterns import find_pattern
from hf_slu.values.replies import small_words
from hf_slu.values.schema import ANY_LABEL, Schema
from hf_slu.values.sounds import likeness, sound
from hf_slu.values.spoken_forms import TOKEN, SpokenForms

_LONGEST_RUN = 12  # tokens
_MOST_COMPARED = 1000  # of a closed list's texts; a longer list is searched through an index
_LEADING_SYMBOL = regex.compile(r"(\p{Sc})\s?(\d+(?:[.,]\d+)*)")
_LETTER_BY_DIGIT = regex.compile(r"(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})")


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    guessed: str | None = None  # the label of a value that only sounds like the words here


class _Token(NamedTuple):
    start: int
    end: int
    word: str  # lower-cased
    said: list[str]  # in words, with one name for each unit


class _Spelling(NamedTuple):
    value: str
    words: list[str]


class Respeller:
    def __init__(self, preprocessor: Preprocessor, schema: Schema | None) -> None:
        schema = schema or preprocessor.schema
        self._words, self.schema, self._forms = preprocessor.words, schema, SpokenForms(schema.languages[0])
        self._phrases = phrases = preprocessor.words.settings.phrases
        listed = [(name, entry.texts()) for name, entry in schema.entries.items()]
        closed = {name for name, entry in schema.entries.items() if entry.closed}
        trained = [(name, texts) for name, texts in phrases.values.items() if name not in closed]
        self._said = {
            (name, text): [word for token in self._tokens(text) for word in token.said]
            for name, texts in (*listed, *trained)
            for text in texts
        }
        self._by_letters: dict[str, _Spelling] = {}
        for (_, text), said in self._said.items():
            for words in (said, *([TOKEN.findall(text.lower())] if regex.search(r"\d", text) else [])):
                self._by_letters.setdefault("".join(words), _Spelling(text, words))
        for (_, text), said in self._said.items():
            if len(said) > 2 and len(said[0]) == 1:  # the `a` of `a cup of tea` is easily missed
                self._by_letters.setdefault("".join(said[1:]), _Spelling(text, said[1:]))
        self._ordinary, self._small_words = set(phrases.words), small_words(schema.languages)
        self.known_words = self._ordinary.union(*self._said.values())
        self.takes_digits = bool(phrases.has_digits or schema.typed or schema.patterns)
        # The hypotheses of one utterance have most runs of words in common.
        self._written, self._codes, self._guesses = Memo(self._in_digits), Memo(self._code), Memo(self._guess)

    def edits(self, text: str) -> list[Edit]:
        """In order, and apart. Longer values go first, and of those, the surer."""
        tokens, found = self._tokens(text), []
        for first in range(len(tokens)):
            checkpoint()
            for last in range(first + 1, min(first + _LONGEST_RUN, len(tokens)) + 1):
                run = tokens[first:last]
                if match := self._value_of(text, run):
                    found.append((match[0] * (match[1].end - match[1].start), match[1]))
        found += [(len(text), Edit(start, end, text[start:end])) for start, end in self._pattern_matches(text)]
        chosen, taken = list[Edit](), bytearray(len(text))
        for edit in chain((edit for _, edit in sorted(found, key=lambda one: -one[0])), self._restyled(text, tokens)):
            if not any(taken[edit.start : edit.end]):
                taken[edit.start : edit.end] = b"\1" * (edit.end - edit.start)
                chosen.append(edit)
        return sorted(edit for edit in chosen if edit.text != text[edit.start : edit.end])

    def telling_values(self) -> Iterator[str]:
        """The labels take turns, with the values that training met most first. Each value brings a new word."""
        entries, seen = self.schema.entries, set[str]()
        groups = (
            chain((text for text in self._phrases.values.get(name, ()) if (name, text) in self._said), listed)
            for name in {**self._phrases.values, **entries}
            for listed in [entries[name].values if name in entries else ()]
        )
        for text in in_turns(groups):
            if not seen.issuperset(words := text.lower().split()):
                seen.update(words)
                yield text

    def is_value(self, label: str, text: str) -> bool:
        return label in self.schema.typed or (label, text) in self._said

    def breaks_patterns(self, label: str, text: str) -> bool:
        """Whether the label has patterns, and none takes the whole text."""
        has_one = any(name == label for name, _ in self.schema.patterns)
        return has_one and (0, len(text)) not in self._pattern_matches(text)

    def snapped(self, label: str, text: str) -> str | None:
        """For a slot that is none of its closed list's texts, the one that it may have been misheard for."""
        entry, said = (
            self.schema.entries.get(label, Entry()),
            [word for token in self._tokens(text) for word in token.said],
        )
        texts = list(islice(entry.texts(), _MOST_COMPARED + 1))
        if len(texts) > _MOST_COMPARED:
            texts = [one.value for one in self._by_sound.near(sound(said)) if one.name == label]
        best, _, value = self._nearest(said, [(label, one) for one in texts], is_closed_slot=True)
        return value if best else None

    def count_unknown(self, text: str) -> int:
        return sum(not self.known_words.issuperset(one.said) for one in self._tokens(text) if one.word[0].isalpha())

    def _tokens(self, text: str) -> list[_Token]:
        checkpoint()
        tokens: list[_Token] = []
        if text.isascii() and text.isalpha():
            return [_Token(0, len(text), text.lower(), [text.lower()])]
        for match in TOKEN.finditer(text):
            word = match[0].lower().replace("’", "'")
            said = self._forms.spelled(word).split() if word[0].isdecimal() else [word]
            if tokens and self._is_number(tokens[-1].word) and word in self._forms.units:
                said = [self._forms.units[word][0]]
            tokens.append(_Token(match.start(), match.end(), word, said))
        return tokens

    def _is_number(self, word: str) -> bool:
        return word[0].isdecimal() or word in self._forms.number_words

    def _value_of(self, text: str, run: Sequence[_Token]) -> tuple[float, Edit] | None:
        start, end, said = run[0].start, run[-1].end, [word for token in run for word in token.said]
        spelling, heard = self._by_letters.get("".join(said)), text[start:end]
        if spelling and all(
            runs_together(" ".join(said), listed, self._small_words)
            for listed in (spelling.value, " ".join(spelling.words))
        ):
            return None
        value = spelling.value if spelling else None
        if value is None and (numbers := [token for token in run if self._is_number(token.word)]):
            written = self._written[heard] if numbers[0].word.isalpha() else "".join(TOKEN.findall(heard.lower()))
            spelling = self._by_letters.get(written)
            value = spelling.value if spelling else self._codes[" ".join(token.word for token in run)]
        if value is not None:
            is_plain = value.lower() == heard.lower() and self._ordinary.issuperset(said)  # `may` is seldom `May`
            return 1.0, Edit(start, end, heard if is_plain else value)
        if self.known_words.issuperset(said):
            return None
        best, name, value = self._guesses[" ".join(said)]
        return (best, Edit(start, end, value, name)) if best else None

    def _in_digits(self, text: str) -> str:
        return "".join(TOKEN.findall(self._forms.in_digits(text)))

    def _guess(self, spoken: str) -> tuple[float, str, str]:
        said = spoken.split(" ")
        return self._nearest(said, [(one.name, one.value) for one in self._by_sound.near(sound(said))])

    def _nearest(
        self, said: list[str], known: list[tuple[str, str]], is_closed_slot: bool = False
    ) -> tuple[float, str, str]:
        """The likeness, label and text of the one that sounds most like these words.

        Numbers are never changed, and neither are small words that stand alone: `to go` is not `Tobago`.
        """
        numbers = self._numbers(said)
        near = [
            (likeness(said, self._said[one], is_closed_slot), *one)
            for one in known
            if numbers == self._numbers(self._said[one]) and not self._small_words.issuperset(said)
        ]
        best = max(near, default=(0.0, "", ""))
        return best if all(score < best[0] or text == best[2] for score, _, text in near) else (0.0, "", "")

    def _numbers(self, said: list[str]) -> list[str]:
        return list(filter(self._is_number, said))

    def _code(self, spoken: str) -> str | None:
        """`a b one oh three` as `AB103` or `AB-103`, if a pattern takes that."""
        for words in self._forms.dictated(spoken.split(" ")) if " " in spoken and self.schema.patterns else ():
            if all(self._is_number(word) or len(word) <= 2 - (word in self._ordinary) for word in words):
                written = "-".join(self._written[part] for part in " ".join(words).split("-")).upper()
                plain = written.replace("-", "")
                for code in dict.fromkeys((written, plain, _LETTER_BY_DIGIT.sub("-", plain))):
                    if written.strip("-") == written and (0, len(code)) in self._pattern_matches(code):
                        return str(code)
        return None

    def _pattern_matches(self, text: str) -> Iterator[tuple[int, int]]:
        sentence = self._words.split(text)
        for name, pattern in self.schema.patterns:
            for first, end in find_pattern(name, pattern, sentence):
                yield sentence.offsets[first][0], sentence.offsets[end - 1][1]

    def _restyled(self, text: str, tokens: list[_Token]) -> Iterator[Edit]:
        """Outside the known values: numbers in the training data's style, and units and case as it has them."""
        units, has_digits = self._forms.units, self._phrases.has_digits
        if not has_digits and self._spells_numbers:
            for match in _LEADING_SYMBOL.finditer(text):
                if match[1] in units:
                    yield Edit(
                        match.start(),
                        match.end(),
                        f"{self._forms.spelled(match[2])} {units[match[1]][match[2] != '1']}",
                    )
            yield from (Edit(one.start, one.end, " ".join(one.said)) for one in tokens if one.word[0].isdecimal())
        elif has_digits:
            for match in self._forms.spoken_number.finditer(text):
                if not self._written_words.issuperset(TOKEN.findall(match[0].lower())):
                    yield Edit(match.start(), match.end(), self._forms.in_digits(match[0]))
        for before, token in pairwise(tokens):
            if self._is_number(before.word) and token.word not in self._written_words:
                known = (form for form in units.get(token.word, ()) if form in self._written_words)
                yield from (Edit(token.start, token.end, form) for form in known)
        if text.isupper() or self._words.settings.spelling == "uncased":
            yield from (Edit(one.start, one.end, text[one.start : one.end].lower()) for one in tokens)

    @cached_property
    def _written_words(self) -> set[str]:
        return self._ordinary.union(*(TOKEN.findall(text.lower()) for _, text in self._said))

    @cached_property
    def _spells_numbers(self) -> bool:
        """Whether some value begins with a number in words."""
        return any(word.lower() in self._forms.number_words for _, text in self._said for word in text.split()[:1])

    @cached_property
    def _by_sound(self) -> Lexicon:
        lists: dict[str, dict[str, list[str]]] = {}
        for (name, text), said in self._said.items():
            if said and name != ANY_LABEL:
                lists.setdefault(name, {})[text] = [sound(said)]
        return Lexicon(lists)
