"""Active learning: choosing the messages that are most worth labelling."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from typing import NamedTuple

import numpy as np

from hf_slu.assistant.calls.tools import tools_of
from hf_slu.assistant.evaluation.actions import call_actions
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.results import Result

MOST_SUGGESTIONS = 1000  # since the candidates are compared in pairs
# The pool of uncertain messages is larger than the number asked for, so that a varied set can be picked from it.
_CANDIDATES_PER_SUGGESTION = 4
_FEWEST_CANDIDATES = 100
_COMPARED_CHARACTERS = 300  # bounds the cost of a long message
_SHARPNESS = 2  # a power on similarities, so that only close messages stand for one another


class Suggestion(NamedTuple):
    """A message that may be worth labelling."""

    result: Result  # with no threshold applied, unless the caller chose one
    row: Utterance | None  # if the message came from a file of rows
    uncertainty: float
    disagrees: bool  # whether the row has calls, and the model makes others


def suggest(tagger: AssistantTagger, messages: Iterable[str | Utterance], count: int) -> list[Suggestion]:
    """Up to `count` messages, the most useful first. Memory is bounded by `count`, however many messages there are.

    Logged rows on which the model disagrees come before all others.
    """
    if count > MOST_SUGGESTIONS:
        raise ValueError(f"The count must be at most {MOST_SUGGESTIONS:,}; got {count:,}.")
    pool_size = max(_FEWEST_CANDIDATES, _CANDIDATES_PER_SUGGESTION * count)
    candidates = _most_uncertain(_assessed(tagger, messages), pool_size)
    chosen: list[Suggestion] = []
    for disagrees in (True, False):
        group = [candidate for candidate in candidates if candidate.disagrees == disagrees]
        if group and len(chosen) < count:
            chosen += _representatives(group, count - len(chosen))
    return chosen


def _assessed(tagger: AssistantTagger, messages: Iterable[str | Utterance]) -> Iterator[Suggestion]:
    config = tagger.backend.config
    tools = tools_of(config.tools)
    tagger = tagger.for_scoring(n_best=1, top_k=2 if config.intents else None)
    messages, to_tag = tee(messages)
    for message, result in zip(messages, tagger(map(_tagger_input, to_tag)), strict=True):
        row = None if isinstance(message, str) else message
        disagrees = False
        if tools and row and row.calls is not None:
            disagrees = not call_actions(row, result, tools).at_threshold(config.intent_threshold or 0.0).is_right
        # A confident mistake is as well worth a look as an uncertain answer.
        yield Suggestion(result, row, 1.0 if disagrees else _uncertainty(result), disagrees)


def _tagger_input(message: str | Utterance) -> str | dict[str, str | None]:
    if isinstance(message, str):
        return message
    return {"text": message.text, "now": message.now, "language": message.language}


def _uncertainty(result: Result) -> float:
    """One less the lowest confidence: in a command, in a call, or in the best intent's margin and the tags together."""
    best_intent, *other_intents = [intent["score"] for intent in result.get("intent_ranking", ())] or [1.0]
    margin = best_intent - sum(other_intents)
    confidences = [margin * result["alternatives"][0]["score"]]
    confidences += [command["intent"]["score"] for command in result.get("commands", ())]
    confidences += [call["score"] for call in result.get("calls", ())]
    return float(1 - min(*confidences, 1.0))


def _most_uncertain(suggestions: Iterable[Suggestion], size: int) -> list[Suggestion]:
    """Disagreements first, and then by uncertainty. Of messages that repeat each other, the first counts."""
    kept: dict[tuple[str, bool], Suggestion] = {}

    def pruned() -> dict[tuple[str, bool], Suggestion]:
        best_keys = heapq.nlargest(size, kept, key=lambda key: (kept[key].disagrees, kept[key].uncertainty))
        return {key: kept[key] for key in best_keys}

    for suggestion in suggestions:
        if wording := _wording(suggestion.result):
            kept.setdefault((wording, suggestion.disagrees), suggestion)
        if len(kept) > 2 * size:
            kept = pruned()
    return list(pruned().values())


def _wording(result: Result) -> str:
    """The same for messages that differ only in case, punctuation or digits, and empty for a blank one."""
    characters = [character for character in result["text"].casefold() if character.isalnum()]
    if characters:
        return "".join("0" if character.isdecimal() else character for character in characters)
    return "".join(dict.fromkeys("".join(result["words"])))  # emoji alone are a message too


def _representatives(candidates: Sequence[Suggestion], count: int) -> list[Suggestion]:
    """Greedy facility location: each pick is the one most like the uncertain messages that no pick is like yet.

    So a second wording of a chosen message gains little, and so does a stray one that is like no other.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32)
    vectors = vectorizer.fit_transform(candidate.result["text"][:_COMPARED_CHARACTERS] for candidate in candidates)
    similarities = (vectors @ vectors.T).toarray() ** _SHARPNESS
    uncertainties = np.array([candidate.uncertainty for candidate in candidates], np.float32)
    benefits = similarities * uncertainties  # [i, j]: how much of candidate j's uncertainty picking i would cover

    covered = np.zeros(len(candidates), np.float32)
    chosen: list[Suggestion] = []
    # A candidate's gain only falls, so a stale one is an upper bound, and few need computing again.
    queue = sorted((-float(gain), index) for index, gain in enumerate(benefits.sum(1)))
    while queue and len(chosen) < count:
        _, index = heapq.heappop(queue)
        gain = float(np.maximum(benefits[index] - covered, 0).sum())
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, index))
        else:
            chosen.append(candidates[index])
            covered = np.maximum(covered, benefits[index])
    return chosen
