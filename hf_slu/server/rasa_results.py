"""Results in the form of Rasa's `/model/parse`."""

import json
from contextlib import suppress
from typing import Any

import regex

from hf_slu.tagging.tagged_batch import Result

RANKING_LENGTH = 10  # Rasa's own default
_EXTRACTOR = "hf-slu"
_PAYLOAD = regex.compile(r"\s*+/([^\s{@]++)(?:@(\d++\.?+\d*+|\.\d++))?+\s*+(\{.*\})?\s*+", regex.DOTALL)


def from_payload(text: str) -> Result | None:
    """A button sends `/intent{"entity": "value"}`, and Rasa leaves it to its NLU server to read that."""
    if not (match := _PAYLOAD.fullmatch(text)):
        return None
    given: dict[str, Any] = {}
    with suppress(ValueError, RecursionError):
        given = json.loads(match[3] or "{}", parse_constant=str)
    entities = [
        {"entity": name, "start": match.start(3), "end": match.end(3), "value": value, "extractor": _EXTRACTOR}
        for name, values in given.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return _parsed(text, [(match[1], min(1.0, float(match[2] or 1)))], entities)


def from_result(result: Result, threshold: float) -> Result:
    ranking = [(one["label"], one["score"]) for one in result.get("intent_ranking", ())]
    if result["intent"] and result["intent"]["label"] is None:
        ranking.insert(0, ("nlu_fallback", threshold))  # as Rasa's FallbackClassifier does
    return _parsed(result["text"], ranking, list(map(_entity, result["slots"])))


def _entity(slot: Result) -> Result:
    entity, _, role = slot["label"].partition(".")
    found = {"entity": entity, "start": slot["start"], "end": slot["end"], "value": slot["value"]}
    return {**found, "confidence_entity": slot["score"], "extractor": _EXTRACTOR, **({"role": role} if role else {})}


def _parsed(text: str, ranking: list[tuple[str, float]], entities: list[Result]) -> Result:
    """To Rasa, `faq/hours` is the intent `faq`, and a response that was selected for it."""
    confidences: dict[str, float] = {}
    for name, score in ranking:
        confidences.setdefault(name.partition("/")[0], score)
    intents = [{"name": name, "confidence": score} for name, score in confidences.items()]
    best = dict(intents[0]) if intents else {"name": None, "confidence": 0.0}
    parsed: Result = {"text": text, "intent": best, "intent_ranking": intents, "entities": entities}
    if ranking and "/" in (key := ranking[0][0]):
        response = {"intent_response_key": key, "utter_action": f"utter_{key}", "confidence": ranking[0][1]}
        parsed["response_selector"] = {best["name"]: {"response": response, "ranking": []}}
    return parsed
