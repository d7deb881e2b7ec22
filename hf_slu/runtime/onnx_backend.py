"""An export as the Tagger's backend."""

from collections.abc import Mapping
from functools import cached_property
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from hf_slu.constants import Constants
from hf_slu.intents.kernel import IntentKernel, KernelTables
from hf_slu.intents.ngrams import NgramIndex, Ngrams
from hf_slu.intents.stretches import CommandScores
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
from hf_slu.runtime.sessions import Session, packed
from hf_slu.tagging.backend import Decoding, NetworkOutput
from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.text.arrays import Floats, Ints
from hf_slu.text.labels import LabelScheme
from hf_slu.text.word_encoder import WordEncoder
from hf_slu.text.word_settings import WordSettings
from hf_slu.values.hints import Hints
from hf_slu.values.schema import SCHEMA_FILE, Schema

_FEW_TOKENS = 64  # among so few, looking for repeated words costs more than it saves


def open_export(folder: Path) -> tuple["OnnxBackend", Preprocessor]:
    try:
        config = read_config(folder)
        export = config["export"]
        check_files(folder, export["checksums"])
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        tokenizer.encode_special_tokens = True  # a user's `[PAD]` is text
        words = WordEncoder(tokenizer, WordSettings.from_json(export["words"]), export["pad_id"], export["unknown_id"])
        schema = Schema.saved(folder, folder / SCHEMA_FILE, export["language"], export["schema_entries"])
        config = {"commands": False, "tools": [], "constants": {}, **config}
        return OnnxBackend(folder, SimpleNamespace(**config)), Preprocessor(words, schema, Hints(export["hints"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{folder / CONFIG_FILE} is damaged: {type(error).__name__}: {error}.") from error


class OnnxBackend:
    def __init__(self, folder: Path, config: Any) -> None:
        self.config, self.scheme = config, LabelScheme(config.export["labels"])
        self._tables = tables = load_file(folder / TABLES_FILE)
        if "kernel.buckets" in tables:  # they may be stored in 16 bits
            tables["kernel.buckets"] = tables["kernel.buckets"].astype(np.int32)
        self._network = Session(folder / NETWORK_FILE, threads=1)
        self._encoder = EncoderStates(folder / ENCODER_FILE, config) if "word_states" in self._network.inputs else None
        constants, self.kernel, self._index, self._commands = Constants.of(config.constants), None, None, None
        if "kernel.coefficients" in tables:
            self.kernel = IntentKernel(
                KernelTables(**{name[7:]: table for name, table in tables.items() if name.startswith("kernel.")}),
                constants,
            )
        elif "cosines" in self._network.inputs:  # in format 1, the rest of the kernel is in the network
            centres = Ngrams(tables["kernel.buckets"], tables["kernel.sizes"])
            self._index = NgramIndex(centres, tables["kernel.rarity"], constants.block_shares)
        if config.commands:
            self._commands = ChainDecoder(tables["commands.transitions"], constants.command_temperature, None)
        self._word_inputs = [name for name in ("input_ids", "char_ids", "hint_ids") if name in self._network.inputs]
        recurrence = Recurrence(tables) if "rnn.output" in tables else None
        self._decoder: ChainDecoder | BeamDecoder
        if recurrence is None or "crf.transitions" in tables:
            self._decoder = ChainDecoder(tables["crf.transitions"], config.slot_temperature, recurrence)
        else:
            self._decoder = BeamDecoder(tables, config, recurrence)

    @cached_property
    def seen_values(self) -> set[int]:
        return set(self._tables["seen_values"].tolist())

    def read(self, inputs: Mapping[str, Ints]) -> NetworkOutput:
        kept = inputs["word_starts"] > inputs["skip_mask"]
        lengths = kept.sum(1)
        given: dict[str, Any] = {"lengths": lengths}
        if self._word_inputs:
            distinct, ids = _distinct_words([inputs[name] for name in self._word_inputs])
            given.update(zip(self._word_inputs, distinct, strict=True), word_ids=packed(kept, lengths, ids)[0])
        sums = None
        if self._encoder is not None:
            tokens = inputs["attention_mask"] > inputs["skip_mask"]
            given["word_states"], sums = self._encoder(inputs["input_ids"], tokens, kept)
        if self._index is not None:
            given.update(_kernel_inputs(self._index, inputs, sums))
        found = self._network(given)

        def decode(bias: Floats | None, num_beams: int | None, num_paths: int) -> Decoding:
            if "word_prior" in found:
                bias = found["word_prior"] if bias is None else found["word_prior"] + bias
            return self._decoder.decode(found["features"], lengths, bias, num_beams, num_paths)

        chain = self._commands.decode(found["command_features"][..., :-1], lengths, None) if self._commands else None
        commands = CommandScores(chain.best(), chain.marginals(), found["command_features"][..., -1]) if chain else None
        logits = found["intent_logits"] * self.config.intent_temperature if "intent_logits" in found else None
        return NetworkOutput(decode, found.get("head_logits", logits), sums, commands)


def _kernel_inputs(index: NgramIndex, inputs: Mapping[str, Ints], sums: Floats | None) -> dict[str, Floats]:
    words = inputs["char_ids"].astype(np.uint32).view(f"U{inputs['char_ids'].shape[2]}")[..., 0]
    texts = Ngrams.of(row[starts > 0].tolist() for row, starts in zip(words, inputs["word_starts"], strict=True))
    means = {} if sums is None else {"summaries": (sums[..., :-1] / sums[..., -1:].clip(1)).reshape(len(sums), 2, -1)}
    return {"cosines": index.cosines(texts, index.weights(texts)), **means}


def _distinct_words(inputs: list[Ints]) -> tuple[list[Ints], Ints]:
    """Each of the inputs with one row for all the tokens that are alike in every one, and each token's row."""
    shape = inputs[0].shape[:2]
    if shape[0] == 1 and shape[1] < _FEW_TOKENS:
        return [one[0] for one in inputs], np.arange(shape[1])[None]
    rows = np.concatenate([one.reshape(*shape, -1) for one in inputs], 2, dtype=np.int32)
    places: dict[bytes, int] = {}
    firsts = np.array(list(map(places.setdefault, rows.view(f"V{rows[0, 0].nbytes}").ravel().tolist(), count())))
    chosen = np.array(list(places.values()))
    distinct = [one.reshape(-1, *one.shape[2:]).take(chosen, 0) for one in inputs]
    return distinct, chosen.searchsorted(firsts).reshape(shape)
