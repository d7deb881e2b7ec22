"""Reading a user's file or folder into splits, with nothing lost silently."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from hf_slu.data.declarations import Declarations
from hf_slu.data.folders import Folder, why_passed_over
from hf_slu.data.formats.markup import check_markup
from hf_slu.data.languages import nearest
from hf_slu.data.parsing.archives import open_zip, starts_with
from hf_slu.data.parsing.offsets import note_unclear_offsets
from hf_slu.data.source import OFFSET_UNITS, Problem, ReadOptions, Source
from hf_slu.data.templates import fill_templates
from hf_slu.data.utterance import SPLITS, Corpus, Utterance
from hf_slu.languages.language_conventions import check_language
from hf_slu.values.entries import Entry

logger = logging.getLogger(__name__)
_PROBLEMS_SHOWN = 5


def counted(count: int, one: str, several: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


@dataclass
class Contents:
    """What some files hold."""

    corpus: Corpus = field(default_factory=dict)
    formats: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    declarations: Declarations = field(default_factory=Declarations)
    language: str | None = None  # as the files name it
    unusable: int = 0  # utterances; one problem stands for all those of a file that fails as a whole

    @property
    def utterances(self) -> list[Utterance]:
        return list(chain(*self.corpus.values()))

    def schema(self) -> dict[str, Entry]:
        return self.declarations.entries(self.corpus.get("train") or self.utterances)

    def language_code(self) -> str | None:
        """The files' language, if a model can have it."""
        try:
            return self.language and ",".join(map(check_language, self.language.split(",")))
        except ValueError:
            logger.warning(f"The data's language, {self.language!r}, is no known code. Name it with --language.")
            return None

    def add(self, source: Source, format_name: str, split: str = "train") -> "Contents":
        source.settle_tags()
        note_unclear_offsets(source)
        for utterance, own_split in source.entries:
            self.corpus.setdefault(own_split or split, []).append(utterance)
        self.corpus = {name: self.corpus[name] for name in SPLITS if name in self.corpus}
        self.formats += [] if format_name in self.formats else [format_name]
        self.unusable += len(source.problems)
        if source.entries or len(source.problems) <= _PROBLEMS_SHOWN:
            self.problems += source.problems
        else:
            first, count = source.problems[0], len(source.problems)
            message = f"{first.message}. Read as {format_name}, none of its {count:,} utterances can be used"
            self.problems.append(first._replace(message=message))
        self.notes = list(dict.fromkeys([*self.notes, *source.notes]))
        self.declarations.add(source.declarations)
        return self

    def accepted(self, skip_invalid: bool) -> Corpus:
        """The corpus, once its notes are logged. Problems are an error, unless they may be skipped."""
        count = len(self.problems)
        shown = "".join(f"\n  {problem}" for problem in self.problems[:_PROBLEMS_SHOWN])
        shown += f"\n  and {count - _PROBLEMS_SHOWN:,} more" if count > _PROBLEMS_SHOWN else ""
        amount = counted(self.unusable, "utterance")
        if count and not (skip_invalid and self.corpus):
            remedy = "`hf-slu inspect` lists them all, and --skip_invalid leaves them out."
            raise ValueError(f"{amount} cannot be used:{shown}\n{remedy}")
        for note in self.notes:
            logger.warning(note)
        if count:
            logger.warning(f"Skipped {amount}:{shown}")
        return self.corpus


def read_path(path: str | Path, options: ReadOptions) -> Contents:
    """One file is `train`, unless its records name their partition. In a folder or zip, `dev` and the like do."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if options.offsets not in (None, *OFFSET_UNITS):
        raise ValueError(f"--offsets must be one of {', '.join(OFFSET_UNITS)}; got {options.offsets!r}.")
    if starts_with(path, b"PK\x03\x04"):
        with (top := open_zip(path)).archive:
            folder = Folder(top, options)
    else:
        folder = Folder(path, options)
    sources = [reading.source for reading in folder.readings]
    contents = Contents(language=next((source.language for source in sources if source.language), None))
    if len(options.languages) > 1:
        _fill_in_each_language(sources, options.languages, contents)
    else:
        fill_templates(sources, [], options.language or contents.language)
    for reading in folder.readings:
        check_markup(reading.source, reading.format)
        contents.add(reading.source, reading.format, reading.split)
    contents.notes += folder.notes
    if not contents.corpus and len(contents.problems) == 1 < contents.unusable:
        raise ValueError(f"{contents.problems[0]}. If that is the wrong format, name the right one with --format.")
    if not contents.corpus and not contents.problems:
        raise ValueError(
            "\n  ".join(
                [
                    f"{path} holds no utterances, read as {'+'.join(contents.formats) or 'text'}.",
                    *contents.notes[:_PROBLEMS_SHOWN],
                ]
            )
        )
    return contents


def _fill_in_each_language(sources: list[Source], asked: list[str], contents: Contents) -> None:
    """Each language's templates take its own lists, and each row is told its language."""
    groups = defaultdict(list)
    for source in sources:
        groups[nearest(source.language or "", asked) or ""].append(source)
    common = groups.pop("", [])
    fill_templates(common, [], asked[0])
    for code, group in groups.items():
        fill_templates(group, common, code)
        for entry in (entry for source in group for entry in source.entries):
            entry.utterance.language = entry.utterance.language or check_language(code)
    contents.language = ",".join(code for code in asked if code in groups) or contents.language
    if groups and (lacking := [code for code in asked if code not in groups]) and not common:
        contents.notes.append(f"{sources[0].path}: it has nothing in the language {', '.join(lacking)}")


def check_not_input(output: str | None, *inputs: str | None) -> None:
    """Refuse to write over a file that is read, by itself or as part of a folder."""
    if output is None or not (target := Path(output)).is_file():
        return
    for path in (Path(name).expanduser().resolve() for name in inputs if name is not None):
        is_inside = path in target.resolve().parents and not why_passed_over(target, ReadOptions())
        if is_inside or (path.is_file() and path.samefile(target)):
            raise ValueError(f"{output} is part of the input, and would be replaced. Choose another name.")
