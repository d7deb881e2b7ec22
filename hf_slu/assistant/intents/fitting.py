"""Fitting the intent kernel and the automatic threshold, from the training data alone."""

import random
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import regex

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.kernel import IntentKernel, KernelTables
from hf_slu.assistant.intents.ngram_importance import ngram_importance
from hf_slu.assistant.intents.ngrams import Ngrams
from hf_slu.assistant.intents.ridge import fit_ridge
from hf_slu.core.text.arrays import Floats, Ints
from hf_slu.core.text.progress import progress

MOST_SENTENCES = 30_000  # bounds the memory of the fit, which holds each one's similarity to every centre
_MOST_CENTRES = 3000  # up to here every sentence is a centre, and the fit is exact
# Past that only a sample are centres, and the cost is linear in the sentences.
_FEWEST_CENTRES = 400
_CENTRES_FOR_EACH_INTENT = 20
_ROWS_AT_ONCE = 256  # that are compared with the centres; it bounds the memory of their n-grams

# The penalty shrinks the outputs of a class with few rows, so they are scaled up.
_ENOUGH_EXAMPLES = 40  # an intent with this many needs no scaling
_LARGEST_OPTION_SCALE = 2.0  # for a rare option of a choice

# `Constants.coverage`. An encoder already tells a near miss from its intent, so n-grams then count for less.
_COVERAGE = (8.0, 0.65)
_COVERAGE_WITH_ENCODER = (3.0, 0.65)

# For a model with commands.
_NGRAMS_BESIDE_ENCODER = 0.4
_MANY_INTENTS = 64  # with fewer, "none of these" is raised by the cube root of the ratio
_LARGEST_RAISE = 2

_NOISE_TEXTS = 64
_LOWEST_THRESHOLD = 0.5  # below it, an answer is more likely wrong than right
_REFUSED_SHARE = 0.05


class KernelRow(NamedTuple):
    """A sentence as the kernel sees it."""

    buckets: Ints  # sorted
    summary: Floats  # (2, an encoder's width or 0)
    intent: int
    options: tuple[int, ...] = ()  # the column of each thing that it implies
    is_synthetic: bool = False


class LeftOut(NamedTuple):
    """The user's sentences, but for synthetic ones, each as a fit without it sees it."""

    logits: Floats  # (sentences, intents)
    intents: Ints  # (sentences,): the right ones
    num_sentences: int  # how many the user has, of which these may be a sample


class Fit(NamedTuple):
    tables: KernelTables
    constants: Constants
    left_out: LeftOut


def rows_of(texts: Ngrams, summaries: Floats | None, intents: Iterable[int]) -> list[KernelRow]:
    if summaries is None:
        summaries = np.zeros((len(texts.sizes), 2, 0), np.float32)
    buckets_by_text = np.split(texts.buckets, texts.sizes.cumsum()[:-1])
    return list(map(KernelRow, map(np.sort, buckets_by_text), summaries, intents))


def fit_kernel(
    user_rows: list[KernelRow],
    extra_rows: list[KernelRow],
    augmented_rows: list[KernelRow],
    num_intents: int,
    constants: Constants,
    choices: Sequence[range] = (),
    rows_without_slots: Sequence[KernelRow] = (),
) -> Fit:
    """Fit the kernel's outputs to 1 for each row's intent, and to 0 for the others.

    Args:
        user_rows: The training sentences.
        extra_rows: Such as intents' names and off-topic texts. Each yields to a user's row with the same n-grams.
        augmented_rows: They are fitted too, but are never centres.
        choices: The columns of each thing that rows imply, such as a light's being turned on or off.
        rows_without_slots: For the choices, rows without the words of their slots.
    """
    user_rows = _distinct(user_rows)
    user_ngrams = {row.buckets.tobytes() for row in user_rows}
    rows = user_rows + [row for row in _distinct(extra_rows) if row.buckets.tobytes() not in user_ngrams]
    centre_indices = _centre_indices(rows, len(user_rows), num_intents)
    centres = [rows[index] for index in centre_indices]

    tables = _unfitted_tables(centres, rows, user_rows, num_intents, choices)
    constants = replace(constants, coverage=_COVERAGE_WITH_ENCODER if tables.origin.size else _COVERAGE)
    kernel = IntentKernel(tables, constants)

    fitted_rows = rows + augmented_rows
    similarities = _compared(fitted_rows, kernel.similarities)
    targets = (np.array([row.intent for row in fitted_rows])[:, None] == np.arange(num_intents)).astype(float)
    num_left_out = min(len(user_rows), _MOST_CENTRES)
    coefficients, left_out = fit_ridge(similarities, centre_indices, targets, num_left_out)
    num_examples = targets[: len(rows)].sum(0).clip(1, _ENOUGH_EXAMPLES)
    scales = np.sqrt(num_examples.max() / num_examples)

    tables = tables._replace(coefficients=(coefficients * scales).astype(np.float32, order="C"))
    if choices:
        tables = tables._replace(choices=_fit_choices(kernel, centres, rows_without_slots, choices))
    texts, _, intents = _stacked(user_rows[:num_left_out])
    logits = kernel.link(left_out * scales, texts, centre_intents=intents)
    num_real = sum(not row.is_synthetic for row in user_rows)
    is_real = [not row.is_synthetic for row in user_rows[:num_left_out]]
    return Fit(tables, constants, LeftOut(logits[is_real], intents[is_real], num_real))


def for_commands(constants: Constants, num_intents: int) -> Constants:
    """An encoder blurs a command with its neighbours, and augmented rows raise all outputs, most with few intents."""
    knee, steepness, none_output = Constants().link_with_encoder
    none_output *= min(_LARGEST_RAISE, max(1, _MANY_INTENTS / num_intents) ** (1 / 3))
    link = (knee, steepness, round(none_output, 3))
    return replace(constants, ngrams_beside_encoder=_NGRAMS_BESIDE_ENCODER, link_with_encoder=link)


def fitted_threshold(scores: Floats) -> float:
    """From the final scores of sentences that the model has not learned.

    Real traffic is less like the training data than these are. So the threshold goes only half the way from its lowest
    value to the score that few of them fall below.
    """
    low_score = float(np.quantile(scores, _REFUSED_SHARE)) if len(scores) else _LOWEST_THRESHOLD
    return round(_LOWEST_THRESHOLD + max(0.0, low_score - _LOWEST_THRESHOLD) / 2, 3)


def balanced_order(intents: Sequence[object]) -> list[int]:
    """The indices in a random order in which the intents take turns, so that a first part has some of each."""
    counts: Counter[object] = Counter()
    turns = {}
    for index in np.random.default_rng(0).permutation(len(intents)).tolist():
        counts[intents[index]] += 1
        turns[index] = counts[intents[index]]
    return sorted(turns, key=turns.__getitem__)


def name_text(intent: str) -> str:
    """An intent's name as one more example of it: `AddTo_playlist` gives `add to playlist`."""
    spaced = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", intent)
    return " ".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", spaced)).lower()


def noise_texts() -> list[str]:
    """An empty text and random strings, as examples of no intent. Every third has digits."""
    dice = random.Random(1)
    texts = [""]
    for index in range(_NOISE_TEXTS - 1):
        alphabet = string.ascii_lowercase + string.digits if index % 3 == 2 else string.ascii_lowercase
        num_words = dice.randint(1, 6)
        texts.append(" ".join("".join(dice.choices(alphabet, k=dice.randint(2, 10))) for _ in range(num_words)))
    return texts


def _centre_indices(rows: list[KernelRow], num_user_rows: int, num_intents: int) -> list[int]:
    order = balanced_order([row.intent for row in rows])
    if num_user_rows <= _MOST_CENTRES and len(rows) < 2 * _MOST_CENTRES:
        return order
    return order[: min(max(_FEWEST_CENTRES, _CENTRES_FOR_EACH_INTENT * num_intents), _MOST_CENTRES)]


def _unfitted_tables(
    centres: list[KernelRow],
    rows: list[KernelRow],
    user_rows: list[KernelRow],
    num_intents: int,
    choices: Sequence[range],
) -> KernelTables:
    """All that the kernel needs to compare texts with its centres. The coefficients are zeros."""
    texts, _, intents = _stacked(rows)
    centre_texts, summaries, centre_intents = _stacked(centres)
    origin = np.zeros_like(summaries[0])
    origin[0] = np.mean([row.summary[0] for row in user_rows], 0)  # only the middle layer is centred
    return KernelTables(
        rarity=ngram_importance(texts, intents, num_intents, [row.options for row in rows], choices),
        buckets=centre_texts.buckets,
        sizes=centre_texts.sizes,
        summaries=summaries,
        origin=origin,
        intents=centre_intents,
        coefficients=np.zeros((len(centres), num_intents), np.float32),
    )


def _fit_choices(
    kernel: IntentKernel, centres: list[KernelRow], rows: Sequence[KernelRow], choices: Sequence[range]
) -> Floats:
    """The coefficients, (centres, options). Each choice is fitted on the rows and the centres that make it."""
    table = np.zeros((len(centres), max(columns.stop for columns in choices)), np.float32)
    for columns in choices:
        indices = [index for index, centre in enumerate(centres) if _makes_choice(centre, columns)]
        if not indices:
            continue
        fitted_rows = [centres[index] for index in indices] + [row for row in rows if _makes_choice(row, columns)]
        similarities = _compared(fitted_rows, kernel.choice_similarities, indices)
        targets = np.array([[column in row.options for column in columns] for row in fitted_rows], float)
        num_examples = targets.sum(0)
        targets *= np.sqrt(num_examples.max() / num_examples.clip(1)).clip(max=_LARGEST_OPTION_SCALE)
        coefficients, _ = fit_ridge(similarities, list(range(len(indices))), targets, 0)
        table[indices, columns.start : columns.stop] = coefficients
    return table


def _makes_choice(row: KernelRow, columns: range) -> bool:
    return any(column in columns for column in row.options)


def _compared(
    rows: list[KernelRow], similarities: Callable[[Ngrams, Floats], Floats], centres: list[int] | slice = slice(None)
) -> Floats:
    """The rows' similarities to these centres, (rows, centres)."""
    starts = progress(range(0, len(rows), _ROWS_AT_ONCE), "Fitting the intents", "batch")
    parts = (_stacked(rows[start : start + _ROWS_AT_ONCE]) for start in starts)
    return np.concatenate([similarities(texts, summaries)[:, centres] for texts, summaries, _ in parts])


def _stacked(rows: list[KernelRow]) -> tuple[Ngrams, Floats, Ints]:
    """Their n-grams, summaries and intents."""
    buckets, summaries, intents, *_ = zip(*rows, strict=True)
    return Ngrams(np.concatenate(buckets), np.array(list(map(len, buckets)))), np.stack(summaries), np.array(intents)


def _distinct(rows: list[KernelRow]) -> list[KernelRow]:
    return list({(row.buckets.tobytes(), row.intent): row for row in rows}.values())
