"""Fitting the negation detector on a user's examples, and on those examples inside the language's frames."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from hf_slu.assistant.augmentation.clauses import Word, text_of, without_stop, words_of
from hf_slu.assistant.augmentation.phrasebook import Phrasebook, Phrasebooks, punctuated
from hf_slu.assistant.intents.fitting import balanced_order
from hf_slu.assistant.intents.negation import (
    BIAS,
    NegationDetector,
    NegationTables,
    negation_features,
    negator_feature,
    plain_words,
)
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.words import WordSplitter, plain_typography

# These were chosen on the tuning sets of BANKING77, CLINC150 and HWU64.
_ROUNDS = 5000  # each frames one example in several ways; enough for every frame to meet many sentences
_MOST_ROUNDS_FOR_AN_EXAMPLE = 100  # a small file needs no more
_OPENED = 0.3  # how often `please` or the like comes before a frame
_BESIDE_ANOTHER = 0.5  # how often an example is also followed by another one's negation, which leaves it meant
_NEGATED_WEIGHT = 0.3  # of an augmented example that is negated, beside 1 for one that is not
_WRITTEN_WEIGHT = 10.0  # the least weight of a negative example that the user wrote
_WRITTEN_SHARE = 1.0  # and it weighs as much as this share of the negations of its intent's other examples
_L2_PENALTY = 0.5
_NEGLIGIBLE_WEIGHT = 0.01
_LONGEST_SOURCE = 200  # words; a longer text is no single request, and framing it again and again takes minutes


class _Text(NamedTuple):
    text: str
    intent: str
    is_negated: bool


class _Example(NamedTuple):
    features: set[int]
    is_negated: bool
    weight: float


def fit_negation(
    utterances: Sequence[Utterance],
    splitter: WordSplitter,
    languages: Sequence[str],
    earlier: NegationDetector | None = None,
) -> NegationTables | None:
    """None if the languages have no phrases. Continued training starts from the `earlier` weights."""
    books = Phrasebooks(languages)
    negators = {word for book in books.by_language.values() for word in plain_words(book.negators)}

    def features_of(text: str, intent: str) -> set[int]:
        return negation_features(splitter.sentence(plain_typography(text)).words, intent, negators.__contains__)

    labelled = [(row, features_of(_raw_text(row), row.intent)) for row in utterances if row.intent is not None]
    sources = [row for row, features in labelled if not features and len(row.tokens) <= _LONGEST_SOURCE]
    texts = list(_augmented(sources, books))
    examples = [
        _Example(features_of(text, intent), is_negated, _NEGATED_WEIGHT if is_negated else 1.0)
        for text, intent, is_negated in texts
    ]
    negations = Counter(text.intent for text in texts if text.is_negated)
    for row, features in labelled:
        examples.append(_Example(features, False, max(_WRITTEN_WEIGHT, _WRITTEN_SHARE * negations[str(row.intent)])))

    prior = earlier.weights if earlier else {}
    weights = prior | _logistic_regression([example for example in examples if example.features], prior)
    marks = set(map(negator_feature, negators))
    kept = {
        feature: weight for feature, weight in weights.items() if abs(weight) > _NEGLIGIBLE_WEIGHT or feature in marks
    }
    if not kept:
        return None
    return NegationTables(np.array(list(kept), np.int64), np.array(list(kept.values()), np.float32))


def _augmented(utterances: Sequence[Utterance], books: Phrasebooks) -> Iterator[_Text]:
    """From examples that have no negator."""
    dice = random.Random(0)
    chosen = [utterances[index] for index in balanced_order([row.intent for row in utterances])[:_ROUNDS]]
    for row in chosen:
        book, intent = books.of(row), str(row.intent)
        if not book.negated:
            continue
        for _ in range(min(_MOST_ROUNDS_FOR_AN_EXAMPLE, _ROUNDS // len(chosen))):
            yield _Text(_framed(row, book.negated + book.withdrawn, book, dice), intent, True)
            yield _Text(_framed(row, book.harmless, book, dice), intent, False)
            yield _Text(_framed(row, book.asides, book, dice), intent, False)
            other = dice.choice(chosen)
            if other.intent != row.intent and dice.random() < _BESIDE_ANOTHER:
                joiner = punctuated(dice.choice(book.contrasts), dice)
                yield _Text(f"{_raw_text(row)} {joiner} {_framed(other, book.negated, book, dice)}", intent, False)


def _framed(row: Utterance, frames: Sequence[str], book: Phrasebook, dice: random.Random) -> str:
    words = book.without_opener(without_stop(words_of(_raw_text(row))))
    opener: list[Word] = words_of(dice.choice(book.openers)) if dice.random() < _OPENED else []
    return text_of(opener + book.framed(dice.choice(frames), words, dice))


def _raw_text(row: Utterance) -> str:
    return row.text or " ".join(row.tokens)


def _logistic_regression(examples: Sequence[_Example], prior: Mapping[int, float]) -> dict[int, float]:
    """The weight of each feature, with an L2 penalty on its distance from the prior."""
    features = sorted(set().union(*(example.features for example in examples)))
    if not features:
        return {}
    column_of = {feature: column for column, feature in enumerate(features)}
    rows = [row for row, example in enumerate(examples) for _ in example.features]
    columns = [column_of[feature] for example in examples for feature in example.features]
    design = csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(examples), len(features)))
    targets = np.array([example.is_negated for example in examples], float)
    example_weights = np.array([example.weight for example in examples])
    start = np.array([prior.get(feature, 0.0) for feature in features])

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = design @ weights + BIAS
        shift = weights - start
        loss = example_weights @ (np.logaddexp(0, logits) - targets * logits) + _L2_PENALTY * shift @ shift / 2
        gradient = design.T @ (example_weights * (expit(logits) - targets)) + _L2_PENALTY * shift
        return loss, gradient

    fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return dict(zip(features, fitted.x.tolist(), strict=True))
