"""The scores as `evaluate` modules. They need no Hub."""

from collections.abc import Iterable, Sequence
from typing import Any

import evaluate
from datasets import Features, List, Value

from hf_slu.core.metrics.scores import Scores, intent_accuracy, tagging_scores


class _LocalMetric(evaluate.Metric):
    def __init__(self, **kwargs: Any) -> None:
        # One process needs no cache file, which `evaluate` uses to gather the predictions of several.
        kwargs.setdefault("keep_in_memory", kwargs.get("num_process", 1) == 1)
        super().__init__(**kwargs)

    def _describe(self, column: List | Value) -> evaluate.MetricInfo:
        features = Features(predictions=column, references=column)
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)


class TaggingMetric(_LocalMetric):
    """Span precision, recall and F1 through seqeval, per-label scores, and tag, meta-tag and sentence accuracy.

    Args:
        kwargs: Those of `evaluate.Metric`, such as `num_process`.

    Args of `compute`:
        predictions: A list of tags for each sentence, in BIO or plain.
        references: The gold tags, in lists of the same lengths.
        strict: Whether spans are scored by IOB2, and not by conlleval's rules.

    Example:
        >>> TaggingMetric().compute(predictions=[["B-city", "O"]], references=[["B-city", "B-date"]])["slot_recall"]
        0.5
    """

    def _info(self) -> evaluate.MetricInfo:
        return self._describe(List(Value("string")))

    def _compute(
        self,
        *,
        predictions: Iterable[Sequence[str]] = (),
        references: Iterable[Sequence[str]] = (),
        strict: bool = False,
    ) -> Scores:
        """Takes lists of tags for each sentence. `strict` scores by IOB2, and not by conlleval's rules."""
        return tagging_scores(list(predictions), list(references), strict)


class IntentAccuracy(_LocalMetric):
    """The share of intents that are right. They are compared as whole strings, so `a#b` is not `a`.

    Args:
        kwargs: Those of `evaluate.Metric`, such as `num_process`.

    Args of `compute`:
        predictions: An intent for each sentence.
        references: The gold intents.

    Example:
        >>> IntentAccuracy().compute(predictions=["fly", "fly"], references=["fly", "weather"])
        {'intent_accuracy': 0.5}
    """

    def _info(self) -> evaluate.MetricInfo:
        return self._describe(Value("string"))

    def _compute(self, *, predictions: Iterable[str] = (), references: Iterable[str] = ()) -> Scores:
        """Takes one intent for each sentence."""
        return {"intent_accuracy": intent_accuracy(list(predictions), list(references))}
