"""Whisper's best transcripts, led toward a model's own words by a prompt and a bias."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import regex
import torch
from torch import Tensor

from hf_slu.speech.audio import Samples
from hf_slu.tagging.respelling import Respeller

_LONGEST_PROMPT = 140  # tokens, each of which costs a thousandth of a transcript's time
_MOST_LED_WORDS = 5000
_BEAMS, _BEAM_GAP = 3, 2.0  # a beam is dropped this far behind the best, so that clear speech costs one
_UNKNOWN_TOKEN = -1.5
_OF_A_CODE = regex.compile(r"Ġ?[0-9A-Z:-]+")
_LANGUAGE_TOKEN = regex.compile(r"<\|[a-z]{2,3}\|>")
_ENGLISH_ONLY = 51_864  # tokens
# Whisper's own codes, and those that it has only in its later or earlier versions.
_WHISPER_CODES = {"nb": "no", "fil": "tl", "jv": "jw", "yue": "zh", "cmn": "zh", "he": "iw"}
_TOKENS_A_SECOND = 12  # faster than anyone speaks
# Audio is silent if its probability of no speech, plus this share of the transcript's mean loss, passes the limit.
_LOSS_SHARE, _SILENT, _SILENT_IF_ENDLESS = 0.4, 0.7, 0.2


class _Lead(NamedTuple):
    start: list[int]  # the prompt, and the tokens that ask for a transcript
    bias: Tensor  # (vocabulary,)


class _Beam(NamedTuple):
    score: float  # with the bias
    log_probability: float
    tokens: list[int]

    def stretched(self, length: int) -> float:
        """Its score at the same rate over so many tokens. By their sums, a beam that stops too soon would win."""
        return self.score * length / (1 + len(self.tokens))


class WhisperRecogniser:
    def __init__(self, model: Any, features: Any, tokenizer: Any) -> None:
        self._model, self._features, self._tokenizer = model, features, tokenizer
        self.rate, self.longest = self._features.sampling_rate, self._features.n_samples
        self._ids, self._settings = self._tokenizer.get_vocab(), model.generation_config
        self._first, self._last = model.config.decoder_start_token_id, self._tokenizer.eos_token_id
        self._no_speech = [self._ids[name] for name in ("<|nospeech|>", "<|nocaptions|>") if name in self._ids]
        self._of_codes = [at for token, at in self._ids.items() if _OF_A_CODE.fullmatch(token)]
        self._lead = lru_cache(8)(self._new_lead)
        # Without generation_config.json, only the vocabulary says so. An English-only one has the tokens too.
        has_languages = sum(map(bool, map(_LANGUAGE_TOKEN.fullmatch, self._ids))) > 1
        stated = getattr(self._settings, "is_multilingual", None)
        self._is_multilingual = has_languages and model.config.vocab_size != _ENGLISH_ONLY if stated is None else stated

    @torch.inference_mode()
    def hypotheses(self, samples: Samples, respeller: Respeller, is_led: bool = True) -> list[tuple[str, float]]:
        languages = self._language_tokens(respeller.schema.language.split(","))
        features = self._features(samples, sampling_rate=self.rate, return_tensors="pt").input_features
        heard = self._model.get_encoder()(features.to(self._model.device))[0]
        # Whether there is speech is asked without the prompt, which makes Whisper hear its words in noise.
        first, cache = self._step([[self._first]], heard, None)
        no_speech = float(first[0, self._no_speech].exp().sum())
        if no_speech > _SILENT:
            return []
        lead = self._lead(respeller, is_led, max(languages, key=lambda token: float(first[0, token]), default=None))
        room = self._model.config.max_target_positions - len(lead.start)
        limit = min(room, _TOKENS_A_SECOND * (1 + len(samples) // self.rate))
        cache.self_attention_cache.crop(-1)
        beams = self._search(heard, cache, lead, limit, _BEAMS if is_led else 1)
        best = beams[0]
        mean_loss = -best.log_probability / (1 + len(best.tokens))
        is_endless = len(best.tokens) == limit
        if no_speech > (
            _SILENT_IF_ENDLESS if is_endless else max(_SILENT_IF_ENDLESS, _SILENT - _LOSS_SHARE * mean_loss)
        ):
            return []
        return [
            (
                self._tokenizer.decode(
                    one.tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
                ).strip(),
                one.score,
            )
            for one in beams
        ]

    def _search(self, heard: Tensor, cache: Any, lead: _Lead, limit: int, width: int) -> list[_Beam]:
        """Written out because `generate` gives every beam its own copy of the audio's keys, and never drops one."""
        beams, fed = [_Beam(0.0, 0.0, [])], [lead.start]
        ended: list[_Beam] = []
        for length in range(1, limit + 1):
            log_probabilities, cache = self._step(fed, heard, cache)
            scores = log_probabilities + lead.bias + torch.tensor([[one.score] for one in beams])
            totals, places = (part.tolist() for part in scores.flatten().topk(width))
            least = max([totals[0], *(one.stretched(length) for one in ended)]) - _BEAM_GAP
            parents, following = [], []
            for total, place in zip(totals, places, strict=True):
                parent, token = divmod(place, scores.shape[1])
                own, tokens = (
                    beams[parent].log_probability + float(log_probabilities[parent, token]),
                    beams[parent].tokens,
                )
                if total >= least and token == self._last:
                    ended.append(_Beam(total, own, tokens))
                elif total >= least:
                    parents.append(parent)
                    following.append(_Beam(total, own, [*tokens, token]))
            if not following:
                break
            if parents != list(range(len(beams))):
                cache.self_attention_cache.reorder_cache(torch.tensor(parents))
            beams, fed = following, [one.tokens[-1:] for one in following]
        found = beams if following else ended  # those that reach the limit have not ended
        longest = 1 + max(len(one.tokens) for one in found)
        return sorted((one._replace(score=one.stretched(longest)) for one in found), reverse=True)

    def _step(self, tokens: list[list[int]], heard: Tensor, cache: Any) -> tuple[Tensor, Any]:
        """The log-probabilities of each beam's next token."""
        for layer in cache.cross_attention_cache.layers if cache is not None else ():
            layer.keys, layer.values = (one[:1].expand(len(tokens), -1, -1, -1) for one in (layer.keys, layer.values))
        fed, audio = torch.tensor(tokens, device=heard.device), heard.expand(len(tokens), -1, -1)
        states, cache = self._model.get_decoder()(fed, None, audio, cache, use_cache=True)[:2]  # its name varies
        logits = self._model.get_output_embeddings()(states[:, -1])
        return logits.float().log_softmax(-1).cpu(), cache

    def _language_tokens(self, codes: Sequence[str]) -> list[int]:
        """One for each language. An English-only model is told none."""
        tokens = []
        for code in (code.partition("-")[0] for code in codes):
            names = [name for name in (f"<|{code}|>", f"<|{_WHISPER_CODES.get(code)}|>") if name in self._ids]
            if not self._is_multilingual and code != "en":
                raise ValueError(
                    f"This speech model knows only English, and the model's language is {code}. "
                    "Name a multilingual one as the speech model, such as openai/whisper-base."
                )
            if self._is_multilingual and not names:
                raise ValueError(f"This speech model does not know the model's language, {code}.")
            tokens += [self._ids[names[0]]] if self._is_multilingual else []
        return tokens

    def _new_lead(self, respeller: Respeller, is_led: bool, language: int | None) -> _Lead:
        start = [self._first] if language is None else [self._first, language]
        names = ["<|notimestamps|>"] if language is None else ["<|transcribe|>", "<|notimestamps|>"]
        start += [self._ids[name] for name in names if name in self._ids]
        bias = torch.zeros(self._model.config.vocab_size)
        if is_led and "<|startofprev|>" in self._ids and (prompt := self._prompt(respeller.prompt_values())):
            start = [self._ids["<|startofprev|>"], *prompt, *start]
        if is_led and 0 < len(respeller.known_words) <= _MOST_LED_WORDS:
            bias += _UNKNOWN_TOKEN
            forms = [f" {form}" for word in respeller.known_words for form in (word, word.capitalize())]
            bias[
                [self._last, *self._encoded("".join(forms)), *(at for mark in ".,?!" for at in self._encoded(mark))]
            ] = 0
            if respeller.takes_digits:  # or `1042` would be heard as `1040 to`
                bias[[at for at in self._of_codes if at < len(bias)]] = 0
        special = [at for at in self._tokenizer.added_tokens_decoder if self._last < at < len(bias)]
        bias[[*special, *(at for at in self._settings.suppress_tokens or () if at < len(bias))]] = -torch.inf
        return _Lead(start, bias)

    def _prompt(self, values: Iterable[str]) -> list[int]:
        """As many whole values as fit."""
        room, tokens = min(_LONGEST_PROMPT, self._model.config.max_target_positions // 3), list[int]()
        for value in islice(values, room):
            if len(tokens) + len(more := self._encoded(f"{',' * bool(tokens)} {value}")) < room:
                tokens += more
        return tokens and tokens + self._encoded(".")

    def _encoded(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return ids
