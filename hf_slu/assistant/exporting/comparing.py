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
from hf_slu.core.results import CallResult, IntentResult, Result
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
        elif not _is_tie(old["alternatives"][0]["score"], new["alternatives"][0]["score"]):
            other_tags.append(text)
        if _command_edges(old) != _command_edges(new):
            if old["tags"] == new["tags"] or text in other_tags:  # tied tags may move the commands
                other_intents.append(text)
        elif old["intent"] and new["intent"]:
            gaps += _intent_gaps(old, new)
            if _asks_otherwise(old, new) or not _is_tie(old["intent"]["score"], _ranked_score(old, new["intent"])):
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


def _intent_gaps(old: Result, new: Result) -> list[float]:
    """Between the scores of the same commands, calls and ranked intents."""
    gaps = [abs(first["score"] - second["score"]) for first, second in _command_intents(old, new)]
    if _has_comparable_calls(old, new):
        calls = zip(old["calls"], new["calls"], strict=False)
        gaps += [abs(first["score"] - second["score"]) for first, second in calls]
    old_scores = {intent["label"]: intent["score"] for intent in old["intent_ranking"]}
    return gaps + [abs(old_scores[intent["label"]] - intent["score"]) for intent in new["intent_ranking"]]


def _asks_otherwise(old: Result, new: Result) -> bool:
    """Whether a command has another intent, other than by a tie, or the same commands make other calls."""
    for first, second in _command_intents(old, new):
        if first["label"] != second["label"] and not _is_tie(first["score"], second["score"]):
            return True
    return _has_comparable_calls(old, new) and _unscored_calls(old) != _unscored_calls(new)


def _has_comparable_calls(old: Result, new: Result) -> bool:
    has_same_intents = all(first["label"] == second["label"] for first, second in _command_intents(old, new))
    return "calls" in old and old["tags"] == new["tags"] and has_same_intents


def _command_intents(old: Result, new: Result) -> list[tuple[IntentResult, IntentResult]]:
    commands = zip(old.get("commands", []), new.get("commands", []), strict=True)
    return [(first["intent"], second["intent"]) for first, second in commands]


def _ranked_score(result: Result, intent: IntentResult) -> float:
    """The score that a result gives another's intent."""
    return next(ranked["score"] for ranked in result["intent_ranking"] if ranked["label"] == intent["label"])


def _unscored_calls(result: Result) -> list[CallResult]:
    return [{**call, "score": 0.0} for call in result["calls"]]


def _command_edges(result: Result) -> list[tuple[int, int]]:
    return [(command["start"], command["end"]) for command in result.get("commands", [])]


def _slot_gap(old: Result, new: Result) -> float:
    pairs = zip(old["slots"], new["slots"], strict=False) if old["tags"] == new["tags"] else ()
    return float(max((abs(first["score"] - second["score"]) for first, second in pairs), default=0))


def _is_tie(first_score: float, second_score: float) -> bool:
    return math.isclose(first_score, second_score, rel_tol=TOLERANCE, abs_tol=1e-30)
