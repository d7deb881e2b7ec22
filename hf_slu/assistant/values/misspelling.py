"""Whether a text is a slip of the keyboard for a listed one. A wrong correction costs more than a missed one."""

import regex

from hf_slu.core.text.words import UNSPACED

_SHORTEST_FOR_ONE = 5  # letters in all, for one slip
_SHORTEST_FOR_TWO = 10
_SHORTEST_WORD = 4  # in `Air Max` and `size M`, another letter makes another thing
_LONGEST_CODE = 6  # a word in capitals is a code up to this length
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
# Digits, scripts without spaces, and Roman numerals.
_NEVER_A_SLIP = regex.compile(rf"\p{{N}}|{UNSPACED}|^[ivx]+$", regex.IGNORECASE)


def slips_allowed(length: int) -> int:
    if length >= _SHORTEST_FOR_TWO:
        return 2
    return 1 if length >= _SHORTEST_FOR_ONE else 0


def within(first: str, second: str, slips: int) -> bool:
    """Whether so many letters added, dropped, changed or swapped turn one into the other (Damerau-Levenshtein)."""
    if first == second:
        return True
    if not slips or abs(len(first) - len(second)) > slips:
        return False
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    if not first or not second:
        return True
    # What is left of both after a letter is changed, dropped, added or swapped.
    rests = [(first[1:], second[1:]), (first[1:], second), (first, second[1:])]
    if first[:2] == second[:2][::-1]:
        rests.append((first[2:], second[2:]))
    return any(within(*pair, slips - 1) for pair in rests)


def differs_in_ordinary_words(text: str, listed: str) -> bool:
    """Whether the two differ only in words that can be misspelt: no short word, number or id."""
    written_words = {word.casefold() for word in _WORD.findall(text)}
    listed_words = _WORD.findall(listed)
    changed = [word for word in listed_words if word.casefold() not in written_words]
    added = written_words.difference(map(str.casefold, listed_words))
    if not changed or not all(map(_is_long_enough, changed)):
        return False
    return not any(map(_NEVER_A_SLIP.search, [*changed, *added]))


def _is_long_enough(word: str) -> bool:
    return len(word) > _LONGEST_CODE if word.isupper() else len(word) >= _SHORTEST_WORD
