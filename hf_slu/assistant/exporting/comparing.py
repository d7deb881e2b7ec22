"""Holding an export's answers to those of the model that it came from."""

import math
import random
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from hf_slu.assistant.languages.writing_systems import scripts_of
from hf_slu.assistant.runtime.encoder_states import EncoderStates
from hf_slu.assistant.runtime.export_folder import ENCODER_FILE, TOKENIZER_FILE, read_config
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.core.results import Result
from hf_slu.core.text.arrays import Floats

TOLERANCE = 0.001
_PROBES = 100
_WIDE_BEAM = 61
_ODD_TEXTS = ("", "?!", "Año 2024: -3.5°C 🙏 今天 [PAD]", "Donaudampfschifffahrtsgesellschaft")


class Differences(NamedTuple):
    texts: int
    other_tags: list[str]  # the texts whose tags differ, other than by a tie
    other_intents: list[str]  # or other commands or calls
    largest_gap: float  # between scores of the same thing

    @property
    def are_none(self) -> bool:
        return not self.other_tags and not self.other_intents and self.largest_gap <= TOLERANCE


def probes(tagger: AssistantTagger, scripts: set[str] | None = None) -> list[str]:
    """Texts made of the model's own words and values, since a model holds no sentences. One passes any window."""

    def is_kept(text: str) -> bool:
        return scripts is None or scripts_of([text]) <= scripts

    dice, (words, schema) = random.Random(0), (tagger.preprocessor.words, tagger.preprocessor.schema)
    # Vocabularies begin with their commoner words.
    tokens = (words.backend.decode([at]) for at in range(min(words.backend.get_vocab_size(), 5000)))
    common = [token for token in map(str.strip, tokens) if token.isalnum() and is_kept(token)][:1000] or ["1"]
    listed = [text for entry in schema.entries.values() for text, _ in zip(entry.texts(), range(30), strict=False)]
    longest = getattr(tagger.backend.config, "window_size", 0) + 30
    sizes = [*(dice.randint(1, 14) for _ in range(_PROBES - len(_ODD_TEXTS) - 1)), longest]

    def word() -> str:
        return dice.choice(listed) if listed and dice.random() < 0.2 else common[int(len(common) * dice.random() ** 3)]

    return [*filter(is_kept, _ODD_TEXTS), *(" ".join(word() for _ in range(size)) for size in sizes)]


def differences(original: AssistantTagger, export: AssistantTagger, texts: Sequence[str]) -> Differences:
    original, export = original.for_scoring(), export.for_scoring()
    options = {"n_best": 1, "top_k": len(original.backend.config.intents) or None, "now": datetime.now()}
    other_tags, other_intents, gaps = [], [], [0.0]
    for text, old, new in zip(texts, original(texts, **options), export(texts, **options), strict=True):
        if hasattr(original.backend.config, "num_beams") and _slot_gap(old, new) > TOLERANCE:
            # Two paths may have tied for the beam's last place. A wider beam holds both.
            old, new = (tagger(text, **options, num_beams=_WIDE_BEAM) for tagger in (original, export))
        if old["tags"] == new["tags"]:
            gaps.append(_slot_gap(old, new))
        elif not _is_tie(old["alternatives"][0], new["alternatives"][0]):
            other_tags.append(text)
        if _command_edges(old) != _command_edges(new):
            other_intents += [text] * (old["tags"] == new["tags"] or text in other_tags)  # tied tags may move them
        elif old["intent"]:
            commands = [(a["intent"], b["intent"]) for a, b in zip(*map(_commands, (old, new)), strict=True)]
            gaps += [abs(a["score"] - b["score"]) for a, b in commands]
            is_other = any(a["label"] != b["label"] and not _is_tie(a, b) for a, b in commands)
            if "calls" in old and old["tags"] == new["tags"] and all(a["label"] == b["label"] for a, b in commands):
                is_other |= _calls(old) != _calls(new)
                gaps += [abs(a["score"] - b["score"]) for a, b in zip(old["calls"], new["calls"], strict=False)]
            scores = {one["label"]: one["score"] for one in old["intent_ranking"]}
            gaps += [abs(scores[one["label"]] - one["score"]) for one in new["intent_ranking"]]
            if is_other or not _is_tie(old["intent"], {"score": scores[new["intent"]["label"]]}):
                other_intents.append(text)
    return Differences(len(texts), other_tags, other_intents, math.nan if math.isnan(sum(gaps)) else max(gaps))


def token_states(folder: Path, texts: Sequence[str]) -> Floats:
    """An export's encoder on every token of the texts, (tokens, layers, size)."""
    config = read_config(folder)
    tokenizer, encoder = Tokenizer.from_file(str(folder / TOKENIZER_FILE)), folder / ENCODER_FILE
    ids = [np.array(found) for text in texts if (found := tokenizer.encode(text).ids)]
    states = np.concatenate(EncoderStates(encoder, SimpleNamespace(**config)).of_tokens(ids))
    return states.reshape(len(states), -1, config["export"]["encoder_size"])


def likeness(exact: Floats, rounded: Floats) -> float:
    """The mean cosine of two sets of states, in their worst layer. What all tokens have in common does not count."""
    first, second = exact - exact.mean(0), rounded - exact.mean(0)
    cosines = (first * second).sum(-1) / (np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1))
    return float(cosines.mean(0).min())


def _commands(result: Result) -> list[Result]:
    return list(result.get("commands", ()))


def _calls(result: Result) -> list[Result]:
    return [{**one, "score": None} for one in result["calls"]]


def _command_edges(result: Result) -> list[tuple[int, int]]:
    return [(one["start"], one["end"]) for one in _commands(result)]


def _slot_gap(old: Result, new: Result) -> float:
    pairs = zip(old["slots"], new["slots"], strict=False) if old["tags"] == new["tags"] else ()
    return float(max((abs(first["score"] - second["score"]) for first, second in pairs), default=0))


def _is_tie(first: Result, second: Result) -> bool:
    return math.isclose(first["score"], second["score"], rel_tol=TOLERANCE, abs_tol=1e-30)
