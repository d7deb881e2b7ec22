"""What a reply says that it does to the call before it.

A finished call has been made, so changing it or making it again is a new action. A reply does that only when it says
so, and when it says nothing else: `no, the pool` does, and `the pool`, `not the pool` and `and table 4` do not.
Nor does any reply complete a call if it rules its value out, or ties it to a condition: `any except north`.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

from hf_slu.assistant.values.replies import find_phrases
from hf_slu.core.text.labels import Span

_SLOT = "§"  # stands for a word of a slot, so that no phrase is found in it


class Purpose(Enum):
    ANSWER = "it gives what a call lacks"
    CORRECT = "it changes a value"
    REPEAT = "it asks for the same with another value"


class ReplyWord(NamedTuple):
    text: str
    is_in_slot: bool = False
    is_bare_number: bool = False  # a whole slot


_PURPOSES = {"correcting": Purpose.CORRECT, "repeating": Purpose.REPEAT}
_REFUSALS = ("negators", "undone")
_RESERVATIONS = ("exclusions", "excluding", "conditional", "repeated")  # a tool's own examples may have such words
_FILLERS = ("small_words", "articles", "openers", "closers", "lists")


def opening_cue(words: Sequence[str], languages: tuple[str, ...]) -> int:
    """How many words at the start only say that a correction follows: 4 in `no, make that three`."""
    end = 0
    for cue in find_phrases(words, languages, ("correcting",)):
        if cue.start <= end:
            end = max(end, cue.end)
    return end


def purpose_of(
    words: Sequence[ReplyWord], languages: tuple[str, ...], is_finished: bool, is_tools_word: Callable[[str], bool]
) -> Purpose | None:
    """None if the reply must leave the call alone.

    Args:
        is_finished: Whether the call lacks nothing.
        is_tools_word: Whether a word stands in the examples of the call's tool, as `lights` does.
    """
    texts = [_SLOT if word.is_in_slot else word.text for word in words]
    cues = find_phrases(texts, languages, tuple(_PURPOSES))
    in_a_cue = _positions(cues)
    fillers = find_phrases(texts, languages, _FILLERS)
    set_phrases = [filler for filler in fillers if filler.end - filler.start > 1]  # such as `if you can`
    harmless = in_a_cue | _positions(set_phrases) | _positions(find_phrases(texts, languages, ("yes",)))
    for phrase in find_phrases(texts, languages, _REFUSALS + _RESERVATIONS):
        is_usual = phrase.label in _RESERVATIONS and all(map(is_tools_word, texts[phrase.start : phrase.end]))
        if phrase.start not in harmless and not is_usual:
            return None

    explained = in_a_cue | _positions(fillers)
    unexplained = {
        position
        for position, text in enumerate(texts)
        if position not in explained and any(map(str.isalnum, text)) and not is_tools_word(text)
    }
    # Of two cues the last one holds: `actually, one more`.
    purpose = _PURPOSES[max(cues, key=lambda cue: cue.end).label] if cues else None
    if is_finished:
        return None if unexplained else purpose
    # An answer may be wordy, but the number in `table 4` is the table's.
    numbers = [position for position, word in enumerate(words) if word.is_bare_number]
    if any(position - 1 in unexplained or position + 1 in unexplained for position in numbers):
        return None
    return purpose or Purpose.ANSWER


def _positions(phrases: Sequence[Span]) -> set[int]:
    return {position for phrase in phrases for position in range(phrase.start, phrase.end)}
