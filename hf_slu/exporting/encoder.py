"""A pretrained encoder as an ONNX graph."""

import logging
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from hf_slu.exporting.bert import bert_of, is_plain_bert
from hf_slu.exporting.graph import OPSET
from hf_slu.modeling.base import SluModel
from hf_slu.modeling.layers.windows import layer_states


class _States(nn.Module):
    def __init__(self, model: SluModel) -> None:
        super().__init__()
        self.encoder, self._layers = model.encoder, model._encoder_words.layers

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return layer_states(self.encoder, input_ids, attention_mask, self._layers)


def encoder_of(model: SluModel, rows: list[int] | None) -> onnx.ModelProto:
    """With `rows`, it has only those subwords, numbered anew."""
    table = model.get_input_embeddings()
    whole = table.weight
    try:
        table.weight = whole if rows is None else nn.Parameter(whole[rows])
        is_plain = is_plain_bert(model.config.encoder_config)
        return bert_of(model.encoder, model._encoder_words.layers) if is_plain else traced(model)
    finally:
        table.weight = whole


def traced(model: SluModel) -> onnx.ModelProto:
    mask = (torch.arange(4) < torch.tensor([[4], [3]])).long()  # with padding, so that no shortcut is taken past it
    sizes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it lists the libraries that it does not find
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                _States(model).eval(),
                (torch.zeros_like(mask), mask),
                input_names=["input_ids", "attention_mask"],
                output_names=["states"],
                dynamic_shapes=(sizes, sizes),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        kind, cause = model.config.encoder_config.model_type, str(error.__cause__ or error).strip().splitlines()[0]
        raise ValueError(f"torch cannot export a {kind} encoder to ONNX: {cause}") from error
    finally:
        logger.setLevel(level)
    proto: onnx.ModelProto = program.model_proto
    graph = proto.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    return proto
