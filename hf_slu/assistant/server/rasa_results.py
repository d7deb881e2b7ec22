"""Results in the form of Rasa's `/model/parse`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import regex

from hf_slu.assistant.calls.tools import Json
from hf_slu.assistant.server.bodies import FINITE_NUMBERS
from hf_slu.assistant.server.limits import check_limit
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.results import CommandResult, IntentResult, Result, SlotResult

RANKING_LENGTH = 10  # Rasa's own default
_EXTRACTOR = "hf-slu"
_FALLBACK = "nlu_fallback"
# `/intent@confidence{"entity": "value"}`, whose last two parts are optional. A name with spaces counts only if it is
# the model's, or has entities: `/me needs a cab` is a message.
_PAYLOAD = r"""(?sx) \s*+ /
    (?P<intent> \L<intents> | [^\s{@]++ | [^\s{@] [^{@]*+ (?= (?:@[\d.]++)? \s*+ \{ \s*+ ["}] ))
    (?: @ (?P<confidence> \d++ \.?+ \d*+ | \.\d++ ))?+
    \s*+ (?: (?P<entities> \{.*\} ) [^}]*+ )?"""


class _RankedIntent(NamedTuple):
    name: str
    confidence: float


class RasaForm:
    """Writes the Tagger's results, and the payloads of buttons, as Rasa reads them.

    Args:
        intents: The model's intents.
        schema: The model's schema, which knows the entity that a slot was read from.
        threshold: The server's, which is the confidence of `nlu_fallback`.
    """

    def __init__(self, intents: Sequence[str], schema: Schema, threshold: float) -> None:
        names = {*intents, *map(_base_intent, intents), _FALLBACK} - {""}  # never empty, which would match anything
        self._payload = regex.compile(_PAYLOAD, intents=list(names))
        self._entity_names = {label: entry.entity for label, entry in schema.entries.items() if entry.entity}
        self._threshold = threshold

    def from_payload(self, text: str) -> Json | None:
        """A button sends `/intent{"entity": "value"}`, and Rasa leaves it to its NLU server to read that."""
        check_limit("characters_in_a_text", len(text))
        match = self._payload.fullmatch(text)
        if not match:
            return None
        named_values = _payload_values(match["entities"] or "{}")
        # In the answer, an entity's name is repeated with each of its values.
        check_limit("characters_in_a_text", sum(len(name) + 1 for name, _ in named_values))
        start, end = match.span("entities")
        entities = [
            {"entity": name, "start": start, "end": end, "value": value, "extractor": _EXTRACTOR}
            for name, value in named_values
        ]
        intent = _RankedIntent(match["intent"].rstrip(), min(1.0, float(match["confidence"] or 1)))
        return _parse_data(text, [intent], entities)

    def from_result(self, result: Result) -> Json:
        """Commands below the threshold are left out, with their slots."""
        commands = [command for command in result.get("commands", ()) if command["intent"]["label"] is not None]
        slots = [slot for command in commands for slot in command["slots"]] if commands else result["slots"]
        parsed = _parse_data(result["text"], self._ranking(result, commands), [self._entity(slot) for slot in slots])
        if "commands" in result:
            parsed["commands"] = [self._command(command) for command in commands]
        return parsed

    def _ranking(self, result: Result, commands: list[CommandResult]) -> list[_RankedIntent]:
        labels = dict.fromkeys(_name(command["intent"]) for command in commands)
        if len(labels) > 1:
            multi_intent = "+".join(map(_base_intent, labels))
            return [_RankedIntent(multi_intent, min(command["intent"]["score"] for command in commands))]
        ranking = [_RankedIntent(_name(intent), intent["score"]) for intent in result.get("intent_ranking", ())]
        if result["intent"] and result["intent"]["label"] is None:
            ranking.insert(0, _RankedIntent(_FALLBACK, self._threshold))  # as Rasa's FallbackClassifier does
        return ranking

    def _command(self, command: CommandResult) -> Json:
        intent = {"name": command["intent"]["label"], "confidence": command["intent"]["score"]}
        return {"intent": intent, "entities": [self._entity(slot) for slot in command["slots"]]}

    def _entity(self, slot: SlotResult) -> Json:
        """A slot labelled `city.from` is the entity `city` with the role `from`."""
        label = slot["label"]
        name = self._entity_names.get(label, label.partition(".")[0])
        entity = {
            "entity": name,
            "start": slot["start"],
            "end": slot["end"],
            "value": slot["text"] if slot["value"] is None else slot["value"],  # null would empty a filled slot
            "confidence_entity": slot["score"],
            "extractor": _EXTRACTOR,
        }
        if role := label[len(name) + 1 :]:
            entity["role"] = role
        return entity


def _payload_values(entities_json: str) -> list[tuple[str, object]]:
    """Each entity's name with each of its values."""
    entities: Json = {}
    with suppress(ValueError):  # Rasa, too, keeps the intent alone
        entities = json.loads(entities_json, parse_constant=str, **FINITE_NUMBERS)
    named_values: list[tuple[str, object]] = []
    for name, values in entities.items():
        named_values += [(name, value) for value in (values if isinstance(values, list) else [values])]
    return named_values


def _name(intent: IntentResult) -> str:
    return _FALLBACK if intent["label"] is None else intent["label"]


def _base_intent(label: str) -> str:
    """To Rasa, `faq/hours` is the intent `faq`, and a response that was selected for it."""
    return label.partition("/")[0]


def _parse_data(text: str, ranking: list[_RankedIntent], entities: list[Json]) -> Json:
    confidences: dict[str, float] = {}
    for name, confidence in ranking:
        confidences.setdefault(_base_intent(name), confidence)
    intents = [{"name": name, "confidence": confidence} for name, confidence in confidences.items()]
    best = dict(intents[0]) if intents else {"name": None, "confidence": 0.0}
    parsed: Json = {"text": text, "intent": best, "intent_ranking": intents, "entities": entities}
    if ranking and "/" in ranking[0].name:
        key, confidence = ranking[0]
        response = {"intent_response_key": key, "utter_action": f"utter_{key}", "confidence": confidence}
        parsed["response_selector"] = {best["name"]: {"response": response, "ranking": []}}
    return parsed
