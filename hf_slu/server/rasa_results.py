"""Results in the form of Rasa's `/model/parse`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import regex

from hf_slu.server.bodies import FINITE_NUMBERS
from hf_slu.server.limits import check_limit
from hf_slu.tagging.tagged_text import Result
from hf_slu.values.schema import Schema

RANKING_LENGTH = 10  # Rasa's own default
_EXTRACTOR, _FALLBACK = "hf-slu", "nlu_fallback"
_PAYLOAD = r"""(?sx) \s*+ /
    (?P<intent> \L<intents> | [^\s{@]++ | [^\s{@] [^{@]*+ (?= (?:@[\d.]++)? \s*+ \{ \s*+ ["}] ))
    (?: @ (?P<confidence> \d++ \.?+ \d*+ | \.\d++ ))?+
    \s*+ (?: (?P<entities> \{.*\} ) [^}]*+ )?"""


class RasaForm:
    def __init__(self, intents: Sequence[str], schema: Schema) -> None:
        # A name with spaces is a payload's only if it is the model's, or has entities: `/me needs a cab` is a message.
        names = {name for intent in intents for name in (intent, intent.partition("/")[0]) if name}
        self._payload = regex.compile(_PAYLOAD, intents=[*names, _FALLBACK])  # an empty list would match
        self._entities = {label: entry.entity for label, entry in schema.entries.items() if entry.entity}

    def from_payload(self, text: str) -> Result | None:
        """A button sends `/intent{"entity": "value"}`, and Rasa leaves it to its NLU server to read that."""
        check_limit("characters_in_a_text", len(text))
        if not (match := self._payload.fullmatch(text)):
            return None
        given: dict[str, Any] = {}
        with suppress(ValueError):  # Rasa, too, keeps the intent alone
            given = json.loads(match["entities"] or "{}", parse_constant=str, **FINITE_NUMBERS)
        pairs = [
            (name, one) for name, value in given.items() for one in (value if isinstance(value, list) else [value])
        ]
        check_limit("characters_in_a_text", sum(len(name) + 1 for name, _ in pairs))  # a name is sent with each value
        place = {"start": match.start("entities"), "end": match.end("entities")}
        entities = [{"entity": name, **place, "value": value, "extractor": _EXTRACTOR} for name, value in pairs]
        return _parsed(text, [(match["intent"].rstrip(), min(1.0, float(match["confidence"] or 1)))], entities)

    def from_result(self, result: Result, threshold: float) -> Result:
        ranking = [(one["label"], one["score"]) for one in result.get("intent_ranking", ())]
        if result["intent"] and result["intent"]["label"] is None:
            ranking.insert(0, (_FALLBACK, threshold))  # as Rasa's FallbackClassifier does
        standing = [one for one in result.get("commands", ()) if one["intent"]["label"] is not None]
        if len(names := dict.fromkeys(one["intent"]["label"] for one in standing)) > 1:  # Rasa's multi-intent
            joined = "+".join(name.partition("/")[0] for name in names)
            ranking = [(joined, min(one["intent"]["score"] for one in standing))]
        slots = [slot for one in standing for slot in one["slots"]] if standing else result["slots"]
        parsed = _parsed(result["text"], ranking, list(map(self._entity, slots)))
        return parsed | ({"commands": list(map(self._command, standing))} if "commands" in result else {})

    def _command(self, command: Result) -> Result:
        intent = {"name": command["intent"]["label"], "confidence": command["intent"]["score"]}
        return {"intent": intent, "entities": list(map(self._entity, command["slots"]))}

    def _entity(self, slot: Result) -> Result:
        entity = self._entities.get(slot["label"], slot["label"].partition(".")[0])
        role = slot["label"][len(entity) + 1 :]
        value = slot["text"] if slot["value"] is None else slot["value"]  # with null, Rasa would empty a filled slot
        found = {"entity": entity, "start": slot["start"], "end": slot["end"], "value": value}
        return {
            **found,
            "confidence_entity": slot["score"],
            "extractor": _EXTRACTOR,
            **({"role": role} if role else {}),
        }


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
