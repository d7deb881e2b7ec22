"""Where training keeps a frozen encoder's output, so that the encoder reads each sentence once."""

import os
import shutil
import tempfile
import weakref
from functools import cached_property
from typing import IO, NamedTuple, Self

import torch
from torch import Tensor

_MOST_BYTES = 8_000_000_000

Tokens = tuple[int, ...]


class Remembered(NamedTuple):
    """One sentence's part of an `Encoded`, with no padding, and in half precision."""

    states: Tensor
    sums: Tensor | None
    dtype: torch.dtype  # that the states had


class _Place(NamedTuple):
    """Of a tensor in the file."""

    offset: int
    shape: torch.Size
    dtype: torch.dtype


class Memory:
    """The states are in a temporary file with no name, since they would be a third of a run's memory, or far more."""

    def __init__(self) -> None:
        self._places: dict[Tokens, tuple[_Place, _Place | None, torch.dtype]] = {}  # the fields of a `Remembered`
        self._size = 0

    def __deepcopy__(self, copies: object) -> Self:
        """A copy of a model that is being trained has the same frozen encoder."""
        return self

    @property
    def has_room(self) -> bool:
        return self._size < self._capacity

    def keep(self, tokens: Tokens, sentence: Remembered) -> None:
        states, sums, dtype = sentence
        self._places[tokens] = self._write(states), None if sums is None else self._write(sums), dtype

    def recall(self, tokens: Tokens, with_sums: bool) -> Remembered | None:
        """On the CPU. None if the sentence is new, or lacks the sums that are wanted."""
        if tokens not in self._places:
            return None
        states, sums, dtype = self._places[tokens]
        if not with_sums:
            return Remembered(self._read(states), None, dtype)
        return None if sums is None else Remembered(self._read(states), self._read(sums), dtype)

    @cached_property
    def _capacity(self) -> int:
        return min(_MOST_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="hf-slu-")  # noqa: SIM115, as it lives as long as this object
        weakref.finalize(self, file.close)
        return file

    def _write(self, values: Tensor) -> _Place:
        offset = self._file.seek(0, os.SEEK_END)
        self._size += self._file.write(values.contiguous().view(torch.uint8).numpy(force=True).tobytes())
        return _Place(offset, values.shape, values.dtype)

    def _read(self, place: _Place) -> Tensor:
        self._file.seek(place.offset)
        content = bytearray(self._file.read(place.shape.numel() * place.dtype.itemsize))
        return torch.frombuffer(content, dtype=place.dtype).view(place.shape)
