"""Reading a text of any length with an encoder that has a fixed window."""

import torch
from torch import Tensor, nn

from hf_slu.core.models.configuration import BertLstmCrfConfig

_WINDOWS_AT_ONCE = 16
_TEXTS_AT_ONCE = 32


def encode(
    encoder: nn.Module, input_ids: Tensor, lengths: Tensor, config: BertLstmCrfConfig, layers: list[int] | None = None
) -> Tensor:
    """For each token of right-padded texts, the last layer's state, or those of `layers` in a row.

    A text that fits is read whole. A longer one is read in windows that overlap by half, each with the text's own
    special tokens, and every token takes its state from the window in which it is most central.
    """
    if input_ids.shape[1] <= config.window_size:
        is_costly = input_ids.is_cpu and len(input_ids) > _TEXTS_AT_ONCE and not encoder.training
        return (_run_by_length if is_costly else _run)(encoder, input_ids, lengths, layers)
    before, after = config.num_prefix_tokens, config.num_suffix_tokens
    room = config.window_size - before - after
    stride = room // 2
    bodies = (lengths - before - after).clamp(min=0)
    counts = 1 + ((bodies - room).clamp(min=0) + stride - 1) // stride
    firsts = counts.cumsum(0) - counts

    rows = torch.repeat_interleave(counts)  # the text of each window
    starts = (torch.arange(len(rows), device=rows.device) - firsts[rows]) * stride
    sizes = (bodies[rows] - starts).clamp(max=room)
    places = torch.arange(config.window_size, device=rows.device)
    shifts = torch.where(places < before + sizes[:, None], starts[:, None], (bodies[rows] - sizes)[:, None])
    sources = (places + shifts * (places >= before)).clamp(max=input_ids.shape[1] - 1)
    parts = zip(*(part.split(_WINDOWS_AT_ONCE) for part in (input_ids[rows[:, None], sources], sizes)), strict=True)
    states = torch.cat([_run(encoder, ids, before + size + after, layers) for ids, size in parts])

    tokens = torch.arange(input_ids.shape[1], device=rows.device)
    window = ((tokens - before - (room - stride) // 2) // stride).clamp(min=0).minimum(counts[:, None] - 1)
    return states[firsts[:, None] + window, (tokens - window * stride).clamp(max=config.window_size - 1)]


def _run_by_length(encoder: nn.Module, input_ids: Tensor, lengths: Tensor, layers: list[int] | None) -> Tensor:
    """Texts with as many words differ in their tokens, and on a CPU padding costs as much as text does."""
    order, parts = lengths.argsort(stable=True), []
    for rows in order.split(_TEXTS_AT_ONCE):
        width = max(1, int(lengths[rows[-1]]))
        states = _run(encoder, input_ids[rows, :width], lengths[rows], layers)
        parts.append(nn.functional.pad(states, (0, 0, 0, input_ids.shape[1] - width)))
    return torch.cat(parts)[order.argsort()]


def _run(encoder: nn.Module, input_ids: Tensor, lengths: Tensor, layers: list[int] | None) -> Tensor:
    mask = torch.arange(input_ids.shape[1], device=lengths.device) < lengths.clamp(min=1)[:, None]
    return layer_states(encoder, input_ids, mask.long(), layers)


def layer_states(encoder: nn.Module, input_ids: Tensor, mask: Tensor, layers: list[int] | None) -> Tensor:
    if layers is not None:
        every = encoder(input_ids=input_ids, attention_mask=mask, output_hidden_states=True).hidden_states
        return torch.cat([every[layer] for layer in layers], -1)
    states: Tensor = encoder(input_ids=input_ids, attention_mask=mask)[0]
    return states
