"""An LSTM in an ONNX graph, written two ways that give the same states on words."""

from typing import Any, NamedTuple

import numpy as np
import torch

from hf_slu.exporting.graph import INT32, INT64, Graph

_GATE_ORDER = [0, 3, 1, 2]  # torch has input, forget, cell, output; ONNX has input, output, forget, cell
_MANY_SENTENCES = 12  # from here on, the loop is the faster
_SHUT = -1e4


class Words(NamedTuple):
    vectors: str  # (batch, words, size)
    lengths: str  # (batch,)
    mask: str  # (batch, words, 1)
    distinct: str | None  # (distinct, size): the rows that `word_ids` picks, unless vectors depend on their context


class _Weights(NamedTuple):
    """Each has a row for each direction."""

    inputs: str  # (directions, 4 x hidden, size)
    recurrent: str  # (directions, 4 x hidden, hidden)
    biases: str  # (directions, 4 x hidden)
    directions: int
    hidden: int


def lstm_states(g: Graph, words: Words, directions: list[Any]) -> str:
    """(batch, words, directions x hidden)"""

    def stacked(name: str) -> torch.Tensor:
        return torch.stack([getattr(one, name).unflatten(0, (4, -1))[_GATE_ORDER].flatten(0, 1) for one in directions])

    stored = stacked("weight_ih_l0"), stacked("weight_hh_l0"), stacked("bias_ih_l0") + stacked("bias_hh_l0")
    inputs, recurrent, biases = map(g.named, stored)
    weights = _Weights(inputs, recurrent, biases, len(directions), directions[0].hidden_size)
    if words.distinct is None:
        return _fused(g, words, weights)
    is_many = g.GreaterOrEqual(g.Shape(words.lengths), _MANY_SENTENCES)
    return g.either(is_many, lambda g: _looped(g, words, weights), lambda g: _fused(g, words, weights))


def _fused(g: Graph, words: Words, weights: _Weights) -> str:
    states = g.LSTM(
        g.Transpose(words.vectors, perm=[1, 0, 2]),
        weights.inputs,
        weights.recurrent,
        g.Pad(weights.biases, [0, 0, 0, 4 * weights.hidden]),
        g.Cast(g.Max(words.lengths, 1), to=INT32),
        hidden_size=weights.hidden,
        direction="bidirectional" if weights.directions == 2 else "forward",
    )
    return g.Reshape(g.Transpose(states, perm=[2, 0, 1, 3]), [0, 0, -1])


def _looped(g: Graph, words: Words, weights: _Weights) -> str:
    """Over half of the work is on a word's vector alone, and is done here once for each distinct word.

    Padding reads a first row that shuts every gate, so the backward direction meets the last word with no state.
    """
    is_word = g.Cast(g.Squeeze(words.mask, [2]), to=INT64)
    ids = g.Transpose(g.Mul(g.Add("word_ids", 1), is_word))
    zeros = g.ConstantOfShape(g.Concat(g.Shape(words.lengths), [weights.hidden], axis=0))

    def gate(direction: int, number: int) -> tuple[str, str]:
        """What each word adds to it, and its recurrent weights. The slices are taken once, as the graph loads."""
        rows = np.arange(weights.hidden) + number * weights.hidden
        inputs, recurrent, bias = (g.Gather(g.Gather(one, direction), rows) for one in weights[:3])
        return g.Pad(g.Gemm(words.distinct, inputs, bias, transB=1), [1, 0, 0, 0], _SHUT), recurrent

    def states(direction: int) -> str:
        gates = [gate(direction, number) for number in range(4)]

        def step(g: Graph, state: str, cell: str, row: str) -> list[str]:
            let_in, let_out, keep, new = (g.Gemm(state, own, g.Gather(added, row), transB=1) for added, own in gates)
            cell = g.Add(g.Mul(g.Sigmoid(keep), cell), g.Mul(g.Sigmoid(let_in), g.Tanh(new)))
            return [g.Mul(g.Sigmoid(let_out), g.Tanh(cell)), cell]

        return g.recurrence(step, [zeros, zeros], ids, backwards=direction == 1)

    return g.Transpose(g.Concat(*map(states, range(weights.directions)), axis=2), perm=[1, 0, 2])
