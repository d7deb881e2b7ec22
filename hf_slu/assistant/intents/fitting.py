"""Fitting the intent kernel and the automatic threshold, from the training data alone."""

import random
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import regex

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.kernel import NO_INTENT, IntentKernel, KernelTables
from hf_slu.assistant.intents.ngrams import BLOCK, Ngrams
from hf_slu.core.text.arrays import Floats, Ints

MOST_SENTENCES = 30_000
_MOST_CENTRES = 3000  # up to here every sentence is one, and the fit is exact
_FEWEST_CENTRES, _CENTRES_FOR_EACH_INTENT = 400, 20  # past it (Nyström's method, at a cost linear in the sentences)
_RIDGE = 0.1
_ENOUGH_EXAMPLES = 40  # an intent with fewer is lifted
_MOST_LIFTED = 2.0  # a rare option
_TELLING_WEIGHT, _IMPLYING_WEIGHT = 0.25, 0.5
_COVERAGE, _COVERAGE_WITH_ENCODER = (8.0, 0.65), (3.0, 0.65)
_MANY_INTENTS = 64
_NOISE_TEXTS = 64
_REFUSED_SHARE = 0.05


class KernelRow(NamedTuple):
    """A sentence as the kernel sees it."""

    buckets: Ints  # sorted
    summary: Floats
    intent: int
    options: tuple[int, ...] = ()  # the column of each thing that it implies


class Fit(NamedTuple):
    tables: KernelTables
    constants: Constants
    left_out: Floats  # the logits of the user's own sentences, each from a fit without it


def rows_of(texts: Ngrams, summaries: Floats | None, intents: Iterable[int]) -> list[KernelRow]:
    summaries = np.zeros((len(texts.sizes), 2, 0), np.float32) if summaries is None else summaries
    return list(map(KernelRow, map(np.sort, np.split(texts.buckets, texts.sizes.cumsum()[:-1])), summaries, intents))


def fit_kernel(
    own: list[KernelRow],
    extra: list[KernelRow],
    variants: list[KernelRow],
    num_intents: int,
    constants: Constants,
    choices: Sequence[range] = (),
    implying: Sequence[KernelRow] = (),
) -> Fit:
    """`extra` rows yield to `own` ones with the same n-grams. `variants` are fitted too, but are never centres.

    `choices` has the columns of each thing that rows imply, and `implying` those rows without their slots' words.
    """
    own = _distinct(own)
    known = {row.buckets.tobytes() for row in own}
    rows = own + [row for row in _distinct(extra) if row.buckets.tobytes() not in known]
    wanted = min(max(_FEWEST_CENTRES, _CENTRES_FOR_EACH_INTENT * num_intents), _MOST_CENTRES)
    chosen = balanced_order([row.intent for row in rows])[
        : len(rows) if len(own) <= _MOST_CENTRES > len(rows) / 2 else wanted
    ]

    centres, summaries, intents = _stacked([rows[at] for at in chosen])
    origin, coefficients = np.zeros_like(summaries[0]), np.zeros((len(chosen), num_intents), np.float32)
    origin[0] = np.mean([row.summary[0] for row in own], 0)
    tables = KernelTables(_importance(rows, num_intents, choices), *centres, summaries, origin, intents, coefficients)
    constants = replace(constants, coverage=_COVERAGE_WITH_ENCODER if origin.size else _COVERAGE)
    kernel, every = IntentKernel(tables, constants), rows + variants

    parts = (_stacked(every[at : at + 256]) for at in range(0, len(every), 256))
    similarities = np.concatenate([kernel.similarities(texts, summaries) for texts, summaries, _ in parts])
    targets = (np.array([row.intent for row in every])[:, None] == np.arange(num_intents)).astype(float)
    fitted, left_out = _ridge(similarities, chosen, targets, min(len(own), _MOST_CENTRES))
    examples = targets[: len(rows)].sum(0).clip(1, _ENOUGH_EXAMPLES)
    lift = np.sqrt(examples.max() / examples)
    coefficients[:] = fitted * lift
    texts, _, intents = _stacked(own[: len(left_out)])
    tables = (
        tables._replace(choices=_fit_choices(kernel, [rows[at] for at in chosen], implying, choices))
        if choices
        else tables
    )
    return Fit(tables, constants, kernel.link(left_out * lift, texts, own=intents))


def for_commands(constants: Constants, num_intents: int) -> Constants:
    """An encoder blurs a command with its neighbours, and made-up rows raise all outputs, most with few intents."""
    knee, steepness, none = Constants().link_with_encoder
    none *= min(2, max(1, _MANY_INTENTS / num_intents) ** (1 / 3))
    return replace(constants, ngrams_beside_encoder=0.4, link_with_encoder=(knee, steepness, round(none, 3)))


def fitted_threshold(scores: Floats) -> float:
    """From the final scores of sentences that the model has not learned.

    Real traffic is less like the training data than these are, so it goes only half the way to the score that few of
    them fall below. It starts from 0.5, under which an answer is more likely wrong than right.
    """
    return round(0.5 + max(0.0, float(np.quantile(scores, _REFUSED_SHARE)) - 0.5) / 2, 3)


def _fit_choices(
    kernel: IntentKernel, centres: list[KernelRow], rows: Sequence[KernelRow], choices: Sequence[range]
) -> Floats:
    """Each from the rows that make it, by their likeness to the centres that do."""
    table = np.zeros((len(centres), max(columns.stop for columns in choices)), np.float32)
    for columns in choices:
        if own := [at for at, row in enumerate(centres) if set(row.options) & {*columns}]:
            every = [*(centres[at] for at in own), *(row for row in rows if set(row.options) & {*columns})]
            parts = (_stacked(every[at : at + 256]) for at in range(0, len(every), 256))
            likeness = np.concatenate([kernel.likeness(texts, summaries)[:, own] for texts, summaries, _ in parts])
            targets = np.array([[column in row.options for column in columns] for row in every], float)
            targets *= np.sqrt(targets.sum(0).max() / targets.sum(0).clip(1)).clip(max=_MOST_LIFTED)
            table[own, columns.start : columns.stop] = _ridge(likeness, list(range(len(own))), targets, 0)[0]
    return table


def _importance(rows: list[KernelRow], num_intents: int, choices: Sequence[range]) -> Floats:
    """An n-gram weighs more if it is rare, and if it keeps to some intents, as `off` does and `the lamp` does not."""
    texts, _, intents = _stacked(rows)
    rarity = np.sqrt(1 + np.log((1 + len(rows)) / (1 + np.bincount(texts.buckets, minlength=2 * BLOCK))))
    weights = 1 + _TELLING_WEIGHT * np.log1p(_evidence(texts, intents, num_intents))
    options = (
        [next((one - columns.start for one in row.options if one in columns), NO_INTENT) for row in rows]
        for columns in choices
    )
    implying = (_evidence(texts, np.array(own), len(columns)) for own, columns in zip(options, choices, strict=True))
    return np.asarray(rarity * (weights + _IMPLYING_WEIGHT * np.log1p(sum(implying))), np.float32)


def _evidence(texts: Ngrams, classes: Ints, num_classes: int) -> Floats:
    """Each n-gram's G statistic, less what a single sentence would give."""
    owners, shares = classes[texts.rows], np.bincount(classes[classes != NO_INTENT], minlength=num_classes)
    cells, counts = np.unique((texts.buckets * num_classes + owners)[owners != NO_INTENT], return_counts=True)
    (buckets, owners), shares = np.divmod(cells, num_classes), shares / max(1, shares.sum())
    totals = np.bincount(buckets, counts, 2 * BLOCK)
    evidence = np.bincount(buckets, counts * np.log(counts / (totals[buckets] * shares[owners])), 2 * BLOCK)
    return np.asarray((evidence + shares @ np.log(np.maximum(shares, 1e-9))).clip(0))


def _ridge(similarities: Floats, centres: list[int], targets: Floats, num_left_out: int) -> tuple[Floats, Floats]:
    """The coefficients, and for the first rows, the outputs of a fit that left that row out (by the hat matrix)."""
    among = similarities[centres].astype(float)
    normal = _RIDGE * (among + among.T) / 2 + 1e-5 * np.eye(len(centres))
    moments = np.zeros((len(centres), targets.shape[1]))
    for at in range(0, len(targets), 4096):
        part = similarities[at : at + 4096].astype(float)
        normal += part.T @ part
        moments += part.T @ targets[at : at + 4096]
    first = similarities[:num_left_out].astype(float)
    coefficients, spread = np.hsplit(np.linalg.solve(normal, np.hstack([moments, first.T])), [targets.shape[1]])
    leverage = (first * spread.T).sum(1, keepdims=True)
    return coefficients, (first @ coefficients - leverage * targets[:num_left_out]) / (1 - leverage)


def _stacked(rows: list[KernelRow]) -> tuple[Ngrams, Floats, Ints]:
    buckets, summaries, intents, _ = zip(*rows, strict=True)
    return Ngrams(np.concatenate(buckets), np.array(list(map(len, buckets)))), np.stack(summaries), np.array(intents)


def _distinct(rows: list[KernelRow]) -> list[KernelRow]:
    return list({(row.buckets.tobytes(), row.intent): row for row in rows}.values())


def balanced_order(intents: Sequence[object]) -> list[int]:
    """The places in a random order in which the intents take turns, so that a first part has some of each."""
    taken: Counter[object] = Counter()
    turns = {}
    for at in np.random.default_rng(0).permutation(len(intents)).tolist():
        turns[at] = taken[intents[at]] = taken[intents[at]] + 1
    return sorted(turns, key=turns.__getitem__)


def name_text(intent: str) -> str:
    """An intent's name as one more example of it: `AddTo_playlist` gives `add to playlist`."""
    return " ".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", intent))).lower()


def noise_texts() -> list[str]:
    dice, alphabets = random.Random(1), [string.ascii_lowercase] * 2 + [string.ascii_lowercase + string.digits]
    return [""] + [
        " ".join("".join(dice.choices(alphabets[at % 3], k=dice.randint(2, 10))) for _ in range(dice.randint(1, 6)))
        for at in range(_NOISE_TEXTS - 1)
    ]
