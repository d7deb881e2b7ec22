"""A graph's large matrices in 8 bits.

No scale is shared between texts, as ONNX Runtime's usual dynamic quantization has it, so batching changes no answer.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from hf_slu.exporting.graph import RUNTIME_DOMAIN

Products = Literal["floats", "blocks", "integers"]

_SMALLEST = 4096  # numbers
_BLOCKS = (128, 64, 32)  # weights of a product that share a scale
# Without VNNI, x86 adds each two products of an unsigned byte and a weight in 16 bits, which 2 x 255 x 64 just fits.
_LARGEST_FACTOR = 64


def quantize(model: onnx.ModelProto, products: Products) -> onnx.ModelProto:
    """A copy. `products` says how matrices are multiplied.

    As "floats", they are widened again as they load. "blocks" have a scale for every few weights, which any encoder
    bears, and are on many CPUs no faster than floats. "integers" have one for each column, and one for each token.
    """
    graph, writer = model.graph, _Writer()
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
    for name in sorted(shared & large.keys()):
        writer.widen(writer.stored(*_in_8_bits(numpy_helper.to_array(large[name]))), name)
    for node in graph.node:
        for place, name in enumerate(node.input):
            if name not in large:
                continue
            weights, result = numpy_helper.to_array(large[name]), node.output[0]
            is_product = node.op_type == "MatMul" and place == 1 and weights.ndim == 2
            block = next((size for size in _BLOCKS if len(weights) % size == 0), None)
            if node.op_type == "Gather" and weights.ndim == 2 and not any(one.i for one in node.attribute):
                parts = writer.stored(*_in_8_bits(weights))  # only the rows that are looked up are widened
                writer.widen([writer.add("Gather", one, node.input[1]) for one in parts], result)
                break
            if is_product and products == "integers":
                writer.multiply_integers(node.input[0], weights, result)
                break
            if is_product and products == "blocks" and block:
                writer.multiply_blocks(node.input[0], weights, block, result)
                break
            writer.widen(writer.stored(*_in_8_bits(weights)), name)
        else:
            writer.nodes.append(node)
    kept = [one for one in graph.initializer if one.name not in large]
    new = helper.make_graph(writer.nodes, graph.name, graph.input, graph.output, kept + writer.tensors)
    versions = {RUNTIME_DOMAIN: 1, **{one.domain: one.version for one in model.opset_import}}
    opsets = [helper.make_opsetid(*one) for one in versions.items()]
    return helper.make_model(new, opset_imports=opsets, ir_version=model.ir_version, functions=model.functions)


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str, result: str = "", **attributes: Any) -> str:
        result = result or f"quantized_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def stored(self, *arrays: Any) -> list[str]:
        for array in arrays:
            self.tensors.append(numpy_helper.from_array(np.asarray(array), f"stored_{len(self.tensors)}"))
        return [one.name for one in self.tensors[-len(arrays) :]]

    def widen(self, parts: list[str], result: str) -> None:
        integers, scales = parts
        self.add("Mul", self.add("Cast", integers, to=onnx.TensorProto.FLOAT), scales, result=result)

    def multiply_blocks(self, inputs: str, weights: NDArray[Any], block: int, result: str) -> None:
        integers, scales = _in_8_bits(weights.T.reshape(weights.shape[1], -1, block))
        parts = self.stored(integers.view(np.uint8) ^ 128, scales[..., 0])
        form = {"K": len(weights), "N": weights.shape[1], "bits": 8, "block_size": block, "accuracy_level": 4}
        self.add("MatMulNBits", inputs, *parts, result=result, domain=RUNTIME_DOMAIN, **form)

    def multiply_integers(self, inputs: str, weights: NDArray[Any], result: str) -> None:
        """Each token's vector is scaled to lie within 1, and its product is scaled back."""
        integers, scales = _in_8_bits(weights.T, _LARGEST_FACTOR)
        factors, units = self.stored(integers.T, scales[:, 0])
        last, step, zero = self.stored(np.array([-1], np.int64), np.float32(1 / 127), np.uint8(128))
        sizes = self.add("ReduceMax", self.add("Abs", inputs), last)
        rounded = self.add("QuantizeLinear", self.add("Div", inputs, sizes), step, zero)
        product = self.add("MatMulIntegerToFloat", rounded, factors, step, units, zero, domain=RUNTIME_DOMAIN)
        self.add("Mul", product, sizes, result=result)


def _used_in_bodies(node: onnx.NodeProto) -> Iterator[str]:
    for inner in (inner for attribute in node.attribute for inner in attribute.g.node):
        yield from (*inner.input, *_used_in_bodies(inner))


def _in_8_bits(weights: NDArray[Any], largest: int = 127) -> tuple[NDArray[np.int8], NDArray[Any]]:
    """Integers, and a scale for each row."""
    scales = np.maximum(np.abs(weights).max(-1, keepdims=True) / largest, np.float32(1e-30))
    return np.round(weights / scales).astype(np.int8), scales
