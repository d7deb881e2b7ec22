"""A pretrained encoder as an ONNX graph."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import onnx
import torch
from torch import Tensor, nn

from hf_slu.assistant.exporting.bert import bert_of, is_plain_bert
from hf_slu.assistant.exporting.graph import OPSET
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.layers.windows import layer_states


class _States(nn.Module):
    """What is traced: the encoder, up to the states of the layers that the model reads."""

    def __init__(self, model: SluModel) -> None:
        super().__init__()
        self.encoder = model.encoder
        self._layers = model.encoder_words.layers

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return layer_states(self.encoder, input_ids, attention_mask, self._layers)


def encoder_of(model: SluModel, rows: list[int] | None) -> onnx.ModelProto:
    """The graph of the model's encoder. With `rows`, it has only those subwords, numbered anew."""
    embeddings = model.get_input_embeddings()
    all_rows = embeddings.weight
    try:
        if rows is not None:
            embeddings.weight = nn.Parameter(all_rows[rows])
        if is_plain_bert(model.config.encoder_config):
            return bert_of(model.encoder, model.encoder_words.layers)
        return traced(model)
    finally:
        embeddings.weight = all_rows


def traced(model: SluModel) -> onnx.ModelProto:
    """The graph of any encoder, from torch's own exporter."""
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]])  # with padding, so that no shortcut is taken past it
    any_size = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    try:
        with _quiet_exporter():
            program = torch.onnx.export(
                _States(model).eval(),
                (torch.zeros_like(mask), mask),
                input_names=["input_ids", "attention_mask"],
                output_names=["states"],
                dynamic_shapes=(any_size, any_size),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        encoder_type = model.config.encoder_config.model_type
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise ValueError(f"torch cannot export a {encoder_type} encoder to ONNX: {cause}") from error
    assert program is not None
    exported: onnx.ModelProto = program.model_proto
    graph = exported.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    return exported


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """torch's exporter lists the libraries that it does not find, and warns of its own internals."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
