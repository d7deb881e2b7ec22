"""Label feedback against a plain loop over sentences, words and beams. Part of benchmark_crf.py."""

from typing import Any

import torch
from support import timing
from support.experiments import table
from torch import Tensor

import hf_slu
from hf_slu.core.models.layers.decoder import LossOptions

_SHAPE = (32, 12)  # sentences, words
_LABELS = 127  # as in ATIS
_WORDS = 572
_TRUE_LABEL_PROBABILITY = 0.8


def plain_step(model: Any, vectors: Tensor, t: int, hidden: Tensor, label: int) -> tuple[Tensor, Tensor]:
    """Eq. 9 and 10, as the paper writes them."""
    parts = model.decoder.recurrence
    window = vectors[t : t + 2 * model.config.context_window + 1].flatten()
    fed = parts.label_projection(parts.label_vectors.weight[label + 1])
    hidden = torch.sigmoid(model.input_projection(window) + parts.recurrent(hidden) + fed)
    return hidden, parts.output(hidden).log_softmax(-1)


def padded_vectors(model: Any, words: Tensor) -> Tensor:
    reach = model.config.context_window
    return torch.nn.functional.pad(model.get_input_embeddings()(words), (0, 0, reach, reach))


def plain_loss(model: Any, batch: Tensor, labels: Tensor) -> Tensor:
    losses = []
    for words, gold in zip(batch, labels.tolist(), strict=True):
        vectors = padded_vectors(model, words)
        hidden = torch.zeros(model.config.hidden_size)
        label = -1  # the start of a sentence
        for t, true_label in enumerate(gold):
            hidden, scores = plain_step(model, vectors, t, hidden, label)
            losses.append(-scores[true_label])
            label = true_label if torch.rand(()) < _TRUE_LABEL_PROBABILITY else int(scores.argmax())
    return torch.stack(losses).mean()


@torch.no_grad()
def plain_beam(model: Any, words: Tensor, width: int) -> list[int]:
    vectors = padded_vectors(model, words)
    beams = [(0.0, [-1], torch.zeros(model.config.hidden_size))]  # each a score, a path and a state
    for t in range(len(words)):
        grown = []
        for total, path, before in beams:
            hidden, scores = plain_step(model, vectors, t, before, path[-1])
            best = scores.topk(width)
            grown += [
                (total + score, [*path, label], hidden)
                for score, label in zip(best.values.tolist(), best.indices.tolist(), strict=True)
            ]
        beams = sorted(grown, key=lambda beam: -beam[0])[:width]
    return beams[0][1][1:]


def feedback_table() -> str:
    config = hf_slu.LabelFeedbackRnnConfig(num_labels=_LABELS, vocab_size=_WORDS, dropout=0.0)
    model = hf_slu.LabelFeedbackRnnForTokenClassification(config)
    batch = torch.randint(_WORDS, _SHAPE)
    labels = torch.randint(_LABELS, _SHAPE)
    if model.generate(batch[:1]).labels[0, 0].tolist() != plain_beam(model, batch[0], 8):
        raise AssertionError("The plain loop and the model disagree, so their times cannot be compared.")
    step, plain, greedy, beam, plain_search = timing.seconds(
        lambda: model(batch, labels=labels, loss_options=LossOptions(_TRUE_LABEL_PROBABILITY)).loss.backward(),
        lambda: plain_loss(model, batch, labels).backward(),
        lambda: model.generate(batch, num_beams=1),
        lambda: model.generate(batch, num_beams=8),
        lambda: [plain_beam(model, words, 8) for words in batch],
        budget=1,
    )
    rows = [
        ("Training step, P = 0.8", f"{1e3 * step:.1f}", f"{plain / step:.0f}", ""),
        ("Beam of 8", f"{1e3 * beam:.1f}", f"{plain_search / beam:.0f}", f"{beam / greedy:.1f}"),
    ]
    return table(
        ("32 sentences of 12 words, 127 labels", "ms", "× faster than the plain loop", "Cost against greedy"), rows
    )
