"""The arrays that an export's numpy code reads: the decoder's weights, and the intent kernel."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hf_slu.crf.layer import CRF
from hf_slu.modeling.base import SluModel
from hf_slu.modeling.layers.decoder import CrfDecoder
from hf_slu.modeling.layers.label_feedback import FeedbackDecoder, Recurrence


@torch.no_grad()
def tables_of(model: SluModel) -> dict[str, NDArray[Any]]:
    decoder, tables = model.decoder, {"seen_values": model.seen_values}
    if isinstance(decoder, CrfDecoder):
        tables["crf.transitions"] = _transitions(decoder.crf)
    elif isinstance(decoder, FeedbackDecoder):
        tables["beam.penalties"] = decoder.penalties(model.device)
        if (language_model := decoder.label_language_model()) is not None:
            tables["lm.scores"], tables["lm.seen"] = language_model.scores, torch.stack(language_model.seen)
            tables["lm.bigrams"], tables["lm.backoff"] = language_model.bigram_scores, language_model.backoff_scores
    for recurrence in (module for module in decoder.children() if isinstance(module, Recurrence)):
        layers = {name: getattr(recurrence, name) for name in ("recurrent", "jordan", "output")}
        tables.update({f"rnn.{name}": layer.weight.T for name, layer in layers.items() if layer is not None})
        tables["rnn.output_bias"] = recurrence.output.bias
        if recurrence.feeds_labels:
            tables["rnn.feedback"] = recurrence.feedback_table()
    if (kernel := model.intent_kernel) is not None:
        tables.update({f"kernel.{name}": table for name, table in kernel.named_buffers()})
    if model.command_chain is not None:
        tables["commands.transitions"] = _transitions(model.command_chain.crf)
    return {name: np.ascontiguousarray(table.numpy(force=True)) for name, table in tables.items()}


def narrowed(tables: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """With the two that grow with the data in 16 bits, unless an encoder's states are too large for that."""
    fits = np.abs(tables.get("kernel.summaries", 0)).max(initial=0) < np.finfo(np.float16).max
    kinds = {"kernel.summaries": np.float16 if fits else np.float32, "kernel.buckets": np.uint16}
    return {name: table.astype(kinds.get(name, table.dtype)) for name, table in tables.items()}


def _transitions(crf: CRF) -> Tensor:
    """With the constraints, and a last label for the sentence's edge."""
    scores = crf.distribution(torch.zeros(1, 1, crf.num_labels)).scores
    table = torch.nn.functional.pad(scores.transitions, (0, 1, 0, 1))
    table[-1, :-1], table[:-1, -1] = scores.start, scores.end
    return table
