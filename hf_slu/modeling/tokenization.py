"""A `tokenizers` tokenizer that splits text into words first, and tells the model where they begin."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, normalizers
from transformers import AutoTokenizer, BatchEncoding, TokenizersBackend
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.utils import PaddingStrategy

from .labels import OUTSIDE, is_bio
from .words import Offsets, WordSplitter, is_punctuation

MAX_CHARACTERS = 500_000
MAX_TOKENS = 50_000
PAD_ID, UNKNOWN_ID = 0, 1  # in word-level vocabularies
_SPELLING_WIDTH = 20  # a longer word is spelled by its two ends
_RECENT_WORDS = 20_000  # whose tokens are remembered
_STAND_IN = "\u25a1"  # encoded in place of an empty or invisible word, which would otherwise vanish

Sentences = Sequence[Sequence[str]]
Array = NDArray[np.int64]


def check_length(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(f"One text has {size:,} {unit}, over the limit of {limit:,}. Split it into shorter texts.")


class SluTokenizer(TokenizersBackend):
    """The tokenizer of all three models: a word-level vocabulary, or a pretrained encoder's subwords.

    Beside `input_ids` and `attention_mask` it returns, for each token:

    - `word_starts`: 1 on the first token of a word;
    - `skip_mask`: 1 on punctuation that the training data never showed, which the model reads past;
    - `char_ids`: the code points of the word, where the model has character features.
    """

    _auto_class = "AutoTokenizer"

    def __init__(
        self,
        *args: Any,
        joiners: str = "'’",
        whole_words: Sequence[str] = (),
        known_punctuation: Sequence[str] | None = None,
        spelling: str | None = None,
        **kwargs: Any,
    ) -> None:
        """`spelling` is "cased", "uncased" or None. Without `known_punctuation` nothing is skipped."""
        self.joiners = joiners
        self.whole_words = sorted(whole_words)
        self.known_punctuation = None if known_punctuation is None else sorted(known_punctuation)
        self.spelling = spelling
        self._splitter = WordSplitter(joiners, whole_words)
        self._recent_words: dict[str, tuple[int, ...]] = {}
        kwargs["model_input_names"] = ["input_ids", "attention_mask", "word_starts", "skip_mask"]
        kwargs["model_input_names"] += ["char_ids"] if spelling else []
        kwargs["split_special_tokens"] = True
        super().__init__(*args, **kwargs)
        self.init_kwargs.update(self._word_settings())

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> dict[str, Any]:
        # The base class would take `tokenizer.json` apart for a subclass to rebuild; ours is used as it is.
        return kwargs

    @classmethod
    def from_words(
        cls,
        sentences: Sentences,
        labels: Sequence[str],
        lowercase: bool = True,
        normalize_digits: bool = False,
        characters: bool = False,
    ) -> "SluTokenizer":
        """A word-level tokenizer whose vocabulary is the words of the training sentences."""
        steps: list[normalizers.Normalizer] = [normalizers.NFC()]
        if lowercase:
            steps.append(normalizers.Lowercase())
        if normalize_digits:
            steps.append(normalizers.Replace(Regex(r"\d"), "0"))
        backend = Tokenizer(models.WordLevel({"[PAD]": PAD_ID, "[UNK]": UNKNOWN_ID}, unk_token="[UNK]"))
        backend.normalizer = normalizers.Sequence(steps)
        settings = _learn_word_settings(sentences, labels, characters)
        return cls(tokenizer_object=_with_words(backend, sentences), pad_token="[PAD]", unk_token="[UNK]", **settings)

    @classmethod
    def from_encoder(
        cls, encoder: str, sentences: Sentences, labels: Sequence[str], characters: bool = False
    ) -> "SluTokenizer":
        """The subwords of a pretrained encoder, under the word boundaries of the training sentences."""
        source = AutoTokenizer.from_pretrained(encoder, add_prefix_space=True)
        if not isinstance(source, TokenizersBackend):
            raise ValueError(f"{encoder} has no `tokenizers` tokenizer, which is needed to find its words.")
        source.backend_tokenizer.no_truncation()
        source.backend_tokenizer.no_padding()
        special_tokens = {"pad_token": source.eos_token or source.unk_token, **source.special_tokens_map}
        settings = _learn_word_settings(sentences, labels, characters)
        return cls(tokenizer_object=source.backend_tokenizer, **special_tokens, **settings)

    def extended(self, sentences: Sentences, labels: Sequence[str]) -> "SluTokenizer":
        """A copy that also knows these sentences' words. Every known word keeps its id."""
        old, new = self._word_settings(), _learn_word_settings(sentences, labels, False)
        old["joiners"] = "".join(sorted({*old["joiners"], *new["joiners"]}))
        for key in ("whole_words", "known_punctuation"):
            old[key] = None if None in (old[key], new[key]) else {*old[key], *new[key]}
        backend = self.backend_tokenizer
        if isinstance(backend.model, models.WordLevel):
            backend = _with_words(backend, sentences)
        return type(self)(tokenizer_object=backend, **self.special_tokens_map, **old)

    def split_words(self, text: str) -> tuple[list[str], Offsets]:
        """The words of a text, and the (start, end) of each."""
        check_length(len(text), MAX_CHARACTERS, "characters")
        offsets = self._splitter(text)
        return [text[start:end] for start, end in offsets], offsets

    def encode_words(self, sentences: Sentences) -> dict[str, Array]:
        """What `__call__` gives for split sentences with `padding=True`, but encoding each distinct word once."""
        index: dict[str, int] = {}
        occurrences = np.array([index.setdefault(word, len(index)) for words in sentences for word in words], np.int64)
        pieces, sizes = self._encode_distinct(list(index))
        before, after = self.special_ids

        rows = np.repeat(np.arange(len(sentences)), [len(words) for words in sentences])
        token_words, token_rows = np.repeat(occurrences, sizes[occurrences]), np.repeat(rows, sizes[occurrences])
        within_word = _ranks(sizes[occurrences])
        lengths = np.bincount(token_rows, minlength=len(sentences))
        check_length(lengths.max(initial=0), MAX_TOKENS, "tokens")
        at = token_rows, len(before) + _ranks(lengths)

        shape = len(sentences), max(1, len(before) + lengths.max(initial=0) + len(after))
        input_ids = np.full(shape, self.pad_token_id, np.int64)
        input_ids[at] = pieces[(sizes.cumsum() - sizes)[token_words] + within_word]
        input_ids[:, : len(before)] = before
        for place, token in enumerate(after):
            input_ids[np.arange(len(sentences)), len(before) + lengths + place] = token
        attention_mask = np.arange(shape[1]) < (len(before) + lengths + len(after))[:, None]
        word_of_token, word_starts = np.full(shape, -1), np.zeros(shape, np.int64)
        word_of_token[at], word_starts[at] = token_words, within_word == 0
        return {
            "input_ids": input_ids,
            "attention_mask": attention_mask.astype(np.int64),
            "word_starts": word_starts,
            **{name: table[word_of_token] for name, table in self._word_tables(list(index)).items()},
        }

    @cached_property
    def special_ids(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        self._reset_backend()
        probe = self.backend_tokenizer.encode([_STAND_IN], is_pretokenized=True)
        first = probe.word_ids.index(0)
        return probe.ids[:first], probe.ids[first + probe.word_ids.count(0) :]

    def _encode_distinct(self, words: list[str]) -> tuple[Array, Array]:
        """The tokens of all the words in a row, and how many each word has."""
        known = self._recent_words
        if new := [word for word in words if word not in known]:
            known.update(zip(new, self._encode_each(new), strict=True))
            if len(known) > _RECENT_WORDS:
                self._recent_words = {}  # not `clear`: another thread may be reading the old one
        tokens = [known[word] or self._encode_each([_STAND_IN])[0] for word in words]
        return np.array([*chain.from_iterable(tokens)], np.int64), np.array([*map(len, tokens)], np.int64)

    def _encode_each(self, words: list[str]) -> list[tuple[int, ...]]:
        self._reset_backend()
        try:
            encoding = self.backend_tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False)
        except TypeError as error:
            raise ValueError("A word is not a string of valid Unicode; it may hold a lone surrogate.") from error
        tokens: list[list[int]] = [[] for _ in words]
        for word, token in zip(encoding.word_ids, encoding.ids, strict=True):
            tokens[word].append(token)
        return list(map(tuple, tokens))

    def _add_tokens(self, *args: Any, **kwargs: Any) -> Any:
        self._recent_words = {}
        return super()._add_tokens(*args, **kwargs)

    def _reset_backend(self) -> None:
        self.set_truncation_and_padding(
            PaddingStrategy.DO_NOT_PAD, TruncationStrategy.DO_NOT_TRUNCATE, 0, 0, None, None
        )

    def _word_tables(self, words: Sequence[str]) -> dict[str, Array]:
        """Model inputs with a row for each word, and a last row of zeros for tokens that belong to no word."""
        known = self.known_punctuation
        skipped = [known is not None and is_punctuation(word) and word not in known for word in words]
        tables = {"skip_mask": np.array([*skipped, False], np.int64)}
        if self.spelling:
            half = _SPELLING_WIDTH // 2
            cased = words if self.spelling == "cased" else [word.lower() for word in words]
            spelled = [word if len(word) <= _SPELLING_WIDTH else word[:half] + word[-half:] for word in cased]
            code_points = np.array([*spelled, ""], f"U{_SPELLING_WIDTH}").view(np.uint32)
            tables["char_ids"] = code_points.reshape(-1, _SPELLING_WIDTH).astype(np.int64)
        return tables

    def _word_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("joiners", "whole_words", "known_punctuation", "spelling")}

    def _encode_plus(self, text: Any, text_pair: Any = None, **kwargs: Any) -> BatchEncoding:
        if text_pair is not None:
            raise ValueError("A tagger reads one text at a time, not pairs of texts.")
        is_split, tensor_type = kwargs.pop("is_split_into_words", False), kwargs.pop("return_tensors", None)
        is_batch = bool(text) and not isinstance(text[0], str) if is_split else not isinstance(text, str)
        texts = list(text) if is_batch else [text]
        split = [] if is_split else [self.split_words(one) for one in texts]
        sentences = [list(words) for words in texts] if is_split else [words for words, _ in split]

        distinct = list(set(chain.from_iterable(sentences)))
        visible = {word for word, tokens in zip(distinct, self._encode_each(distinct), strict=True) if tokens}
        stand_ins = [[word if word in visible else _STAND_IN for word in words] for words in sentences]
        batch = super()._encode_plus(stand_ins, is_split_into_words=True, **kwargs)

        for row, sample in enumerate(batch.get("overflow_to_sample_mapping", range(len(texts)))):
            word_ids = np.array([-1 if word is None else word for word in batch.word_ids(row)], np.int64)
            check_length(int((word_ids >= 0).sum()), MAX_TOKENS, "tokens")
            inputs = {name: table[word_ids] for name, table in self._word_tables(sentences[sample]).items()}
            inputs["word_starts"] = ((word_ids >= 0) & (np.diff(word_ids, prepend=-1) != 0)).astype(np.int64)
            for name, values in inputs.items():
                batch.setdefault(name, []).append(values.tolist())
            if split and "offset_mapping" in batch:
                shifts = np.array([*(start for start, _ in split[sample][1]), 0])[word_ids].tolist()
                pairs = zip(batch["offset_mapping"][row], shifts, strict=True)
                batch["offset_mapping"][row] = [(start + shift, end + shift) for (start, end), shift in pairs]
        if not is_batch and tensor_type is None and not kwargs.get("return_overflowing_tokens"):
            return BatchEncoding({name: rows[0] for name, rows in batch.items()}, batch.encodings)
        arrays = dict(batch)
        if tensor_type == "pt" and not any(batch["input_ids"]):  # empty lists would lose their type and last axis
            last_axes = {"char_ids": [_SPELLING_WIDTH], "offset_mapping": [2]}
            arrays = {
                name: np.zeros((len(rows), 0, *last_axes.get(name, [])), np.int64) for name, rows in batch.items()
            }
        return BatchEncoding(arrays, batch.encodings, tensor_type=tensor_type)

    def _pad(self, encoded_inputs: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        padded = super()._pad(encoded_inputs, *args, **kwargs)
        on_left = (kwargs.get("padding_side") or self.padding_side) == "left"
        for name, blank in (("word_starts", 0), ("skip_mask", 0), ("char_ids", [0] * _SPELLING_WIDTH)):
            if name in padded:
                filler = [blank] * (len(padded["input_ids"]) - len(padded[name]))
                padded[name] = filler + padded[name] if on_left else padded[name] + filler
        return cast("dict[str, Any]", padded)


def _ranks(sizes: Array) -> Array:
    """0 to size - 1 for each size, in a row: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def _learn_word_settings(sentences: Sentences, labels: Sequence[str], characters: bool) -> dict[str, Any]:
    splitter = WordSplitter.learn(sentences)
    words = set(chain.from_iterable(sentences))
    # A model that met no capitals cannot know what they mean, so it is not shown them.
    spelling = "cased" if any(word.istitle() for word in words) else "uncased"
    return {
        "joiners": splitter.joiners,
        "whole_words": splitter.whole_words,
        "known_punctuation": set(filter(is_punctuation, words)) if is_bio(labels) and OUTSIDE in labels else None,
        "spelling": spelling if characters else None,
    }


def _with_words(backend: Tokenizer, sentences: Sentences) -> Tokenizer:
    """A copy of a word-level tokenizer with the sentences' new words appended, commonest first."""
    description = json.loads(backend.to_str())
    vocabulary = description["model"]["vocab"]
    for word, _ in Counter(chain.from_iterable(sentences)).most_common():
        vocabulary.setdefault(backend.normalizer.normalize_str(word or _STAND_IN), len(vocabulary))
    return Tokenizer.from_str(json.dumps(description))
