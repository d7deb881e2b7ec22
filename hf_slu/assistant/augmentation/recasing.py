"""A training sentence in the case that a phone, a recogniser or a hasty user would give it."""

import random
from collections.abc import Callable
from dataclasses import replace

from hf_slu.core.data.utterance import Utterance


def _first_swapped(text: str) -> str:
    first = next((at for at, character in enumerate(text) if character.isalnum()), 0)
    return text[:first] + text[first : first + 1].swapcase() + text[first + 1 :]


_CHANGES: dict[Callable[[str], str], float] = {str: 0.5, _first_swapped: 0.3, str.lower: 0.15, str.upper: 0.05}


def recased(utterance: Utterance, dice: random.Random) -> Utterance:
    """Without it, a file whose only capitals are in names teaches that every capital begins a slot."""
    text, _, offsets = utterance.sentence()
    changed = dice.choices(list(_CHANGES), list(_CHANGES.values()))[0](text)
    if changed == text or len(changed) != len(text):  # `ß` has no capital of its own length
        return utterance
    return replace(utterance, text=changed, tokens=[changed[start:end] for start, end in offsets])
