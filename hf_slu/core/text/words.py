"""The one word splitter: raw text to words, in the manner of the training data."""

import string
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex

from hf_slu.core.text.cuts import Cuts, Offsets

MAX_CHARACTERS = 500_000
MAX_TOKENS = 50_000
SIGNS = "-+−–－."  # a leading decimal point belongs to its number as a sign does
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
_RUN = rf"{LETTER}[{LETTER}\p{{M}}\u00ad\u200c\u200d]*"
_NUMBER_MARK = r"(?<=\d)[.,:](?=\d)"
CLITIC = regex.compile(r"(?<=\w)(?:n['’]t|['’]\w{1,2})$", regex.IGNORECASE)
_PUNCTUATION = regex.compile(r"\p{P}+")
_DECORATION = regex.compile(r"[\p{So}\p{Sk}\p{Cf}\p{Cc}\p{Co}\p{M}\p{Extended_Pictographic}]+")
# After a word, a number or a count such as `3点`, a dash is a hyphen or marks a range.
_SIGN_PLACE = rf"(?<!{LETTER}\p{{M}}*|\d{UNSPACED}{{1,2}}|[\p{{Pe}}\p{{Pd}}.+%°/])"
_RANGE_DASH = r"(?<=\d\p{L}{0,3})\p{Pd}\d"
_NOTHING = "(?!)"  # a pattern that never matches
_MOST_PIECES = 8  # that one whole word may span

# Keyboards, phones and word processors write these in place of `'`, `"`, `-` and plain letters and digits.
_PLAIN_FORMS = {
    **dict.fromkeys(map(ord, "’‘‛ʼʹʻ′´`＇ꞌ"), "'"),
    **dict.fromkeys(map(ord, "“”„‟″＂"), '"'),
    **dict.fromkeys(map(ord, "\u2010\u2011"), "-"),
    **{ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits},  # full-width
}


class Sentence(NamedTuple):
    """A text with its words, and the (start, end) of each."""

    text: str
    words: list[str]
    offsets: Offsets

    @classmethod
    def joined(cls, words: Sequence[str]) -> "Sentence":
        """The sentence of words that came without a text."""
        offsets, start = [], 0
        for word in words:
            offsets.append((start, end := start + len(word)))
            start = end + 1
        return cls(" ".join(words), list(words), offsets)


def check_length(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(f"One text has {size:,} {unit}, over the limit of {limit:,}. Split it into shorter texts.")


def plain_typography(text: str) -> str:
    """`don’t` as `don't`. Every character keeps its place."""
    if text.isascii():  # which is far quicker
        return text.replace("`", "'")
    return text.translate(_PLAIN_FORMS)


def is_decoration(word: str) -> bool:
    """An emoji, a pictograph, or an invisible character such as a direction mark."""
    return not word.isalnum() and _DECORATION.fullmatch(word) is not None


def is_punctuation(word: str) -> bool:
    return not word.isalnum() and _PUNCTUATION.fullmatch(word) is not None


class WordSplitter:
    """Splits at spaces, around punctuation, and between the characters of scripts that use no spaces.

    `joiners` are the marks that stay inside a word (`o'clock`, `lo-fi`). `whole_words` are lower-cased training
    words that these rules would break up (`st.`, `n't`, `今天`); the longest match wins. `signs` join
    the number after them, and `cuts` divide words where slots begin or end inside them.
    """

    def __init__(
        self,
        joiners: str = "'’",
        whole_words: Iterable[str] = (),
        signs: str = "",
        cuts: Cuts | None = None,
        splits_ranges: bool = False,
    ) -> None:
        self.joiners = joiners
        self._cuts = cuts or None
        self.whole_words = frozenset(map(plain_typography, whole_words))
        link = "|".join([_NUMBER_MARK, *map(regex.escape, plain_typography(joiners))])  # between runs of one word
        if splits_ranges:
            link = rf"(?!{_RANGE_DASH})(?:{link})"
        dashes = "|".join(map(regex.escape, signs.replace(".", ""))) or _NOTHING
        point = r"\.(?=\d)" if "." in signs else _NOTHING
        sign = rf"(?:(?:{dashes})(?:{point}|(?=\p{{Sc}}?\d))|(?<![^(\[]){point})"
        self._sign = regex.compile(rf"{sign}|(?:{dashes})(?=\p{{Sc}}$)", regex.V1)
        word = rf"{_RUN}(?:(?:{link}){_RUN})*|(?![\s\x1c-\x1f])\X"
        self._piece = regex.compile(rf"(?:{_SIGN_PLACE}{sign})?(?:{word})" if signs else word, regex.V1)

    def __call__(self, text: str) -> Offsets:
        """The (start, end) of each word. Every character but white space is in one of them."""
        offsets: Offsets = []
        end = 0
        for chunk in text.split():
            start = text.find(chunk, end)
            end = start + len(chunk)
            if chunk.isascii() and chunk.isalnum():
                offsets.append((start, end))
            else:
                offsets += [(start + first, start + last) for first, last in self._split_chunk(plain_typography(chunk))]
        return offsets if self._cuts is None else self._cuts.applied(text, offsets)

    def sentence(self, text: str) -> Sentence:
        words = text.split(" ")
        if self._cuts is None and text.isascii() and all(map(str.isalnum, words)):
            return Sentence.joined(words)
        offsets = self(text)
        return Sentence(text, [text[start:end] for start, end in offsets], offsets)

    def unsigned(self, word: str) -> str:
        """What a model is shown of a word, so that `-18` is tagged as `18` is."""
        sign = None if word[:1].isalnum() or self._is_whole(word) else self._sign.match(word)
        return word if sign is None else word[sign.end() :]

    def _split_chunk(self, chunk: str) -> Offsets:
        pieces = [match.span() for match in self._piece.finditer(chunk)]
        offsets = []
        first = 0
        while first < len(pieces):
            start = pieces[first][0]
            last = min(first + _MOST_PIECES, len(pieces)) - 1
            while last > first and not self._is_whole(chunk[start : pieces[last][1]]):
                last -= 1
            end = pieces[last][1]
            clitic = None if self._is_whole(chunk[start:end]) else CLITIC.search(chunk[start:end])
            if clitic and self._is_whole(clitic[0]):
                offsets.append((start, start + clitic.start()))
                start += clitic.start()
            offsets.append((start, end))
            first = last + 1
        return offsets

    def _is_whole(self, word: str) -> bool:
        return plain_typography(word.lower()) in self.whole_words
