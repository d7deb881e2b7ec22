"""Text as the grammar sees it: runs of tokens that its rules know, in one spelling."""

import unicodedata
from collections.abc import Container, Iterator, Mapping

import regex

from hf_slu.text.memo import Memo
from hf_slu.text.words import UNSPACED

UNKNOWN = "unknown word"  # no token has a space
Stretch = tuple[int, int]
Token = tuple[str, bool]  # its spelling, and whether it touches the one before

_CHUNK = regex.compile(rf"[^\s{UNSPACED}]+|\S", regex.V1)
_TOKEN = regex.compile(
    rf"(?<![\w.])\.\d+|\d+(?:[.,:'’．：٫٬]\d+)*|[[\p{{L}}\p{{M}}\xad]--{UNSPACED}]+|[^\s\p{{Cf}}]", regex.V1
)
_MARKS = (
    dict.fromkeys("−–—‐‑", "-") | dict.fromkeys("’‘`´", "'") | dict.fromkeys("٫。", ".") | dict.fromkeys("~～", "∼")
)
_PLAIN = str.maketrans(_MARKS | {"⁄": "/", "٬": ",", "\xad": ""} | dict.fromkeys(map(chr, range(0x300, 0x370)), ""))
_LONGEST_WORD = 100


def _folded(token: str) -> str:
    """In lower case, with ASCII digits and no accents. `²` and `½` stay, since they are no digits."""
    if token.isascii():
        return token.lower().translate(_PLAIN)
    if unicodedata.category(token[0]) == "No":
        return token
    plain = unicodedata.normalize("NFKD", token.translate(_PLAIN)).casefold().translate(_PLAIN)
    return "".join(str(unicodedata.decimal(one, one)) for one in plain)


class Speller:
    """`respellings` unite the ways to write a word (`fuenf`, `fünf`). With `compounds`, known words may be joined."""

    def __init__(self, respellings: Mapping[str, str], compounds: bool) -> None:
        self.known: Container[str] = ()
        self._respellings, self._compounds = respellings, compounds
        self._is_known = Memo(lambda chunk: any(word != UNKNOWN for (word, _), _ in self.tokens(chunk)))

    def words(self, text: str) -> list[str]:
        return [self._spelt(token) for token in _TOKEN.findall(text)]

    def runs(self, text: str) -> Iterator[Stretch]:
        """No phrase crosses a word that the rules lack, so such words are passed over."""
        start = end = 0
        for match in _CHUNK.finditer(text):
            if self._is_known[match[0]]:
                start, end = start if end else match.start(), match.end()
            elif end:
                yield start, end
                end = 0
        if end:
            yield start, end

    def tokens(self, text: str) -> Iterator[tuple[Token, Stretch]]:
        """The pieces of a compound all have the whole word's offsets."""
        for chunk in _CHUNK.finditer(text):
            glued, at = False, chunk.start()
            for match in _TOKEN.finditer(chunk[0]):
                for word in self._parts(self._spelt(match[0])):
                    yield (word, glued), (at + match.start(), at + match.end())
                    glued = True

    def _spelt(self, token: str) -> str:
        word = _folded(token)
        for written, meant in self._respellings.items():
            word = word.replace(written, meant)
        return word

    def _parts(self, word: str) -> list[str]:
        if len(word) > _LONGEST_WORD:
            return [UNKNOWN]
        if word in self.known or not word[-1:].isalpha():
            return [word]
        fewest: dict[int, list[str]] = {0: []}  # for each place, the fewest known words that lead to it
        for start in range(len(word) if self._compounds else 0):
            for end in range(start + 2, len(word) + 1) if start in fewest else ():
                if word[start:end] in self.known and (end not in fewest or len(fewest[end]) > len(fewest[start])):
                    fewest[end] = [*fewest[start], word[start:end]]
        return fewest.get(len(word), [UNKNOWN])
