"""Files of texts that need no labels."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from hf_slu.data.files import read_path
from hf_slu.data.source import ENCODING_ADVICE, USUAL_ENCODINGS, ReadOptions
from hf_slu.data.utterance import Utterance
from hf_slu.text.words import MAX_CHARACTERS

_LINE_FILES = ("", ".txt", ".log")


def read_messages(path: str, options: ReadOptions) -> Iterator[str]:
    """A `.txt` or `.log` file, or one with no suffix, is streamed, a text on each line. Any other is a corpus."""
    return (one if isinstance(one, str) else one.text for one in read_texts_or_rows(path, options))


def read_texts_or_rows(path: str, options: ReadOptions) -> Iterator[str | Utterance]:
    """As `read_messages`, with a corpus's rows whole."""
    file = Path(path).expanduser()
    options = ReadOptions(encoding=options.encoding, language=options.language, skip_invalid=options.skip_invalid)
    if not file.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if file.is_dir() or file.suffix.lower() not in _LINE_FILES:
        corpus = read_path(file, options).accepted(options.skip_invalid)
        yield from (one for split in corpus.values() for one in split)
        return
    with file.open(encoding=checked_encoding(options.encoding)) as lines:
        texts = filter(None, map(str.strip, lines_of(lines, path)))
        if (first := next(texts, None)) is None:
            raise ValueError(f"{path} holds no texts.")
        yield first
        yield from texts


def checked_encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError as error:
        raise ValueError(f"--encoding {name} is not a known encoding. {USUAL_ENCODINGS}") from error
    return name


def lines_of(file: TextIO, name: str) -> Iterator[str]:
    try:
        for number, line in enumerate(iter(lambda: file.readline(MAX_CHARACTERS + 2), ""), 1):
            text = line.removesuffix("\n")
            if len(text) > MAX_CHARACTERS:
                raise ValueError(f"{name}:{number}: the line is over the limit of {MAX_CHARACTERS:,} characters.")
            yield text.removeprefix("\ufeff") if number == 1 else text
    except UnicodeError as error:
        raise ValueError(f"{name} is not valid {file.encoding}. {ENCODING_ADVICE}") from error
