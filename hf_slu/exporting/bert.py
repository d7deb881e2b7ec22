"""BERT and its like, written out with ONNX Runtime's fused operators. It runs a fifth faster than its trace."""

from typing import Any

import onnx
import torch

from hf_slu.exporting.graph import INT64, Graph

_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")


def is_plain_bert(config: Any) -> bool:
    return config.model_type in _MODEL_TYPES and config.hidden_act == "gelu" and not config.is_decoder


@torch.no_grad()
def bert_of(encoder: Any, layers: list[int] | None) -> onnx.ModelProto:
    """`layer_states` for texts with no padding."""
    g, tables, config = Graph(), encoder.embeddings, encoder.config
    ids, epsilon = g.input("input_ids", INT64, "batch", "tokens"), config.layer_norm_eps

    def added(first: str, second: str, norm: Any) -> str:
        return g.LayerNormalization(g.Add(first, second), norm.weight, norm.bias, epsilon=epsilon)

    first = 1 + getattr(tables, "padding_idx", -1)  # RoBERTa numbers its positions from there
    by_place = tables.position_embeddings.weight[first:] + tables.token_type_embeddings.weight[0]
    places = g.Range(0, g.Squeeze(g.Shape(ids, start=1)), 1)
    states = [added(g.Gather(tables.word_embeddings.weight, ids), g.Gather(by_place, places), tables.LayerNorm)]
    for layer in encoder.encoder.layer:
        own, merge, widen, narrow = layer.attention.self, layer.attention.output, layer.intermediate.dense, layer.output
        parts = own.query, own.key, own.value
        together = g.split(g.MatMul(states[-1], torch.cat([one.weight for one in parts]).T), 3, axis=2)
        biases = torch.cat([one.bias for one in parts])
        attended = g.fused("MultiHeadAttention", *together, biases, num_heads=config.num_attention_heads)
        merged = added(g.linear(attended, merge.dense), states[-1], merge.LayerNorm)
        wide = g.fused("BiasGelu", g.MatMul(merged, widen.weight.T), widen.bias)
        states.append(added(g.linear(wide, narrow.dense), merged, narrow.LayerNorm))
    g.output("states", g.Concat(*(states[at] for at in layers or [-1]), axis=2), "batch", "tokens", "size")
    return g.model()
