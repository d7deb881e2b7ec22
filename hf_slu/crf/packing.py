"""Moving the unmasked positions of each row to its front, so that neighbours are joined, and back again."""

import torch
from torch import Tensor


class Packing:
    """The kept positions of a (batch, length) mask. Packed rows have at least one column, so no layer sees none."""

    def __init__(self, kept: Tensor, trim: bool = False) -> None:
        """With `trim`, packed rows end at the longest one."""
        self.kept = kept
        self.lengths = kept.sum(1)
        batch, length = kept.shape
        if length and kept.all():  # as one sentence is, whose time goes to the number of operations
            self.width, self.mask, self._in_place = length, kept, True
            return
        self.width = max(1, int(self.lengths.max()) if trim and batch else length)
        self.mask = torch.arange(self.width, device=kept.device) < self.lengths[:, None]
        self._in_place = length > 0 and torch.equal(self.mask, kept[:, : self.width])

    def pack(self, values: Tensor) -> Tensor:
        """(batch, length, ...) to (batch, width, ...). What stands past a row's length is unspecified."""
        if self._in_place:
            return values if values.shape[1] == self.width else values[:, : self.width]
        packed = values.new_zeros(len(values), self.width, *values.shape[2:])
        packed[self.mask] = values[self.kept]
        return packed

    def unpack(self, values: Tensor, blank: float) -> Tensor:
        """The reverse, for values that hold `blank` past each row's length."""
        if self._in_place and self.width == self.kept.shape[1]:
            return values
        unpacked = values.new_full((*self.kept.shape, *values.shape[2:]), blank)
        unpacked[self.kept] = values[self.mask]
        return unpacked
