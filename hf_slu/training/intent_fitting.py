"""Fitting a model's intent kernel and its automatic threshold, from the training data alone."""

import random
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor

from hf_slu.data.utterance import Utterance
from hf_slu.modeling.intent_kernel import IntentKernel, Texts
from hf_slu.modeling.layers.spelling import BLOCK
from hf_slu.tagging.inputs import length_batches

_MOST_CENTRES = 3000  # up to here every sentence is one, and the fit is exact
_FEWEST_CENTRES, _CENTRES_FOR_EACH_INTENT = 400, 20  # past it (Nyström's method, at a cost linear in the sentences)
_MOST_SENTENCES = 30_000
_RIDGE = 0.1
_ENOUGH_EXAMPLES = 40  # an intent with fewer is lifted
_NOISE_TEXTS = 64
_REFUSED_SHARE, _THRESHOLDS = 0.05, (0.5, 0.7)
NO_INTENT = -1

Collate = Callable[[list[Utterance]], dict[str, Tensor]]


class Row(NamedTuple):
    buckets: Tensor
    summary: Tensor
    intent: int


def take_kernel(model: Any) -> list[Row]:
    """Remove the kernel, which training outdates. Its sentences join the next fit, so that no intent is forgotten."""
    kernel, config = model.intent_kernel, model.config
    model.intent_kernel, config.intent_threshold, config.num_intent_centres, config.num_centre_ngrams = None, None, 0, 0
    if kernel is None:
        return []
    buckets, summaries = kernel.buckets.long().cpu().split(kernel.sizes.tolist()), kernel.summaries.float().cpu()
    return list(map(Row, buckets, summaries, kernel.intents.tolist()))


@torch.no_grad()
def fit_intents(
    model: Any, collate: Collate, utterances: Sequence[Utterance], off_topic: Iterable[str], earlier: list[Row]
) -> None:
    """The rows are the sentences, each intent's name, and with no intent, off-topic texts and random strings."""
    config = model.eval().config
    ids = {name: index for index, name in enumerate(config.intents)}
    labelled = [one for one in utterances if one.intent is not None]
    labelled = [labelled[at] for at in in_turns([one.intent for one in labelled])[:_MOST_SENTENCES]]
    own = _distinct(_rows(model, collate, labelled, ids)) or earlier
    extra = name_examples(ids) + [Utterance(text, [], [], slots=[]) for text in (*off_topic, *_noise())]
    known = {_key(row) for row in own}
    rows = own + [row for row in _distinct(_rows(model, collate, extra, ids) + earlier) if _key(row) not in known]

    intents = torch.tensor([row.intent for row in rows])
    wanted = min(max(_FEWEST_CENTRES, _CENTRES_FOR_EACH_INTENT * len(ids)), _MOST_CENTRES)
    chosen = in_turns(intents.tolist())[: len(rows) if len(own) <= _MOST_CENTRES > len(rows) / 2 else wanted]
    kernel = _kernel(config, rows, chosen, len(own))
    similarities = torch.cat([kernel.similarities(_texts(rows[at : at + 256])) for at in range(0, len(rows), 256)])
    targets = (intents[:, None] == torch.arange(len(ids))).double()
    coefficients, left_out = _ridge(similarities, chosen, targets, min(len(own), _MOST_CENTRES))

    examples = targets.sum(0).clamp(1, _ENOUGH_EXAMPLES)
    lift = (examples.max() / examples).sqrt()
    kernel.coefficients.copy_(coefficients * lift)
    scores = torch.nn.functional.pad(kernel.link(left_out * lift), (0, 1)).softmax(1)[:, :-1].amax(1)
    config.intent_threshold = round(float(scores.quantile(_REFUSED_SHARE).clamp(*_THRESHOLDS)), 3)
    model.intent_kernel = kernel.to(model.device)


def _ridge(similarities: Tensor, centres: list[int], targets: Tensor, num_left_out: int) -> tuple[Tensor, Tensor]:
    """The coefficients, and for the first rows, the outputs of a fit that left that row out (by the hat matrix)."""
    among = similarities[centres].double()
    normal = _RIDGE * (among + among.T) / 2 + 1e-5 * torch.eye(len(centres))
    moments = torch.zeros(len(centres), targets.shape[1], dtype=torch.double)
    for part, wanted in zip(similarities.split(4096), targets.split(4096), strict=True):
        normal.addmm_(part.double().T, part.double())
        moments.addmm_(part.double().T, wanted)
    factor = torch.linalg.cholesky(normal)
    coefficients, first = torch.cholesky_solve(moments, factor), similarities[:num_left_out].double()
    leverage = torch.linalg.solve_triangular(factor, first.T, upper=False).square().sum(0)[:, None]
    return coefficients, (first @ coefficients - leverage * targets[:num_left_out]) / (1 - leverage)


def _kernel(config: Any, rows: list[Row], chosen: list[int], num_own: int) -> IntentKernel:
    centres = _texts([rows[at] for at in chosen])
    config.num_intent_centres, config.num_centre_ngrams = len(chosen), len(centres.buckets)
    kernel = IntentKernel(config, centres.summaries.shape[2])
    frequencies = torch.bincount(torch.cat([row.buckets for row in rows]), minlength=2 * BLOCK)
    kernel.rarity.copy_((1 + torch.log((1 + len(rows)) / (1 + frequencies))).sqrt())
    kernel.buckets.copy_(centres.buckets)
    kernel.sizes.copy_(torch.bincount(centres.rows, minlength=len(chosen)))
    kernel.summaries.copy_(centres.summaries)
    kernel.origin[0] = torch.stack([row.summary[0] for row in rows[:num_own]]).mean(0)
    kernel.intents.copy_(torch.tensor([rows[at].intent for at in chosen]))
    return kernel


def _rows(model: Any, collate: Collate, utterances: list[Utterance], ids: dict[str, int]) -> list[Row]:
    rows: dict[int, Row] = {}
    for places in length_batches([len(one.tokens) or len(one.text) for one in utterances]):
        texts = Texts(*(part.cpu() for part in model._kernel_texts(collate([utterances[at] for at in places]))))
        buckets = texts.buckets.split(torch.bincount(texts.rows, minlength=len(places)).tolist())
        for at, own, summary in zip(places, buckets, texts.summaries.float(), strict=True):
            rows[at] = Row(own, summary, ids.get(utterances[at].intent or "", NO_INTENT))
    return [rows[at] for at in range(len(rows))]


def _texts(rows: list[Row]) -> Texts:
    sizes = torch.tensor([len(row.buckets) for row in rows])
    buckets, summaries = torch.cat([row.buckets for row in rows]), torch.stack([row.summary for row in rows])
    return Texts(torch.repeat_interleave(sizes), buckets, summaries)


def _key(row: Row) -> bytes:
    return row.buckets.numpy().tobytes()


def _distinct(rows: list[Row]) -> list[Row]:
    return list({(_key(row), row.intent): row for row in rows}.values())


def in_turns(intents: Sequence[object]) -> list[int]:
    """The places in a random order in which the intents take turns, so that a first part has some of each."""
    taken: Counter[object] = Counter()
    turns = {}
    for at in np.random.default_rng(0).permutation(len(intents)).tolist():
        turns[at] = taken[intents[at]] = taken[intents[at]] + 1
    return sorted(turns, key=turns.__getitem__)


def name_examples(intents: Iterable[str]) -> list[Utterance]:
    """Each intent's name as one more example of it: `AddTo_playlist` gives `add to playlist`."""
    words = {
        name: regex.findall(r"[\p{L}\p{M}\p{N}]+", regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", name)) for name in intents
    }
    return [Utterance(" ".join(parts).lower(), [], [], name, slots=[]) for name, parts in words.items()]


def _noise() -> list[str]:
    dice, alphabets = random.Random(1), [string.ascii_lowercase] * 2 + [string.ascii_lowercase + string.digits]
    return [""] + [
        " ".join("".join(dice.choices(alphabets[at % 3], k=dice.randint(2, 10))) for _ in range(dice.randint(1, 6)))
        for at in range(_NOISE_TEXTS - 1)
    ]
