"""Pretrained word vectors, from word2vec or GloVe files or from an encoder's input embeddings."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from hf_slu.core.tokenization import SluTokenizer

logger = logging.getLogger(__name__)


def load_vectors(source: str, tokenizer: SluTokenizer) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids of the vocabulary's words that `source` knows, and their vectors."""
    vocabulary = {
        word: index for word, index in tokenizer.get_vocab().items() if index not in tokenizer.all_special_ids
    }
    if Path(source).is_file():
        found = _from_file(Path(source), vocabulary, tokenizer)
    elif Path(source).suffix in (".txt", ".bin", ".vec"):
        raise FileNotFoundError(f"{source} does not exist.")
    else:
        found = _from_encoder(source, vocabulary)
    if not found:
        raise ValueError(f"{source} has a vector for none of the training words.")
    logger.info(f"Word vectors cover {len(found):,} of {len(vocabulary):,} training words.")
    return torch.tensor(sorted(found)), torch.from_numpy(np.stack([found[index] for index in sorted(found)]))


def _from_file(path: Path, vocabulary: dict[str, int], tokenizer: SluTokenizer) -> dict[int, np.ndarray]:
    """A word takes the vector of its own form if there is one, or else of the first that normalises to it."""
    normalize = tokenizer.backend_tokenizer.normalizer.normalize_str
    found: dict[int, np.ndarray] = {}
    with path.open("rb") as file:
        first = file.readline().removeprefix(b"\xef\xbb\xbf").split()
        has_header = len(first) == 2 and all(map(bytes.isdigit, first))
        size = int(first[1]) if has_header else len(first) - 1
        if size < 1:
            raise ValueError(f"{path}:1: expected word2vec's header, or a word and its numbers.")
        if not has_header:
            file.seek(0)
        is_binary = has_header and not _is_text_row(file, size)
        rows = (
            _binary_rows(path, file, int(first[0]), size) if is_binary else _text_rows(path, file, 1 + has_header, size)
        )
        for line, name, values in rows:
            word = name.decode("utf-8-sig", errors="replace")
            index = vocabulary.get(normalize(word))
            if index is not None and (index not in found or word in vocabulary):
                try:
                    found[index] = (
                        np.frombuffer(values, "<f4") if isinstance(values, bytes) else np.array(values, np.float32)
                    )
                except ValueError as error:
                    raise ValueError(f"{path}:{line}: the vector of {word!r} is not all numbers.") from error
                if not np.isfinite(found[index]).all():
                    raise ValueError(f"{path}:{line}: the vector of {word!r} is not finite.")
    return found


def _is_text_row(file: BinaryIO, size: int) -> bool:
    start = file.tell()
    cells = file.readline().split()
    file.seek(start)
    return len(cells) > size and not b"".join(cells[-size:]).strip(b"0123456789.eE+-")


def _text_rows(path: Path, file: BinaryIO, first_line: int, size: int) -> Iterator[tuple[int, bytes, list[bytes]]]:
    for line, row in enumerate(file, first_line):
        if cells := row.split():
            if len(cells) <= size:
                raise ValueError(f"{path}:{line}: expected a word and {size} numbers; got {len(cells) - 1}.")
            yield line, b" ".join(cells[:-size]), cells[-size:]  # a few of GloVe's words hold spaces


def _binary_rows(path: Path, file: BinaryIO, count: int, size: int) -> Iterator[tuple[int, bytes, bytes]]:
    for entry in range(1, count + 1):
        word = bytearray()
        while (byte := file.read(1)) not in (b" ", b""):
            word += byte
        values = file.read(4 * size)
        if len(values) < 4 * size:
            raise ValueError(f"{path} is truncated: it ends in vector {entry:,} of {count:,}.")
        yield entry + 1, bytes(word).lstrip(b"\n"), values


def _from_encoder(name: str, vocabulary: dict[str, int]) -> dict[int, np.ndarray]:
    """A word's vector is the mean of its subwords'."""
    table = AutoModel.from_pretrained(name, use_safetensors=True).get_input_embeddings().weight.detach().float().numpy()
    pieces = AutoTokenizer.from_pretrained(name)([f" {word}" for word in vocabulary], add_special_tokens=False)[
        "input_ids"
    ]
    return {index: table[ids].mean(0) for index, ids in zip(vocabulary.values(), pieces, strict=True) if ids}
