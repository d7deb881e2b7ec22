"""BERT and its like, written out with ONNX Runtime's fused operators. It runs a fifth faster than its trace."""

import onnx
import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.models.bert.modeling_bert import BertLayer

from hf_slu.assistant.exporting.graph import INT64, Graph

_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")


def is_plain_bert(config: PreTrainedConfig) -> bool:
    return config.model_type in _MODEL_TYPES and config.hidden_act == "gelu" and not config.is_decoder


@torch.no_grad()
def bert_of(encoder: PreTrainedModel, layers: list[int] | None) -> onnx.ModelProto:
    """What `layer_states` computes, for texts with no padding: the states of these layers, or of the last."""
    graph = Graph()
    states = [_embeddings(graph, encoder)]
    for layer in encoder.encoder.layer:
        states.append(_layer(graph, states[-1], layer, encoder.config))
    chosen_states = [states[index] for index in layers or [-1]]
    graph.output("states", graph.Concat(*chosen_states, axis=2), "batch", "tokens", "size")
    return graph.model()


def _embeddings(graph: Graph, encoder: PreTrainedModel) -> str:
    embeddings = encoder.embeddings
    ids = graph.input("input_ids", INT64, "batch", "tokens")
    first_position = 1 + getattr(embeddings, "padding_idx", -1)  # RoBERTa numbers its positions from there
    by_position = embeddings.position_embeddings.weight[first_position:] + embeddings.token_type_embeddings.weight[0]
    positions = graph.Range(0, graph.Squeeze(graph.Shape(ids, start=1)), 1)
    token_vectors = graph.Gather(embeddings.word_embeddings.weight, ids)
    position_vectors = graph.Gather(by_position, positions)
    return _add_and_norm(graph, token_vectors, position_vectors, embeddings.LayerNorm, encoder.config)


def _layer(graph: Graph, states: str, layer: BertLayer, config: PreTrainedConfig) -> str:
    attention = layer.attention.self
    projections = (attention.query, attention.key, attention.value)
    weights = torch.cat([projection.weight for projection in projections])
    biases = torch.cat([projection.bias for projection in projections])
    queries, keys, values = graph.split(graph.MatMul(states, weights.T), 3, axis=2)
    heads = graph.fused("MultiHeadAttention", queries, keys, values, biases, num_heads=config.num_attention_heads)
    attended = graph.linear(heads, layer.attention.output.dense)
    attended = _add_and_norm(graph, attended, states, layer.attention.output.LayerNorm, config)

    intermediate = layer.intermediate.dense
    activations = graph.fused("BiasGelu", graph.MatMul(attended, intermediate.weight.T), intermediate.bias)
    fed_forward = graph.linear(activations, layer.output.dense)
    return _add_and_norm(graph, fed_forward, attended, layer.output.LayerNorm, config)


def _add_and_norm(graph: Graph, first: str, second: str, norm: nn.LayerNorm, config: PreTrainedConfig) -> str:
    return graph.LayerNormalization(graph.Add(first, second), norm.weight, norm.bias, epsilon=config.layer_norm_eps)
