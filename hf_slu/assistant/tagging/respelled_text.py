"""A recogniser's text with edits made, which knows where each of its characters came from."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

Characters = tuple[int, int]  # a start and an end


class Edit(NamedTuple):
    """New text for some characters of what was heard."""

    start: int
    end: int
    text: str
    guess_probability: float | None = None  # that it is right, where it is a value that only sounds like these words

    @property
    def is_guess(self) -> bool:
        return self.guess_probability is not None


class Guess(NamedTuple):
    """The characters of a respelled text that hold a value which only sounds like what was heard."""

    start: int
    end: int
    probability: float


_Range = TypeVar("_Range", Edit, Guess)


def overlapping(ranges: Sequence[_Range], start: int, end: int) -> Sequence[_Range]:
    """Those that share a character with `start` to `end`. They must be in order, and apart."""
    return ranges[
        bisect_right(ranges, start, key=attrgetter("end")) : bisect_left(ranges, end, key=attrgetter("start"))
    ]


class _Piece(NamedTuple):
    position: int  # in the respelled text
    heard_start: int
    heard_end: int
    is_unchanged: bool  # but for its case, so each character has its own origin


class RespelledText:
    """What was `heard`, and the `text` that `edits` make of it.

    Args:
        heard: The recogniser's text.
        edits: They must not overlap.

    Example:
        >>> RespelledText("12oz latte", [Edit(0, 4, "twelve ounce")]).heard_range(0, 6)
        (0, 4)
    """

    def __init__(self, heard: str, edits: Iterable[Edit]) -> None:
        self.heard = heard
        self.edits = sorted(edits)
        self.text = ""
        self.guesses: list[Guess] = []
        self._pieces: list[_Piece] = []
        self._edited_ranges: list[Characters] = []  # where each edit stands in `text`
        done = 0
        for edit in self.edits:
            self._append(heard[done : edit.start], done, edit.start)
            self._append_edit(edit)
            done = edit.end
        self._append(heard[done:], done, len(heard))

    def with_guesses_in(self, slots: Container[Characters]) -> "RespelledText":
        """Without the guesses that are not exactly one of these slots."""
        edits = zip(self.edits, self._edited_ranges, strict=True)
        return RespelledText(self.heard, (edit for edit, place in edits if not edit.is_guess or place in slots))

    def with_edits(self, new: list[Edit]) -> "RespelledText":
        """The new edits, which are in order and apart, replace any that they overlap."""
        kept = (old for old in self.edits if not overlapping(new, old.start, old.end))
        return RespelledText(self.heard, [*kept, *new])

    def heard_range(self, start: int, end: int) -> Characters:
        """A range that begins or ends inside reworded text takes all that it replaced."""
        return self._origin(start)[0], self._origin(end - 1)[1]

    def _origin(self, position: int) -> Characters:
        piece = self._pieces[bisect_right(self._pieces, position, key=lambda piece: piece.position) - 1]
        if not piece.is_unchanged:
            return piece.heard_start, piece.heard_end
        start = piece.heard_start + position - piece.position
        return start, start + 1

    def _append_edit(self, edit: Edit) -> None:
        """`12oz` is two words once it is spelt out, so reworded text is set apart by spaces."""
        is_reworded = edit.text.lower() != self.heard[edit.start : edit.end].lower()
        if is_reworded and _needs_space(self.text[-1:]):
            self._append(" ", edit.start, edit.start)
        start = len(self.text)
        self._append(edit.text, edit.start, edit.end)
        self._edited_ranges.append((start, len(self.text)))
        if edit.guess_probability is not None:
            self.guesses.append(Guess(start, len(self.text), edit.guess_probability))
        if is_reworded and _needs_space(self.heard[edit.end : edit.end + 1]):
            self._append(" ", edit.end, edit.end)

    def _append(self, text: str, heard_start: int, heard_end: int) -> None:
        if text:
            heard = self.heard[heard_start:heard_end]
            is_unchanged = len(text) == len(heard) and text.lower() == heard.lower()
            self._pieces.append(_Piece(len(self.text), heard_start, heard_end, is_unchanged))
            self.text += text


def _needs_space(neighbour: str) -> bool:
    return neighbour.isascii() and neighbour.isalnum()
