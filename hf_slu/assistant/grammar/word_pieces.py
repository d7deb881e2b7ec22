"""Text as the grammar sees it: tokens in one normal spelling, with compounds split into known words."""

import re
import unicodedata
from collections.abc import Container, Iterator, Mapping

import regex

from hf_slu.core.text.memo import Memo
from hf_slu.core.text.words import UNSPACED

UNKNOWN = "unknown word"  # stands for any word that the rules lack; no real token has a space
Interval = tuple[int, int]  # a start, and an end that is excluded
Token = tuple[str, bool]  # its spelling, and whether it touches the token before it

_CHUNK = regex.compile(rf"[^\s?!{UNSPACED}]+|[^\s?!]", regex.V1)
_ASCII_CHUNK = re.compile(r"[^\s?!]+", re.ASCII)  # the same for ASCII text, and quicker
_TOKEN = regex.compile(
    r"(?<![\w.])\.\d+"  # .5
    r"|\d+(?:[.,:'’．：٫٬]\d+)*"  # 1,200.5 or 6:30
    rf"|[[\p{{L}}\p{{M}}\xad]--{UNSPACED}]+"  # a word
    r"|[^\s\p{Cf}]",  # any other visible character
    regex.V1,
)
_COMBINING_ACCENTS = "".join(map(chr, range(0x300, 0x370)))
_PLAIN_CHARACTERS = str.maketrans(
    {
        **dict.fromkeys("−–—‐‑", "-"),
        **dict.fromkeys("’‘`´", "'"),
        **dict.fromkeys("٫。", "."),
        **dict.fromkeys("~～", "∼"),  # since `~` is a part of the rules' notation
        **dict.fromkeys(_COMBINING_ACCENTS + "\xad", ""),
        "⁄": "/",
        "٬": ",",
    }
)
_LONGEST_WORD = 100  # characters; splitting a compound takes quadratic time
_SHORTEST_PIECE = 2  # of a compound; single letters would make up any word
_CACHE_BYTES = 1_000_000


def chunks(text: str) -> Iterator[re.Match[str]]:
    """What stands between spaces, and each character of a script that has none."""
    found: Iterator[re.Match[str]] = (_ASCII_CHUNK if text.isascii() else _CHUNK).finditer(text)
    return found


def _folded(token: str) -> str:
    """In lower case, with ASCII digits and no accents. `²` and `½` stay, since they are no digits."""
    if token.isascii():
        return token.lower().replace("`", "'").replace("~", "∼")
    if unicodedata.category(token[0]) == "No":
        return token
    decomposed = unicodedata.normalize("NFKD", token.translate(_PLAIN_CHARACTERS))
    plain = decomposed.casefold().translate(_PLAIN_CHARACTERS)
    return "".join(str(unicodedata.decimal(character, character)) for character in plain)


class GrammarTokenizer:
    """Splits text into the tokens of one language's grammar.

    Args:
        respellings: Replacements that unite the ways to write a word, such as `fuenf` and `fünf`.
        splits_compounds: Whether a word may consist of several known words, as `einundzwanzig` does.
    """

    def __init__(self, respellings: Mapping[str, str], splits_compounds: bool) -> None:
        self._respellings = respellings
        self._splits_compounds = splits_compounds
        self._vocabulary: Container[str] = ()
        self._tokens_of_chunk = Memo(self._tokenize_chunk, _CACHE_BYTES)

    def set_vocabulary(self, words: Container[str]) -> None:
        self._vocabulary = words
        self._tokens_of_chunk.clear()

    def words(self, text: str) -> list[str]:
        """The words of a rule's text, which need not be in the vocabulary yet."""
        return [self._normalised(token) for token in _TOKEN.findall(text)]

    def tokens(self, text: str) -> list[tuple[Token, Interval]]:
        """Each token with its offsets. The pieces of a compound all have those of the whole word."""
        tokens = []
        for chunk in chunks(text):
            offset = chunk.start()
            for token, start, end in self._tokens_of_chunk[chunk[0]]:
                tokens.append((token, (offset + start, offset + end)))
        return tokens

    def is_unknown(self, chunk: str) -> bool:
        """Whether a chunk has unknown words, and nothing else but the marks that go with words."""
        word = chunk.rstrip(".,")
        if word.isascii() and word.isalpha():  # most chunks are, and need no tokens
            return self._pieces(self._normalised(word)) == [UNKNOWN]
        words = {word for (word, _), _, _ in self._tokens_of_chunk[chunk]}
        return words.issubset((UNKNOWN, *".,'")) and (UNKNOWN in words or not words)

    def _tokenize_chunk(self, chunk: str) -> tuple[tuple[Token, int, int], ...]:
        tokens: list[tuple[Token, int, int]] = []
        for match in _TOKEN.finditer(chunk):
            for piece in self._pieces(self._normalised(match[0])):
                is_glued = bool(tokens)
                tokens.append(((piece, is_glued), match.start(), match.end()))
        return tuple(tokens)

    def _normalised(self, token: str) -> str:
        word = _folded(token)
        for written, meant in self._respellings.items():
            word = word.replace(written, meant)
        return word

    def _pieces(self, word: str) -> list[str]:
        if len(word) > _LONGEST_WORD:
            return [UNKNOWN]
        if word in self._vocabulary or not word[-1:].isalpha():
            return [word]
        return self._split_compound(word) if self._splits_compounds else [UNKNOWN]

    def _split_compound(self, word: str) -> list[str]:
        fewest: dict[int, list[str]] = {0: []}  # for each position, the fewest known words that lead to it
        for start in range(len(word)):
            if start not in fewest:
                continue
            for end in range(start + _SHORTEST_PIECE, len(word) + 1):
                piece = word[start:end]
                if piece in self._vocabulary and (end not in fewest or len(fewest[end]) > len(fewest[start])):
                    fewest[end] = [*fewest[start], piece]
        return fewest.get(len(word), [UNKNOWN])
