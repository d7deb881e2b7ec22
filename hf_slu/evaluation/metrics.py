"""The scores as `evaluate` modules. They need no Hub."""

from typing import Any

import evaluate
from datasets import Features, List, Value

from hf_slu.evaluation.scores import Scores, Tags, intent_accuracy, tagging_scores


class _LocalMetric(evaluate.Metric):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"keep_in_memory": kwargs.get("num_process", 1) == 1, **kwargs})

    def _describe(self, column: Any) -> evaluate.MetricInfo:
        features = Features(predictions=column, references=column)
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)


class TaggingMetric(_LocalMetric):
    """Span precision, recall and F1 through seqeval, per-label scores, and tag, meta-tag and sentence accuracy.

    >>> TaggingMetric().compute(predictions=[["B-city", "O"]], references=[["B-city", "B-date"]])["slot_recall"]
    0.5
    """

    def _info(self) -> evaluate.MetricInfo:
        return self._describe(List(Value("string")))

    def _compute(self, *, predictions: Any = None, references: Any = None, strict: bool = False) -> Scores:
        """Takes lists of tags for each sentence. `strict` scores by IOB2, and not by conlleval's rules."""
        tags: tuple[Tags, Tags] = list(predictions), list(references)
        return tagging_scores(*tags, strict)


class IntentAccuracy(_LocalMetric):
    """The share of intents that are right, compared as whole strings."""

    def _info(self) -> evaluate.MetricInfo:
        return self._describe(Value("string"))

    def _compute(self, *, predictions: Any = None, references: Any = None) -> Scores:
        """Takes one intent for each sentence."""
        return {"intent_accuracy": intent_accuracy(list(predictions), list(references))}
