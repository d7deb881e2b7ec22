"""Choosing the messages that are most worth labelling."""

import heapq
from collections.abc import Iterable
from itertools import tee

import numpy as np

from hf_slu.calls.tools import tools_of
from hf_slu.data.utterance import Utterance
from hf_slu.evaluation.actions import call_actions
from hf_slu.tagging.tagged_text import Result
from hf_slu.tagging.tagger import Tagger

MOST_SUGGESTIONS = 1000
_CANDIDATES_FOR_EACH, _FEWEST_CANDIDATES = 4, 100
_COMPARED_CHARACTERS = 300
_SHARPNESS = 2  # a power on similarities, so that only close messages stand for one another


def suggest(tagger: Tagger, messages: Iterable[str | Utterance], count: int) -> list[Result]:
    """The results of the chosen messages, best first, each with its `uncertainty`. Memory is bounded by `count`.

    That of a row has the `row`. Where the model does not make the row's calls, it `disagrees`, and those come first.
    """
    if count > MOST_SUGGESTIONS:
        raise ValueError(f"The count must be at most {MOST_SUGGESTIONS:,}; got {count:,}.")
    candidates = _least_certain(tagger, messages, max(_FEWEST_CANDIDATES, _CANDIDATES_FOR_EACH * count))
    chosen: list[Result] = []
    for disagrees in (True, False):
        if (group := [one for one in candidates if one["disagrees"] == disagrees]) and len(chosen) < count:
            chosen += [group[at] for at in _covering(group, count - len(chosen))]
    return chosen


def _least_certain(tagger: Tagger, messages: Iterable[str | Utterance], size: int) -> list[Result]:
    """Repeats, also with other case, punctuation or digits, count once."""
    kept: dict[tuple[str, bool], Result] = {}
    config, (messages, again) = tagger.backend.config, tee(messages)
    tools, least = tools_of(config.tools), config.intent_threshold or 0.0

    def top() -> list[tuple[tuple[str, bool], Result]]:
        return heapq.nlargest(size, kept.items(), key=lambda item: (item[1]["disagrees"], item[1]["uncertainty"]))

    inputs = (
        one if isinstance(one, str) else {"text": one.text, "now": one.now, "language": one.language} for one in again
    )
    tagger = tagger.for_scoring(n_best=1, top_k=2 if config.intents else None)
    for given, result in zip(messages, tagger(inputs), strict=True):
        scores = [one["score"] for one in result.pop("intent_ranking", [{"score": 1.0}])]
        sureness = [(scores[0] - sum(scores[1:])) * result.pop("alternatives")[0]["score"]]
        sureness += [one["intent"]["score"] for one in result.get("commands", ())]
        result["uncertainty"] = 1 - min(*sureness, *(one["score"] for one in result.get("calls", ())), 1.0)
        row = result["row"] = None if isinstance(given, str) else given
        logged = call_actions(row, result, tools) if tools and row and row.calls is not None else None
        result["disagrees"] = logged is not None and not logged._replace(threshold=least).is_right
        if result["disagrees"]:  # a confident mistake is as well worth a look as a doubt
            result["uncertainty"] = 1.0
        letters = "".join("0" * one.isdecimal() or one for one in result["text"].casefold() if one.isalnum())
        if key := letters or "".join(dict.fromkeys("".join(result["words"]))):  # emoji alone are a message too
            kept.setdefault((key, result["disagrees"]), result)
        if len(kept) > 2 * size:
            kept = dict(top())
    return [result for _, result in top()]


def _covering(candidates: list[Result], count: int) -> list[int]:
    """Greedy facility location: each pick is the one most like the uncertain messages that no pick is like yet.

    So a second wording of a chosen message gains little, and so does a stray one that is like no other.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32)
    vectors = vectorizer.fit_transform(one["text"][:_COMPARED_CHARACTERS] for one in candidates)
    likeness = (vectors @ vectors.T).toarray() ** _SHARPNESS * np.array(
        [one["uncertainty"] for one in candidates], np.float32
    )
    covered, chosen = np.zeros(len(candidates), np.float32), list[int]()
    # A candidate's gain only falls, so a stale one is an upper bound, and few need computing again.
    waiting = sorted((-float(gain), at) for at, gain in enumerate(likeness.sum(1)))
    while waiting and len(chosen) < count:
        _, at = heapq.heappop(waiting)
        gain = float(np.maximum(likeness[at] - covered, 0).sum())
        if waiting and gain < -waiting[0][0]:
            heapq.heappush(waiting, (-gain, at))
        else:
            chosen.append(at)
            covered = np.maximum(covered, likeness[at])
    return chosen
