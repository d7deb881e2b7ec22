"""Pretrained word vectors, from word2vec or GloVe files or from an encoder's input embeddings."""

import codecs
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from hf_slu.core.tokenization import SluTokenizer

logger = logging.getLogger(__name__)

_FILE_SUFFIXES = (".txt", ".bin", ".vec")
_BINARY_FLOAT = np.dtype("<f4")  # of word2vec's binary format
_NUMBER_CHARACTERS = b"0123456789.eE+-"


class _Row(NamedTuple):
    """A word of a file. Its numbers are parsed only if the vocabulary has the word."""

    line: int
    word: bytes
    numbers: bytes | list[bytes]  # in binary, or as text


def load_vectors(source: str, tokenizer: SluTokenizer) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids of the vocabulary's words that `source` knows, (words,), and their vectors, (words, size)."""
    special_ids = set(tokenizer.all_special_ids)
    vocabulary = {word: word_id for word, word_id in tokenizer.get_vocab().items() if word_id not in special_ids}
    path = Path(source)
    if path.is_file():
        vectors = _from_file(path, vocabulary, tokenizer)
    elif path.suffix in _FILE_SUFFIXES:
        raise FileNotFoundError(f"{source} does not exist.")
    else:
        vectors = _from_encoder(source, vocabulary)
    if not vectors:
        raise ValueError(f"{source} has a vector for none of the training words.")
    logger.info(f"Word vectors cover {len(vectors):,} of {len(vocabulary):,} training words.")
    word_ids = sorted(vectors)
    table = np.stack([vectors[word_id] for word_id in word_ids])
    return torch.tensor(word_ids), torch.from_numpy(table)


def _from_encoder(name: str, vocabulary: dict[str, int]) -> dict[int, np.ndarray]:
    """A word's vector is the mean of its subwords' vectors."""
    encoder = AutoModel.from_pretrained(name, use_safetensors=True)
    table = encoder.get_input_embeddings().weight.detach().float().numpy()
    spaced_words = [f" {word}" for word in vocabulary]
    subword_ids = AutoTokenizer.from_pretrained(name)(spaced_words, add_special_tokens=False)["input_ids"]
    return {word_id: table[ids].mean(0) for word_id, ids in zip(vocabulary.values(), subword_ids, strict=True) if ids}


def _from_file(path: Path, vocabulary: dict[str, int], tokenizer: SluTokenizer) -> dict[int, np.ndarray]:
    """A word takes the vector of its exact form, or else that of the first form that normalises to it."""
    normalize = tokenizer.backend_tokenizer.normalizer.normalize_str
    vectors: dict[int, np.ndarray] = {}
    with path.open("rb") as file:
        for row in _rows(path, file):
            word = row.word.decode("utf-8-sig", errors="replace")
            word_id = vocabulary.get(normalize(word))
            if word_id is not None and (word_id not in vectors or word in vocabulary):
                vectors[word_id] = _vector(row, f"{path}:{row.line}: the vector of {word!r}")
    return vectors


def _vector(row: _Row, description: str) -> np.ndarray:
    if isinstance(row.numbers, bytes):
        vector = np.frombuffer(row.numbers, _BINARY_FLOAT)
    else:
        try:
            vector = np.array(row.numbers, np.float32)
        except ValueError as error:
            raise ValueError(f"{description} is not all numbers.") from error
    if not np.isfinite(vector).all():
        raise ValueError(f"{description} is not finite.")
    return vector


def _rows(path: Path, file: BinaryIO) -> Iterator[_Row]:
    """word2vec's formats begin with a header of two numbers: the words and their size. GloVe's has no header."""
    cells = file.readline().removeprefix(codecs.BOM_UTF8).split()
    has_header = len(cells) == 2 and all(cell.isdigit() for cell in cells)
    size = int(cells[1]) if has_header else len(cells) - 1
    if size < 1:
        raise ValueError(f"{path}:1: expected word2vec's header, or a word and its numbers.")
    if not has_header:
        file.seek(0)
        return _text_rows(path, file, size, first_line=1)
    if _is_at_text_row(file, size):
        return _text_rows(path, file, size, first_line=2)
    return _binary_rows(path, file, size, count=int(cells[0]))


def _is_at_text_row(file: BinaryIO, size: int) -> bool:
    start = file.tell()
    cells = file.readline().split()
    file.seek(start)
    return len(cells) > size and not b"".join(cells[-size:]).strip(_NUMBER_CHARACTERS)


def _text_rows(path: Path, file: BinaryIO, size: int, first_line: int) -> Iterator[_Row]:
    for line, text in enumerate(file, first_line):
        cells = text.split()
        if not cells:
            continue
        if len(cells) <= size:
            raise ValueError(f"{path}:{line}: expected a word and {size} numbers; got {len(cells) - 1}.")
        word = b" ".join(cells[:-size])  # a few of GloVe's words hold spaces
        yield _Row(line, word, cells[-size:])


def _binary_rows(path: Path, file: BinaryIO, size: int, count: int) -> Iterator[_Row]:
    vector_bytes = size * _BINARY_FLOAT.itemsize
    for number in range(1, count + 1):
        word = bytearray()
        while (byte := file.read(1)) not in (b" ", b""):
            word += byte
        numbers = file.read(vector_bytes)
        if len(numbers) < vector_bytes:
            raise ValueError(f"{path} is truncated: it ends in vector {number:,} of {count:,}.")
        yield _Row(number + 1, bytes(word).lstrip(b"\n"), numbers)
