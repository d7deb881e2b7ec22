"""Whether a text negates its intent, as `never cancel my order` does, in a model that does not split commands.

It is a logistic regression over the words around each negator, such as `not`. Each feature counts twice: once for all
intents, and once for the text's own. So an intent whose examples are negative (`my card is not working`) keeps them.
The model stores hashes of the features, and no text. `training/negation_fitting.py` fits the weights.
"""

import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hf_slu.core.text.arrays import Floats, Ints

BIAS = -3.0  # a context that training never met is taken for harmless
_EDGE = "|"  # stands for punctuation, and for the two ends of the text
_SCOPE = 5  # the words after a negator that it may apply to: `not want you to cancel`
_FAR = 7  # words into a text, from where on all positions are alike
_APOSTROPHE = re.compile(r" ?['’] ?| (?=n['’]t\b)")


class NegationTables(NamedTuple):
    """What a model or an export stores, under these names."""

    features: Ints  # (features,): hashes
    weights: Floats  # (features,)


class NegationDetector:
    """Its negators are the words that have a weight of their own."""

    def __init__(self, tables: NegationTables) -> None:
        self.weights: dict[int, float] = dict(zip(tables.features.tolist(), tables.weights.tolist(), strict=True))

    def probability(self, words: Sequence[str], intent: str) -> float:
        """That the words negate the intent. It is 0 for a text with no negator."""
        features = negation_features(words, intent, self._is_negator)
        if not features:
            return 0.0
        logit = BIAS + sum(self.weights.get(feature, 0.0) for feature in features)
        return 0.5 + math.tanh(logit / 2) / 2  # the sigmoid, in a form that cannot overflow

    def _is_negator(self, word: str) -> bool:
        return negator_feature(word) in self.weights


def negation_features(words: Sequence[str], intent: str, is_negator: Callable[[str], bool]) -> set[int]:
    """The hashes of the contexts of all the negators among the words."""
    padded = [_EDGE, _EDGE, *plain_words(words), *[_EDGE] * _SCOPE]
    features = set()
    for position, word in enumerate(padded):
        if word != _EDGE and is_negator(word):
            for context in _contexts(padded, position):
                features.add(_hash(*context))
                features.add(_hash("intent", intent, *context))
            features.update(_hash("intent", intent, "scope", later) for later in _scope(padded, position))
    return features


def negator_feature(word: str) -> int:
    return _hash("negator", word)


def plain_words(words: Sequence[str]) -> list[str]:
    """In lower case, with `don't`, `do n't` and `don ' t` all as `dont`, however a model splits them."""
    text = _APOSTROPHE.sub("", " ".join(words).lower())
    return [word if word[0].isalnum() else _EDGE for word in text.split()]


def _contexts(words: list[str], position: int) -> Iterator[tuple[str, ...]]:
    second_before, before, negator, after, second_after = words[position - 2 : position + 3]
    yield "position", str(min(position - 2, _FAR))
    yield "negator", negator
    yield "before", before
    yield "before", before, negator
    yield "before", second_before, before, negator
    yield "after", after
    yield "after", negator, after
    yield "after", after, second_after
    yield "around", before, negator, after


def _scope(words: list[str], position: int) -> Iterator[str]:
    for word in words[position + 1 : position + 1 + _SCOPE]:
        if word == _EDGE:
            return
        yield word


def _hash(*parts: str) -> int:
    return zlib.crc32("\t".join(parts).encode(errors="replace"))
