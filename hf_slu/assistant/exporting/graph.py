"""Writing an ONNX graph as expressions."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper
from torch import Tensor, nn

OPSET = 18
RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own operators
FLOAT = onnx.TensorProto.FLOAT
INT32 = onnx.TensorProto.INT32
INT64 = onnx.TensorProto.INT64
_IR_VERSION = 9

Operand = str | Tensor | ArrayLike  # the name of a value in the graph, or a constant to store in it


class Graph:
    """A graph with a method for each ONNX operator, which adds a node and returns the name of its result.

    Args:
        outer: For the body of a branch or a loop, the graph around it, whose names it may use.

    Example:
        >>> graph = Graph()
        >>> graph.output("y", graph.Add(graph.input("x", FLOAT, "batch"), 1.0), "batch")
        >>> model = graph.model()
    """

    def __init__(self, outer: "Graph | None" = None) -> None:
        self.proto = onnx.GraphProto(name="hf-slu")
        self.outermost: Graph = outer.outermost if outer else self  # it numbers all names, and stores all constants
        self.numbers = count()

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add_node(*operands: Operand, **attributes: Any) -> str:
            inputs = [self.name_of(operand) for operand in operands]
            result = self._new_name(operator)
            self.proto.node.append(helper.make_node(operator, inputs, [result], **attributes))
            return result

        return add_node

    def fused(self, operator: str, *operands: Operand, **attributes: int) -> str:
        """One of ONNX Runtime's own operators."""
        return self.__getattr__(operator)(*operands, domain=RUNTIME_DOMAIN, **attributes)

    def split(self, value: str, parts: int, axis: int) -> list[str]:
        names = [self._new_name("Split") for _ in range(parts)]
        self.proto.node.append(helper.make_node("Split", [value], names, axis=axis, num_outputs=parts))
        return names

    def input(self, name: str, element_type: int, *shape: int | str) -> str:
        """Declares an input, unless it is declared already."""
        if all(declared.name != name for declared in self.proto.input):
            self.proto.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def output(self, name: str, value: str, *shape: int | str) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, FLOAT, shape))

    def linear(self, inputs: str, layer: nn.Linear) -> str:
        product = self.MatMul(inputs, layer.weight.T)
        return product if layer.bias is None else self.Add(product, layer.bias)

    def branch(self, condition: str, if_true: Callable[["Graph"], str], if_false: Callable[["Graph"], str]) -> str:
        """Each function writes its branch into the graph that it is given."""
        then_body = Graph(self)
        then_branch = then_body.as_body(if_true(then_body))
        else_body = Graph(self)
        else_branch = else_body.as_body(if_false(else_body))
        return self.If(condition, then_branch=then_branch, else_branch=else_branch)

    def recurrence(self, step: Callable[..., list[str]], initial_states: list[str], ids: str, backwards: bool) -> str:
        """`step(graph, *states, row)` gives the states after each row of `ids`. The result stacks the first of them."""
        body = Graph(self)
        states = [body.input(self._new_name("state"), FLOAT, "batch", "size") for _ in initial_states]
        row = body.input(self._new_name("row"), INT64, "batch")
        next_states = step(body, *states, row)
        body_proto = body.as_body(*next_states, body.Identity(next_states[0]))
        results = [self._new_name("Scan") for _ in body_proto.output]
        scan = helper.make_node(
            "Scan",
            [*initial_states, ids],
            results,
            body=body_proto,
            num_scan_inputs=1,
            scan_input_directions=[int(backwards)],
            scan_output_directions=[int(backwards)],
        )
        self.proto.node.append(scan)
        return results[-1]

    def as_body(self, *results: str) -> onnx.GraphProto:
        """This graph as the body of a branch or a loop, which gives these results."""
        self.proto.output.extend(helper.make_tensor_value_info(name, FLOAT, None) for name in results)
        return self.proto

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(self.proto, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hf-slu")

    def name_of(self, operand: Operand) -> str:
        """A constant is stored, as float32 or int64, and gets a name."""
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand.numpy(force=True) if isinstance(operand, Tensor) else operand)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = self._new_name("constant")
        self.outermost.proto.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _new_name(self, prefix: str) -> str:
        return f"{prefix}_{next(self.outermost.numbers)}"
