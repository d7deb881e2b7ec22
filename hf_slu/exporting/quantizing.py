"""Storing a graph's large matrices in 8 bits.

No scale is shared between texts, as ONNX Runtime's usual dynamic quantization has it, so batching changes no answer.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_SMALLEST = 4096  # numbers
_BLOCKS = (128, 64, 32)  # weights of a product that share a scale


def quantize(model: onnx.ModelProto, products: bool) -> None:
    """With `products`, matrices are also multiplied in 8 bits. Otherwise they are widened again as they load."""
    graph = model.graph
    uses = Counter(name for node in graph.node for name in node.input)
    shared = {name for node in graph.node for name in _used_in_bodies(node)}
    large = {
        one.name: one
        for one in graph.initializer
        if one.data_type == one.FLOAT
        and len(one.dims) > 1
        and np.prod(one.dims) >= _SMALLEST
        and uses[one.name] + (one.name in shared) == 1
    }
    nodes: list[onnx.NodeProto] = []
    added: list[onnx.TensorProto] = []

    def stored(name: str, *arrays: NDArray[Any]) -> list[str]:
        added.extend(numpy_helper.from_array(array, f"{name}.{at}") for at, array in enumerate(arrays))
        return [one.name for one in added[-len(arrays) :]]

    def widened(integers: str, scales: str, result: str) -> list[onnx.NodeProto]:
        cast = helper.make_node("Cast", [integers], [f"{result}.float"], to=onnx.TensorProto.FLOAT)
        return [cast, helper.make_node("Mul", [cast.output[0], scales], [result])]

    for name in sorted(shared & large.keys()):
        integers_name, scales_name = stored(name, *_in_8_bits(numpy_helper.to_array(large[name])))
        nodes += widened(integers_name, scales_name, name)
    for node in graph.node:
        replacement = [node]
        for place, name in enumerate(node.input):
            if name not in large:
                continue
            weights, result = numpy_helper.to_array(large[name]), node.output[0]
            block = next((size for size in _BLOCKS if len(weights) % size == 0), None)
            if node.op_type == "Gather" and weights.ndim == 2 and not any(one.i for one in node.attribute):
                parts = stored(name, *_in_8_bits(weights))  # only the rows that are looked up are widened
                replacement = [helper.make_node("Gather", [one, node.input[1]], [f"{one}.rows"]) for one in parts]
                replacement += widened(f"{parts[0]}.rows", f"{parts[1]}.rows", result)
            elif products and node.op_type == "MatMul" and place == 1 and weights.ndim == 2 and block:
                integers, scales = _in_8_bits(weights.T.reshape(weights.shape[1], -1, block))
                parts = stored(name, integers.view(np.uint8) ^ 128, scales[..., 0])
                form = {"K": len(weights), "N": weights.shape[1], "bits": 8, "block_size": block, "accuracy_level": 4}
                inputs = [node.input[0], *parts]
                replacement = [helper.make_node("MatMulNBits", inputs, [result], domain="com.microsoft", **form)]
            else:
                integers_name, scales_name = stored(name, *_in_8_bits(weights))
                nodes += widened(integers_name, scales_name, name)
        nodes += replacement
    kept = [one for one in graph.initializer if one.name not in large]
    graph.ClearField("node")
    graph.ClearField("initializer")
    graph.node.extend(nodes)
    graph.initializer.extend(kept + added)
    if products:
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _used_in_bodies(node: onnx.NodeProto) -> Iterator[str]:
    for inner in (inner for attribute in node.attribute for inner in attribute.g.node):
        yield from (*inner.input, *_used_in_bodies(inner))


def _in_8_bits(weights: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[Any]]:
    """Integers, and a scale for each row."""
    scales = np.maximum(np.abs(weights).max(-1, keepdims=True) / 127, np.float32(1e-30))
    return np.round(weights / scales).astype(np.int8), scales
