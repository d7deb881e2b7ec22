"""An LSTM in an ONNX graph, written two ways that give the same states on words."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hf_slu.assistant.exporting.graph import INT32, INT64, Graph

_GATES = 4
_GATE_ORDER = [0, 3, 1, 2]  # torch has input, forget, cell, output; ONNX has input, output, forget, cell
_MANY_SENTENCES = 12  # from this batch size on, the loop is faster than ONNX's own operator
_CLOSED_GATE = -1e4  # a pre-activation whose sigmoid is 0


class Words(NamedTuple):
    """The names of an LSTM's inputs."""

    vectors: str  # (batch, words, size)
    lengths: str  # (batch,)
    mask: str  # (batch, words, 1)
    distinct: str | None  # (distinct, size): the rows that `word_ids` picks, unless vectors depend on their context


class _Weights(NamedTuple):
    inputs: str  # (directions, 4 x hidden, size)
    recurrent: str  # (directions, 4 x hidden, hidden)
    biases: str  # (directions, 4 x hidden)
    directions: int
    hidden_size: int


class _Gate(NamedTuple):
    from_words: str  # (1 + distinct, hidden): what padding, and then each distinct word, adds to the gate
    recurrent: str  # (hidden, hidden)


def lstm_states(graph: Graph, words: Words, directions: list[nn.LSTM]) -> str:
    """(batch, words, directions x hidden). `directions` has a one-way LSTM for each direction."""
    weights = _Weights(
        inputs=graph.name_of(_stacked(directions, "weight_ih_l0")),
        recurrent=graph.name_of(_stacked(directions, "weight_hh_l0")),
        biases=graph.name_of(_stacked(directions, "bias_ih_l0") + _stacked(directions, "bias_hh_l0")),
        directions=len(directions),
        hidden_size=directions[0].hidden_size,
    )
    if words.distinct is None:
        return _fused(graph, words, weights)
    return graph.branch(
        graph.GreaterOrEqual(graph.Shape(words.lengths), _MANY_SENTENCES),
        if_true=lambda body: _looped(body, words, weights),
        if_false=lambda body: _fused(body, words, weights),
    )


def _stacked(directions: list[nn.LSTM], parameter: str) -> Tensor:
    """That parameter of each direction, with its gates in ONNX's order."""
    by_gate = [getattr(lstm, parameter).unflatten(0, (_GATES, -1)) for lstm in directions]
    return torch.stack([gates[_GATE_ORDER].flatten(0, 1) for gates in by_gate])


def _fused(graph: Graph, words: Words, weights: _Weights) -> str:
    states = graph.LSTM(
        graph.Transpose(words.vectors, perm=[1, 0, 2]),
        weights.inputs,
        weights.recurrent,
        graph.Pad(weights.biases, [0, 0, 0, _GATES * weights.hidden_size]),  # zeros for its recurrent biases
        graph.Cast(graph.Max(words.lengths, 1), to=INT32),
        hidden_size=weights.hidden_size,
        direction="bidirectional" if weights.directions == 2 else "forward",
    )  # (words, directions, batch, hidden)
    return graph.Reshape(graph.Transpose(states, perm=[2, 0, 1, 3]), [0, 0, -1])


def _looped(graph: Graph, words: Words, weights: _Weights) -> str:
    """Over half of the work is on a word's vector alone, and is done here once for each distinct word.

    Padding reads a first row that closes every gate, so the backward direction meets the last word with no state.
    """
    is_word = graph.Cast(graph.Squeeze(words.mask, [2]), to=INT64)
    rows = graph.Transpose(graph.Mul(graph.Add("word_ids", 1), is_word))  # (words, batch)
    zeros = graph.ConstantOfShape(graph.Concat(graph.Shape(words.lengths), [weights.hidden_size], axis=0))

    def states_in(direction: int) -> str:
        gates = [_gate(graph, words, weights, direction, index) for index in range(_GATES)]

        def step(body: Graph, state: str, cell: str, row: str) -> list[str]:
            input_gate, output_gate, forget_gate, candidate = (
                body.Gemm(state, gate.recurrent, body.Gather(gate.from_words, row), transB=1) for gate in gates
            )
            kept = body.Mul(body.Sigmoid(forget_gate), cell)
            written = body.Mul(body.Sigmoid(input_gate), body.Tanh(candidate))
            next_cell = body.Add(kept, written)
            next_state = body.Mul(body.Sigmoid(output_gate), body.Tanh(next_cell))
            return [next_state, next_cell]

        return graph.recurrence(step, [zeros, zeros], rows, backwards=direction == 1)

    states = [states_in(direction) for direction in range(weights.directions)]
    return graph.Transpose(graph.Concat(*states, axis=2), perm=[1, 0, 2])


def _gate(graph: Graph, words: Words, weights: _Weights, direction: int, index: int) -> _Gate:
    """The slices of the weights are taken once, as the graph loads."""
    units = np.arange(weights.hidden_size) + index * weights.hidden_size
    inputs = graph.Gather(graph.Gather(weights.inputs, direction), units)
    recurrent = graph.Gather(graph.Gather(weights.recurrent, direction), units)
    bias = graph.Gather(graph.Gather(weights.biases, direction), units)
    from_words = graph.Gemm(words.distinct, inputs, bias, transB=1)
    return _Gate(graph.Pad(from_words, [1, 0, 0, 0], _CLOSED_GATE), recurrent)
