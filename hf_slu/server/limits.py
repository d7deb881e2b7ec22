"""What one request may ask for, and the refusal of anything else."""

import json
import math
from collections.abc import Mapping
from typing import Any

from hf_slu.tagging.inputs import is_spoken
from hf_slu.values.pattern_bounds import LargePatternError, check_pattern

LIMITS = {
    "body_bytes": 1_000_000,
    "texts": 1000,  # each hypothesis counts as one
    "characters_in_a_text": 20_000,
    "n_best": 100,
    "num_beams": 100,
    "characters_times_paths": 2_000_000,
    "schema_values": 10_000,
    "schema_patterns": 20,
    "pattern_size": 1000,  # characters
    "unrolled_pattern_size": 10_000,  # its parts, with its counted repeats written out
    "replayed_turns": 8,  # of a chat; earlier ones are not read
    "calls": 64,  # in a chat's answer
    "seconds_for_tool_schemas": 1,
    "waiting_requests": 512,
    "waiting_costly_requests": 16,
    "answer_bytes": 50_000_000,
    "seconds": 30,  # for a body to arrive, and again for a request to be tagged
    "seconds_for_headers": 10,
    "idle_seconds": 75,  # longer than clients keep a connection (Rasa 15 s, most proxies 60), or some requests are lost
}
_CHEAP_CHARACTERS = 2000
_RESPELLING = 10  # in characters tagged, for each one of a hypothesis; its rivals have most of their words in common
_SLOT_BYTES = 100  # beside its text and its value


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_limit(name: str, amount: float) -> None:
    if amount > LIMITS[name]:
        raise RefusalError(413, f"The request is over the limit on {name.replace('_', ' ')}, {LIMITS[name]:,}.")


def is_costly(inputs: list[Any], parameters: Mapping[str, Any]) -> bool:
    """Whether a request could hold up a shared batch. One that is over a limit is refused."""
    check_limit("texts", len(inputs))
    sizes = [_characters(text) for given in inputs for text in _texts(given)]
    check_limit("texts", len(sizes))
    check_limit("characters_in_a_text", max(sizes, default=0))
    paths = {name: parameters.get(name) or 1 for name in ("n_best", "num_beams")}
    for name, count in paths.items():
        if count > LIMITS[name]:
            raise RefusalError(400, f"{name} must be from 1 to {LIMITS[name]} in a request; got {count}.")
    check_limit("characters_times_paths", sum(sizes) * max(paths.values()))
    if schema := parameters.get("schema"):
        _check_schema([entry for entry in schema.values() if isinstance(entry, dict)])
    cost = (sum(sizes) + len(sizes)) * max(paths.values())
    cost += _RESPELLING * sum(max(map(_characters, _texts(one)), default=0) for one in filter(is_spoken, inputs))
    rest = len(json.dumps([inputs, parameters], ensure_ascii=False)) - sum(sizes)  # whatever else it asks to have read
    return bool(schema) or max(cost, rest) > _CHEAP_CHARACTERS


def check_answer(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A short synonym of a long value, found again and again, would make a small request's answer huge."""
    slots = (slot for result in results for path in (result, *result.get("alternatives", ())) for slot in path["slots"])
    check_limit("answer_bytes", sum(_SLOT_BYTES + len(slot["text"]) + len(str(slot["value"])) for slot in slots))
    size = 0
    for call in (call for result in results for call in result.get("calls", ())):  # each may repeat a previous one
        check_limit("answer_bytes", size := size + len(str(call)))
    return results


def _check_schema(entries: list[dict[str, Any]]) -> None:
    """Its form is for the Tagger to judge."""
    lists = [entry.get("values") for entry in entries]
    synonyms = [texts for values in lists if isinstance(values, dict) for texts in values.values()]
    check_limit("schema_values", sum(len(_listed(texts)) for texts in (*lists, *synonyms)))
    patterns = [one for entry in entries for one in _listed(entry.get("pattern")) if isinstance(one, str)]
    check_limit("schema_patterns", len(patterns))
    for pattern in patterns:
        check_limit("pattern_size", len(pattern))
        try:
            check_pattern(pattern, LIMITS["unrolled_pattern_size"])
        except LargePatternError:
            check_limit("unrolled_pattern_size", math.inf)
        except Exception:  # the Tagger names the entry and the cause
            continue


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | dict) else [] if value is None else [value]


def _texts(given: Any) -> list[Any]:
    guesses = given.get("hypotheses") if isinstance(given, dict) else None
    parts = guesses if isinstance(guesses, list) else [given]
    return [one.get("text") if isinstance(one, dict) else one for one in parts]


def _characters(text: Any) -> int:
    return sum(len(word) + 1 for word in (text if isinstance(text, list) else [text]) if isinstance(word, str)) - 1
