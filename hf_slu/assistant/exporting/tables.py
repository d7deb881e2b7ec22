"""The arrays that an export's numpy code reads: the decoder's weights, and the intent kernel."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hf_slu.core.crf.layer import CRF
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.label_feedback_rnn import FeedbackDecoder, Recurrence
from hf_slu.core.models.layers.decoder import CrfDecoder

Tables = dict[str, NDArray[np.generic]]


@torch.no_grad()
def tables_of(model: SluModel) -> Tables:
    """What goes into the export's `tables.safetensors`."""
    tables = {"seen_values": model.seen_values}
    if isinstance(model.decoder, CrfDecoder):
        tables["crf.transitions"] = _transitions(model.decoder.crf)
    elif isinstance(model.decoder, FeedbackDecoder):
        tables.update(_beam_search_tables(model.decoder, model.device))
    for module in model.decoder.children():
        if isinstance(module, Recurrence):
            tables.update(_recurrence_tables(module))
    if model.intent_kernel is not None:
        tables.update({f"kernel.{name}": table for name, table in model.intent_kernel.named_buffers()})
    if model.command_chain is not None:
        tables["commands.transitions"] = _transitions(model.command_chain.crf)
    return {name: np.ascontiguousarray(table.numpy(force=True)) for name, table in tables.items()}


def narrowed(tables: Tables) -> Tables:
    """With the two that grow with the data in 16 bits, unless an encoder's states are too large for that."""
    largest_state = np.abs(tables.get("kernel.summaries", 0)).max(initial=0)
    fits_16_bits = largest_state < np.finfo(np.float16).max
    dtypes = {"kernel.summaries": np.float16 if fits_16_bits else np.float32, "kernel.buckets": np.uint16}
    return {name: table.astype(dtypes.get(name, table.dtype)) for name, table in tables.items()}


def _beam_search_tables(decoder: FeedbackDecoder, device: torch.device) -> dict[str, Tensor]:
    tables = {"beam.penalties": decoder.penalties(device)}
    language_model = decoder.label_language_model()
    if language_model is not None:
        tables["lm.scores"] = language_model.scores
        tables["lm.seen"] = torch.stack(language_model.seen_trigrams)
        tables["lm.bigrams"] = language_model.bigram_scores
        tables["lm.backoff"] = language_model.backoff_scores
    return tables


def _recurrence_tables(recurrence: Recurrence) -> dict[str, Tensor]:
    tables = {}
    for name in ("recurrent", "jordan", "output"):
        layer = getattr(recurrence, name)
        if layer is not None:
            tables[f"rnn.{name}"] = layer.weight.T
    tables["rnn.output_bias"] = recurrence.output.bias
    if recurrence.feeds_labels:
        tables["rnn.feedback"] = recurrence.feedback_table()
    return tables


def _transitions(crf: CRF) -> Tensor:
    """With the constraints, and a last label for the sentence's edge."""
    scores = crf.distribution(torch.zeros(1, 1, crf.num_labels)).scores
    table = torch.nn.functional.pad(scores.transitions, (0, 1, 0, 1))
    table[-1, :-1] = scores.start
    table[:-1, -1] = scores.end
    return table
