"""Words to a model's inputs, over a `tokenizers` tokenizer.

Each distinct word is encoded once, as bytes that hold a row of numbers for each of its tokens. A batch is then only
those bytes joined, which is what makes a list of texts quick.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models

from hf_slu.core.text.arrays import Ints
from hf_slu.core.text.memo import Memo
from hf_slu.core.text.stopping import checkpoint
from hf_slu.core.text.word_settings import Sentences, WordSettings
from hf_slu.core.text.words import (
    MAX_CHARACTERS,
    MAX_TOKENS,
    SIGNS,
    Sentence,
    WordSplitter,
    check_length,
    is_decoration,
    is_punctuation,
    plain_typography,
)

PAD_ID, UNKNOWN_ID = 0, 1  # in word-level vocabularies
SPELLING_WIDTH = 20  # a longer word is spelled by its two ends
PLACEHOLDER = "\u25a1"  # encoded in place of an empty or invisible word, which would otherwise vanish
_COLUMNS = ("input_ids", "attention_mask", "word_starts", "skip_mask")
_ROW_START = struct.Struct("5i")  # the columns, and 1 if the token is in a word. Any spelling follows.
_NUMBER_BYTES = 4


class WordEncoder:
    def __init__(self, backend: Tokenizer, settings: WordSettings, pad_id: int, unknown_id: int | None) -> None:
        self.backend = backend
        self.settings = settings
        self._pad_id = pad_id
        self._unknown_id = unknown_id
        self._recent_rows = Memo(self._rows_of_word)
        self._recent_spellings = Memo(self._spelling, most_bytes=2_000_000)

    @cached_property
    def splitter(self) -> WordSplitter:
        signs = self.settings.signs
        if signs is None and self.settings.known_punctuation is not None:
            # A sign that the model reads as a word stays one.
            signs = "".join(sign for sign in SIGNS if (self.skips if is_punctuation(sign) else self._is_unknown)(sign))
        return self.settings.splitter(signs or "")

    @cached_property
    def special_ids(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        probe = self._plain_backend().encode([PLACEHOLDER], is_pretokenized=True)
        first = probe.word_ids.index(0)
        return probe.ids[:first], probe.ids[first + probe.word_ids.count(0) :]

    def split(self, text: str) -> Sentence:
        checkpoint()
        check_length(len(text), MAX_CHARACTERS, "characters")
        return self.splitter.sentence(text)

    def skips(self, word: str) -> bool:
        """Whether the model reads past this word, as punctuation or a decoration that training gave no meaning."""
        punctuation, decorations = self.settings.known_punctuation, self.settings.known_decorations
        if punctuation is None:
            return False
        if is_punctuation(plain := plain_typography(word)):
            return word not in punctuation and plain not in punctuation
        return is_decoration(word) and (self._is_unknown(word) if decorations is None else word not in decorations)

    def visible(self, words: Sequence[str]) -> list[str]:
        """The words as the backend must be given them, so that each has a token."""
        shown = list(map(self._shown, words))
        return [word if tokens else PLACEHOLDER for word, tokens in zip(shown, self._token_ids(shown), strict=True)]

    def spelled(self, words: Sequence[str]) -> list[str]:
        """The characters that a model is shown of each word."""
        return list(map(self._recent_spellings.__getitem__, words))

    def first_token_ids(self, words: Sequence[str]) -> Ints:
        """Under a word-level vocabulary, each word's id."""
        distinct = list(dict.fromkeys(words))
        ids = dict(zip(distinct, self.encode([[word] for word in distinct])["input_ids"][:, 0].tolist(), strict=True))
        return np.array([ids[word] for word in words], np.int64)

    def encode(self, sentences: Sentences, word_inputs: Mapping[str, Ints] | None = None) -> dict[str, Ints]:
        """A padded batch. Each of `word_inputs` has a row for each word of each sentence, for that word's tokens."""
        checkpoint()
        rows = self._padded_rows(sentences)  # (batch, tokens, numbers)
        *columns, is_in_word = rows[..., : len(_COLUMNS) + 1].transpose(2, 0, 1).astype(np.int64, order="C")
        inputs = dict(zip(_COLUMNS, columns, strict=True))
        if self.settings.spelling:
            inputs["char_ids"] = rows[..., -SPELLING_WIDTH:].astype(np.int64)
        for name, values in (word_inputs or {}).items():
            words_so_far = inputs["word_starts"].cumsum().reshape(is_in_word.shape)
            word_numbers = np.where(is_in_word, words_so_far, 0)  # 0 is no word
            inputs[name] = np.concatenate([np.zeros((1, *values.shape[1:]), np.int64), values]).take(word_numbers, 0)
        return inputs

    def word_tables(self, words: Sequence[str]) -> dict[str, Ints]:
        """Model inputs with a row for each word, and a last row of zeros for tokens that belong to no word."""
        tables = {"skip_mask": np.array([*map(self.skips, words), False], np.int64)}
        if self.settings.spelling:
            code_points = np.array([*self.spelled(words), ""], f"U{SPELLING_WIDTH}").view(np.uint32)
            tables["char_ids"] = code_points.reshape(-1, SPELLING_WIDTH).astype(np.int64)
        return tables

    def _padded_rows(self, sentences: Sentences) -> NDArray[np.int32]:
        rows = {word: self._recent_rows.get(word, b"") for word in dict.fromkeys(chain.from_iterable(sentences))}
        if new_words := [word for word, known in rows.items() if not known]:  # at once, which is far quicker
            rows.update(zip(new_words, map(self._recent_rows.keep, new_words, self._rows_of(new_words)), strict=True))
        prefix, suffix, padding = self._special_rows
        bodies = [b"".join(map(rows.__getitem__, words)) for words in sentences]
        longest = max(map(len, bodies), default=0)
        row_bytes = len(padding)
        check_length(longest // row_bytes, MAX_TOKENS, "tokens")
        width = max(row_bytes, len(prefix) + longest + len(suffix))
        texts = [prefix + body + suffix for body in bodies]
        joined = b"".join([text + padding * ((width - len(text)) // row_bytes) for text in texts])
        return np.frombuffer(joined, np.int32).reshape(len(texts), width // row_bytes, row_bytes // _NUMBER_BYTES)

    def _rows_of(self, words: list[str]) -> list[bytes]:
        tables = self.word_tables(words)
        spellings = tables.get("char_ids", np.zeros((len(words), 0))).astype(np.int32)
        token_ids = self._token_ids(list(map(self._shown, words)))
        rows = []
        for ids, is_skipped, spelling in zip(
            token_ids, tables["skip_mask"].tolist(), map(bytes, spellings), strict=False
        ):
            tokens = enumerate(ids or self._token_ids([PLACEHOLDER])[0])
            rows.append(b"".join(_ROW_START.pack(token, 1, at == 0, is_skipped, 1) + spelling for at, token in tokens))
        return rows

    def _rows_of_word(self, word: str) -> bytes:
        return self._rows_of([word])[0]

    @cached_property
    def _special_rows(self) -> tuple[bytes, bytes, bytes]:
        """Those before a text, those after it, and one of padding."""
        blank = bytes(_NUMBER_BYTES * SPELLING_WIDTH) if self.settings.spelling else b""
        prefix, suffix = (b"".join(_ROW_START.pack(id_, 1, 0, 0, 0) + blank for id_ in ids) for ids in self.special_ids)
        return prefix, suffix, _ROW_START.pack(self._pad_id, 0, 0, 0, 0) + blank

    def _shown(self, word: str) -> str:
        """Without its sign, and in plain typography, unless a word-level vocabulary has an entry for the typed form."""
        word = self.splitter.unsigned(word)
        plain = plain_typography(word)
        if plain == word or not isinstance(self.backend.model, models.WordLevel):
            return plain
        typed_ids, plain_ids = self._token_ids([word, plain])
        return plain if typed_ids in (plain_ids, [self._unknown_id], []) else word

    def _spelling(self, word: str) -> str:
        shown = self._shown(word) if self.settings.spelling == "cased" else self._shown(word).lower()
        half = SPELLING_WIDTH // 2
        return shown if len(shown) <= SPELLING_WIDTH else shown[:half] + shown[-half:]

    def _is_unknown(self, word: str) -> bool:
        return set(self._token_ids([word])[0]) <= {self._unknown_id}

    def _token_ids(self, words: list[str]) -> list[list[int]]:
        try:
            encoding = self._plain_backend().encode(words, is_pretokenized=True, add_special_tokens=False)
        except TypeError as error:
            raise ValueError("A word is not a string of valid Unicode; it may hold a lone surrogate.") from error
        ids: list[list[int]] = [[] for _ in words]
        for word, token in zip(encoding.word_ids, encoding.ids, strict=True):
            ids[word or 0].append(token)  # None is for special tokens alone
        return ids

    def _plain_backend(self) -> Tokenizer:
        """transformers shares the backend, and leaves its last call's truncation and padding on it."""
        if self.backend.truncation is not None:
            self.backend.no_truncation()
        if self.backend.padding is not None:
            self.backend.no_padding()
        return self.backend
