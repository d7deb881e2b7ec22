"""One file being read: its text, and the utterances, problems and notes that a reader finds in it."""

import copy
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hf_slu.assistant.data.declarations import Declarations, Entity
from hf_slu.assistant.data.parsing.archives import MAX_FILE_BYTES, AnyPath
from hf_slu.assistant.data.read_options import ENCODING_ADVICE, USUAL_ENCODINGS, ReadOptions
from hf_slu.assistant.values.entries import SchemaError, parse_entries
from hf_slu.core.data.utterance import Part, Slot, Utterance
from hf_slu.core.text.labels import Span, tags_of
from hf_slu.core.text.words import MAX_CHARACTERS, MAX_TOKENS, WordSplitter

DEFAULT_SPLITTER = WordSplitter()
_WORD = re.compile(r"[^ \t]+")
_LINE = re.compile(r"^.*", re.MULTILINE)
_Parsed = TypeVar("_Parsed")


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


class Template(NamedTuple):
    """An utterance whose blanks are filled once all files have been read."""

    source: "Source"
    line: int
    parts: tuple[Part, ...]
    intent: str
    expected_slots: tuple[str, ...]


class NotDataError(ValueError):
    """A file is not training data that can be read. Inside a folder, such a file is skipped with a note."""

    def __init__(self, path: AnyPath, cause: str) -> None:
        super().__init__(f"{path} cannot be read, because {cause}.")
        self.cause = cause


class InvalidUtteranceError(ValueError):
    """One utterance is faulty. Inside `with source.at(line)`, it becomes that line's problem and reading goes on."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.place = place


class Source:
    """A file or folder, and all that a format's reader finds in it.

    A reader takes the text from here, and reports back each utterance (`add_spans`, `add_words`, `add_template`), each
    list or pattern (`declare`), and everything that it leaves unused (`note`).

    Args:
        path: The file or folder, which may lie inside a zip.
        options: How to read it.
        content: The file's bytes, if they are already in memory. The path then only names the file in messages.

    Example:
        def read_intents_and_texts(source: Source) -> None:
            for number, line in source.filled_lines():
                with source.at(number):
                    intent, _, text = line.partition(": ")
                    if not text:
                        raise InvalidUtteranceError("expected `intent: text`")
                    source.add_spans(text, [], intent)
    """

    def __init__(self, path: AnyPath, options: ReadOptions, content: bytes | None = None) -> None:
        self.path = path
        self.options = options
        self.content = content
        self.is_in_folder = False
        self.asked_language = next(iter(options.languages), None)
        self.line = 0  # the line that is being read

        self.entries: list[SplitRow] = []
        self.templates: list[Template] = []
        self.declarations = Declarations()
        self.problems: list[Problem] = []
        self.notes: dict[str, None] = {}  # an ordered set
        self.parts: set[str] = set()  # the paths of the other files that were read with this one
        self.language: str | None = None  # as the file names it
        self.has_languages = False  # whether the file also holds other languages than that
        self.offset_units: dict[str, int] = {}  # each verdict on what the offsets count, with its first line

        self._has_span_inside_word = False
        self._first_line_of_note: dict[tuple[str, str], int] = {}  # by path and message
        self._parsed: dict[Callable[[Source], Any], Any] = {}

    # The text

    @cached_property
    def text(self) -> str:
        """The decoded file, with Unix line breaks and no byte order mark."""
        encoding = self.options.encoding
        content = self._read_bytes() if self.content is None else self.content
        try:
            text = content.decode(encoding)
        except LookupError as error:
            raise ValueError(f"--encoding {encoding} is not a known encoding. {USUAL_ENCODINGS}") from error
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ValueError(f"{self.path}:{line}: not valid {encoding}. {ENCODING_ADVICE}") from error
        del content  # a large file should not be in memory three times
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def _read_bytes(self) -> bytes:
        if isinstance(self.path, Path):  # a zip's size is checked when it is opened
            size = self.path.stat().st_size
            if size > MAX_FILE_BYTES:
                raise ValueError(f"{self.path} has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}. Split it.")
        return self.path.read_bytes()

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield every line with its number, counted from 1."""
        return enumerate((match[0] for match in _LINE.finditer(self.text)), 1)

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """As `lines`, without the blank ones."""
        return ((number, line) for number, line in self.lines() if line.strip())

    def once(self, parse: Callable[["Source"], _Parsed]) -> _Parsed:
        """Return `parse(self)`, computed only once for all the formats that look at the file."""
        if parse not in self._parsed:
            self._parsed[parse] = parse(self)
        return self._parsed[parse]

    def forget_text(self) -> None:
        """Free the text, and all that `once` made from it."""
        self._parsed = {}
        vars(self).pop("text", None)

    def part(self, path: AnyPath) -> "Source":
        """Open another file of the same export. What is found in that file is added to this source."""
        part = copy.copy(self)  # a shallow copy, which shares the lists of findings
        part.path = path
        part.content = None
        part.forget_text()
        self.parts.add(str(path))
        return part

    # Problems and notes

    def at(self, line: int) -> "Source":
        """Move to a line. Inside `with source.at(line):`, an `InvalidUtteranceError` is kept as a problem."""
        self.line = line
        return self

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, InvalidUtteranceError):
            return False
        self.problems.append(Problem(str(self.path), self.line, str(error)))
        return True

    @contextmanager
    def declaring(self, line: int) -> Iterator[None]:
        """As `at`, for lists and patterns. A faulty one is left out with a note, since training can do without it."""
        self.line = line
        try:
            yield
        except InvalidUtteranceError as error:
            self.notes[f"{self.path}:{self.line}: not used: {error}"] = None

    def note(self, message: str) -> None:
        """Tell the user, once, that some part of the file is not used as it stands."""
        self.notes[f"{self.path}: {message}"] = None

    def note_first(self, message: str) -> None:
        """As `note`, and name the first line that the message applies to."""
        first_line = self._first_line_of_note.setdefault((str(self.path), message), self.line)
        self.note(f"{message}; the first is on line {first_line}")

    def note_empty(self, intent: str) -> None:
        ending = self._in_language or ", and cannot be learned"
        self.note(f"the intent {intent!r} has no examples{ending}")

    def note_unlearned(self, intents: Iterable[str]) -> None:
        """Name those of an export's intents that have no example. Call it once the whole export is read."""
        with_examples = {entry.utterance.intent for entry in self.entries}
        with_examples.update(template.intent for template in self.templates)
        for intent in intents:
            if intent not in with_examples:
                self.note_empty(intent)

    def note_unmarked(self, slots: Iterable[str]) -> None:
        """Name those of an export's slots that no example marks. Call it once the whole export is read."""
        marked = {slot.label for entry in self.entries for slot in entry.utterance.slots or ()}
        unmarked = sorted(set(slots).difference(marked, self.declarations.entity_of))
        if unmarked:
            ending = self._in_language or "; label some, or they will not be found"
            self.note(f"no example marks {', '.join(unmarked)}{ending}")

    @property
    def _in_language(self) -> str:
        """Where several languages are read, the words that limit a note to this source's language."""
        if self.language and len(self.options.languages) > 1:
            return f" in {self.language}"
        return ""

    # Utterances and entities

    def add_template(self, parts: Iterable[Part], intent: str, expected_slots: tuple[str, ...] = ()) -> None:
        """Add an utterance with blanks or choices. `templates.py` fills it later."""
        self.templates.append(Template(self, self.line, tuple(parts), intent, expected_slots))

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

    def declare(self, name: str, written: Mapping[str, object]) -> None:
        """Add to what is known of an entity, from an entry as a schema writes it. Call it inside `declaring`."""
        try:
            entry = parse_entries({name: written})[name]
        except SchemaError as error:
            raise InvalidUtteranceError(error.cause.rstrip(".")) from error
        self.declarations.entities[name].add(Entity.from_entry(entry))

    def declare_value(self, name: str, value: str, synonyms: Iterable[str] = (), closed: bool = False) -> None:
        """As `declare`, for one row of an export's list. Blanks and empty cells in the row are dropped."""
        trimmed_synonyms = [text.strip() for text in synonyms if text.strip()]
        self.declare(name, {"values": {value.strip(): trimmed_synonyms}, "closed": closed})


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
