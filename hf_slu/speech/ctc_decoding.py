"""A CTC model's best transcripts, by prefix beam search (Hannun et al. 2014) that favours a model's own words."""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor

from hf_slu.speech.audio import Samples
from hf_slu.tagging.respelling import Respeller

_LONGEST_SECONDS = 30  # attention's cost grows with the square
_SHORTEST_SECONDS = 0.1  # the convolutions need some samples
_BEAMS, _KEPT = 24, 6
_TOKENS_A_FRAME, _LEAST_LOG_PROBABILITY = 10, -12.0
_KNOWN_LETTER = 2.0  # for each letter of a known word
_LEAST_CONFIDENCE = 0.77  # in the likeliest letters, below which they were read into noise

Prefix = tuple[str, int]  # a text, and the token of its last frame


class CtcRecogniser:
    def __init__(self, model: Any, features: Any, tokenizer: Any) -> None:
        self._model, self._features = model, features
        self.rate = self._features.sampling_rate
        self.longest = _LONGEST_SECONDS * self.rate
        self._blank, space = model.config.pad_token_id, getattr(tokenizer, "word_delimiter_token", None)
        self._letters = [
            " " if token == space else "" if token in (None, *tokenizer.all_special_tokens) else token.lower()
            for token in tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))
        ]
        self._known = lru_cache(2)(lambda respeller: sorted(respeller.known_words))

    @torch.inference_mode()
    def hypotheses(self, samples: Samples, respeller: Respeller, is_led: bool = True) -> list[tuple[str, float]]:
        if len(samples) < _SHORTEST_SECONDS * self.rate:
            return []
        inputs = self._features(samples, sampling_rate=self.rate, return_tensors="pt").to(self._model.device)
        frames = self._model(**inputs).logits[0].float().log_softmax(-1).cpu()
        confidences, tokens = frames.max(1)
        letters = confidences[tokens != self._blank].exp()
        if not len(letters) or letters.mean() < _LEAST_CONFIDENCE:
            return []
        return self._search(frames, self._known(respeller) if is_led else [])[: _KEPT if is_led else 1]

    def _search(self, frames: Tensor, known: list[str]) -> list[tuple[str, float]]:
        @cache
        def bonus(word: str, is_whole: bool) -> float:
            nearest = known[bisect_left(known, word) % len(known)] if known else ""
            return _KNOWN_LETTER * len(word) * (nearest == word if is_whole else nearest.startswith(word))

        @cache
        def lead(text: str) -> float:
            *whole, last = text.split(" ")
            return sum(bonus(word, True) for word in whole) + bonus(last, False)

        beams: dict[Prefix, float] = {("", self._blank): 0.0}
        best = frames.topk(min(_TOKENS_A_FRAME, frames.shape[1]))
        for scores, tokens in zip(best.values.tolist(), best.indices.tolist(), strict=True):
            likely = [pair for pair in zip(scores, tokens, strict=True) if pair[0] > _LEAST_LOG_PROBABILITY]
            following: dict[Prefix, float] = defaultdict(lambda: -math.inf)
            for (text, last), total in beams.items():
                for score, token in likely:
                    added = "" if token in (last, self._blank) else self._letters[token].replace("▁", " ")
                    prefix = text + (added.lstrip() if text[-1:] in ("", " ") else added), token
                    following[prefix] = _log_add(following[prefix], total + score)
            beams = dict(heapq.nlargest(_BEAMS, following.items(), key=lambda beam: beam[1] + lead(beam[0][0])))
        totals: dict[str, float] = defaultdict(lambda: -math.inf)
        for (text, _), total in beams.items():
            totals[text.strip()] = _log_add(totals[text.strip()], total)
        return sorted(((text, total + lead(f"{text} ")) for text, total in totals.items()), key=lambda one: -one[1])


def _log_add(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))
