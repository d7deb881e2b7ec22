"""Packing moves the unmasked positions of each row to its front, so that their neighbours are joined."""

import torch
from torch import Tensor


class Packing:
    """The move of the kept positions of each row to its front, and back again.

    Packed rows have at least one column, so that no layer is given an empty tensor.

    Args:
        kept: Boolean (batch, length), true at the positions to keep.
        trim: Whether packed rows end with the longest one, instead of keeping their `length`.
    """

    def __init__(self, kept: Tensor, trim: bool = False) -> None:
        self.kept = kept
        self.lengths = kept.sum(1)  # (batch,)
        batch, length = kept.shape
        if length and kept.all():  # a shortcut for one sentence, whose time goes to the number of operations
            self.width = length
            self.mask = kept
            self._is_already_packed = True
            return
        self.width = max(1, int(self.lengths.max()) if trim and batch else length)
        self.mask = torch.arange(self.width, device=kept.device) < self.lengths[:, None]  # (batch, width)
        self._is_already_packed = length > 0 and torch.equal(self.mask, kept[:, : self.width])

    def pack(self, values: Tensor) -> Tensor:
        """Turn (batch, length, ...) into (batch, width, ...). What stands past a row's length is unspecified."""
        if self._is_already_packed:
            return values if values.shape[1] == self.width else values[:, : self.width]
        packed = values.new_zeros(len(values), self.width, *values.shape[2:])
        packed[self.mask] = values[self.kept]
        return packed

    def unpack(self, values: Tensor, blank: float) -> Tensor:
        """Reverse `pack`, for values that hold `blank` past each row's length."""
        if self._is_already_packed and self.width == self.kept.shape[1]:
            return values
        unpacked = values.new_full((*self.kept.shape, *values.shape[2:]), blank)
        unpacked[self.kept] = values[self.mask]
        return unpacked
