"""Text as the grammar sees it: tokens in one spelling."""

import re
import unicodedata
from collections.abc import Container, Iterator, Mapping

import regex

from hf_slu.core.text.memo import Memo
from hf_slu.core.text.words import UNSPACED

UNKNOWN = "unknown word"  # no token has a space
Stretch = tuple[int, int]
Token = tuple[str, bool]  # its spelling, and whether it touches the one before

_CHUNK, _ASCII_CHUNK = regex.compile(rf"[^\s?!{UNSPACED}]+|[^\s?!]", regex.V1), re.compile(r"[^\s?!]+", re.ASCII)
_TOKEN = regex.compile(
    rf"(?<![\w.])\.\d+|\d+(?:[.,:'’．：٫٬]\d+)*|[[\p{{L}}\p{{M}}\xad]--{UNSPACED}]+|[^\s\p{{Cf}}]", regex.V1
)
_MARKS = (
    dict.fromkeys("−–—‐‑", "-") | dict.fromkeys("’‘`´", "'") | dict.fromkeys("٫。", ".") | dict.fromkeys("~～", "∼")
)
_PLAIN = str.maketrans(_MARKS | {"⁄": "/", "٬": ",", "\xad": ""} | dict.fromkeys(map(chr, range(0x300, 0x370)), ""))
_LONGEST_WORD = 100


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
    plain = unicodedata.normalize("NFKD", token.translate(_PLAIN)).casefold().translate(_PLAIN)
    return "".join(str(unicodedata.decimal(one, one)) for one in plain)


class Speller:
    """`respellings` unite the ways to write a word (`fuenf`, `fünf`). With `compounds`, known words may be joined."""

    def __init__(self, respellings: Mapping[str, str], compounds: bool) -> None:
        self._known: Container[str] = ()
        self._respellings, self._compounds = respellings, compounds
        self._chunks = Memo(self._chunk_tokens, 1_000_000)

    def words(self, text: str) -> list[str]:
        return [self._spelt(token) for token in _TOKEN.findall(text)]

    def tokens(self, text: str) -> list[tuple[Token, Stretch]]:
        """The pieces of a compound all have the whole word's offsets."""
        return [
            (token, (at + start, at + end))
            for chunk in chunks(text)
            for at in [chunk.start()]
            for token, start, end in self._chunks[chunk[0]]
        ]

    def learn(self, known: Container[str]) -> None:
        self._known = known
        self._chunks.clear()

    def is_foreign(self, chunk: str) -> bool:
        """Whether it has unknown words, and nothing else but the marks that go with words."""
        if (word := chunk.rstrip(".,")).isascii() and word.isalpha():  # most are, and need no tokens
            return self._parts(self._spelt(word)) == [UNKNOWN]
        words = {word for (word, _), _, _ in self._chunks[chunk]}
        return words.issubset((UNKNOWN, *".,'")) and (UNKNOWN in words or not words)

    def _chunk_tokens(self, chunk: str) -> tuple[tuple[Token, int, int], ...]:
        words = ((word, match) for match in _TOKEN.finditer(chunk) for word in self._parts(self._spelt(match[0])))
        return tuple(((word, place > 0), match.start(), match.end()) for place, (word, match) in enumerate(words))

    def _spelt(self, token: str) -> str:
        word = _folded(token)
        for written, meant in self._respellings.items():
            word = word.replace(written, meant)
        return word

    def _parts(self, word: str) -> list[str]:
        if len(word) > _LONGEST_WORD:
            return [UNKNOWN]
        if word in self._known or not word[-1:].isalpha():
            return [word]
        fewest: dict[int, list[str]] = {0: []}  # for each place, the fewest known words that lead to it
        for start in range(len(word) if self._compounds else 0):
            for end in range(start + 2, len(word) + 1) if start in fewest else ():
                if word[start:end] in self._known and (end not in fewest or len(fewest[end]) > len(fewest[start])):
                    fewest[end] = [*fewest[start], word[start:end]]
        return fewest.get(len(word), [UNKNOWN])
