"""Whether a recogniser could have written one phrase on hearing another. A wrong guess costs more than a missed one."""

from collections.abc import Sequence

from hf_slu.assistant.languages.typed_libraries import library

_CONFUSED = str.maketrans("X0BJMAEIOU", "KTPKNAAAAA")  # Metaphone's sounds that noise and accents blur
_SHORTEST = 4  # letters, for a phrase that has no word right
# The least similarity at which two phrases are confused. The more else speaks for the phrase, the less is needed.
_LEAST_ALONE = 0.75
_LEAST_BY_SOUND_ALONE = 0.8
_LEAST_BESIDE_RIGHT_WORDS = 0.65
_LEAST_IN_A_CLOSED_SLOT = 0.57


def sound(words: Sequence[str]) -> str:
    """Metaphone (Philips 1990), which is made for English. Other scripts stand for themselves."""
    letters = "".join(words)
    code: str = library("jellyfish").metaphone(letters) if letters.isascii() else letters
    return code.translate(_CONFUSED) or letters


def likeness(heard: Sequence[str], listed: Sequence[str], is_closed_slot: bool = False) -> float:
    """From 0, for phrases that are not to be confused, to 1. Only the words that differ are compared."""
    words_heard = len(heard)
    while heard and listed and heard[0] == listed[0]:
        heard, listed = heard[1:], listed[1:]
    while heard and listed and heard[-1] == listed[-1]:
        heard, listed = heard[:-1], listed[:-1]
    if not heard or not listed:
        return 0.0
    by_sound = _similarity(sound(heard), sound(listed))
    by_letters = _similarity("".join(heard), "".join(listed))
    mean = (by_sound + by_letters) / 2
    if is_closed_slot:  # the words are known to be some value of this list
        is_alike = mean >= _LEAST_IN_A_CLOSED_SLOT
    elif len(heard) < words_heard:
        is_alike = mean >= _LEAST_BESIDE_RIGHT_WORDS
    else:
        is_alike = mean >= _LEAST_ALONE and by_sound > _LEAST_BY_SOUND_ALONE and len("".join(listed)) >= _SHORTEST
    return mean if is_alike else 0.0


def _similarity(first: str, second: str) -> float:
    slips: int = library("jellyfish").damerau_levenshtein_distance(first, second)
    return 1 - slips / max(len(first), len(second))
