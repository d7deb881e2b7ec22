"""Rewriting a recogniser's text in the forms that a model knows: `12 oz` as `twelve ounce`, or the other way round."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import NamedTuple

import regex

from hf_slu.assistant.tagging.respelled_text import Characters, Edit
from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.lexicon import Lexicon, runs_together
from hf_slu.assistant.values.patterns import find_pattern
from hf_slu.assistant.values.phrases import in_turns
from hf_slu.assistant.values.replies import small_words
from hf_slu.assistant.values.schema import ANY_LABEL, Schema
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor
from hf_slu.assistant.values.sounds import likeness, sound
from hf_slu.assistant.values.spoken_forms import TOKEN, SpokenForms
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.stopping import checkpoint

_LONGEST_RUN = 12  # tokens: enough for a code that is spelt out
_MOST_COMPARED = 1000  # of a closed list's texts; a longer list is searched through an index
_LONGEST_CODE_LETTERS = 2  # that a recogniser writes as one word, as in `pl one oh four`
_BEST_GUESS = 0.9  # the probability of a guess that sounds the same: even then, the speaker may have meant the other
_LEADING_SYMBOL = regex.compile(r"(\p{Sc})\s?(\d+(?:[.,]\d+)*)")
_LETTER_BY_DIGIT = regex.compile(r"(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})")


class SoundAlike(NamedTuple):
    """A known value that some words may have been misheard for."""

    likeness: float  # from 0 to 1
    label: str
    value: str

    @property
    def probability(self) -> float:
        return _BEST_GUESS * self.likeness


class _Token(NamedTuple):
    start: int
    end: int
    word: str  # lower-cased
    spoken: list[str]  # in words, with one name for each unit


class _Spelling(NamedTuple):
    value: str
    words: list[str]


class _Match(NamedTuple):
    priority: float  # its characters, times its likeness
    edit: Edit


class Respeller:
    """Knows a model's values and words, and finds them in a recogniser's text.

    Args:
        preprocessor: The model's, which has the phrases that it kept of its training text.
        schema: The schema to use in place of the model's own, or None.

    Example:
        >>> Respeller(tagger.preprocessor, None).edits("a 12 oz latte")
        [Edit(start=2, end=7, text='twelve ounce', guess_probability=None)]
    """

    def __init__(self, preprocessor: SchemaPreprocessor, schema: Schema | None) -> None:
        self.schema = schema or preprocessor.schema
        self._words = preprocessor.words
        self._phrases = preprocessor.phrases
        self._forms = SpokenForms(self.schema.languages[0])
        self._small_words = small_words(self.schema.languages)
        self._ordinary_words = set(self._phrases.words)
        self._spoken_values = {(label, text): self._spoken(text) for label, text in self._known_values()}
        self._by_letters = self._spellings()
        self.known_words = self._ordinary_words.union(*self._spoken_values.values())
        self.takes_digits = bool(self._phrases.has_digits or self.schema.typed or self.schema.patterns)
        # The hypotheses of one utterance have most runs of words in common.
        self._in_digits = Memo(self._letters_in_digits)
        self._codes = Memo(self._code)
        self._sound_alikes = Memo(self._sound_alike)

    def edits(self, text: str) -> list[Edit]:
        """In order, and apart. Where two overlap, the longer and likelier value wins, and any value beats a style."""
        tokens = self._tokens(text)
        matches = list(self._value_matches(text, tokens))
        # What a pattern takes as it stands must stay so.
        matches += [_Match(len(text), Edit(start, end, text[start:end])) for start, end in self._pattern_matches(text)]
        matches.sort(key=lambda match: -match.priority)
        chosen: list[Edit] = []
        taken: set[int] = set()
        for edit in chain((match.edit for match in matches), self._restyled(text, tokens)):
            if taken.isdisjoint(characters := range(edit.start, edit.end)):
                taken.update(characters)
                chosen.append(edit)
        return sorted(edit for edit in chosen if edit.text != text[edit.start : edit.end])

    def prompt_values(self) -> Iterator[str]:
        """The labels take turns, with the values that training met most first. Each value brings a new word."""
        labels = {**self._phrases.values, **self.schema.entries}
        seen: set[str] = set()
        for text in in_turns(map(self._values_by_frequency, labels)):
            if not seen.issuperset(words := text.lower().split()):
                seen.update(words)
                yield text

    def is_value(self, label: str, text: str) -> bool:
        """Whether the label has a type, or this text is listed for it or was kept from training."""
        return label in self.schema.typed or (label, text) in self._spoken_values

    def breaks_patterns(self, label: str, text: str) -> bool:
        """Whether the label has patterns, and none takes the whole text."""
        has_patterns = any(name == label for name, _ in self.schema.patterns)
        return has_patterns and not self._is_whole_match(text)

    def snapped(self, label: str, text: str) -> SoundAlike | None:
        """For a slot that is none of its closed list's texts, the listed text that it may have been misheard for."""
        spoken = self._spoken(text)
        listed = list(islice(self.schema.entries.get(label, Entry()).texts(), _MOST_COMPARED + 1))
        if len(listed) > _MOST_COMPARED:
            listed = [near.value for near in self._by_sound.near(sound(spoken)) if near.name == label]
        return self._nearest(spoken, [(label, value) for value in listed], is_closed_slot=True)

    def count_unknown(self, text: str) -> int:
        """How many of the text's words the model knows neither as ordinary words nor from its values."""
        words = (token for token in self._tokens(text) if token.word[0].isalpha())
        return sum(not self.known_words.issuperset(token.spoken) for token in words)

    def _known_values(self) -> Iterator[tuple[str, str]]:
        """Labels with their texts: the listed ones, and those from training unless the list is closed."""
        for label, entry in self.schema.entries.items():
            yield from ((label, text) for text in entry.texts())
        for label, texts in self._phrases.values.items():
            if not self.schema.entries.get(label, Entry()).closed:
                yield from ((label, text) for text in texts)

    def _values_by_frequency(self, label: str) -> Iterator[str]:
        yield from (text for text in self._phrases.values.get(label, ()) if (label, text) in self._spoken_values)
        yield from self.schema.entries.get(label, Entry()).values

    def _spellings(self) -> dict[str, _Spelling]:
        """Each known value, under the letters of the ways to say it. The first value to claim some letters has them."""
        spellings = []
        for (_, text), spoken in self._spoken_values.items():
            spellings.append(_Spelling(text, spoken))
            if any(map(str.isdecimal, text)):
                spellings.append(_Spelling(text, TOKEN.findall(text.lower())))
        for (_, text), spoken in self._spoken_values.items():
            if len(spoken) > 2 and len(spoken[0]) == 1:  # the `a` of `a cup of tea` is easily missed
                spellings.append(_Spelling(text, spoken[1:]))
        return {"".join(spelling.words): spelling for spelling in reversed(spellings)}

    def _tokens(self, text: str) -> list[_Token]:
        checkpoint()
        if text.isascii() and text.isalpha():  # most values of a long list
            return [_Token(0, len(text), text.lower(), [text.lower()])]
        tokens: list[_Token] = []
        for match in TOKEN.finditer(text):
            word = match[0].lower().replace("’", "'")
            spoken = self._forms.spelled(word).split() if word[0].isdecimal() else [word]
            if tokens and self._is_number(tokens[-1].word) and word in self._forms.units:
                spoken = [self._forms.units[word][0]]
            tokens.append(_Token(match.start(), match.end(), word, spoken))
        return tokens

    def _spoken(self, text: str) -> list[str]:
        return [word for token in self._tokens(text) for word in token.spoken]

    def _is_number(self, word: str) -> bool:
        return word[0].isdecimal() or word in self._forms.number_words

    def _value_matches(self, text: str, tokens: list[_Token]) -> Iterator[_Match]:
        for first in range(len(tokens)):
            checkpoint()
            for end in range(first + 1, min(first + _LONGEST_RUN, len(tokens)) + 1):
                if match := self._value_match(text, tokens[first:end]):
                    yield match

    def _value_match(self, text: str, run: Sequence[_Token]) -> _Match | None:
        """The known value that a run of tokens spells, or failing that, sounds like."""
        start, end = run[0].start, run[-1].end
        heard = text[start:end]
        spoken = [word for token in run for word in token.spoken]
        spelling = self._by_letters.get("".join(spoken))
        if spelling and self._is_coincidence(spoken, spelling):
            return None
        value = spelling.value if spelling else self._value_with_digits(heard, run)
        if value is not None:
            # `may` is seldom `May`.
            is_ordinary = value.lower() == heard.lower() and self._ordinary_words.issuperset(spoken)
            return _Match(end - start, Edit(start, end, heard if is_ordinary else value))
        if self.known_words.issuperset(spoken) or not (guess := self._sound_alikes[" ".join(spoken)]):
            return None
        return _Match(guess.likeness * (end - start), Edit(start, end, guess.value, guess.probability))

    def _is_coincidence(self, spoken: list[str], spelling: _Spelling) -> bool:
        """Whether ordinary words only happen to have a value's letters, as `spa in` has those of `Spain`."""
        forms = (spelling.value, " ".join(spelling.words))
        return all(runs_together(" ".join(spoken), form, self._small_words) for form in forms)

    def _value_with_digits(self, heard: str, run: Sequence[_Token]) -> str | None:
        """The known value or the code that the run gives once its numbers are in digits."""
        first_number = next((token.word for token in run if self._is_number(token.word)), None)
        if first_number is None:
            return None
        letters = self._in_digits[heard] if first_number.isalpha() else "".join(TOKEN.findall(heard.lower()))
        if spelling := self._by_letters.get(letters):
            return spelling.value
        return self._codes[" ".join(token.word for token in run)]

    def _letters_in_digits(self, text: str) -> str:
        return "".join(TOKEN.findall(self._forms.in_digits(text)))

    def _sound_alike(self, words: str) -> SoundAlike | None:
        spoken = words.split(" ")
        return self._nearest(spoken, [(near.name, near.value) for near in self._by_sound.near(sound(spoken))])

    def _nearest(
        self, spoken: list[str], values: Iterable[tuple[str, str]], is_closed_slot: bool = False
    ) -> SoundAlike | None:
        """Of these labels and texts, the one that sounds most like the words. None if two sound as much alike.

        Numbers are never changed, and neither are small words that stand alone: `to go` is not `Tobago`.
        """
        if self._small_words.issuperset(spoken):
            return None
        numbers = self._numbers(spoken)
        candidates = [
            SoundAlike(likeness(spoken, self._spoken_values[label, text], is_closed_slot), label, text)
            for label, text in values
            if numbers == self._numbers(self._spoken_values[label, text])
        ]
        best = max(candidates, default=None)
        if best is None or not best.likeness:
            return None
        is_tied = any(other.likeness == best.likeness and other.value != best.value for other in candidates)
        return None if is_tied else best

    def _numbers(self, spoken: list[str]) -> list[str]:
        return list(filter(self._is_number, spoken))

    def _code(self, spoken: str) -> str | None:
        """`a b one oh three` as `AB103` or `AB-103`, if a pattern takes that."""
        if " " not in spoken or not self.schema.patterns:
            return None
        for words in self._forms.dictated(spoken.split(" ")):
            if not all(map(self._may_be_in_a_code, words)):
                continue
            written = "-".join(self._in_digits[part] for part in " ".join(words).split("-")).upper()
            if written.strip("-") != written:
                continue
            plain = written.replace("-", "")
            for code in dict.fromkeys((written, plain, _LETTER_BY_DIGIT.sub("-", plain))):
                if self._is_whole_match(code):
                    return str(code)
        return None

    def _may_be_in_a_code(self, word: str) -> bool:
        """`to` and `is` are words and not letters, where training had them."""
        longest = 1 if word in self._ordinary_words else _LONGEST_CODE_LETTERS
        return self._is_number(word) or len(word) <= longest

    def _is_whole_match(self, text: str) -> bool:
        return (0, len(text)) in self._pattern_matches(text)

    def _pattern_matches(self, text: str) -> Iterator[Characters]:
        sentence = self._words.split(text)
        for label, pattern in self.schema.patterns:
            for first, end in find_pattern(label, pattern, sentence):
                yield sentence.offsets[first][0], sentence.offsets[end - 1][1]

    def _restyled(self, text: str, tokens: list[_Token]) -> Iterator[Edit]:
        """Outside the known values: numbers in the training data's style, and units and case as it has them."""
        if self._phrases.has_digits:
            yield from self._numbers_in_digits(text)
        elif self._spells_numbers:
            yield from self._numbers_in_words(text, tokens)
        for before, token in pairwise(tokens):
            if self._is_number(before.word) and token.word not in self._written_words:
                forms = self._forms.units.get(token.word, ())
                yield from (Edit(token.start, token.end, form) for form in forms if form in self._written_words)
        if text.isupper() or self._words.settings.spelling == "uncased":
            yield from (Edit(token.start, token.end, text[token.start : token.end].lower()) for token in tokens)

    def _numbers_in_digits(self, text: str) -> Iterator[Edit]:
        for match in self._forms.spoken_number.finditer(text):
            if not self._written_words.issuperset(TOKEN.findall(match[0].lower())):
                yield Edit(match.start(), match.end(), self._forms.in_digits(match[0]))

    def _numbers_in_words(self, text: str, tokens: list[_Token]) -> Iterator[Edit]:
        for match in _LEADING_SYMBOL.finditer(text):  # `$5` is said as `five dollars`
            symbol, amount = match.groups()
            if names := self._forms.units.get(symbol):
                name = names[0] if amount == "1" else names[1]
                yield Edit(match.start(), match.end(), f"{self._forms.spelled(amount)} {name}")
        yield from (
            Edit(token.start, token.end, " ".join(token.spoken)) for token in tokens if token.word[0].isdecimal()
        )

    @cached_property
    def _written_words(self) -> set[str]:
        """The words as the training data and the lists write them."""
        return self._ordinary_words.union(*(TOKEN.findall(text.lower()) for _, text in self._spoken_values))

    @cached_property
    def _spells_numbers(self) -> bool:
        """Whether some value begins with a number in words."""
        first_words = (word.lower() for _, text in self._spoken_values for word in text.split()[:1])
        return any(word in self._forms.number_words for word in first_words)

    @cached_property
    def _by_sound(self) -> Lexicon:
        lists: dict[str, dict[str, list[str]]] = {}
        for (label, text), spoken in self._spoken_values.items():
            if spoken and label != ANY_LABEL:
                lists.setdefault(label, {})[text] = [sound(spoken)]
        return Lexicon(lists)
