"""The one word splitter: raw text to words, in the manner of the training data."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_RUN = rf"{_LETTER}[{_LETTER}\p{{M}}\u00ad\u200c\u200d]*"
_JOINER = regex.compile(rf"(?<={_LETTER})[\p{{P}}\p{{S}}](?={_LETTER})", regex.V1)
_NUMBER_MARK = r"(?<=\d)[.,:](?=\d)"
_CLITIC = regex.compile(r"(?<=\w)(?:n['’]t|['’]\w{1,2})$", regex.IGNORECASE)
_PUNCTUATION = regex.compile(r"\p{P}+")
_MOST_PIECES = 8
# Between letters these more often lack a space than hold a word together.
_NEVER_JOIN = set('.,;:!?()[]"')

Offsets = list[tuple[int, int]]


def is_punctuation(word: str) -> bool:
    return not word.isalnum() and _PUNCTUATION.fullmatch(word) is not None


class WordSplitter:
    """Splits at spaces, around punctuation, and between the characters of scripts that use no spaces.

    `joiners` are the marks that stay inside a word (`o'clock`, `lo-fi`). `whole_words` are lower-cased training
    words that these rules would break up (`st.`, `n't`, `今天`); the longest match wins.
    """

    def __init__(self, joiners: str = "'’", whole_words: Iterable[str] = ()) -> None:
        self.joiners = joiners
        self.whole_words = frozenset(whole_words)
        link = "|".join([_NUMBER_MARK, *map(regex.escape, joiners)])
        self._piece = regex.compile(rf"{_RUN}(?:(?:{link}){_RUN})*|(?![\s\x1c-\x1f])\X", regex.V1)

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[str]]) -> "WordSplitter":
        """The splitter that comes closest to splitting text as these sentences were split."""
        counts = Counter(word.lower() for words in sentences for word in words)
        joiners = {mark for word in counts for mark in _JOINER.findall(word)} - _NEVER_JOIN
        if joiners & set("'’"):
            joiners |= set("'’")
        plain = cls("".join(sorted(joiners)))
        pairs = Counter((a + b).lower() for words in sentences for a, b in pairwise(words) if is_punctuation(b))
        whole_words = [
            word
            for word, count in counts.items()
            # A rare `no.` must not take the stop from every `no` that ends a sentence.
            if count >= pairs[word] and len(word.split()) == 1 and (len(plain(word)) > 1 or _CLITIC.search(f"a{word}"))
        ]
        return cls(plain.joiners, whole_words)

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
                offsets += [(start + first, start + last) for first, last in self._split_chunk(chunk)]
        return offsets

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
            clitic = None if self._is_whole(chunk[start:end]) else _CLITIC.search(chunk[start:end])
            if clitic and self._is_whole(clitic[0]):
                offsets.append((start, start + clitic.start()))
                start += clitic.start()
            offsets.append((start, end))
            first = last + 1
        return offsets

    def _is_whole(self, word: str) -> bool:
        return word.lower().replace("’", "'") in self.whole_words or word.lower() in self.whole_words


def joined_offsets(words: Sequence[str]) -> Offsets:
    """Where each word stands in `" ".join(words)`."""
    offsets, start = [], 0
    for word in words:
        offsets.append((start, start + len(word)))
        start += len(word) + 1
    return offsets
