"""Writing an ONNX graph as expressions."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor, nn

OPSET, _IR_VERSION, RUNTIME_DOMAIN = 18, 9, "com.microsoft"
FLOAT, INT32, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64


class Graph:
    """`graph.Add(x, 1.0)` adds that operator, and names its result. Arguments other than names are stored."""

    def __init__(self, outer: "Graph | None" = None) -> None:
        """The body of a branch or a loop has an `outer` graph, whose names it may use. The outermost stores all."""
        self._graph = onnx.GraphProto(name="hf-slu")
        self._numbers: Iterator[int] = outer._numbers if outer else count()
        self._stored: Any = outer._stored if outer else self._graph.initializer

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add(*arguments: Any, **attributes: Any) -> str:
            inputs, name = list(map(self.named, arguments)), self._new_name(operator)
            self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
            return name

        return add

    def fused(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        """One of ONNX Runtime's own operators."""
        return self.__getattr__(operator)(*arguments, domain=RUNTIME_DOMAIN, **attributes)

    def split(self, value: str, parts: int, axis: int) -> list[str]:
        names = [self._new_name("Split") for _ in range(parts)]
        self._graph.node.append(helper.make_node("Split", [value], names, axis=axis, num_outputs=parts))
        return names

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

    def either(self, condition: str, if_so: Callable[["Graph"], str], if_not: Callable[["Graph"], str]) -> str:
        branches = {"then_branch": Graph(self), "else_branch": Graph(self)}
        for body, write in zip(branches.values(), (if_so, if_not), strict=True):
            body._results(write(body))
        return self.If(condition, **{name: body._graph for name, body in branches.items()})

    def recurrence(self, step: Callable[..., list[str]], start: list[str], ids: str, backwards: bool) -> str:
        """`step(graph, *states, row)` gives the states after each row of `ids`. The result stacks the first of them."""
        body = Graph(self)
        states = [body.input(self._new_name("state"), FLOAT, "batch", "size") for _ in start]
        states = step(body, *states, body.input(self._new_name("row"), INT64, "batch"))
        body._results(*states, body.Identity(states[0]))
        names = [self._new_name("Scan") for _ in body._graph.output]
        order: dict[str, Any] = {f"scan_{side}_directions": [int(backwards)] for side in ("input", "output")}
        self._graph.node.append(
            helper.make_node("Scan", [*start, ids], names, body=body._graph, num_scan_inputs=1, **order)
        )
        return names[-1]

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hf-slu")

    def named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value.numpy(force=True) if isinstance(value, Tensor) else value)
        name = self._new_name("constant")
        self._stored.append(
            numpy_helper.from_array(array.astype(np.float32 if array.dtype.kind == "f" else np.int64), name)
        )
        return name

    def _new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def _results(self, *names: str) -> None:
        self._graph.output.extend(helper.make_tensor_value_info(name, FLOAT, None) for name in names)
