"""The utterances of several files, with an account of all that cannot be used."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from hf_slu.core.data.corpus_file import CorpusFile, Problem
from hf_slu.core.data.iob_tags import normalise_tags
from hf_slu.core.data.utterance import SPLITS, Corpus, Utterance
from hf_slu.core.text.counting import counted

logger = logging.getLogger(__name__)
PROBLEMS_SHOWN = 5  # in one message; `hf-slu inspect` lists them all


@dataclass
class CheckedCorpus:
    """Gathers the files of a corpus. `accepted` then gives its splits, or says what is wrong with them."""

    corpus: Corpus = field(default_factory=dict)
    formats: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unusable: int = 0  # the faulty utterances; a file that fails as a whole has many of them, but only one problem

    @property
    def utterances(self) -> list[Utterance]:
        """The utterances of all splits."""
        return list(chain(*self.corpus.values()))

    def add(self, file: CorpusFile, format_name: str, split: str = "train") -> None:
        """Add a file that has been read. Its utterances go to `split`, unless their records name another."""
        _note_missing_intents(file)
        normalise_tags(file)
        for entry in file.entries:
            self.corpus.setdefault(entry.split or split, []).append(entry.utterance)
        self.corpus = {name: self.corpus[name] for name in SPLITS if name in self.corpus}
        if format_name not in self.formats:
            self.formats.append(format_name)
        self.unusable += len(file.problems)
        self.problems += _problems_to_report(file, format_name)
        self.add_notes(file.notes)

    def add_notes(self, notes: Iterable[str]) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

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
        lines = [str(problem) for problem in self.problems[:PROBLEMS_SHOWN]]
        if len(self.problems) > PROBLEMS_SHOWN:
            lines.append(f"and {len(self.problems) - PROBLEMS_SHOWN:,} more")
        return "".join(f"\n  {line}" for line in lines)


def _note_missing_intents(file: CorpusFile) -> None:
    lines = [entry.utterance.line for entry in file.entries if entry.utterance.lacks_intent]
    if 0 < len(lines) < len(file.entries):
        file.note(f"utterances with no intent: {len(lines):,}; the first is on line {lines[0]}")


def _problems_to_report(file: CorpusFile, format_name: str) -> list[Problem]:
    """A file with many problems and no usable utterance is probably in another format, which is one problem."""
    count = len(file.problems)
    if file.entries or count <= PROBLEMS_SHOWN:
        return file.problems
    first = file.problems[0]
    message = f"{first.message}. Read as {format_name}, none of its {count:,} utterances can be used"
    return [Problem(first.file, first.line, message)]
