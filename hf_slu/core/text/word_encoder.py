"""Words to a model's inputs, over a `tokenizers` tokenizer. Each distinct word is encoded once."""

import json
import struct
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers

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
_STAND_IN = "\u25a1"  # encoded in place of an empty or invisible word, which would otherwise vanish
_COLUMNS = ("input_ids", "attention_mask", "word_starts", "skip_mask")
_HEAD, _CELL = struct.Struct("5i"), 4  # of a token's row; the bytes of one number


class WordEncoder:
    def __init__(self, backend: Tokenizer, settings: WordSettings, pad_id: int, unknown_id: int | None) -> None:
        self.backend, self.settings = backend, settings
        self._pad_id, self._unknown_id = pad_id, unknown_id
        self._recent_words, self._recent_spellings = Memo(self._rows_of), Memo(self._spelling, 2_000_000)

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
        if punctuation is None:
            return False
        if is_punctuation(plain := plain_typography(word)):
            return word not in punctuation and plain not in punctuation
        return is_decoration(word) and (self._is_unknown(word) if decorations is None else word not in decorations)

    def visible(self, words: Sequence[str]) -> list[str]:
        """The words as the backend must be given them, so that each has a token."""
        shown = list(map(self._shown, words))
        return [word if tokens else _STAND_IN for word, tokens in zip(shown, self._encode_each(shown), strict=True)]

    def encode(self, sentences: Sentences, extras: Mapping[str, Ints] | None = None) -> dict[str, Ints]:
        """A padded batch. Each of `extras` has a row for every word of every sentence, which goes to its tokens."""
        checkpoint()
        known = self._recent_words
        found = {word: known.get(word) for word in dict.fromkeys(chain.from_iterable(sentences))}
        if new := [word for word, rows in found.items() if rows is None]:  # at once, which is far quicker
            found.update(zip(new, map(known.keep, new, self._token_rows(new)), strict=True))
        of_word: Any = found.__getitem__
        (before, after, padding), texts = self._special_rows, [b"".join(map(of_word, words)) for words in sentences]
        longest, size = max(map(len, texts), default=0), len(padding)
        check_length(longest // size, MAX_TOKENS, "tokens")

        width = max(size, len(before) + longest + len(after))
        padded = [before + text + after for text in texts]
        joined = b"".join([text + padding * ((width - len(text)) // size) for text in padded])
        rows = np.frombuffer(joined, np.int32).reshape(len(texts), width // size, size // _CELL)
        *columns, in_words = rows[..., : len(_COLUMNS) + 1].transpose(2, 0, 1).astype(np.int64, order="C")
        inputs = dict(zip(_COLUMNS, columns, strict=True))
        if self.settings.spelling:
            inputs["char_ids"] = rows[..., -SPELLING_WIDTH:].astype(np.int64)
        for name, values in (extras or {}).items():
            with_blank = np.concatenate([np.zeros((1, *values.shape[1:]), np.int64), values])
            inputs[name] = with_blank.take(inputs["word_starts"].cumsum().reshape(in_words.shape) * in_words, 0)
        return inputs

    @cached_property
    def special_ids(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        probe = self._plain_backend().encode([_STAND_IN], is_pretokenized=True)
        first = probe.word_ids.index(0)
        return probe.ids[:first], probe.ids[first + probe.word_ids.count(0) :]

    def word_tables(self, words: Sequence[str]) -> dict[str, Ints]:
        """Model inputs with a row for each word, and a last row of zeros for tokens that belong to no word."""
        tables = {"skip_mask": np.array([*map(self.skips, words), False], np.int64)}
        if self.settings.spelling:
            code_points = np.array([*self.spelled(words), ""], f"U{SPELLING_WIDTH}").view(np.uint32)
            tables["char_ids"] = code_points.reshape(-1, SPELLING_WIDTH).astype(np.int64)
        return tables

    def spelled(self, words: Sequence[str]) -> list[str]:
        """The characters that a model is shown of each word."""
        return list(map(self._recent_spellings.__getitem__, words))

    def _shown(self, word: str) -> str:
        """Without its sign, and in plain typography, unless a word-level vocabulary has the word as it is typed."""
        word = self.splitter.unsigned(word)
        plain = plain_typography(word)
        if plain != word and isinstance(self.backend.model, models.WordLevel) and not self._is_unknown(word):
            return word
        return plain

    def _spelling(self, word: str) -> str:
        half, shown = SPELLING_WIDTH // 2, self._shown(word)
        shown = shown if self.settings.spelling == "cased" else shown.lower()
        return shown if len(shown) <= SPELLING_WIDTH else shown[:half] + shown[-half:]

    def _is_unknown(self, word: str) -> bool:
        return set(self._encode_each([word])[0]) <= {self._unknown_id}

    def _token_rows(self, words: list[str]) -> list[bytes]:
        """For each word, a row of numbers for each token: `_COLUMNS`, 1 for being in a word, and any spelling."""
        tables, found = self.word_tables(words), self._encode_each(list(map(self._shown, words)))
        skipped, spellings = tables["skip_mask"].tolist(), tables.get("char_ids", np.zeros((len(words), 0)))
        return [
            b"".join(
                _HEAD.pack(token, 1, at == 0, skips, 1) + spelling
                for at, token in enumerate(tokens or self._encode_each([_STAND_IN])[0])
            )
            for tokens, skips, spelling in zip(found, skipped, map(bytes, spellings.astype(np.int32)), strict=False)
        ]

    def _rows_of(self, word: str) -> bytes:
        return self._token_rows([word])[0]

    @cached_property
    def _special_rows(self) -> tuple[bytes, bytes, bytes]:
        """Those before a text, those after it, and one of padding."""
        blank = bytes(_CELL * SPELLING_WIDTH * bool(self.settings.spelling))
        before, after = (b"".join(_HEAD.pack(token, 1, 0, 0, 0) + blank for token in ids) for ids in self.special_ids)
        return before, after, _HEAD.pack(self._pad_id, 0, 0, 0, 0) + blank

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
    """A word-level tokenizer with the sentences' new words appended. Subwords need none.

    The words are sorted, since in the order in which they were met they would spell out the sentences.
    """
    if not isinstance(backend.model, models.WordLevel):
        return backend
    description = json.loads(backend.to_str())
    vocabulary = description["model"]["vocab"]
    words = {backend.normalizer.normalize_str(word or _STAND_IN) for word in set(chain.from_iterable(sentences))}
    for word in sorted(words):
        vocabulary.setdefault(word, len(vocabulary))
    return Tokenizer.from_str(json.dumps(description))
