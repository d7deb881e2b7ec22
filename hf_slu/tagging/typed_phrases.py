"""Where a typed value's phrase begins and ends, which its reader knows better than a network with few examples."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hf_slu.text.labels import Span

Read = Callable[[str, int, int], Any]  # the value of a run of words under a label, or None
_LONGEST_ANSWER = 12  # words
_MORE_WORDS = ((1, 0), (0, 1), (2, 0), (0, 2), (3, 0), (0, 3))  # before and after


def phrase_in_answer(label: str, length: int, read: Read) -> Span | None:
    """The fewest words that have the whole text's value: `2` in `I want 2`."""
    if length > _LONGEST_ANSWER or (value := read(label, 0, length)) is None:
        return None
    start, end = 0, length
    while end - start > 1 and read(label, start + 1, end) == value:
        start += 1
    while end - start > 1 and read(label, start, end - 1) == value:
        end -= 1
    return Span(start, end, label)


def other_readings(spans: Sequence[Span], typed: Sequence[str], read: Read) -> Iterator[Span]:
    """Typed slots that cannot be read, under each label that can read them: the "time" `4 July` as a date.

    A number is no evidence, since its reader takes any other word for what is counted.
    """
    for start, end, label in spans:
        if label in typed and read(label, start, end) is None:
            yield from (Span(start, end, other) for other in typed if isinstance(read(other, start, end), str | dict))


def completed_phrases(spans: Sequence[Span], length: int, typed: Sequence[str], read: Read) -> Iterator[Span]:
    """Typed slots that are only a part of their phrase, made whole: `five` of `twenty five`, `friday` of `next friday`.

    A slot grows over words that are in no slot of another label, if they give it another value.
    """
    done = 0
    for first, last, label in (span for span in spans if span.label in typed):
        if first < done:
            continue
        lowest = max([done, *(one.end for one in spans if one.label != label and one.end <= first)])
        highest = min([length, *(one.start for one in spans if one.label != label and one.start >= last)])
        start, end, value = first, last, read(label, first, last)
        while True:
            wider = ((start - before, end + after) for before, after in _MORE_WORDS)
            runs = ((a, b, read(label, a, b)) for a, b in wider if lowest <= a and b <= highest)
            if (found := next((run for run in runs if run[2] not in (None, value)), None)) is None:
                break
            start, end, value = found
        if (start, end) != (first, last):
            yield Span(start, done := end, label)
        elif value is not None:
            done = end
