"""Turning the span schemes that files use (IOB1, IOB2, BIOES, BILOU) into IOB2."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from hf_slu.core.data.corpus_file import CorpusFile, InvalidUtteranceError
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.labels import OUTSIDE

_SPAN_TAG = re.compile(r"O|[BIESLUM]-.+", re.DOTALL)
_CONTINUES_A_SPAN = "IELM"  # inside, end, last and middle
_LEAVES_A_SPAN_OPEN = "BIM"  # begin, inside and middle


def is_span_tag(tag: str) -> bool:
    return _SPAN_TAG.fullmatch(tag) is not None


def normalise_tags(file: CorpusFile) -> None:
    """Convert a whole file's span tags to IOB2, and turn each utterance with a mistyped tag into a problem.

    Plain tags, such as parts of speech, stay as they are.
    """
    tag_counts = Counter(chain.from_iterable(entry.utterance.tags for entry in file.entries))
    if not _are_meant_as_spans(tag_counts):
        if any(tag[:2].upper() in ("B-", "B_") for tag in tag_counts):
            file.note("its tags are read as plain tags, not as spans, because too few have the form B-name or I-name")
        return
    mistyped = {tag for tag in tag_counts if not is_span_tag(tag)}
    valid_entries = []
    for entry in file.entries:
        utterance = entry.utterance
        with file.at(utterance.line):
            if mistyped:
                _check_tags(utterance, mistyped)
            utterance.tags = _to_iob2(utterance.tags)
            valid_entries.append(entry)
    file.entries = valid_entries
    file.problems.sort(key=lambda problem: (problem.file, problem.line))


def _are_meant_as_spans(tag_counts: Counter[str]) -> bool:
    """Whether a file's tags mark spans, even if some of them are mistyped."""
    well_formed = sum(count for tag, count in tag_counts.items() if is_span_tag(tag))
    if well_formed == tag_counts.total():
        return True
    has_iob_prefix = any(tag.startswith(("B-", "I-")) for tag in tag_counts)
    return has_iob_prefix and well_formed > tag_counts.total() / 2


def _check_tags(utterance: Utterance, mistyped: set[str]) -> None:
    for word, tag in zip(utterance.tokens, utterance.tags, strict=True):
        if tag in mistyped:
            raise InvalidUtteranceError(f"the tag {tag!r} of the word {word!r} is not O, B-name or I-name")


def _to_iob2(tags: Sequence[str]) -> list[str]:
    converted = []
    open_label = None
    for tag in tags:
        if tag == OUTSIDE:
            converted.append(OUTSIDE)
            open_label = None
            continue
        prefix = tag[0]
        label = tag[2:]
        if prefix in _CONTINUES_A_SPAN and label == open_label:
            converted.append(sys.intern(f"I-{label}"))
        else:
            converted.append(sys.intern(f"B-{label}"))
        open_label = label if prefix in _LEAVES_A_SPAN_OPEN else None
    return converted
