"""A graph's large matrices in 8 bits.

No scale is shared between texts, as ONNX Runtime's usual dynamic quantization has it, so batching changes no answer.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from hf_slu.assistant.exporting.graph import RUNTIME_DOMAIN
from hf_slu.core.text.arrays import Floats

Products = Literal["floats", "blocks", "integers"]

_FEWEST_WEIGHTS = 4096  # a smaller matrix would save too little
_BLOCK_SIZES = (128, 64, 32)  # weights of a product that share a scale; the first that divides a column is used
_INT8_MAX = 127
_ZERO_POINT = 128  # the unsigned byte that stands for 0
# Without VNNI, x86 adds each two products of an unsigned byte and a weight in 16 bits, which 2 x 255 x 64 just fits.
_LARGEST_FACTOR = 64
_INT8_ACCURACY_LEVEL = 4  # MatMulNBits may quantize its input too
_SMALLEST_SCALE = np.float32(1e-30)  # so that a row of zeros can be divided by its scale


def quantize(model: onnx.ModelProto, products: Products) -> onnx.ModelProto:
    """A copy. `products` says how matrices are multiplied.

    As "floats", they are dequantized as they load. "blocks" have a scale for every few weights, which any encoder
    bears, and are on many CPUs no faster than floats. "integers" have one for each column, and one for each token.
    """
    graph = model.graph
    used_in_subgraphs = {name for node in graph.node for name in _subgraph_inputs(node)}
    matrices = _large_matrices(graph, used_in_subgraphs)
    writer = _Writer(products)
    for name in sorted(used_in_subgraphs & matrices.keys()):
        writer.dequantize_on_load(numpy_helper.to_array(matrices[name]), name)
    for node in graph.node:
        writer.rewrite(node, matrices)

    initializers = [tensor for tensor in graph.initializer if tensor.name not in matrices] + writer.tensors
    quantized = helper.make_graph(writer.nodes, graph.name, graph.input, graph.output, initializers)
    versions = {RUNTIME_DOMAIN: 1, **{opset.domain: opset.version for opset in model.opset_import}}
    opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    return helper.make_model(quantized, opset_imports=opsets, ir_version=model.ir_version, functions=model.functions)


def _large_matrices(graph: onnx.GraphProto, used_in_subgraphs: set[str]) -> dict[str, onnx.TensorProto]:
    """Those that one node uses, or only subgraphs, since the use decides how a matrix is stored."""
    uses = Counter(name for node in graph.node for name in node.input)
    uses.update(used_in_subgraphs)
    return {
        tensor.name: tensor
        for tensor in graph.initializer
        if tensor.data_type == tensor.FLOAT
        and len(tensor.dims) > 1
        and np.prod(tensor.dims) >= _FEWEST_WEIGHTS
        and uses[tensor.name] == 1
    }


class _Writer:
    """Collects the nodes and the stored tensors of the quantized graph."""

    def __init__(self, products: Products) -> None:
        self._products = products
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[onnx.TensorProto] = []

    def rewrite(self, node: onnx.NodeProto, matrices: dict[str, onnx.TensorProto]) -> None:
        """Adds nodes that compute on the 8-bit weights in this one's place, or else it, after dequantizing them."""
        for position, name in enumerate(node.input):
            if name in matrices:
                weights = numpy_helper.to_array(matrices[name])
                if weights.ndim == 2 and self._replace(node, position, weights):
                    return
                self.dequantize_on_load(weights, name)
        self.nodes.append(node)

    def dequantize_on_load(self, weights: Floats, name: str) -> None:
        integers, scales = self._store(*_in_8_bits(weights))
        self._dequantize(integers, scales, name)

    def _replace(self, node: onnx.NodeProto, position: int, weights: Floats) -> bool:
        """Whether the node has an 8-bit form, which is then added. `weights` is its input at that position."""
        result = node.output[0]
        if node.op_type == "Gather" and not any(axis.i for axis in node.attribute):
            self._look_up_rows(weights, node.input[1], result)
            return True
        if node.op_type != "MatMul" or position != 1:
            return False
        if self._products == "integers":
            self._multiply_integers(node.input[0], weights, result)
            return True
        block_size = next((size for size in _BLOCK_SIZES if len(weights) % size == 0), None)
        if self._products == "blocks" and block_size:
            self._multiply_blocks(node.input[0], weights, block_size, result)
            return True
        return False

    def _look_up_rows(self, weights: Floats, ids: str, result: str) -> None:
        """Only the rows that are looked up are dequantized."""
        integers, scales = self._store(*_in_8_bits(weights))
        self._dequantize(self._add("Gather", integers, ids), self._add("Gather", scales, ids), result)

    def _multiply_blocks(self, inputs: str, weights: Floats, block_size: int, result: str) -> None:
        input_size, output_size = weights.shape
        integers, scales = _in_8_bits(weights.T.reshape(output_size, -1, block_size))
        unsigned = integers.view(np.uint8) ^ _ZERO_POINT
        self._add(
            "MatMulNBits",
            inputs,
            *self._store(unsigned, scales[..., 0]),
            result=result,
            domain=RUNTIME_DOMAIN,
            K=input_size,
            N=output_size,
            bits=8,
            block_size=block_size,
            accuracy_level=_INT8_ACCURACY_LEVEL,
        )

    def _multiply_integers(self, inputs: str, weights: Floats, result: str) -> None:
        """Each token's vector is scaled to lie within 1, and its product is scaled back."""
        integers, scales = _in_8_bits(weights.T, _LARGEST_FACTOR)
        factors, factor_scales = self._store(integers.T, scales[:, 0])
        [last_axis] = self._store(np.array([-1], np.int64))
        input_scale, zero_point = self._store(np.float32(1 / _INT8_MAX), np.uint8(_ZERO_POINT))
        magnitudes = self._add("ReduceMax", self._add("Abs", inputs), last_axis)
        rounded = self._add("QuantizeLinear", self._add("Div", inputs, magnitudes), input_scale, zero_point)
        product = self._add(
            "MatMulIntegerToFloat", rounded, factors, input_scale, factor_scales, zero_point, domain=RUNTIME_DOMAIN
        )
        self._add("Mul", product, magnitudes, result=result)

    def _dequantize(self, integers: str, scales: str, result: str) -> None:
        self._add("Mul", self._add("Cast", integers, to=onnx.TensorProto.FLOAT), scales, result=result)

    def _add(self, operator: str, *inputs: str, result: str = "", **attributes: Any) -> str:
        result = result or f"quantized_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def _store(self, *arrays: ArrayLike) -> list[str]:
        for array in arrays:
            self.tensors.append(numpy_helper.from_array(np.asarray(array), f"stored_{len(self.tensors)}"))
        return [tensor.name for tensor in self.tensors[-len(arrays) :]]


def _subgraph_inputs(node: onnx.NodeProto) -> Iterator[str]:
    """The names that the node's branches or loop body read, at any depth."""
    for attribute in node.attribute:
        for inner_node in attribute.g.node:
            yield from inner_node.input
            yield from _subgraph_inputs(inner_node)


def _in_8_bits(weights: Floats, largest: int = _INT8_MAX) -> tuple[NDArray[np.int8], Floats]:
    """Integers from `-largest` to `largest`, and a scale for each row."""
    scales = np.maximum(np.abs(weights).max(-1, keepdims=True) / largest, _SMALLEST_SCALE)
    return np.round(weights / scales).astype(np.int8), scales
