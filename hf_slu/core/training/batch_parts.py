"""A batch that is too large once padded, as one long row makes it, goes through the model in parts."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer

from hf_slu.core.tagging.inputs import length_batches
from hf_slu.core.text.labels import IGNORED

_MOST_TOKENS = 16_384  # with padding, unless one row has more

Batch = dict[str, Any]


class TrainingInParts(Trainer):
    def training_step(self, model: Any, inputs: Batch, *args: Any, **kwargs: Any) -> Tensor:
        """The parts' losses are all divided by the words of the whole step, so their gradients add up to its own."""
        parts, losses = [part for _, part in in_parts(inputs)], []
        for part in parts:  # each process has its own number of parts, and all must synchronise once
            with nullcontext() if part is parts[-1] else self.accelerator.no_sync(model):
                losses.append(super().training_step(model, part, *args, **kwargs))
        loss: Tensor = sum(losses[1:], losses[0])
        return loss


def in_parts(batch: Batch) -> list[tuple[list[int], Batch]]:
    """Each part's rows, and its inputs with no more padding than it needs."""
    shape = batch["input_ids"].shape
    if shape.numel() <= _MOST_TOKENS or "attention_mask" not in batch:
        return [(list(range(shape[0])), batch)]
    present = batch["attention_mask"].bool()

    def part(rows: list[int]) -> Batch:
        columns = present[rows].any(0)
        columns[0] |= ~columns.any()
        taken = {name: one[rows] for name, one in batch.items() if torch.is_tensor(one) and one.shape[:1] == shape[:1]}
        return batch | taken | {name: one[:, columns] for name, one in taken.items() if one.shape[1:2] == shape[1:]}

    return [(rows, part(rows)) for rows in length_batches(present.sum(1).tolist(), shape[0], most_words=_MOST_TOKENS)]


def rejoined(rows: Sequence[list[int]], *results: Sequence[Tensor]) -> list[Tensor]:
    """For each kind of result, those of all the parts in the batch's order. Label ids are padded to one width."""
    order = torch.tensor([row for part in rows for row in part]).argsort()

    def joined(parts: Sequence[Tensor]) -> Tensor:
        if parts[0].dim() > 1:
            width = max(part.shape[1] for part in parts)
            parts = [nn.functional.pad(part, (0, width - part.shape[1]), value=IGNORED) for part in parts]
        return torch.cat(list(parts))[order]

    return list(map(joined, results))
