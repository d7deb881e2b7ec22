"""Words to a model's inputs, over a `tokenizers` tokenizer. Each distinct word is encoded once."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain, count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, normalizers

from hf_slu.text.memo import Memo
from hf_slu.text.stopping import checkpoint
from hf_slu.text.word_settings import Sentences, WordSettings
from hf_slu.text.words import (
    MAX_CHARACTERS,
    MAX_TOKENS,
    SIGNS,
    Sentence,
    WordSplitter,
    check_length,
    is_decoration,
    is_punctuation,
)

PAD_ID, UNKNOWN_ID = 0, 1  # in word-level vocabularies
SPELLING_WIDTH = 20  # a longer word is spelled by its two ends
_STAND_IN = "\u25a1"  # encoded in place of an empty or invisible word, which would otherwise vanish

Array = NDArray[np.int64]


class WordEncoder:
    def __init__(self, backend: Tokenizer, settings: WordSettings, pad_id: int, unknown_id: int | None) -> None:
        self.backend, self.settings = backend, settings
        self._pad_id, self._unknown_id = pad_id, unknown_id
        self._recent_words = Memo(self._encode_one)

    @cached_property
    def splitter(self) -> WordSplitter:
        settings, signs, known = self.settings, self.settings.signs or "", self.settings.known_punctuation
        if settings.signs is None and known is not None:  # a sign that the model reads as a word stays one
            signs = "".join(one for one in SIGNS if (self.skips(one) if is_punctuation(one) else self._is_unknown(one)))
        return settings.splitter(signs)

    def split(self, text: str) -> Sentence:
        checkpoint()
        check_length(len(text), MAX_CHARACTERS, "characters")
        return self.splitter.sentence(text)

    def skips(self, word: str) -> bool:
        """Whether the model reads past this word, as punctuation or a decoration that training gave no meaning."""
        punctuation, decorations = self.settings.known_punctuation, self.settings.known_decorations
        if punctuation is None or word.isalnum():
            return False
        if is_punctuation(word):
            return word not in punctuation
        return is_decoration(word) and (self._is_unknown(word) if decorations is None else word not in decorations)

    def visible(self, words: Sequence[str]) -> list[str]:
        """The words as the backend must be given them, so that each has a token."""
        shown = list(map(self.splitter.unsigned, words))
        return [word if tokens else _STAND_IN for word, tokens in zip(shown, self._encode_each(shown), strict=True)]

    def encode(self, sentences: Sentences, extras: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """A padded batch. Each of `extras` has a row for every word of every sentence, which goes to its tokens."""
        checkpoint()
        every = list(chain.from_iterable(sentences))
        index = dict(zip(dict.fromkeys(every), count()))
        occurrences = list(map(index.__getitem__, every))
        tokens = list(map(self._encode_distinct(list(index)).__getitem__, occurrences))
        counts = list(map(len, tokens))
        firsts = [0, *accumulate(counts)]  # of each word, among the tokens of all the sentences
        lengths = [firsts[end] - firsts[start] for start, end in pairwise([0, *accumulate(map(len, sentences))])]
        check_length(longest := max(lengths, default=0), MAX_TOKENS, "tokens")

        before, after = self.special_ids
        places = np.arange(max(1, len(before) + longest + len(after))) - len(before)
        past_end = places - np.array(lengths, np.int64)[:, None]
        in_words = (past_end < 0) & (places >= 0) if before else past_end < 0

        def spread(values: Any, blank: int, *shape: int) -> Array:
            array = np.full((*in_words.shape, *shape), blank, np.int64)
            array[in_words] = values
            return array

        input_ids = spread(list(chain.from_iterable(tokens)), self._pad_id)
        input_ids[:, : len(before)] = before
        for place, token in enumerate(after):
            input_ids[past_end == place] = token
        owners, starts = np.arange(len(every)).repeat(counts), np.zeros(firsts[-1], np.int64)
        starts[firsts[:-1]] = 1
        word_of_token = spread(np.array(occurrences, np.int64)[owners], -1)
        return {
            "input_ids": input_ids,
            "attention_mask": (past_end < len(after)).astype(np.int64),
            "word_starts": spread(starts, 0),
            **{name: table.take(word_of_token, 0) for name, table in self.word_tables(list(index)).items()},
            **{name: spread(values[owners], 0, *values.shape[1:]) for name, values in (extras or {}).items()},
        }

    @cached_property
    def special_ids(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        probe = self._plain_backend().encode([_STAND_IN], is_pretokenized=True)
        first = probe.word_ids.index(0)
        return probe.ids[:first], probe.ids[first + probe.word_ids.count(0) :]

    def word_tables(self, words: Sequence[str]) -> dict[str, Array]:
        """Model inputs with a row for each word, and a last row of zeros for tokens that belong to no word."""
        tables = {"skip_mask": np.array([*map(self.skips, words), False], np.int64)}
        if self.settings.spelling:
            code_points = np.array([*self.spelled(words), ""], f"U{SPELLING_WIDTH}").view(np.uint32)
            tables["char_ids"] = code_points.reshape(-1, SPELLING_WIDTH).astype(np.int64)
        return tables

    def spelled(self, words: Sequence[str]) -> list[str]:
        """The characters that a model is shown of each word."""
        half, shown = SPELLING_WIDTH // 2, map(self.splitter.unsigned, words)
        cased = shown if self.settings.spelling == "cased" else map(str.lower, shown)
        return [word if len(word) <= SPELLING_WIDTH else word[:half] + word[-half:] for word in cased]

    def _is_unknown(self, word: str) -> bool:
        return set(self._encode_each([word])[0]) <= {self._unknown_id}

    def _encode_distinct(self, words: list[str]) -> list[tuple[int, ...]]:
        known, fresh = self._recent_words, {}
        if new := [word for word in words if word not in known]:  # at once, which is far quicker
            fresh = dict(zip(new, self._encode_each(list(map(self.splitter.unsigned, new))), strict=True))
        tokens = [fresh.get(word) or known[word] for word in words]
        for word in filter(fresh.get, fresh):
            known.keep(word, fresh[word])
        return tokens

    def _encode_one(self, word: str) -> tuple[int, ...]:
        return self._encode_each([self.splitter.unsigned(word)])[0] or self._encode_each([_STAND_IN])[0]

    def _encode_each(self, words: list[str]) -> list[tuple[int, ...]]:
        try:
            encoding = self._plain_backend().encode(words, is_pretokenized=True, add_special_tokens=False)
        except TypeError as error:
            raise ValueError("A word is not a string of valid Unicode; it may hold a lone surrogate.") from error
        tokens: list[list[int]] = [[] for _ in words]
        for word, token in zip(encoding.word_ids, encoding.ids, strict=True):
            tokens[word or 0].append(token)  # None is for special tokens alone
        return list(map(tuple, tokens))

    def _plain_backend(self) -> Tokenizer:
        """transformers shares the backend, and leaves its last call's truncation and padding on it."""
        if self.backend.truncation is not None:
            self.backend.no_truncation()
        if self.backend.padding is not None:
            self.backend.no_padding()
        return self.backend


def empty_vocabulary(lowercase: bool, normalize_digits: bool) -> Tokenizer:
    """A word-level tokenizer that knows no words yet."""
    steps: list[normalizers.Normalizer] = [normalizers.NFC()]
    if lowercase:
        steps.append(normalizers.Lowercase())
    if normalize_digits:
        steps.append(normalizers.Replace(Regex(r"\d"), "0"))
    backend = Tokenizer(models.WordLevel({"[PAD]": PAD_ID, "[UNK]": UNKNOWN_ID}, unk_token="[UNK]"))
    backend.normalizer = normalizers.Sequence(steps)
    return backend


def with_words(backend: Tokenizer, sentences: Sentences) -> Tokenizer:
    """A word-level tokenizer with the sentences' new words appended, commonest first. Subwords need none."""
    if not isinstance(backend.model, models.WordLevel):
        return backend
    description = json.loads(backend.to_str())
    vocabulary = description["model"]["vocab"]
    for word, _ in Counter(chain.from_iterable(sentences)).most_common():
        vocabulary.setdefault(backend.normalizer.normalize_str(word or _STAND_IN), len(vocabulary))
    return Tokenizer.from_str(json.dumps(description))
