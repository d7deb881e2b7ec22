"""An LSTM's training pass on a CPU. Unlike torch's fused kernel, it does no work for padding.

The words of a batch are laid out as in a `PackedSequence`: the first word of each sentence, then the second, and so on,
with longer sentences first. So each step of the recurrence works on the first rows of its state.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from hf_slu.core.crf.kernels.rows import GROUP, copy, multiply, round_up
from hf_slu.core.crf.kernels.simd import LANES, Array, helper, kernel, load, sigmoid, splat, store, tanh

_PANEL_WIDTH = 2 * LANES  # columns of weights, which stay in the first-level cache while every sentence uses them


def training_states_of(directions: Sequence[nn.LSTM], inputs: Tensor, lengths: Tensor) -> Tensor | None:
    """The states of one or two directions side by side, or None if the hidden size is not whole panels."""
    if directions[0].hidden_size % _PANEL_WIDTH:
        return None
    batch, width, _ = inputs.shape
    sorted_lengths, sentences = lengths.sort(descending=True, stable=True)
    positions = torch.arange(width)[:, None]
    is_word = positions < sorted_lengths  # (width, batch)
    places = (sentences * width + positions)[is_word]  # (words,), in the flattened batch
    counts = is_word.sum(1)
    steps = torch.stack([counts.cumsum(0) - counts, counts], 1)  # (width, 2): each one's first word, and its count

    words = inputs.flatten(0, 1).index_select(0, places)
    by_direction = []
    for lstm, ordered_steps in zip(directions, (steps, steps.flip(0)), strict=False):
        input_weights, recurrent_weights, input_bias, recurrent_bias = lstm.all_weights[0]
        gates = nn.functional.linear(words, input_weights, input_bias + recurrent_bias)
        by_direction.append(_Recurrence.apply(gates, recurrent_weights, ordered_steps.numpy(), batch))
    states = torch.cat(by_direction, 1)
    return states.new_zeros(batch * width, states.shape[1]).index_copy_(0, places, states).unflatten(0, (batch, width))


class _Recurrence(torch.autograd.Function):
    """From the inputs' part of the input, forget, cell and output gates, (words, 4 * size), to (words, size)."""

    @staticmethod
    def forward(ctx: Any, gates: Tensor, weights: Tensor, steps: Array, batch: int) -> Tensor:
        num_words, size = len(gates), weights.shape[1]
        activations = torch.empty_like(gates)
        history = gates.new_empty(3, num_words, size)
        states = gates.new_empty(num_words, size)
        ctx.steps, ctx.num_rows = steps, round_up(batch, GROUP)
        tensors = (gates, _panels(weights.T), *_workspace(ctx.num_rows, size), activations, history, states)
        _forward(steps, *(tensor.numpy(force=True) for tensor in tensors))
        ctx.save_for_backward(weights, activations, history)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor | None, ...]:
        weights, activations, history = ctx.saved_tensors
        grad_gates = torch.empty_like(activations)
        workspace = _workspace(ctx.num_rows, weights.shape[1])
        tensors = (grad_states.contiguous(), _panels(weights), *workspace, activations, history, grad_gates)
        _backward(ctx.steps, *(tensor.numpy(force=True) for tensor in tensors))
        previous_states = history[0]
        return grad_gates, grad_gates.T @ previous_states, None, None


def _panels(matrix: Tensor) -> Tensor:
    """(rows, columns) to (panels, rows, panel width)."""
    return matrix.unflatten(1, (-1, _PANEL_WIDTH)).transpose(0, 1).contiguous()


def _workspace(num_rows: int, size: int) -> list[Tensor]:
    """Zeros for each sentence's hidden state, cell and gates, or for their gradients."""
    return [torch.zeros(num_rows, width, dtype=torch.float32) for width in (size, size, 4 * size)]


@helper
def _multiply_rows(out: Array, left: Array, panels: Array, count: int) -> None:
    """Compute `out = left @ matrix` for the first `count` rows, and the rest of their last group."""
    for panel in range(len(panels)):
        start = panel * _PANEL_WIDTH
        for row in range(0, count, GROUP):
            multiply(out[row : row + GROUP, start:], left[row : row + GROUP], panels[panel])


@kernel
def _forward(
    steps: Array,  # (steps, 2)
    gates: Array,  # (words, 4 * size), the inputs' part
    panels: Array,  # of the recurrent weights, transposed
    hidden: Array,  # (batch in whole groups, size); this and all below are written
    cells: Array,  # the same shape
    recurrent: Array,  # (batch in whole groups, 4 * size), the states' part of the gates
    activations: Array,  # (words, 4 * size)
    history: Array,  # (3, words, size): the previous state, the previous cell, and the new cell's tanh
    states: Array,  # (words, size)
) -> None:
    size = hidden.shape[1]
    for step in range(len(steps)):
        first, count = steps[step, 0], steps[step, 1]
        _multiply_rows(recurrent, hidden, panels, count)
        for row in range(count):
            word = first + row
            gate_values = activations[word]
            for at in range(0, 4 * size, LANES):
                score = load(gates[word], at) + load(recurrent[row], at)
                store(gate_values, at, tanh(score) if 2 * size <= at < 3 * size else sigmoid(score))
            copy(history[0, word], hidden[row], size)
            copy(history[1, word], cells[row], size)
            for at in range(0, size, LANES):
                added = load(gate_values, at) * load(gate_values, 2 * size + at)
                cell = added + load(gate_values, size + at) * load(cells[row], at)
                squashed = tanh(cell)
                store(cells[row], at, cell)
                store(history[2, word], at, squashed)
                store(hidden[row], at, load(gate_values, 3 * size + at) * squashed)
            copy(states[word], hidden[row], size)


@kernel
def _backward(
    steps: Array,
    grad_states: Array,  # (words, size)
    panels: Array,  # of the recurrent weights
    grad_hidden: Array,  # this and the next two are written, with the shapes that `_forward` has
    grad_cells: Array,
    grad_recurrent: Array,
    activations: Array,
    history: Array,
    grad_gates: Array,  # (words, 4 * size), the result
) -> None:
    size = grad_hidden.shape[1]
    one = splat(1)
    for step in range(len(steps) - 1, -1, -1):
        first, count = steps[step, 0], steps[step, 1]
        for row in range(count):
            word = first + row
            gate_values, grad = activations[word], grad_recurrent[row]
            for at in range(0, size, LANES):
                input_gate, forget_gate = load(gate_values, at), load(gate_values, size + at)
                candidate, output_gate = load(gate_values, 2 * size + at), load(gate_values, 3 * size + at)
                previous_cell, squashed = load(history[1, word], at), load(history[2, word], at)
                grad_state = load(grad_states[word], at) + load(grad_hidden[row], at)
                grad_cell = load(grad_cells[row], at) + grad_state * output_gate * (one - squashed * squashed)
                store(grad, at, grad_cell * candidate * input_gate * (one - input_gate))
                store(grad, size + at, grad_cell * previous_cell * forget_gate * (one - forget_gate))
                store(grad, 2 * size + at, grad_cell * input_gate * (one - candidate * candidate))
                store(grad, 3 * size + at, grad_state * squashed * output_gate * (one - output_gate))
                store(grad_cells[row], at, grad_cell * forget_gate)
            copy(grad_gates[word], grad, 4 * size)
        _multiply_rows(grad_hidden, grad_recurrent, panels, count)
