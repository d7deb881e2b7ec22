"""The package's words, hints and schema, as a transformers tokenizer."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np
from transformers import AutoTokenizer, BatchEncoding, TokenizersBackend

from hf_slu.assistant.values.hints import Hints
from hf_slu.assistant.values.schema import SCHEMA_FILE, Schema
from hf_slu.core.saving.model_folder import CONFIG_FILE, check_same_model, content_id, whole_model
from hf_slu.core.saving.remote_code import flatten_saved_code
from hf_slu.core.saving.visibility import PrivateByDefault
from hf_slu.core.tagging.preprocessor import Preprocessor
from hf_slu.core.text.arrays import Ints
from hf_slu.core.text.word_encoder import WordEncoder, empty_vocabulary, with_words
from hf_slu.core.text.word_settings import Sentences, WordSettings
from hf_slu.core.text.words import MAX_TOKENS, Offsets, Sentence, check_length

_SETTINGS_FILE = "tokenizer_config.json"


class SluTokenizer(PrivateByDefault, TokenizersBackend):
    """The tokenizer of all three models: a word-level vocabulary, or a pretrained encoder's subwords.

    Beside `input_ids` and `attention_mask` it returns, for each token:

    - `word_starts`: 1 on the first token of a word;
    - `skip_mask`: 1 on punctuation and emoji that the training data gave no meaning, which the model reads past;
    - `char_ids`: the code points of the word, where the model has character features;
    - `hint_ids`: the lists and patterns that match the word, where the model was trained with any.
    """

    _auto_class = "AutoTokenizer"
    vocab_files_names: ClassVar[dict[str, str]] = {
        **TokenizersBackend.vocab_files_names,
        "schema_file": SCHEMA_FILE,
        "model_config_file": CONFIG_FILE,  # only read, to see that this is its model's tokenizer
    }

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
        self.joiners, self.spelling = joiners, spelling
        self.whole_words = sorted(whole_words)
        self.known_punctuation = None if known_punctuation is None else sorted(known_punctuation)
        self.word_settings = WordSettings.from_json({**kwargs, **vars(self)})
        self._hints = Hints(kwargs.get("hints", ()))
        self._schema: Schema = kwargs.pop("schema_object", None) or _saved_schema(kwargs)
        kwargs.pop("schema_file", None)
        model_config_file = kwargs.pop("model_config_file", None)
        kwargs["split_special_tokens"] = True
        super().__init__(*args, **kwargs)
        self._identify(kwargs, model_config_file)
        self._blanks = {
            name: np.zeros(array.shape[2:], np.int64).tolist()
            for name, array in self.encode_words([[]]).items()
            if name not in ("input_ids", "attention_mask")
        }
        self.model_input_names = ["input_ids", "attention_mask", *self._blanks]
        self.init_kwargs.update(self.word_settings.to_json(), model_input_names=self.model_input_names)
        self.init_kwargs.update(language=self._schema.language, schema_entries=list(self._schema.entries))

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *init_inputs: Any, **kwargs: Any) -> "SluTokenizer":
        source, kwargs["subfolder"] = whole_model(pretrained_model_name_or_path, kwargs.get("subfolder"))
        return cast("SluTokenizer", super().from_pretrained(source, *init_inputs, **kwargs))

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
        backend = with_words(empty_vocabulary(lowercase, normalize_digits), sentences)
        settings = WordSettings.learn(sentences, labels, characters).to_json()
        return cls(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]", **settings)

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
        settings = WordSettings.learn(sentences, labels, characters).to_json()
        return cls(tokenizer_object=source.backend_tokenizer, **special_tokens, **settings)

    def extended(self, sentences: Sentences, labels: Sequence[str]) -> "SluTokenizer":
        """A copy that also knows these sentences' words. Every known word keeps its id."""
        copy = self.changed(sentences, self.word_settings.extended(WordSettings.learn(sentences, labels, False)))
        copy.init_kwargs["tokenizer_id"] = self.tokenizer_id  # it still suits this one's models
        return copy

    def split_words(self, text: str) -> tuple[list[str], Offsets]:
        """The words of a text, and the (start, end) of each."""
        return self.preprocessor.words.split(text)[1:]

    def encode_words(self, sentences: Sentences) -> dict[str, Ints]:
        """What `__call__` gives for split sentences with `padding=True`, but encoding each distinct word once."""
        return self.preprocessor.encode(list(map(Sentence.joined, sentences)))

    @property
    def special_ids(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        return self.preprocessor.words.special_ids

    @cached_property
    def preprocessor(self) -> Preprocessor:
        words = WordEncoder(self.backend_tokenizer, self.word_settings, self.pad_token_id, self.unk_token_id)
        return Preprocessor(words, self._schema, self._hints)

    @property
    def tokenizer_id(self) -> str:
        """What a model's config calls the tokenizer that it was trained with. Adding words or tokens leaves it."""
        return str(self.init_kwargs["tokenizer_id"])

    def _identify(self, saved: dict[str, Any], model_config_file: str | None) -> None:
        backend, name = self.backend_tokenizer, saved.get("name_or_path")
        vocabulary_id = content_id(*map(backend.id_to_token, range(backend.get_vocab_size(with_added_tokens=False))))
        own_id = saved.get("tokenizer_id") or content_id(vocabulary_id, self.word_settings.to_json(), self._hints.names)
        self.init_kwargs.update(vocabulary_id=vocabulary_id, tokenizer_id=own_id)
        check_same_model(name, ("tokenizer.json", _SETTINGS_FILE), (vocabulary_id, saved.get("vocabulary_id")))
        if model_config_file:
            wanted = json.loads(Path(model_config_file).read_bytes()).get("tokenizer_id")
            check_same_model(name, (_SETTINGS_FILE, CONFIG_FILE), (own_id, wanted))

    def changed(
        self, sentences: Sentences, settings: WordSettings, schema: Schema | None = None, hints: Sequence[str] = ()
    ) -> "SluTokenizer":
        """A copy with these words and hints appended, under other settings."""
        return type(self)(
            tokenizer_object=with_words(self.backend_tokenizer, sentences),
            schema_object=schema or self._schema,
            hints=list(dict.fromkeys([*self._hints.names, *hints])),
            **self.special_tokens_map,
            **settings.to_json(),
        )

    def _add_tokens(self, *args: Any, **kwargs: Any) -> Any:
        self.__dict__.pop("preprocessor", None)  # it remembers the tokens of recent words
        return super()._add_tokens(*args, **kwargs)

    def _save_pretrained(self, save_directory: Any, file_names: tuple[str, ...], **kwargs: Any) -> tuple[str, ...]:
        flatten_saved_code(save_directory, ("tokenization",))
        path = Path(save_directory, "-".join(filter(None, [kwargs.get("filename_prefix"), SCHEMA_FILE])))
        if self._schema.entries:
            self._schema.save(path)
            file_names += (str(path),)
        return cast("tuple[str, ...]", super()._save_pretrained(save_directory, file_names, **kwargs))

    def _encode_plus(self, text: Any, text_pair: Any = None, **kwargs: Any) -> BatchEncoding:
        if text_pair is not None:
            raise ValueError("A tagger reads one text at a time, not pairs of texts.")
        is_split, tensor_type = kwargs.pop("is_split_into_words", False), kwargs.pop("return_tensors", None)
        is_batch = bool(text) and not isinstance(text[0], str) if is_split else not isinstance(text, str)
        words = self.preprocessor.words
        sentences = list(map(Sentence.joined if is_split else words.split, text if is_batch else [text]))

        distinct = list(set(chain.from_iterable(one.words for one in sentences)))
        shown = dict(zip(distinct, words.visible(distinct), strict=True))
        extras, firsts = self.preprocessor.extras(sentences), [0, *accumulate(len(one.words) for one in sentences)]
        batch = super()._encode_plus(
            [list(map(shown.get, one.words)) for one in sentences], is_split_into_words=True, **kwargs
        )

        for row, sample in enumerate(batch.get("overflow_to_sample_mapping", range(len(sentences)))):
            word_ids = np.array([-1 if word is None else word for word in batch.word_ids(row)], np.int64)
            check_length(int((word_ids >= 0).sum()), MAX_TOKENS, "tokens")
            tables = words.word_tables(sentences[sample].words)
            for name, values in extras.items():
                tables[name] = np.pad(values[firsts[sample] : firsts[sample + 1]], ((0, 1), (0, 0)))
            inputs = {name: table[word_ids] for name, table in tables.items()}
            inputs["word_starts"] = ((word_ids >= 0) & (np.diff(word_ids, prepend=-1) != 0)).astype(np.int64)
            for name, values in inputs.items():
                batch.setdefault(name, []).append(values.tolist())
            if "offset_mapping" in batch:
                batch["offset_mapping"][row] = _offsets_in_text(
                    batch["offset_mapping"][row], word_ids.tolist(), sentences[sample], shown, is_split
                )
        if not is_batch and tensor_type is None and not kwargs.get("return_overflowing_tokens"):
            return BatchEncoding({name: rows[0] for name, rows in batch.items()}, batch.encodings)
        arrays = dict(batch)
        if tensor_type == "pt" and not any(batch["input_ids"]):  # empty lists would lose their type and last axis
            blanks: dict[str, Any] = {**self._blanks, "offset_mapping": [0, 0]}
            arrays = {
                name: np.zeros((len(rows), 0, *np.shape(blanks.get(name, 0))), np.int64) for name, rows in batch.items()
            }
        return BatchEncoding(arrays, batch.encodings, tensor_type=tensor_type)

    def _pad(self, encoded_inputs: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        padded = super()._pad(encoded_inputs, *args, **kwargs)
        on_left = (kwargs.get("padding_side") or self.padding_side) == "left"
        for name, blank in self._blanks.items():
            if name in padded:
                filler = [blank] * (len(padded["input_ids"]) - len(padded[name]))
                padded[name] = filler + padded[name] if on_left else padded[name] + filler
        return cast("dict[str, Any]", padded)


def _saved_schema(saved: dict[str, Any]) -> Schema:
    owner, language = saved.get("name_or_path", "The tokenizer"), saved.get("language", "en")
    return Schema.saved(owner, saved.get("schema_file"), language, saved.get("schema_entries"))


def _offsets_in_text(
    offsets: Offsets, word_ids: list[int], sentence: Sentence, shown: dict[str, str], is_split: bool
) -> Offsets:
    """The backend counts from the start of what it was shown of each word. A sign goes with the first token."""
    moved = []
    for (start, end), word in zip(offsets, word_ids, strict=True):
        if word >= 0:
            text, shift = sentence.words[word], 0 if is_split else sentence.offsets[word][0]
            sign = len(text) - len(shown[text]) if text.endswith(shown[text]) else 0
            start, end = shift + (start and start + sign), shift + sign + end
        moved.append((start, end))
    return moved
