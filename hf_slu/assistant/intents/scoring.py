"""From the kernel and the network's head to intent scores, and what intents and slots say about each other."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.kernel import IntentKernel
from hf_slu.assistant.intents.ngrams import Ngrams
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.labels import LabelScheme


class IntentFacts(Protocol):
    """The part of a model's config that intents need."""

    intents: list[str]
    intent_slots: dict[str, list[str]]
    intent_threshold: float | None
    intent_temperature: float
    intent_prior: bool
    kernel_share: float
    constants: dict[str, Any]


class IntentScorer:
    """Logits are (texts, intents), before the temperature. A model with a threshold has "none of these" at 0.

    It reads the config at each call, so that it follows calibration.
    """

    def __init__(self, config: IntentFacts, scheme: LabelScheme) -> None:
        self._config = config
        self._scheme = scheme

    def logits(
        self,
        kernel: IntentKernel | None,
        words: Sequence[Sequence[str]],
        summaries: Floats | None,
        head_logits: Floats | None,
    ) -> Floats:
        """The kernel alone says how likely "none of these" is. It and the head divide the rest among the intents."""
        if kernel is None:
            assert head_logits is not None
            return head_logits
        kernel_logits = kernel(Ngrams.of(words), summaries)
        kernel_share = self._config.kernel_share
        if head_logits is None or kernel_share == 1:
            return kernel_logits
        shifted_head_logits = _log_total(kernel_logits) + head_logits - _log_total(head_logits)  # to the kernel's total
        if kernel_share == 0:
            return shifted_head_logits
        return np.logaddexp(kernel_logits + math.log(kernel_share), shifted_head_logits + math.log(1 - kernel_share))

    def probabilities(self, logits: Floats, temperature: float | None = None) -> Floats:
        """A softmax, by default at the model's own temperature. What it leaves of 1 is for "none of these"."""
        logits = logits.astype(np.float64) / (temperature or self._config.intent_temperature)
        has_none = self._config.intent_threshold is not None
        highest = logits.max(-1, keepdims=True, initial=0 if has_none else -np.inf)
        weights = np.exp(logits - highest)
        total = weights.sum(-1, keepdims=True)
        if has_none:
            total = total + np.exp(-highest)
        return np.asarray(weights / total)

    def slot_prior(self, logits: Floats) -> Floats:
        """A decoding bias, (texts, labels): slots that were never seen with the likely intents are less likely."""
        return np.log1p(self.probabilities(logits, 1.0) @ (self._label_odds - 1), dtype=np.float32)

    def with_slots(self, logits: Floats, slots: Sequence[tuple[str, float]]) -> Floats:
        """One text's logits, once its slots' labels and scores are known. "None of these" keeps its probability.

        An intent loses by each label that it was never seen with, as far as that label's best slot is to be believed.
        """
        best_scores = dict(sorted(slots, key=lambda slot: slot[1]))  # a later score replaces an earlier one
        ids = self._scheme.ids
        scores_by_id = {ids[f"B-{label}"]: score for label, score in best_scores.items() if f"B-{label}" in ids}
        odds = self._label_odds[:, list(scores_by_id)]  # (intents, slots)
        revised = logits + np.log1p((odds - 1) * list(scores_by_id.values())).sum(1)
        return np.asarray(revised + _log_total(logits) - _log_total(revised))

    @cached_property
    def _label_odds(self) -> Floats:
        """(intents, labels): 1, or less for a slot that was seen with other intents and never with this one."""
        config = self._config
        is_seen = np.array([self._scheme.only(config.intent_slots.get(intent, ())) for intent in config.intents], bool)
        if not self._scheme.has_spans:
            return np.ones(is_seen.shape)
        is_foreign = ~is_seen & is_seen.any(0)
        return np.where(is_foreign, Constants.of(config.constants).foreign_slot_odds, 1.0)


def _log_total(logits: Floats) -> Floats:
    """The log of the sum of their exponentials, over the last axis, which is kept."""
    highest = logits.max(-1, keepdims=True)
    return np.asarray(highest + np.log(np.exp(logits - highest).sum(-1, keepdims=True)))
