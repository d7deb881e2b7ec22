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
    """Logits are (texts, intents), before the temperature. A model with a threshold has "none of these" at 0."""

    def __init__(self, config: IntentFacts, scheme: LabelScheme) -> None:
        self._config, self._scheme = config, scheme

    def logits(
        self, kernel: IntentKernel | None, words: Sequence[Sequence[str]], summaries: Floats | None, head: Floats | None
    ) -> Floats:
        """The kernel alone says how likely "none of these" is. It and the head divide the rest among the intents."""
        if kernel is None:
            assert head is not None
            return head
        own, share = kernel(Ngrams.of(words), summaries), self._config.kernel_share
        if head is None or share == 1:
            return own
        spread = _log_total(own) + head - _log_total(head)
        return np.logaddexp(own + math.log(share), spread + math.log(1 - share)) if share else spread

    def probabilities(self, logits: Floats, temperature: float | None = None) -> Floats:
        """By default at the model's own temperature. What they leave of 1 is for "none of these"."""
        logits = logits.astype(np.float64) / (temperature or self._config.intent_temperature)
        has_none = self._config.intent_threshold is not None
        top = logits.max(-1, keepdims=True, initial=0 if has_none else -np.inf)
        weights = np.exp(logits - top)
        return np.asarray(weights / (weights.sum(-1, keepdims=True) + (np.exp(-top) if has_none else 0)))

    def slot_prior(self, logits: Floats) -> Floats:
        """A bias on labels, (texts, labels): slots that were never seen with the likely intents are less likely."""
        return np.log1p(self.probabilities(logits, 1.0) @ (self._odds - 1), dtype=np.float32)

    def with_slots(self, logits: Floats, slots: Sequence[tuple[str, float]]) -> Floats:
        """One text's logits, once its slots' labels and scores are known. "None of these" keeps its probability."""
        surest = dict(sorted(slots, key=lambda slot: slot[1]))
        columns = {
            at: score for label, score in surest.items() if (at := self._scheme.ids.get(f"B-{label}")) is not None
        }
        moved = logits + np.log1p((self._odds[:, list(columns)] - 1) * list(columns.values())).sum(1)
        return np.asarray(moved + _log_total(logits) - _log_total(moved))

    @cached_property
    def _odds(self) -> Floats:
        """(intents, labels)"""
        config, scheme = self._config, self._scheme
        seen = np.array([scheme.only(config.intent_slots.get(intent, ())) for intent in config.intents], bool)
        fitting = seen | ~seen.any(0) | (not scheme.has_spans)
        return np.where(fitting, 1.0, Constants.of(config.constants).foreign_slot_odds)


def _log_total(logits: Floats) -> Floats:
    top = logits.max(-1, keepdims=True)
    return np.asarray(top + np.log(np.exp(logits - top).sum(-1, keepdims=True)))
