"""Dividing utterances into folds, so that no fold is tested on a sentence that another has all but repeated."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.labels import OUTSIDE, is_bio


def assign_folds(utterances: Sequence[Utterance], count: int, seed: int) -> list[int]:
    """The fold of each utterance. Each group of near-repeats goes where its intent is rarest so far."""
    groups = _near_repeats(utterances)
    if len(groups) < count:
        raise ValueError(f"{count} folds need as many different sentences, and the data has {len(groups)}.")
    random.Random(seed).shuffle(groups)
    groups.sort(key=lambda group: (-len(group), utterances[group[0]].intent or ""))
    folds, sizes, intents = [0] * len(utterances), [0] * count, [Counter[str | None]() for _ in range(count)]
    for group in groups:
        own = [utterances[at].intent for at in group]
        _, _, fold = min((intents[fold][own[0]], sizes[fold], fold) for fold in range(count))
        intents[fold].update(own)
        sizes[fold] += len(group)
        for at in group:
            folds[at] = fold
    return folds


def _near_repeats(utterances: Sequence[Utterance]) -> list[list[int]]:
    """Groups that have the same words, or the same but for their values. Case and punctuation are ignored."""
    leaders = list(range(len(utterances)))

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    firsts: dict[str, int] = {}
    for at, one in enumerate(utterances):
        plain = list(map(_plain, one.tokens))
        for key in ("".join(plain), _frame(one, plain)):
            leaders[leader(at)] = leader(firsts.setdefault(key or one.text, at))
    groups = defaultdict(list)
    for at in range(len(utterances)):
        groups[leader(at)].append(at)
    return list(groups.values())


def _plain(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def _frame(utterance: Utterance, plain: list[str]) -> str:
    """Its words with a mark for each value. Where only calls give the values, those that are spelled out count."""
    if utterance.calls and not utterance.spans():
        written = json.dumps([list(call.arguments.values()) for call in utterance.calls], ensure_ascii=False)
        values = {*re.findall(r"[^\W_]+", written.casefold()), *map(_plain, re.split(r'[\s"]', written))} - {""}
        marked = ("\0" if word in values or any(map(str.isdigit, word)) else word for word in plain)
        return re.sub("\0+", "\0", "".join(marked))
    tags = utterance.tags if is_bio(utterance.tags) else [OUTSIDE] * len(plain)
    return "".join(word if tag == OUTSIDE else "\0" * (tag[0] == "B") for word, tag in zip(plain, tags, strict=True))
