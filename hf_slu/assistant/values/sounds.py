"""Whether a recogniser could have written one phrase on hearing another. A wrong guess costs more than a missed one."""

from collections.abc import Sequence

from hf_slu.assistant.languages.typed_libraries import library

_CONFUSED = str.maketrans("X0BJMAEIOU", "KTPKNAAAAA")  # Metaphone's sounds that noise and accents blur
_SHORTEST = 4  # letters, for a phrase that has no word right
_ALONE, _BESIDE_RIGHT_WORDS, _IN_A_CLOSED_SLOT = 0.75, 0.65, 0.57


def sound(words: Sequence[str]) -> str:
    """Metaphone (Philips 1990), which is made for English. Other scripts stand for themselves."""
    letters = "".join(words)
    code: str = library("jellyfish").metaphone(letters) if letters.isascii() else letters
    return code.translate(_CONFUSED) or letters


def likeness(heard: Sequence[str], listed: Sequence[str], is_closed_slot: bool = False) -> float:
    """From 0, for phrases that are not to be confused, to 1. Only the words that differ are compared."""
    size = len(heard)
    while heard and listed and heard[0] == listed[0]:
        heard, listed = heard[1:], listed[1:]
    while heard and listed and heard[-1] == listed[-1]:
        heard, listed = heard[:-1], listed[:-1]
    if not heard or not listed:
        return 0.0
    by_sound, by_letters = _similarity(sound(heard), sound(listed)), _similarity("".join(heard), "".join(listed))
    mean = (by_sound + by_letters) / 2
    if is_closed_slot:  # the words are known to be some value of this list
        return mean * (mean >= _IN_A_CLOSED_SLOT)
    if len(heard) < size:
        return mean * (mean >= _BESIDE_RIGHT_WORDS)
    return mean * (mean >= _ALONE and by_sound > 0.8 and len("".join(listed)) >= _SHORTEST)


def _similarity(first: str, second: str) -> float:
    slips: int = library("jellyfish").damerau_levenshtein_distance(first, second)
    return 1 - slips / max(len(first), len(second))
