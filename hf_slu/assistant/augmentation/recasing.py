"""A training sentence in the case that a phone, a recogniser or a hasty user would give it."""

import random
from collections.abc import Callable
from dataclasses import replace

from hf_slu.core.data.utterance import Utterance


def _unchanged(text: str) -> str:
    return text


def _with_first_letter_flipped(text: str) -> str:
    first = next((index for index, character in enumerate(text) if character.isalnum()), 0)
    return text[:first] + text[first : first + 1].swapcase() + text[first + 1 :]


# How often each change is made. Half of the sentences keep their case, so that capitals remain evidence of a name.
_CHANGES: dict[Callable[[str], str], float] = {
    _unchanged: 0.5,
    _with_first_letter_flipped: 0.3,
    str.lower: 0.15,
    str.upper: 0.05,
}


def recased(utterance: Utterance, dice: random.Random) -> Utterance:
    """Without it, a file whose only capitals are in names teaches that every capital begins a slot."""
    text, _, offsets = utterance.sentence()
    (change,) = dice.choices(list(_CHANGES), weights=list(_CHANGES.values()))
    changed = change(text)
    if changed == text or len(changed) != len(text):  # `ß` has no capital of its own length
        return utterance
    return replace(utterance, text=changed, tokens=[changed[start:end] for start, end in offsets])
