"""One file of a corpus being read: its text, and the utterances, problems and notes that a reader finds in it."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol, Self

from hf_slu.core.data.utterance import Slot, Utterance
from hf_slu.core.text.labels import Span, tags_of
from hf_slu.core.text.words import MAX_CHARACTERS, MAX_TOKENS, WordSplitter

USUAL_ENCODINGS = "Windows saves `ANSI` as cp1252 in the West, and `Unicode` as utf-16."
ENCODING_ADVICE = f"Save it as UTF-8, or if it is not a schema, name its encoding with --encoding. {USUAL_ENCODINGS}"
DEFAULT_SPLITTER = WordSplitter()
_WORD = re.compile(r"[^ \t]+")
_LINE = re.compile(r"^.*", re.MULTILINE)


class FilePath(Protocol):
    """A `Path`, or a path inside a zip."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> "FilePath": ...

    def read_bytes(self) -> bytes: ...


class Problem(NamedTuple):
    """Why one utterance cannot be used."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class SplitRow(NamedTuple):
    """An utterance, with its split if its own record names one."""

    utterance: Utterance
    split: str | None


class InvalidUtteranceError(ValueError):
    """One utterance is faulty. Inside `with file.at(line)`, it becomes that line's problem and reading goes on."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.place = place


class CorpusFile:
    """A file, and all that a reader finds in it.

    A reader takes the text from here, and reports back each utterance (`add_words`, `add_spans`) and everything that it
    leaves unused (`note`). Each utterance is checked as it is added.

    Args:
        path: The file.
        content: The file's bytes, if they are already in memory. The path then only names the file in messages.
        encoding: The text's encoding.
    """

    def __init__(self, path: FilePath, content: bytes | None = None, encoding: str = "utf-8") -> None:
        self.path = path
        self.content = content
        self.encoding = encoding
        self.line = 0  # the line that is being read

        self.entries: list[SplitRow] = []
        self.problems: list[Problem] = []
        self.notes: dict[str, None] = {}  # an ordered set

        self._has_span_inside_word = False
        self._first_line_of_note: dict[tuple[str, str], int] = {}  # by path and message

    # The text

    @cached_property
    def text(self) -> str:
        """The decoded file, with Unix line breaks and no byte order mark."""
        content = self.read_bytes() if self.content is None else self.content
        try:
            text = content.decode(self.encoding)
        except LookupError as error:
            raise ValueError(f"--encoding {self.encoding} is not a known encoding. {USUAL_ENCODINGS}") from error
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ValueError(f"{self.path}:{line}: not valid {self.encoding}. {ENCODING_ADVICE}") from error
        del content  # a large file should not be in memory three times
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield every line with its number, counted from 1."""
        return enumerate((match[0] for match in _LINE.finditer(self.text)), 1)

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """As `lines`, without the blank ones."""
        return ((number, line) for number, line in self.lines() if line.strip())

    # Problems and notes

    def at(self, line: int) -> Self:
        """Move to a line. Inside `with file.at(line):`, an `InvalidUtteranceError` is kept as a problem."""
        self.line = line
        return self

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, InvalidUtteranceError):
            return False
        self.problems.append(Problem(str(self.path), self.line, str(error)))
        return True

    def note(self, message: str) -> None:
        """Tell the user, once, that some part of the file is not used as it stands."""
        self.notes[f"{self.path}: {message}"] = None

    def note_first(self, message: str) -> None:
        """As `note`, and name the first line that the message applies to."""
        first_line = self._first_line_of_note.setdefault((str(self.path), message), self.line)
        self.note(f"{message}; the first is on line {first_line}")

    # Utterances

    def add_words(
        self,
        tokens: Sequence[str],
        tags: Sequence[str],
        intent: str | None = None,
        text: str | None = None,
        split: str | None = None,
    ) -> Utterance:
        """Add an utterance that comes as words with one tag each."""
        if len(tokens) != len(tags):
            raise InvalidUtteranceError(f"{len(tokens)} words but {len(tags)} tags")
        if not tokens:
            raise InvalidUtteranceError("the utterance has no words")
        if len(tokens) > MAX_TOKENS:
            raise InvalidUtteranceError(f"{len(tokens):,} words, over the limit of {MAX_TOKENS:,}")
        if not all(tags):
            raise InvalidUtteranceError(f"the word {tokens[tags.index('')]!r} has no tag")
        # A corpus repeats the same few strings, so interning them saves most of its memory.
        utterance = Utterance(
            text=text or " ".join(tokens),
            tokens=list(map(sys.intern, tokens)),
            tags=list(map(sys.intern, tags)),
            intent=sys.intern((intent or "").strip()) or None,
            file=sys.intern(str(self.path)),
            line=self.line,
        )
        self.entries.append(SplitRow(utterance, split))
        return utterance

    def add_spans(
        self, text: str, spans: Iterable[Slot | Span], intent: str | None = None, split: str | None = None
    ) -> Utterance:
        """Add an utterance that comes as raw text with character spans. A span that is repeated counts once."""
        if len(text) > MAX_CHARACTERS:
            raise InvalidUtteranceError(f"{len(text):,} characters, over the limit of {MAX_CHARACTERS:,}")
        distinct = {}
        for span in spans:
            slot = self._checked_and_trimmed(text, Slot(*span))
            distinct[slot.start, slot.end, slot.label] = slot
        slots = [distinct[key] for key in sorted(distinct)]
        _check_no_overlap(text, slots)
        tokens, tags = _words_and_tags(text, slots)
        utterance = self.add_words(tokens, tags, intent, text, split)
        utterance.slots = slots
        return utterance

    def _checked_and_trimmed(self, text: str, slot: Slot) -> Slot:
        start, end, label, value = slot
        if not 0 <= start < end <= len(text):
            raise InvalidUtteranceError(
                f"the span {start}-{end} ({label}) is empty or outside a text of {len(text)} characters"
            )
        covered = text[start:end]
        trimmed = covered.strip()
        if not trimmed or not label.strip():
            raise InvalidUtteranceError(f"the span {start}-{end} has no words or no label")
        if trimmed != covered:
            self.note("blanks at the edges of spans are left out of them")
            start = end - len(covered.lstrip())
            end = start + len(trimmed)
        if not self._has_span_inside_word and (is_inside_word(text, start) or is_inside_word(text, end)):
            self._has_span_inside_word = True
            self.note_first("some spans begin or end inside a word")
        return Slot(start, end, label.strip(), value)


def words_of(line: str) -> list[str]:
    """Split a line at spaces and tabs alone, because a no-break space may be a word or a part of one."""
    return _WORD.findall(line)


def default_words(text: str) -> list[str]:
    """Split raw text into the words that a corpus has, before any model has learned how to split it."""
    return DEFAULT_SPLITTER.sentence(text).words


def is_inside_word(text: str, offset: int) -> bool:
    """Whether the characters on both sides of an offset belong to one word."""
    if offset <= 0:
        return False
    pair = text[offset - 1 : offset + 1]
    return " " not in pair and DEFAULT_SPLITTER(pair) == [(0, 2)]


def _check_no_overlap(text: str, slots: Sequence[Slot]) -> None:
    for earlier, later in pairwise(slots):
        if later.start < earlier.end:
            shown = " and ".join(f"{text[slot.start : slot.end]!r} ({slot.label})" for slot in (earlier, later))
            raise InvalidUtteranceError(f"the spans {shown} overlap")


def _words_and_tags(text: str, slots: Iterable[Slot]) -> tuple[list[str], list[str]]:
    """Words are also cut at the edges of the slots, so that every slot stays exact."""
    words: list[str] = []
    word_spans = []
    previous_end = 0
    for start, end, label, _ in slots:
        words += default_words(text[previous_end:start])
        first_word = len(words)
        words += default_words(text[start:end])
        word_spans.append(Span(first_word, len(words), label))
        previous_end = end
    words += default_words(text[previous_end:])
    return words, tags_of(word_spans, len(words))
