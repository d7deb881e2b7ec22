"""Reading a user's file or folder into splits, with nothing lost silently."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

from hf_slu.data.declarations import Declarations
from hf_slu.data.formats.records import SPLIT_NAMES
from hf_slu.data.formats.table import FORMATS, format_of
from hf_slu.data.source import Problem, ReadOptions, Source
from hf_slu.data.utterance import SPLITS, Corpus

logger = logging.getLogger(__name__)
_NOT_DATA = re.compile(r"(?i)(?:readme|licen[sc]e)\b.*|.*\.(?:md|html|py|pyc|sh|png|jpg|pdf|zip|gz|pkl|bin|spacy|xlsx)")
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

    def add(self, source: Source, format_name: str, split: str = "train") -> "Contents":
        source.settle_tags()
        for utterance, own_split in source.entries:
            self.corpus.setdefault(own_split or split, []).append(utterance)
        self.corpus = {name: self.corpus[name] for name in SPLITS if name in self.corpus}
        self.formats += [] if format_name in self.formats else [format_name]
        self.problems += source.problems
        self.notes += source.notes
        self.declarations.add(source.declarations)
        return self

    def accepted(self, skip_invalid: bool) -> Corpus:
        """The corpus, once its notes are logged. Problems are an error, unless they may be skipped."""
        count = len(self.problems)
        shown = "".join(f"\n  {problem}" for problem in self.problems[:_PROBLEMS_SHOWN])
        shown += f"\n  and {count - _PROBLEMS_SHOWN:,} more" if count > _PROBLEMS_SHOWN else ""
        amount = counted(count, "utterance")
        if count and not (skip_invalid and self.corpus):
            remedy = "`hf-slu inspect` lists them all, and --skip_invalid leaves them out."
            raise ValueError(f"{amount} cannot be used:{shown}\n{remedy}")
        for note in self.notes:
            logger.warning(note)
        if count:
            logger.warning(f"Skipped {amount}:{shown}")
        return self.corpus


def read_path(path: str | Path, options: ReadOptions) -> Contents:
    """One file is `train`, unless its records name their partition. In a folder, names such as `dev` mark splits."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    contents = Contents()
    if not _read_into(contents, path, options, "train"):
        raise ValueError(f"{path}: cannot tell its format. Name it with --format: {', '.join(FORMATS)}.")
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


def check_not_input(output: str | None, *inputs: str | None) -> None:
    """Refuse to write over a file that is read, by itself or as part of a folder."""
    if output is None or not (target := Path(output)).is_file():
        return
    for path in (Path(name).expanduser().resolve() for name in inputs if name is not None):
        is_inside = path in target.resolve().parents and not _NOT_DATA.fullmatch(target.name)
        if is_inside or (path.is_file() and path.samefile(target)):
            raise ValueError(f"{output} is part of the input, and would be replaced. Choose another name.")


def _read_into(contents: Contents, path: Path, options: ReadOptions, split: str) -> bool:
    source = Source(path, options)
    if name := format_of(source):
        FORMATS[name].read(source)
        contents.add(source, name, split)
        return True
    if not path.is_dir():
        return not source.text.strip()
    splits = {child: _split_named(child) for child in sorted(path.iterdir()) if not child.name.startswith(".")}
    # Only beside a `train` does a name mark a split: `test_drive.yml` among other intents is training data.
    has_splits = "train" in splits.values() or any(child.stem.lower() in SPLIT_NAMES for child in splits)
    for child, named in splits.items():
        if _NOT_DATA.fullmatch(child.name) or not _read_into(contents, child, options, (has_splits and named) or split):
            contents.notes.append(f"{child}: not read, because it is in no known format")
    return True


def _split_named(path: Path) -> str | None:
    return next((SPLIT_NAMES[part] for part in re.split(r"[^a-z]+", path.name.lower()) if part in SPLIT_NAMES), None)
