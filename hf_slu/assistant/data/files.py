"""Reading a user's file or folder into splits, with nothing lost silently."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from hf_slu.assistant.data.declarations import Declarations
from hf_slu.assistant.data.folders import Folder, reason_to_skip
from hf_slu.assistant.data.formats.unread_markup import check_markup
from hf_slu.assistant.data.languages import nearest
from hf_slu.assistant.data.parsing.archives import open_zip, starts_with
from hf_slu.assistant.data.parsing.iob_tags import normalise_tags
from hf_slu.assistant.data.parsing.offsets import note_unclear_offsets
from hf_slu.assistant.data.read_options import OFFSET_UNITS, ReadOptions
from hf_slu.assistant.data.source import Problem, Source
from hf_slu.assistant.data.templates import fill_templates
from hf_slu.assistant.languages.language_conventions import check_language
from hf_slu.assistant.values.entries import Entry
from hf_slu.core.data.utterance import SPLITS, Corpus, Utterance

logger = logging.getLogger(__name__)
_PROBLEMS_SHOWN = 5  # in one message; `hf-slu inspect` lists them all
_ZIP_MAGIC = b"PK\x03\x04"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Write a count with its noun, as in `1 slot` and `1,200 slots`."""
    if count == 1:
        return f"{count} {singular}"
    return f"{count:,} {plural or f'{singular}s'}"


@dataclass
class Contents:
    """What some files hold: their utterances and entities, and an account of all that cannot be used."""

    corpus: Corpus = field(default_factory=dict)
    formats: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    declarations: Declarations = field(default_factory=Declarations)
    language: str | None = None  # as the files name it
    unusable: int = 0  # the faulty utterances; a file that fails as a whole has many of them, but only one problem

    @property
    def utterances(self) -> list[Utterance]:
        """The utterances of all splits."""
        return list(chain(*self.corpus.values()))

    def schema(self) -> dict[str, Entry]:
        """Build the schema that the files declare for their training split."""
        return self.declarations.entries(self.corpus.get("train") or self.utterances)

    def language_code(self) -> str | None:
        """Return the files' language as a model takes it. An unknown language gives a warning and None."""
        if not self.language:
            return self.language
        try:
            return ",".join(check_language(code) for code in self.language.split(","))
        except ValueError:
            logger.warning(f"The data's language, {self.language!r}, is no known code. Name it with --language.")
            return None

    def add(self, source: Source, format_name: str, split: str = "train") -> "Contents":
        """Add a source that has been read. Its utterances go to `split`, unless their records name another."""
        _note_missing_intents(source)
        normalise_tags(source)
        note_unclear_offsets(source)
        for entry in source.entries:
            self.corpus.setdefault(entry.split or split, []).append(entry.utterance)
        self.corpus = {name: self.corpus[name] for name in SPLITS if name in self.corpus}
        if format_name not in self.formats:
            self.formats.append(format_name)
        self.unusable += len(source.problems)
        self.problems += _problems_to_report(source, format_name)
        self.notes = list(dict.fromkeys([*self.notes, *source.notes]))
        self.declarations.add(source.declarations)
        return self

    def accepted(self, skip_invalid: bool) -> Corpus:
        """Log the notes and return the corpus. Any problem raises a `ValueError`, unless problems may be skipped."""
        amount = counted(self.unusable, "utterance")
        can_skip = skip_invalid and self.corpus
        if self.problems and not can_skip:
            remedy = "`hf-slu inspect` lists them all, and --skip_invalid leaves them out."
            raise ValueError(f"{amount} cannot be used:{self._first_problems()}\n{remedy}")
        for note in self.notes:
            logger.warning(note)
        if self.problems:
            logger.warning(f"Skipped {amount}:{self._first_problems()}")
        return self.corpus

    def _first_problems(self) -> str:
        lines = [str(problem) for problem in self.problems[:_PROBLEMS_SHOWN]]
        if len(self.problems) > _PROBLEMS_SHOWN:
            lines.append(f"and {len(self.problems) - _PROBLEMS_SHOWN:,} more")
        return "".join(f"\n  {line}" for line in lines)


def _note_missing_intents(source: Source) -> None:
    lines = [entry.utterance.line for entry in source.entries if entry.utterance.lacks_intent]
    if 0 < len(lines) < len(source.entries):
        source.note(f"utterances with no intent: {len(lines):,}; the first is on line {lines[0]}")


def _problems_to_report(source: Source, format_name: str) -> list[Problem]:
    """A file with many problems and no usable utterance is probably in another format, which is one problem."""
    count = len(source.problems)
    if source.entries or count <= _PROBLEMS_SHOWN:
        return source.problems
    first = source.problems[0]
    message = f"{first.message}. Read as {format_name}, none of its {count:,} utterances can be used"
    return [Problem(first.file, first.line, message)]


def read_path(path: str | Path, options: ReadOptions) -> Contents:
    """Read a file, a folder or a zip.

    A single file is the `train` split, unless its records name their split. In a folder or a zip, the names of files
    and subfolders, such as `dev` and `test`, mark the splits.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if options.offsets not in (None, *OFFSET_UNITS):
        raise ValueError(f"--offsets must be one of {', '.join(OFFSET_UNITS)}; got {options.offsets!r}.")
    folder = _read_files(path, options)

    sources = [reading.source for reading in folder.readings]
    contents = Contents(language=next((source.language for source in sources if source.language), None))
    if len(options.languages) > 1:
        _fill_templates_by_language(sources, options.languages, contents)
    else:
        fill_templates(sources, [], options.language or contents.language)

    for reading in folder.readings:
        check_markup(reading.source, reading.format)
        contents.add(reading.source, reading.format, reading.split)
    contents.notes += folder.notes
    if not contents.corpus:
        _explain_empty_corpus(path, contents)
    return contents


def _read_files(path: Path, options: ReadOptions) -> Folder:
    if not starts_with(path, _ZIP_MAGIC):
        return Folder(path, options)
    top_folder = open_zip(path)
    with top_folder.archive:
        return Folder(top_folder, options)


def _explain_empty_corpus(path: Path, contents: Contents) -> None:
    """Raise a `ValueError`, unless the utterances' own problems already explain why there are none."""
    if not contents.problems:
        headline = f"{path} holds no utterances, read as {'+'.join(contents.formats) or 'text'}."
        raise ValueError("\n  ".join([headline, *contents.notes[:_PROBLEMS_SHOWN]]))
    failed_as_a_whole = len(contents.problems) == 1 and contents.unusable > 1
    if failed_as_a_whole:
        raise ValueError(f"{contents.problems[0]}. If that is the wrong format, name the right one with --format.")


def _fill_templates_by_language(sources: list[Source], asked: list[str], contents: Contents) -> None:
    """Fill each language's templates from that language's lists, and give each utterance its language."""
    by_language = defaultdict(list)
    shared = []  # the sources that are in none of the languages
    for source in sources:
        code = nearest(source.language or "", asked)
        if code:
            by_language[code].append(source)
        else:
            shared.append(source)

    fill_templates(shared, [], asked[0])
    for code, group in by_language.items():
        fill_templates(group, shared, code)
        for source in group:
            for utterance, _ in source.entries:
                utterance.language = utterance.language or check_language(code)

    found = [code for code in asked if code in by_language]
    missing = [code for code in asked if code not in by_language]
    if found:
        contents.language = ",".join(found)
    if found and missing and not shared:
        contents.notes.append(f"{sources[0].path}: it has nothing in the language {', '.join(missing)}")


def check_not_input(output: str | None, *inputs: str | None) -> None:
    """Refuse to write over a file that is read, whether by itself or as part of a folder."""
    if output is None or not Path(output).is_file():
        return
    target = Path(output)
    for name in inputs:
        if name is None:
            continue
        path = Path(name).expanduser().resolve()
        is_read_with_folder = path in target.resolve().parents and not reason_to_skip(target, ReadOptions())
        is_same_file = path.is_file() and path.samefile(target)
        if is_read_with_folder or is_same_file:
            raise ValueError(f"{output} is part of the input, and would be replaced. Choose another name.")
