"""An LSTM's inference on a few words. torch's CPU kernel repacks the weights at each call, which takes longer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_slu.core.crf.kernels.simd import (
    LANES,
    Array,
    Vector,
    empty,
    exp,
    helper,
    kernel,
    larger,
    load,
    smaller,
    splat,
    store,
    total,
)

_SATURATED = 30.0  # past this, a gate is 0 or 1 in float32


def states_of(directions: list[Any], inputs: Tensor, lengths: Tensor) -> Tensor | None:
    """The states of one or two directions side by side, or None for a width that is not whole vectors."""
    size = directions[0].hidden_size
    if size % LANES:
        return None
    states = np.zeros((*inputs.shape[:2], len(directions), size), np.float32)
    for direction, lstm in enumerate(directions):
        gates = nn.functional.linear(inputs, lstm.weight_ih_l0, lstm.bias_ih_l0 + lstm.bias_hh_l0)
        weights = lstm.weight_hh_l0.numpy(force=True)
        _recur(gates.numpy(), lengths.numpy(), weights, direction, empty(2, size), states)
    return torch.from_numpy(states.reshape(*inputs.shape[:2], -1))


@helper
def _sigmoid(x: Vector) -> Vector:
    return splat(1) / (splat(1) + exp(smaller(splat(_SATURATED), larger(splat(-_SATURATED), splat(0) - x))))


@helper
def _tanh(x: Vector) -> Vector:
    return splat(2) * _sigmoid(x + x) - splat(1)


@kernel
def _recur(gates: Array, lengths: Array, weights: Array, direction: int, memory: Array, states: Array) -> None:
    hidden, cell, size = memory[0], memory[1], weights.shape[1]
    for b in range(len(lengths)):
        for step in range(lengths[b]):
            t = lengths[b] - 1 - step if direction else step
            row = gates[b, t]  # the input, forget, cell and output gates
            for j in range(4 * size if step else 0):
                products = splat(0)
                for at in range(0, size, LANES):
                    products += load(weights[j], at) * load(hidden, at)
                row[j] += total(products)
            for at in range(0, size, LANES):
                now = _sigmoid(load(row, at)) * _tanh(load(row, 2 * size + at))
                if step:
                    now += _sigmoid(load(row, size + at)) * load(cell, at)
                store(cell, at, now)
                store(hidden, at, _sigmoid(load(row, 3 * size + at)) * _tanh(now))
                store(states[b, t, direction], at, load(hidden, at))
