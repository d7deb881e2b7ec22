"""Whether a text is a slip of the keyboard for a listed one. A wrong correction costs more than a missed one."""

import regex

from hf_slu.core.text.words import UNSPACED

_SHORTEST = 5  # letters in all, for one slip
_SHORTEST_FOR_TWO = 10
_SHORTEST_WORD = 4  # in `Air Max` and `size M`, another letter makes another thing
_LONGEST_CODE = 6  # a word in capitals is a code up to this length
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
_NEVER_A_SLIP = regex.compile(rf"\p{{N}}|{UNSPACED}|^[ivx]+$", regex.IGNORECASE)


def slips_allowed(length: int) -> int:
    return (length >= _SHORTEST) + (length >= _SHORTEST_FOR_TWO)


def within(first: str, second: str, slips: int) -> bool:
    """Whether so many letters added, dropped, changed or swapped turn one into the other."""
    if first == second or not slips or abs(len(first) - len(second)) > slips:
        return first == second
    same = next((at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]), None)
    if same is None:
        return True
    a, b = first[same:], second[same:]
    rests = [(a[1:], b[1:]), (a[1:], b), (a, b[1:])] + ([(a[2:], b[2:])] if a[:2] == b[1::-1] else [])
    return any(within(*pair, slips - 1) for pair in rests)


def differs_in_ordinary_words(text: str, listed: str) -> bool:
    """Whether the two differ only in words that can be misspelt: no short word, number or id."""
    written = {word.casefold() for word in _WORD.findall(text)}
    changed = [word for word in _WORD.findall(listed) if word.casefold() not in written]
    added = written.difference(map(str.casefold, _WORD.findall(listed)))
    return (
        bool(changed)
        and all(len(word) > _LONGEST_CODE if word.isupper() else len(word) >= _SHORTEST_WORD for word in changed)
        and not any(map(_NEVER_A_SLIP.search, [*changed, *added]))
    )
