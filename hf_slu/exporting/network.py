"""A model's own layers as an ONNX graph: all of `SluModel._read` that comes after the encoder.

It is written out and not traced, since the torch code branches on its data. `word_ids`, padded on the right, pick
rows from the inputs that describe each distinct word.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch

from hf_slu.exporting.graph import FLOAT, INT64, Graph
from hf_slu.exporting.lstm import Words, lstm_states
from hf_slu.modeling.base import SluModel
from hf_slu.modeling.layers import spelling
from hf_slu.modeling.models import BertLstmCrfForTokenClassification, LabelFeedbackRnnForTokenClassification
from hf_slu.text.word_encoder import PAD_ID, SPELLING_WIDTH
from hf_slu.values.hints import HINTS_PER_WORD

_WORDS = ("batch", "words")
_LOWEST = -1e30


@torch.no_grad()
def network_of(model: SluModel) -> onnx.ModelProto:
    g = Graph()
    lengths, (vectors, distinct) = g.input("lengths", INT64, "batch"), _word_features(g, model)
    places = g.Range(0, g.Squeeze(g.Shape(vectors, start=1, end=2)), 1)
    mask = g.Cast(g.Less(g.Unsqueeze(places, [1]), g.Unsqueeze(lengths, [1, 2])), to=FLOAT)  # (batch, words, 1)
    if isinstance(model, LabelFeedbackRnnForTokenClassification):
        windows = _context_windows(g, g.Mul(vectors, mask), model.config.context_window)
        features = g.linear(windows, model.input_projection)
        states = g.Sigmoid(features)
    else:
        assert isinstance(model.decoder.emissions, torch.nn.Linear)
        states = lstm_states(g, Words(vectors, lengths, mask, distinct), list(model.lstm.children()))
        features = g.linear(states, model.decoder.emissions)
    g.output("features", features, *_WORDS, "size")
    if getattr(model.config, "word_prior", 0):
        every, ids = torch.arange(model.config.vocab_size), g.Gather("input_ids", "word_ids")
        before = g.Pad(g.Slice(ids, [0], [-1], [1]), [0, 1, 0, 0], PAD_ID)
        prior = g.Add(
            g.Gather(model.word_prior.of_words(every), ids), g.Gather(model.word_prior.after_words(every), before)
        )
        g.output("word_prior", prior, *_WORDS, "labels")
    head, summary = model.intent_head, lambda: g.Concat(vectors, states, axis=2)
    if head is not None and (model.intent_kernel is None or model.config.kernel_share < 1):
        if model.config.commands:
            by_word = g.Add(g.MatMul(summary(), (head.maximum.weight + head.mean.weight).T), head.maximum.bias)
            g.output("head_logits", by_word, *_WORDS, "intents")
        else:
            g.output("head_logits", _intent_head(g, head, summary(), mask), "batch", "intents")
    if model.command_chain is not None:
        g.output("command_features", g.linear(summary(), model.command_chain.emissions), *_WORDS, "kinds")
    return g.model()


def _word_features(g: Graph, model: SluModel) -> tuple[str, str | None]:
    """The vectors of the batch's words, and those of its distinct words, which are computed once."""

    def spread(distinct: str) -> str:
        return g.Gather(distinct, g.input("word_ids", INT64, *_WORDS))

    if isinstance(model, BertLstmCrfForTokenClassification):
        return _with_spellings_and_hints(g, model, _encoder_vectors(g, model), spread), None
    embedded = g.Gather(model.words.embeddings.weight, g.input("input_ids", INT64, "distinct"))
    distinct = _with_spellings_and_hints(g, model, embedded, lambda part: part)
    return spread(distinct), distinct


def _encoder_vectors(g: Graph, model: BertLstmCrfForTokenClassification) -> str:
    vectors = g.input("word_states", FLOAT, *_WORDS, model._encoder_words.width)
    if (projection := model.projection) is None:
        return vectors
    hidden = model.config.encoder_config.hidden_size
    layers = g.LayerNormalization(g.Reshape(vectors, [0, 0, -1, hidden]), np.ones(hidden), epsilon=1e-5)
    standard = g.Mul(g.Sub(g.Reshape(layers, [0, 0, -1]), projection.mean), projection.scale)
    return g.linear(standard, projection.linear)


def _with_spellings_and_hints(g: Graph, model: SluModel, vectors: str, lined_up: Callable[[str], str]) -> str:
    """`lined_up` takes a row for each distinct word to the shape of `vectors`."""
    if model.characters is not None or model.shapes is not None:
        spellings = g.input("char_ids", INT64, "distinct", SPELLING_WIDTH)
        if model.characters is not None:
            vectors = g.Concat(vectors, lined_up(_characters(g, spellings, model.characters)), axis=-1)
        if model.shapes is not None:
            table = model._added_vector_scale * model.shapes.embeddings.weight
            vectors = g.Add(vectors, lined_up(g.Gather(table, _shape_ids(g, spellings))))
    if model.hints is not None:
        table = model._added_vector_scale * model.hints.embeddings.weight
        table[0] = 0
        hints = g.Gather(table, g.input("hint_ids", INT64, "distinct", HINTS_PER_WORD))
        vectors = g.Add(vectors, lined_up(g.ReduceSum(hints, [1], keepdims=0)))
    return vectors


def _characters(g: Graph, spellings: str, layer: Any) -> str:
    """(distinct, size). Only as many columns are read as the longest word fills."""
    is_letter = g.Cast(g.Greater(spellings, 0), to=INT64)
    longest = g.Max(g.ReduceSum(g.ReduceMax(is_letter, [0], keepdims=0)), [1])
    width, buckets = np.arange(SPELLING_WIDTH), layer.embeddings.num_embeddings
    trigrams = g.Gather(g.Pad(spellings, [0, 1, 0, 1]), g.Slice(width[:, None] + np.arange(3), [0], longest), axis=1)
    vectors = g.Reshape(g.Gather(layer.embeddings.weight, g.Mod(trigrams, buckets)), [0, 0, -1])
    penalties = g.Gather([[_LOWEST], [0.0]], g.Slice(is_letter, [0], longest, [1]))
    largest = g.ReduceMax(g.Add(g.MatMul(vectors, layer.filters.weight.T), penalties), [1], keepdims=0)
    return g.Where(g.Greater(largest, _LOWEST / 2), g.Add(largest, layer.filters.bias), 0.0)


def _shape_ids(g: Graph, spellings: str) -> str:
    kinds = spelling.character_kinds(torch.device("cpu"))
    lengths = g.ReduceSum(g.Cast(g.Greater(spellings, 0), to=INT64), [1])
    ends = (g.Slice(spellings, [0], [1], [1]), g.GatherElements(spellings, g.Max(g.Sub(lengths, 1), 0), axis=1))
    first, last = (g.Gather(kinds, g.Min(end, len(kinds) - 1)) for end in ends)
    digits = g.Where(g.Equal(first, spelling.DIGIT), g.Min(lengths, spelling.LONGEST_NUMBER), 0)
    return g.Squeeze(g.Add(g.Mul(g.Add(g.Mul(digits, spelling.KINDS), first), spelling.KINDS), last), [1])


def _context_windows(g: Graph, vectors: str, reach: int) -> str:
    padded = g.Pad(vectors, [0, reach, 0, 0, reach, 0])
    shifted = (g.Slice(padded, [shift], [shift - 2 * reach or 2**62], [1]) for shift in range(2 * reach + 1))
    return g.Concat(*shifted, axis=2)


def _intent_head(g: Graph, head: Any, features: str, mask: str) -> str:
    counts = g.ReduceSum(mask, [1], keepdims=0)
    largest = g.ReduceMax(g.Add(features, g.Mul(g.Sub(1.0, mask), _LOWEST)), [1], keepdims=0)
    sums = g.Squeeze(g.MatMul(g.Transpose(mask, perm=[0, 2, 1]), features), [1])
    pooled = g.Mul(largest, g.Min(counts, 1.0)), g.Div(sums, g.Max(counts, 1.0))
    return g.Add(g.linear(pooled[0], head.maximum), g.linear(pooled[1], head.mean))
