"""Which files of a folder are data, and of which split."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from hf_slu.data.formats.grid import Grid
from hf_slu.data.formats.records import SPLIT_NAMES
from hf_slu.data.formats.table import FORMATS, format_of
from hf_slu.data.languages import choose_language
from hf_slu.data.parsing.archives import AnyPath, children
from hf_slu.data.parsing.offsets import counts_utf16
from hf_slu.data.platforms.rasa_markdown import is_rasa_markdown
from hf_slu.data.source import InvalidUtteranceError, NotDataError, ReadOptions, Source

_NOT_DATA = re.compile(
    r"(?i)(?:readme|licen[sc]e)\b.*"
    r"|.*\.(?:md|html|py|pyc|sh|png|jpe?g|gif|pdf|zip|gz|pkl|pickle|bin|h5|onnx|safetensors|db|sqlite3?|spacy|xlsx)"
)
_UNKNOWN = "it is in no known format"
_EXPORT_SETTINGS = {"package.json", "Bot.json", "BotLocale.json", "generativeSettings"}
_RASA_PROJECT = {"domain.yml", "domain.yaml", "domain", "config.yml"}
_NOT_RASA_DATA = {"tests", "results", "models", "actions", "train_test_split", "venv", "node_modules"}


@dataclass
class FileRead:
    source: Source
    format: str
    split: str

    def read(self) -> None:
        source = self.source
        with _placing_faults(source):
            FORMATS[self.format].read(source)
        source.forget_text()
        if counts_utf16(source):
            self.source = self._afresh(source.asked_language, offsets="utf16")
            self.read()

    def in_language(self, code: str) -> "FileRead":
        (reading := replace(self, source=self._afresh(code))).read()
        return reading

    def _afresh(self, language: str | None, **options: Any) -> Source:
        source = Source(self.source.path, replace(self.source.options, **options))
        source.asked_language, source.is_in_folder = language, self.source.is_in_folder
        return source


@contextmanager
def _placing_faults(source: Source) -> Iterator[None]:
    """Those outside any one utterance."""
    try:
        yield
    except InvalidUtteranceError as error:
        raise ValueError(f"{error.place or f'{source.path}:{source.line or 1}'}: {error}.") from error


def why_passed_over(path: AnyPath, options: ReadOptions) -> str | None:
    """Why a folder's reader leaves this file alone, if it does."""
    is_markdown = path.suffix.lower() == ".md" and path.is_file() and not path.name.lower().startswith("readme")
    if is_markdown and options.format in (None, "rasa-md"):
        try:
            return None if is_rasa_markdown(Source(path, options)) else _UNKNOWN
        except ValueError:
            return f"it is not valid {options.encoding}"
    if path.suffix.lower() == ".zip":
        return "a zip is read only by itself"
    return _UNKNOWN if _NOT_DATA.fullmatch(path.name) else None


class Folder:
    """The readings of a file, or of everything in a folder, and a note on each file that was left."""

    def __init__(self, path: AnyPath, options: ReadOptions) -> None:
        self.readings: list[FileRead] = []
        self._top = Source(path, options)
        self._left: dict[str, str] = {}
        self._guesses: list[FileRead] = []
        if not self._walk(self._top, "train"):
            raise ValueError(f"{path}: cannot tell its format. Name it with --format: {', '.join(FORMATS)}.")
        self._read_other_languages()
        for name in (name for name, entry in FORMATS.items() if entry.has_a_file_a_language):
            self._choose_files(name)
        self._settle_guesses()

    @property
    def notes(self) -> list[str]:
        used = {path for reading in self.readings for path in reading.source.parts}
        return [note for path, note in self._left.items() if path not in used]

    def _walk(self, source: Source, split: str) -> bool:
        if name := format_of(source):
            reading = FileRead(source, name, split)
            if source.is_in_folder and name in ("conll", "csv") and source.once(Grid).is_guess():
                self._guesses.append(reading)
            else:
                reading.read()
            self.readings.append(reading)
            self._leave_rest_of_export(source)
            return True
        if not source.path.is_dir():
            return not source.text.strip()
        splits = {child: _split_named(child) for child in children(source.path)}
        # Only beside a `train` does a name mark a split: `test_drive.yml` among other intents is training data.
        has_splits = "train" in splits.values() or any(child.stem.lower() in SPLIT_NAMES for child in splits)
        names = {child.name for child in splits}
        is_project = not names.isdisjoint(_RASA_PROJECT) or {"data", "tests"} <= names
        for child, named in splits.items():
            if is_project and child.name in _NOT_RASA_DATA and child.is_dir():
                self._leave(child, "it is not a Rasa project's training data")
            else:
                self._visit(child, (has_splits and named) or split)
        return True

    def _visit(self, path: AnyPath, split: str) -> None:
        source = Source(path, self._top.options)
        source.is_in_folder = True
        try:
            if (cause := why_passed_over(path, source.options)) or not self._walk(source, split):
                self._leave(path, cause or _UNKNOWN)
        except NotDataError as error:
            self._leave(path, error.cause)

    def _leave(self, path: AnyPath, cause: str) -> None:
        self._left[str(path)] = f"{path}: not read, because {cause}"

    def _leave_rest_of_export(self, source: Source) -> None:
        for child in children(source.path) if source.parts else ():
            if child.name not in _EXPORT_SETTINGS and not any(part.startswith(str(child)) for part in source.parts):
                self._leave(child, "only the export's examples and entities are used")

    def _settle_guesses(self) -> None:
        """Any list of two-word lines could be words and tags. Beside a bot's files, it is something else."""
        sources = [reading.source for reading in self.readings]
        has_raw_text = any(one.templates or (one.entries and one.entries[0][0].slots is not None) for one in sources)
        for reading in self._guesses:
            if has_raw_text:
                self.readings.remove(reading)
                self._leave(reading.source.path, f"{_UNKNOWN}: it has no known header, and no span tags")
            else:
                reading.read()

    def _read_other_languages(self) -> None:
        for reading in [one for one in self.readings if one.source.has_languages]:
            others = (reading.in_language(code) for code in self._top.options.languages[1:])
            distinct = {other.source.language: other for other in others}
            self.readings += [other for code, other in distinct.items() if code != reading.source.language]

    def _choose_files(self, name: str) -> None:
        """Of a format with a file for each language, keep those that are asked for, and those of none."""
        groups = defaultdict(list)
        for reading in self.readings:
            if reading.format == name and not reading.source.path.is_dir():
                groups[reading.source.language or ""].append(reading.source)
        common, kept = groups.pop("", []), list(groups)
        if len(groups) > 1:
            kept = []
            for code in self._top.options.languages or [""]:
                self._top.asked_language = code
                kept.append(choose_language(self._top, groups))
            self._left.update({note: note for note in self._top.notes})
        left = {id(source) for code, sources in groups.items() if code not in kept for source in sources}
        self.readings = [reading for reading in self.readings if id(reading.source) not in left]
        if (common or kept) and (read_together := FORMATS[name].read_together):
            with _placing_faults(self._top):
                for code in dict.fromkeys(kept or [""]):
                    read_together([*common, *groups.get(code, ())])


def _split_named(path: AnyPath) -> str | None:
    return next((SPLIT_NAMES[part] for part in re.split(r"[^a-z]+", path.name.lower()) if part in SPLIT_NAMES), None)
