"""An export as the Tagger's backend."""

from collections.abc import Mapping
from functools import cached_property
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from hf_slu.model_folder import CONFIG_FILE
from hf_slu.runtime.chain_decoding import ChainDecoder
from hf_slu.runtime.encoder_states import EncoderStates
from hf_slu.runtime.export_folder import (
    ENCODER_FILE,
    NETWORK_FILE,
    TABLES_FILE,
    TOKENIZER_FILE,
    check_files,
    read_config,
)
from hf_slu.runtime.feedback_decoding import BeamDecoder, Recurrence
from hf_slu.runtime.ngram_cosines import NgramCosines
from hf_slu.runtime.sessions import Session, packed
from hf_slu.tagging.backend import Decoding, Floats, Ints
from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.text.labels import LabelScheme
from hf_slu.text.word_encoder import WordEncoder
from hf_slu.text.word_settings import WordSettings
from hf_slu.values.hints import Hints
from hf_slu.values.schema import SCHEMA_FILE, Schema


def open_export(folder: Path) -> tuple["OnnxBackend", Preprocessor]:
    try:
        config = read_config(folder)
        export = config["export"]
        check_files(folder, export["checksums"])
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        tokenizer.encode_special_tokens = True  # a user's `[PAD]` is text
        words = WordEncoder(tokenizer, WordSettings.from_json(export["words"]), export["pad_id"], export["unknown_id"])
        schema = Schema.saved(folder, folder / SCHEMA_FILE, export["language"], export["schema_entries"])
        return OnnxBackend(folder, SimpleNamespace(**config)), Preprocessor(words, schema, Hints(export["hints"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{folder / CONFIG_FILE} is damaged: {type(error).__name__}: {error}.") from error


class OnnxBackend:
    def __init__(self, folder: Path, config: Any) -> None:
        self.config, self.scheme = config, LabelScheme(config.export["labels"])
        self._tables = tables = load_file(folder / TABLES_FILE)
        self._network = Session(folder / NETWORK_FILE, threads=1)
        self._encoder = EncoderStates(folder / ENCODER_FILE, config) if "word_states" in self._network.inputs else None
        self._cosines = NgramCosines(tables) if "cosines" in self._network.inputs else None
        needed = {*self._network.inputs, *(["char_ids"] if self._cosines else [])}
        self._word_inputs = [name for name in ("input_ids", "char_ids", "hint_ids") if name in needed]
        recurrence = Recurrence(tables) if "rnn.output" in tables else None
        self._decoder: ChainDecoder | BeamDecoder
        if recurrence is None or "crf.transitions" in tables:
            self._decoder = ChainDecoder(tables["crf.transitions"], config.slot_temperature, recurrence)
        else:
            self._decoder = BeamDecoder(tables, config, recurrence)

    @cached_property
    def seen_values(self) -> set[int]:
        return set(self._tables["seen_values"].tolist())

    def read(self, inputs: Mapping[str, Ints]) -> "_Reading":
        kept = inputs["word_starts"] > inputs["skip_mask"]
        lengths = kept.sum(1)
        given: dict[str, Any] = {"lengths": lengths}
        if self._word_inputs:
            distinct, ids = _distinct_words([inputs[name] for name in self._word_inputs])
            given.update(zip(self._word_inputs, distinct, strict=True), word_ids=packed(kept, lengths, ids)[0])
            if self._cosines is not None:
                given["cosines"] = self._cosines(given["char_ids"], ids, inputs["word_starts"])
        if self._encoder is not None:
            tokens = inputs["attention_mask"] > inputs["skip_mask"]
            given["word_states"], given["summaries"] = self._encoder(inputs["input_ids"], tokens, kept)
        found = self._network(given)
        return _Reading(
            self._decoder, found["features"], lengths, *map(found.get, ("word_prior", "intent_logits", "slot_prior"))
        )


def _distinct_words(inputs: list[Ints]) -> tuple[list[Ints], Ints]:
    """Each of the inputs with one row for all the tokens that are alike in every one, and each token's row."""
    shape = inputs[0].shape[:2]
    rows = np.concatenate([one.reshape(*shape, -1) for one in inputs], 2, dtype=np.int32)
    places: dict[bytes, int] = {}
    firsts = np.array(list(map(places.setdefault, rows.view(f"V{rows[0, 0].nbytes}").ravel().tolist(), count())))
    chosen = np.array(list(places.values()))
    return [one.reshape(-1, *one.shape[2:]).take(chosen, 0) for one in inputs], chosen.searchsorted(firsts).reshape(
        shape
    )


class _Reading(NamedTuple):
    decoder: ChainDecoder | BeamDecoder
    features: Floats
    lengths: Ints
    word_prior: Floats | None
    intent_logits: Floats | None
    slot_prior: Floats | None

    def decode(self, bias: Floats | None, num_beams: int | None, num_paths: int) -> Decoding:
        if self.word_prior is not None:
            bias = self.word_prior if bias is None else self.word_prior + bias
        return self.decoder.decode(self.features, self.lengths, bias, num_beams, num_paths)
