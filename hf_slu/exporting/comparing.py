"""Holding an export's answers to those of the model that it came from."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from hf_slu.tagging.tagged_batch import Result
from hf_slu.tagging.tagger import Tagger

TOLERANCE = 0.001
_PROBES = 100
_WIDE_BEAM = 61
_ODD_TEXTS = ("", "?!", "Año 2024: -3.5°C 🙏 今天 [PAD]", "Donaudampfschifffahrtsgesellschaft")


class Differences(NamedTuple):
    texts: int
    other_tags: list[str]  # the texts whose tags differ, other than by a tie
    other_intents: list[str]
    largest_gap: float  # between scores of the same thing

    @property
    def are_none(self) -> bool:
        return not self.other_tags and not self.other_intents and self.largest_gap <= TOLERANCE


def probes(tagger: Tagger) -> list[str]:
    """Texts made of the model's own words and values, since a model holds no sentences. One passes any window."""
    dice, (words, schema) = random.Random(0), (tagger.preprocessor.words, tagger.preprocessor.schema)
    # Vocabularies begin with their commoner words.
    tokens = (words.backend.decode([at]) for at in range(min(words.backend.get_vocab_size(), 5000)))
    common = [token for token in map(str.strip, tokens) if token.isalnum()][:1000] or ["a"]
    listed = [text for entry in schema.entries.values() for text, _ in zip(entry.texts(), range(30), strict=False)]
    longest = getattr(tagger.backend.config, "window_size", 0) + 30
    sizes = [*(dice.randint(1, 14) for _ in range(_PROBES - len(_ODD_TEXTS) - 1)), longest]

    def word() -> str:
        return dice.choice(listed) if listed and dice.random() < 0.2 else common[int(len(common) * dice.random() ** 3)]

    return [*_ODD_TEXTS, *(" ".join(word() for _ in range(size)) for size in sizes)]


def differences(original: Tagger, export: Tagger, texts: Sequence[str]) -> Differences:
    options = {"n_best": 1, "top_k": len(original.backend.config.intents) or None}
    other_tags, other_intents, gaps = [], [], [0.0]
    for text, old, new in zip(texts, original(texts, **options), export(texts, **options), strict=True):
        if hasattr(original.backend.config, "num_beams") and _slot_gap(old, new) > TOLERANCE:
            # Two paths may have tied for the beam's last place. A wider beam holds both.
            old, new = (tagger(text, **options, num_beams=_WIDE_BEAM) for tagger in (original, export))
        if old["tags"] == new["tags"]:
            gaps.append(_slot_gap(old, new))
        elif not _is_tie(old["alternatives"][0], new["alternatives"][0]):
            other_tags.append(text)
        if old["intent"]:
            scores = {one["label"]: one["score"] for one in old["intent_ranking"]}
            gaps += [abs(scores[one["label"]] - one["score"]) for one in new["intent_ranking"]]
            if not _is_tie(old["intent"], {"score": scores[new["intent"]["label"]]}):
                other_intents.append(text)
    return Differences(len(texts), other_tags, other_intents, math.nan if math.isnan(sum(gaps)) else max(gaps))


def _slot_gap(old: Result, new: Result) -> float:
    pairs = zip(old["slots"], new["slots"], strict=False) if old["tags"] == new["tags"] else ()
    return float(max((abs(first["score"] - second["score"]) for first, second in pairs), default=0))


def _is_tie(first: Result, second: Result) -> bool:
    return math.isclose(first["score"], second["score"], rel_tol=TOLERANCE, abs_tol=1e-30)
