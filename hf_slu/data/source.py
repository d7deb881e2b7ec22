"""One file being read: its text, and the utterances, problems and notes that a reader finds in it."""

import copy
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hf_slu.data.declarations import Declarations, Entity
from hf_slu.data.parsing.archives import MAX_FILE_BYTES, AnyPath
from hf_slu.data.parsing.iob_tags import is_span_tag, marks_spans, to_iob2
from hf_slu.data.utterance import Part, Slot, Utterance
from hf_slu.text.labels import Span, tags_of
from hf_slu.text.words import MAX_CHARACTERS, MAX_TOKENS, WordSplitter
from hf_slu.values.entries import SchemaError, parse_entries

USUAL_ENCODINGS = "Windows saves `ANSI` as cp1252 in the West, and `Unicode` as utf-16."
ENCODING_ADVICE = f"Save it as UTF-8, or if it is not a schema, name its encoding with --encoding. {USUAL_ENCODINGS}"
OFFSET_UNITS = ("characters", "utf16")
DEFAULT_SPLITTER = WordSplitter()
_WORD = re.compile(r"[^ \t]+")
_Result = TypeVar("_Result")


@dataclass(kw_only=True)
class ReadOptions:
    """How to read a user's files."""

    format: str | None = field(default=None, metadata={"help": "The file format; by default found from the content."})
    encoding: str = field(default="utf-8", metadata={"help": "The files' text encoding."})
    tokens_column: str | None = field(default=None, metadata={"help": "The words' column: a name, or a number from 1."})
    tags_column: str | None = field(default=None, metadata={"help": "The column of tags, spans or annotated text."})
    text_column: str | None = field(default=None, metadata={"help": "The column of whole utterances."})
    intent_column: str | None = field(default=None, metadata={"help": "The intents' column."})
    language: str | None = field(
        default=None,
        metadata={
            "help": "The languages to read where a bot has several, and that a new model reads numbers and dates in, "
            "such as en-GB or en,de. Default: the file's own, or else en."
        },
    )
    offsets: str | None = field(
        default=None,
        metadata={"help": "What spans' offsets count; by default found from the spans.", "choices": OFFSET_UNITS},
    )
    skip_invalid: bool = field(default=False, metadata={"help": "Leave out utterances with problems, and count them."})
    intent_titles: bool = field(default=False, metadata={"help": "Name Watson's intents by their actions' titles."})
    schema: Any = None  # it fills the blanks of templates whose files list no values; each command has its own flag

    @property
    def languages(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, (self.language or "").split(",")))))


class Problem(NamedTuple):
    """Why one utterance cannot be used."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class SplitRow(NamedTuple):
    utterance: Utterance
    split: str | None


class Template(NamedTuple):
    """An utterance that waits to be filled."""

    source: "Source"
    line: int
    parts: tuple[Part, ...]
    intent: str
    expected_slots: tuple[str, ...]


class NotDataError(ValueError):
    """A file is not training data that can be read. In a folder, that is only a note."""

    def __init__(self, path: AnyPath, cause: str) -> None:
        super().__init__(f"{path} cannot be read, because {cause}.")
        self.cause = cause


class InvalidUtteranceError(ValueError):
    """Raised inside `with source.at(line)`, it becomes a problem of that line, and reading goes on."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.place = place


def words_of(line: str) -> list[str]:
    """Split at spaces and tabs alone: a no-break space may be a word, or part of one."""
    return _WORD.findall(line)


class Source:
    def __init__(self, path: AnyPath, options: ReadOptions, content: bytes | None = None) -> None:
        self.path, self.options, self._content = path, options, content
        self.entries: list[SplitRow] = []
        self.problems: list[Problem] = []
        self.notes: dict[str, None] = {}
        self.declarations = Declarations()
        self.templates: list[Template] = []
        self.parts: set[str] = set()  # the other files that were read with it
        self.offset_units: dict[str, int] = {}  # the first line whose spans suggest each
        self.language: str | None = None
        self.asked_language = next(iter(options.languages), None)
        self.has_languages = False  # whether it would read otherwise if asked for another
        self.is_in_folder = False
        self.line = 0
        self._cuts_words = False
        self._first_lines: dict[str, int] = {}
        self._results: dict[Callable[..., Any], Any] = {}

    def part(self, path: AnyPath) -> "Source":
        """Another file of the same export. What is found in it is added here."""
        part = copy.copy(self)
        part.path, part._content, part._first_lines = path, None, {}
        part.forget_text()
        self.parts.add(str(path))
        return part

    def once(self, parse: Callable[["Source"], _Result]) -> _Result:
        """`parse(self)`, shared between the formats that look at the file and the one that reads it."""
        if parse not in self._results:
            self._results[parse] = parse(self)
        return self._results[parse]

    def forget_text(self) -> None:
        self._results = {}
        vars(self).pop("text", None)

    @cached_property
    def text(self) -> str:
        size = self.path.stat().st_size if self._content is None and isinstance(self.path, Path) else 0
        if size > MAX_FILE_BYTES:
            raise ValueError(f"{self.path} has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}. Split it.")
        encoding = self.options.encoding
        try:
            text = (self.path.read_bytes() if self._content is None else self._content).decode(encoding)
        except LookupError as error:
            raise ValueError(f"--encoding {encoding} is not a known encoding. {USUAL_ENCODINGS}") from error
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ValueError(f"{self.path}:{line}: not valid {encoding}. {ENCODING_ADVICE}") from error
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Every line, with its number."""
        return enumerate((match[0] for match in re.finditer(r"^.*", self.text, re.MULTILINE)), 1)

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in self.lines() if line.strip())

    def at(self, line: int) -> "Source":
        self.line = line
        return self

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, InvalidUtteranceError):
            self.problems.append(Problem(str(self.path), self.line, str(error)))
        return isinstance(error, InvalidUtteranceError)

    @contextmanager
    def declaring(self, line: int) -> Iterator[None]:
        """As `at`, for lists and patterns. A faulty one is named and left out, since training can do without it."""
        self.line = line
        try:
            yield
        except InvalidUtteranceError as error:
            self.notes[f"{self.path}:{self.line}: not used: {error}"] = None

    def note(self, message: str) -> None:
        """Say once that some part of the file is not used as it stands."""
        self.notes[f"{self.path}: {message}"] = None

    def note_first(self, message: str) -> None:
        """As `note`, with the first line that it is said of."""
        self.note(f"{message}; the first is on line {self._first_lines.setdefault(message, self.line)}")

    def note_empty(self, intent: str) -> None:
        self.note(f"the intent {intent!r} has no examples{self._in_language or ', and cannot be learned'}")

    def note_unlearned(self, intents: Iterable[str]) -> None:
        """Once the export is read: name those of its intents that have no example."""
        learned = {*(one.utterance.intent for one in self.entries), *(one.intent for one in self.templates)}
        for intent in intents:
            if intent not in learned:
                self.note_empty(intent)

    def note_unmarked(self, slots: Iterable[str]) -> None:
        """Once the export is read: name those of its slots that no example has bound to an entity."""
        marked = {slot.label for entry in self.entries for slot in entry.utterance.slots or ()}
        if unmarked := sorted(set(slots).difference(marked, self.declarations.entity_of)):
            advice = self._in_language or "; label some, or they will not be found"
            self.note(f"no example marks {', '.join(unmarked)}{advice}")

    @property
    def _in_language(self) -> str:
        return f" in {self.language}" if self.language and len(self.options.languages) > 1 else ""

    def add_template(self, parts: Iterable[Part], intent: str, expected_slots: tuple[str, ...] = ()) -> None:
        self.templates.append(Template(self, self.line, tuple(parts), intent, expected_slots))

    def add_words(
        self,
        tokens: Sequence[str],
        tags: Sequence[str],
        intent: str | None = None,
        text: str | None = None,
        split: str | None = None,
    ) -> Utterance:
        if len(tokens) != len(tags):
            raise InvalidUtteranceError(f"{len(tokens)} words but {len(tags)} tags")
        if not tokens:
            raise InvalidUtteranceError("the utterance has no words")
        if len(tokens) > MAX_TOKENS:
            raise InvalidUtteranceError(f"{len(tokens):,} words, over the limit of {MAX_TOKENS:,}")
        if not all(tags):
            raise InvalidUtteranceError(f"the word {tokens[list(tags).index('')]!r} has no tag")
        words, labels = list(map(sys.intern, tokens)), list(map(sys.intern, tags))
        utterance = Utterance(text or " ".join(words), words, labels, sys.intern((intent or "").strip()) or None)
        utterance.file, utterance.line = sys.intern(str(self.path)), self.line
        self.entries.append(SplitRow(utterance, split))
        return utterance

    def add_spans(
        self, text: str, spans: Iterable[Slot | Span], intent: str | None = None, split: str | None = None
    ) -> Utterance:
        """Add a text with character spans. Words are cut at the spans' edges, so that every span stays exact."""
        if len(text) > MAX_CHARACTERS:
            raise InvalidUtteranceError(f"{len(text):,} characters, over the limit of {MAX_CHARACTERS:,}")
        distinct = {(slot := self._trimmed(text, Slot(*span)))[:3]: slot for span in spans}
        ordered = [distinct[key] for key in sorted(distinct)]
        for one, other in pairwise(ordered):
            if other.start < one.end:
                shown = " and ".join(f"{text[span.start : span.end]!r} ({span.label})" for span in (one, other))
                raise InvalidUtteranceError(f"the spans {shown} overlap")
        tokens: list[str] = []
        word_spans, done = [], 0
        for start, end, label, _ in ordered:
            tokens += default_words(text[done:start])
            first = len(tokens)
            tokens += default_words(text[start:end])
            word_spans.append(Span(first, len(tokens), label))
            done = end
        tokens += default_words(text[done:])
        utterance = self.add_words(tokens, tags_of(word_spans, len(tokens)), intent, text, split)
        utterance.slots = ordered
        return utterance

    def declare(self, name: str, written: Mapping[str, Any]) -> None:
        """Add to what is known of an entity, from an entry as a schema writes it. Call it while `declaring`."""
        try:
            entry = parse_entries({name: written})[name]
        except SchemaError as error:
            raise InvalidUtteranceError(error.cause.rstrip(".")) from error
        values = {value: dict.fromkeys(synonyms) for value, synonyms in entry.values.items()}
        self.declarations.entities[name].add(Entity(values, list(entry.patterns), entry.type, entry.closed))

    def declare_value(self, name: str, value: str, synonyms: Iterable[str] = (), closed: bool = False) -> None:
        """As `declare`, for one row of an export's list. Its editor may have left blanks and empty cells."""
        others = [text.strip() for text in synonyms if text.strip()]
        self.declare(name, {"values": {value.strip(): others}, "closed": closed})

    def _trimmed(self, text: str, span: Slot) -> Slot:
        start, end, label, _ = span
        if not 0 <= start < end <= len(text):
            raise InvalidUtteranceError(
                f"the span {start}-{end} ({label}) is empty or outside a text of {len(text)} characters"
            )
        value = text[start:end]
        if not value.strip() or not label.strip():
            raise InvalidUtteranceError(f"the span {start}-{end} has no words or no label")
        if value != value.strip():
            self.note("blanks at the edges of spans are left out of them")
        start, end = end - len(value.lstrip()), start + len(value.rstrip())
        if not self._cuts_words and (is_inside_word(text, start) or is_inside_word(text, end)):
            self._cuts_words = True
            self.note_first("some spans begin or end inside a word")
        return Slot(start, end, label.strip(), span.value)

    def settle_tags(self) -> None:
        """Once the whole file is read: convert span tags to IOB2, and set aside utterances with mistyped ones."""
        counts = Counter(chain.from_iterable(entry.utterance.tags for entry in self.entries))
        lacking = [entry.utterance.line for entry in self.entries if entry.utterance.lacks_intent]
        if 0 < len(lacking) < len(self.entries):
            self.note(f"utterances with no intent: {len(lacking):,}; the first is on line {lacking[0]}")
        if not marks_spans(counts):
            if any(tag[:2].upper() in ("B-", "B_") for tag in counts):
                self.note(
                    "its tags are read as plain tags, not as spans, because too few have the form B-name or I-name"
                )
            return
        mistyped = {tag for tag in counts if not is_span_tag(tag)}
        entries, self.entries = self.entries, []
        for entry in entries:
            with self.at(entry.utterance.line):
                tags = entry.utterance.tags
                if not mistyped.isdisjoint(tags):
                    tag, word = next(
                        pair for pair in zip(tags, entry.utterance.tokens, strict=True) if pair[0] in mistyped
                    )
                    raise InvalidUtteranceError(f"the tag {tag!r} of the word {word!r} is not O, B-name or I-name")
                entry.utterance.tags = to_iob2(tags)
                self.entries.append(entry)
        self.problems.sort(key=lambda problem: (problem.file, problem.line))


def default_words(text: str) -> list[str]:
    """The words of raw text in a corpus, before any model has learned to split it."""
    return DEFAULT_SPLITTER.sentence(text).words


def is_inside_word(text: str, at: int) -> bool:
    pair = text[at - 1 : at + 1] if at > 0 else ""
    return " " not in pair and DEFAULT_SPLITTER(pair) == [(0, 2)]
