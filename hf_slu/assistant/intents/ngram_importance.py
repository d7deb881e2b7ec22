"""The weight of each n-gram in the intent kernel.

An n-gram weighs more if it is rare, and if it keeps to some intents, as `off` does and `the lamp` does not.
"""

from collections.abc import Sequence

import numpy as np

from hf_slu.assistant.intents.kernel import NO_INTENT
from hf_slu.assistant.intents.ngrams import NUM_BUCKETS, Ngrams
from hf_slu.core.text.arrays import Floats, Ints

# What an n-gram gains for the log of its evidence about the intent, and about what a command implies. The second is
# larger, since one word, such as `on`, is often all that tells an implied value.
_INTENT_EVIDENCE_WEIGHT = 0.25
_CHOICE_EVIDENCE_WEIGHT = 0.5


def ngram_importance(
    texts: Ngrams, intents: Ints, num_intents: int, options: Sequence[tuple[int, ...]], choices: Sequence[range]
) -> Floats:
    """A weight for each bucket.

    Args:
        options: For each text, the column of each thing that it implies.
        choices: The columns of each choice, of which a text implies one at most.
    """
    document_counts = np.bincount(texts.buckets, minlength=NUM_BUCKETS)
    rarity = np.sqrt(1 + np.log((1 + len(intents)) / (1 + document_counts)))  # the root of a smoothed IDF
    intent_evidence = _evidence(texts, intents, num_intents)
    choice_evidence = sum(_evidence(texts, _chosen_options(options, columns), len(columns)) for columns in choices)
    weights = 1 + _INTENT_EVIDENCE_WEIGHT * np.log1p(intent_evidence)
    return np.asarray(rarity * (weights + _CHOICE_EVIDENCE_WEIGHT * np.log1p(choice_evidence)), np.float32)


def _chosen_options(options: Sequence[tuple[int, ...]], columns: range) -> Ints:
    """Each text's option in one choice, counted from the choice's first column, or NO_INTENT."""
    return np.array(
        [next((column - columns.start for column in implied if column in columns), NO_INTENT) for implied in options]
    )


def _evidence(texts: Ngrams, classes: Ints, num_classes: int) -> Floats:
    """Each n-gram's G statistic against the classes, less what a single sentence would give."""
    class_sizes = np.bincount(classes[classes != NO_INTENT], minlength=num_classes)
    class_shares = class_sizes / max(1, class_sizes.sum())

    # A cell of the contingency table is a bucket and a class. Only those that are not empty are listed.
    class_of_ngram = classes[texts.rows]
    cell_of_ngram = texts.buckets * num_classes + class_of_ngram
    cells, observed = np.unique(cell_of_ngram[class_of_ngram != NO_INTENT], return_counts=True)
    cell_buckets, cell_classes = np.divmod(cells, num_classes)
    bucket_totals = np.bincount(cell_buckets, observed, NUM_BUCKETS)
    expected = bucket_totals[cell_buckets] * class_shares[cell_classes]

    statistic = np.bincount(cell_buckets, observed * np.log(observed / expected), NUM_BUCKETS)
    entropy = -(class_shares @ np.log(np.maximum(class_shares, 1e-9)))  # the mean statistic of one sentence
    return np.asarray((statistic - entropy).clip(0))
