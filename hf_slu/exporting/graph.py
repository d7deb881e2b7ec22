"""Writing an ONNX graph as expressions."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor, nn

OPSET, _IR_VERSION = 18, 9
FLOAT, INT32, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64


class Graph:
    """`graph.Add(x, 1.0)` adds that operator, and names its result. Arguments other than names are stored."""

    def __init__(self) -> None:
        self._graph, self._numbers = onnx.GraphProto(name="hf-slu"), count()

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add(*arguments: Any, **attributes: Any) -> str:
            inputs, name = list(map(self._named, arguments)), f"{operator}_{next(self._numbers)}"
            self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
            return name

        return add

    def input(self, name: str, kind: int, *shape: int | str) -> str:
        if all(one.name != name for one in self._graph.input):
            self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str, *shape: int | str) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, FLOAT, shape))

    def linear(self, inputs: str, layer: nn.Linear) -> str:
        product = self.MatMul(inputs, layer.weight.T)
        return product if layer.bias is None else self.Add(product, layer.bias)

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hf-slu")

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value.numpy(force=True) if isinstance(value, Tensor) else value)
        name = f"constant_{next(self._numbers)}"
        self._graph.initializer.append(
            numpy_helper.from_array(array.astype(np.float32 if array.dtype.kind == "f" else np.int64), name)
        )
        return name
