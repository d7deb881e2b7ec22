"""Reading files of texts that need no labels."""

import codecs
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

from hf_slu.assistant.data.files import read_path
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.core.data.corpus_file import ENCODING_ADVICE, USUAL_ENCODINGS
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.words import MAX_CHARACTERS

_PLAIN_TEXT_SUFFIXES = ("", ".txt", ".log")


def read_messages(path: str, options: ReadOptions) -> Iterator[str]:
    """Yield a file's texts.

    A `.txt` or `.log` file, or one with no suffix, has a text on each line and is streamed. Anything else is read as a
    corpus.
    """
    for item in read_texts_or_rows(path, options):
        yield item if isinstance(item, str) else item.text


def read_texts_or_rows(path: str, options: ReadOptions) -> Iterator[str | Utterance]:
    """As `read_messages`, but a corpus yields its whole utterances."""
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if file.is_dir() or file.suffix.lower() not in _PLAIN_TEXT_SUFFIXES:
        # The format and the columns among the options describe the command's labelled file, and not this one.
        options = ReadOptions(encoding=options.encoding, language=options.language, skip_invalid=options.skip_invalid)
        for utterances in read_path(file, options).accepted(options.skip_invalid).values():
            yield from utterances
        return

    has_texts = False
    with file.open(encoding=checked_encoding(options.encoding)) as stream:
        for line in lines_of(stream, path):
            text = line.strip()
            if text:
                has_texts = True
                yield text
    if not has_texts:
        raise ValueError(f"{path} holds no texts.")


def checked_encoding(name: str) -> str:
    """Return the name of an encoding, or raise a `ValueError` if Python does not know it."""
    try:
        codecs.lookup(name)
    except LookupError as error:
        raise ValueError(f"--encoding {name} is not a known encoding. {USUAL_ENCODINGS}") from error
    return name


def lines_of(file: TextIO, name: str) -> Iterator[str]:
    """Yield a stream's lines without their line breaks. An overlong line is refused before it fills the memory."""
    read_line = partial(file.readline, MAX_CHARACTERS + 2)
    try:
        for number, line in enumerate(iter(read_line, ""), 1):
            text = line.removesuffix("\n")
            if len(text) > MAX_CHARACTERS:
                raise ValueError(f"{name}:{number}: the line is over the limit of {MAX_CHARACTERS:,} characters.")
            yield text.removeprefix("\ufeff") if number == 1 else text
    except UnicodeError as error:
        raise ValueError(f"{name} is not valid {file.encoding}. {ENCODING_ADVICE}") from error
