"""A CTC model's best transcripts, by prefix beam search (Hannun et al. 2014) that favours a model's own words."""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase, SequenceFeatureExtractor

from hf_slu.assistant.speech.audio import Samples
from hf_slu.assistant.tagging.hypotheses import Hypothesis
from hf_slu.assistant.tagging.respelling import Respeller

_LONGEST_SECONDS = 30  # attention's cost grows with the square
_SHORTEST_SECONDS = 0.1  # the convolutions need some samples
_NUM_BEAMS = 24  # letters branch far more than subwords do, and each beam is cheap
_NUM_HYPOTHESES = 6  # each is respelled and tagged
# Only a frame's likeliest tokens are tried, since no bonus could make up for a rarer one.
_TOKENS_A_FRAME = 10
_LEAST_LOG_PROBABILITY = -12.0
_KNOWN_LETTER_BONUS = 2.0  # in nats, for each letter of a known word
_LEAST_CONFIDENCE = 0.77  # in the likeliest letters, below which they were read into noise


class _Prefix(NamedTuple):
    text: str
    last_token: int  # that of its last frame, since a repeat of it adds no letter


class CtcRecogniser:
    """A CTC model, such as wav2vec2, as a source of hypotheses.

    Args:
        model: From `AutoModelForCTC`.
        features: Its feature extractor.
        tokenizer: Its tokenizer.

    Attributes:
        rate: The sampling rate that it needs.
        longest: The most samples that it hears at once.
    """

    def __init__(
        self, model: PreTrainedModel, features: SequenceFeatureExtractor, tokenizer: PreTrainedTokenizerBase
    ) -> None:
        self._model = model
        self._features = features
        self.rate: int = features.sampling_rate
        self.longest = _LONGEST_SECONDS * self.rate
        self._blank: int = model.config.pad_token_id
        tokens = tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))
        self._letters = [_letters_of(token, tokenizer) for token in tokens]
        self._sorted_words = lru_cache(2)(lambda respeller: sorted(respeller.known_words))

    @torch.inference_mode()
    def hypotheses(self, samples: Samples, respeller: Respeller, is_biased: bool = True) -> list[Hypothesis]:
        """The best first, or none for noise. Without `is_biased` there is one, and no word is favoured."""
        if len(samples) < _SHORTEST_SECONDS * self.rate:
            return []
        inputs = self._features(samples, sampling_rate=self.rate, return_tensors="pt").to(self._model.device)
        frames = self._model(**inputs).logits[0].float().log_softmax(-1).cpu()  # (frames, vocabulary)
        best_scores, best_tokens = frames.max(1)
        confidences = best_scores[best_tokens != self._blank].exp()
        if not len(confidences) or confidences.mean() < _LEAST_CONFIDENCE:
            return []
        if is_biased:
            return self._search(frames, _word_bias(self._sorted_words(respeller)))[:_NUM_HYPOTHESES]
        return self._search(frames, _word_bias([]))[:1]

    def _search(self, frames: Tensor, bias: Callable[[str], float]) -> list[Hypothesis]:
        beams = {_Prefix("", self._blank): 0.0}  # with their log-probabilities
        best = frames.topk(min(_TOKENS_A_FRAME, frames.shape[1]))
        for scores, tokens in zip(best.values.tolist(), best.indices.tolist(), strict=True):
            likely = {
                token: score for token, score in zip(tokens, scores, strict=True) if score > _LEAST_LOG_PROBABILITY
            }
            extended: dict[_Prefix, float] = defaultdict(lambda: -math.inf)
            for prefix, total in beams.items():
                for token, score in likely.items():
                    longer = self._extended(prefix, token)
                    extended[longer] = _log_add(extended[longer], total + score)
            beams = dict(heapq.nlargest(_NUM_BEAMS, extended.items(), key=lambda beam: beam[1] + bias(beam[0].text)))
        totals: dict[str, float] = defaultdict(lambda: -math.inf)
        for prefix, total in beams.items():
            text = prefix.text.strip()
            totals[text] = _log_add(totals[text], total)
        finished = (Hypothesis(text, total + bias(f"{text} ")) for text, total in totals.items())
        return sorted(finished, key=lambda hypothesis: -hypothesis.score)

    def _extended(self, prefix: _Prefix, token: int) -> _Prefix:
        if token in (prefix.last_token, self._blank):
            return _Prefix(prefix.text, token)
        is_between_words = prefix.text[-1:] in ("", " ")
        letters = self._letters[token]
        return _Prefix(prefix.text + (letters.lstrip() if is_between_words else letters), token)


def _letters_of(token: str | None, tokenizer: PreTrainedTokenizerBase) -> str:
    """What a token adds to a transcript."""
    if token == getattr(tokenizer, "word_delimiter_token", None):
        return " "
    if token is None or token in tokenizer.all_special_tokens:
        return ""
    return token.lower().replace("▁", " ")


def _word_bias(known_words: list[str]) -> Callable[[str], float]:
    """What a text gains for its known words. They must be sorted. Its last word need only begin one."""

    @cache
    def bonus(word: str, is_whole: bool) -> float:
        index = bisect_left(known_words, word)
        following = known_words[index] if index < len(known_words) else ""
        is_known = following == word if is_whole else following.startswith(word)
        return _KNOWN_LETTER_BONUS * len(word) if is_known else 0.0

    @cache
    def bias(text: str) -> float:
        *whole_words, last = text.split(" ")
        return sum(bonus(word, True) for word in whole_words) + bonus(last, False)

    return bias


def _log_add(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))
