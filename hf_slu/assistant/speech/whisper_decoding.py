"""Whisper's best transcripts, with contextual biasing: a prompt and a decoding bias favour a model's own words."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import regex
import torch
from torch import Tensor
from transformers import (
    EncoderDecoderCache,
    PreTrainedTokenizerBase,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)

from hf_slu.assistant.speech.audio import Samples
from hf_slu.assistant.tagging.hypotheses import Hypothesis
from hf_slu.assistant.tagging.respelling import Respeller

_LONGEST_PROMPT = 140  # tokens, each of which costs a thousandth of a transcript's time
_MOST_BIASED_WORDS = 5000  # the tokens of more would be most of the vocabulary
_UNKNOWN_TOKEN_BIAS = -1.5  # in nats; tuned on spoken coffee orders in noise
_NUM_BEAMS = 3  # each costs a pass through the decoder at every step
_BEAM_GAP = 2.0  # a beam is dropped this far behind the best, so that clear speech costs one
_TOKENS_A_SECOND = 12  # faster than anyone speaks

# Audio is silent if its probability of no speech passes a limit. The limit falls with the transcript's mean loss, down
# to its lowest, which also holds for a transcript that never ends.
_NO_SPEECH_LIMIT = 0.7
_LOWEST_NO_SPEECH_LIMIT = 0.2
_LIMIT_FALL_FOR_EACH_NAT = 0.4

_CODE_TOKEN = regex.compile(r"Ġ?[0-9A-Z:-]+")
_LANGUAGE_TOKEN = regex.compile(r"<\|[a-z]{2,3}\|>")
_ENGLISH_ONLY_VOCABULARY = 51_864  # tokens
# Whisper's own codes, and those that it has only in its later or earlier versions.
_WHISPER_CODES = {"nb": "no", "fil": "tl", "jv": "jw", "yue": "zh", "cmn": "zh", "he": "iw"}


class _Biasing(NamedTuple):
    start: list[int]  # the prompt, and the tokens that ask for a transcript
    bias: Tensor  # (vocabulary,)


class _Beam(NamedTuple):
    score: float  # with the bias
    log_probability: float
    tokens: list[int]

    def score_at(self, length: int) -> float:
        """Its score at the same rate over so many tokens. By their sums, a beam that stops too soon would win."""
        return self.score * length / (1 + len(self.tokens))


class WhisperRecogniser:
    """A Whisper model as a source of hypotheses.

    Args:
        model: Any size, multilingual or English-only.
        features: Its feature extractor.
        tokenizer: Its tokenizer.

    Attributes:
        rate: The sampling rate that it needs.
        longest: The most samples that it hears at once.
    """

    def __init__(
        self,
        model: WhisperForConditionalGeneration,
        features: WhisperFeatureExtractor,
        tokenizer: PreTrainedTokenizerBase,
    ) -> None:
        self._model = model
        self._features = features
        self._tokenizer = tokenizer
        self.rate: int = features.sampling_rate
        self.longest: int = features.n_samples
        self._ids = tokenizer.get_vocab()
        self._start_token: int = model.config.decoder_start_token_id
        self._end_token: int = tokenizer.eos_token_id
        self._no_speech_tokens = self._ids_of("<|nospeech|>", "<|nocaptions|>")
        self._code_tokens = [token_id for token, token_id in self._ids.items() if _CODE_TOKEN.fullmatch(token)]
        self._is_multilingual = self._knows_languages()
        self._biasing = lru_cache(8)(self._new_biasing)

    @torch.inference_mode()
    def hypotheses(self, samples: Samples, respeller: Respeller, is_biased: bool = True) -> list[Hypothesis]:
        """The best first, or none for noise. Without `is_biased` there is one, and no word is favoured."""
        languages = self._language_tokens(respeller.schema.languages)
        features = self._features(samples, sampling_rate=self.rate, return_tensors="pt").input_features
        encoded = self._model.get_encoder()(features.to(self._model.device))[0]
        # Whether there is speech is asked without the prompt, which makes Whisper hear its words in noise.
        first_step, cache = self._step([[self._start_token]], encoded, None)
        no_speech = float(first_step[0, self._no_speech_tokens].exp().sum())
        if no_speech > _NO_SPEECH_LIMIT:
            return []
        language = max(languages, key=lambda token: float(first_step[0, token]), default=None)
        biasing = self._biasing(respeller, is_biased, language)
        room = self._model.config.max_target_positions - len(biasing.start)
        most_tokens = min(room, _TOKENS_A_SECOND * (1 + len(samples) // self.rate))
        cache.self_attention_cache.crop(-1)  # the search keeps only the audio's keys
        beams = self._search(encoded, cache, biasing, most_tokens, _NUM_BEAMS if is_biased else 1)
        if no_speech > _no_speech_limit(beams[0], most_tokens):
            return []
        return [Hypothesis(self._text(beam.tokens), beam.score) for beam in beams]

    def _search(
        self, encoded: Tensor, cache: EncoderDecoderCache, biasing: _Biasing, most_tokens: int, width: int
    ) -> list[_Beam]:
        """Written out because `generate` gives every beam its own copy of the audio's keys, and never drops one."""
        beams = [_Beam(0.0, 0.0, [])]
        ended: list[_Beam] = []
        inputs = [biasing.start]
        for length in range(1, most_tokens + 1):
            log_probabilities, cache = self._step(inputs, encoded, cache)  # (beams, vocabulary)
            scores = log_probabilities + biasing.bias + torch.tensor([[beam.score] for beam in beams])
            best = scores.flatten().topk(width)
            least = max([best.values[0].item(), *(beam.score_at(length) for beam in ended)]) - _BEAM_GAP
            parents: list[int] = []
            children: list[_Beam] = []
            for score, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
                if not score >= least:
                    break
                parent, token = divmod(index, scores.shape[1])
                log_probability = beams[parent].log_probability + float(log_probabilities[parent, token])
                if token == self._end_token:
                    ended.append(_Beam(score, log_probability, beams[parent].tokens))
                else:
                    parents.append(parent)
                    children.append(_Beam(score, log_probability, [*beams[parent].tokens, token]))
            if not children:
                return _ranked(ended)
            if parents != list(range(len(beams))):
                cache.self_attention_cache.reorder_cache(torch.tensor(parents))
            beams = children
            inputs = [beam.tokens[-1:] for beam in beams]
        return _ranked(beams)  # they reached the limit, and have not ended

    def _step(
        self, tokens: list[list[int]], encoded: Tensor, cache: EncoderDecoderCache | None
    ) -> tuple[Tensor, EncoderDecoderCache]:
        """The log-probabilities of each beam's next token. All beams share one copy of the audio's keys."""
        num_beams = len(tokens)
        for layer in cache.cross_attention_cache.layers if cache is not None else ():
            layer.keys = layer.keys[:1].expand(num_beams, -1, -1, -1)
            layer.values = layer.values[:1].expand(num_beams, -1, -1, -1)
        input_ids = torch.tensor(tokens, device=encoded.device)
        # By position, since the name of the cache's argument varies between versions of transformers.
        output = self._model.get_decoder()(input_ids, None, encoded.expand(num_beams, -1, -1), cache, use_cache=True)
        logits = self._model.get_output_embeddings()(output[0][:, -1])
        return logits.float().log_softmax(-1).cpu(), output[1]

    def _knows_languages(self) -> bool:
        """Without generation_config.json, only the vocabulary says so. An English-only one has the tokens too."""
        stated = getattr(self._model.generation_config, "is_multilingual", None)
        if stated is not None:
            return bool(stated)
        language_tokens = list(filter(_LANGUAGE_TOKEN.fullmatch, self._ids))
        return len(language_tokens) > 1 and self._model.config.vocab_size != _ENGLISH_ONLY_VOCABULARY

    def _language_tokens(self, languages: Sequence[str]) -> list[int]:
        """One for each language. An English-only model is told none."""
        tokens = []
        for code in (language.partition("-")[0] for language in languages):
            if self._is_multilingual:
                if not (found := self._ids_of(f"<|{code}|>", f"<|{_WHISPER_CODES.get(code)}|>")):
                    raise ValueError(f"This speech model does not know the model's language, {code}.")
                tokens.append(found[0])
            elif code != "en":
                raise ValueError(
                    f"This speech model knows only English, and the model's language is {code}. "
                    "Name a multilingual one as the speech model, such as openai/whisper-base."
                )
        return tokens

    def _new_biasing(self, respeller: Respeller, is_biased: bool, language: int | None) -> _Biasing:
        start = [self._start_token]
        if language is not None:
            start += [language, *self._ids_of("<|transcribe|>")]
        start += self._ids_of("<|notimestamps|>")
        if is_biased and "<|startofprev|>" in self._ids and (prompt := self._prompt(respeller.prompt_values())):
            start = [self._ids["<|startofprev|>"], *prompt, *start]

        size = self._model.config.vocab_size
        bias = torch.zeros(size)
        if is_biased and 0 < len(respeller.known_words) <= _MOST_BIASED_WORDS:
            bias += _UNKNOWN_TOKEN_BIAS
            bias[[token for token in self._known_tokens(respeller) if token < size]] = 0
        special = [token for token in self._tokenizer.added_tokens_decoder if token > self._end_token]
        suppressed = [*special, *(self._model.generation_config.suppress_tokens or ())]
        bias[[token for token in suppressed if token < size]] = -torch.inf
        return _Biasing(start, bias)

    def _known_tokens(self, respeller: Respeller) -> list[int]:
        """Those of the model's words, with a capital or without, and of punctuation."""
        words = "".join(f" {word} {word.capitalize()}" for word in respeller.known_words)
        tokens = [self._end_token, *self._encoded(words)]
        for mark in ".,?!":
            tokens += self._encoded(mark)
        if respeller.takes_digits:  # or `1042` would be heard as `1040 to`
            tokens += self._code_tokens
        return tokens

    def _prompt(self, values: Iterable[str]) -> list[int]:
        """A list of as many whole values as fit."""
        room = min(_LONGEST_PROMPT, self._model.config.max_target_positions // 3)
        tokens: list[int] = []
        for value in islice(values, room):
            value_tokens = self._encoded(f", {value}" if tokens else f" {value}")
            if len(tokens) + len(value_tokens) < room:
                tokens += value_tokens
        return tokens + self._encoded(".") if tokens else []

    def _ids_of(self, *tokens: str) -> list[int]:
        """Of those that this vocabulary has."""
        return [self._ids[token] for token in tokens if token in self._ids]

    def _encoded(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))

    def _text(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)).strip()


def _ranked(beams: list[_Beam]) -> list[_Beam]:
    """The best first, with their scores at one length."""
    longest = 1 + max(len(beam.tokens) for beam in beams)
    return sorted((beam._replace(score=beam.score_at(longest)) for beam in beams), reverse=True)


def _no_speech_limit(best: _Beam, most_tokens: int) -> float:
    if len(best.tokens) == most_tokens:
        return _LOWEST_NO_SPEECH_LIMIT
    mean_loss = -best.log_probability / (1 + len(best.tokens))
    return max(_LOWEST_NO_SPEECH_LIMIT, _NO_SPEECH_LIMIT - _LIMIT_FALL_FOR_EACH_NAT * mean_loss)
