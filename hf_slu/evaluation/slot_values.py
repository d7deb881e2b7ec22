"""Whether slots have the values that the data gives them."""

import re
from collections.abc import Mapping
from typing import Any

from hf_slu.data.utterance import Utterance

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
_IN_PARTS = {("year", "month", "day"): "{year:04}-{month:02}-{day:02}", ("hour", "minute"): "{hour:02}:{minute:02}:00"}


def values_right(utterance: Utterance, result: Mapping[str, Any]) -> list[bool]:
    """For each gold slot with a value: whether the result has that span, with that label and value."""
    found = {(slot["start"], slot["end"], slot["label"]): slot["value"] for slot in result["slots"]}
    wanted = (slot for slot in utterance.slots or () if slot.value is not None)
    return [slot[:3] in found and same_value(found[slot[:3]], slot.value) for slot in wanted]


def same_value(found: Any, gold: Any) -> bool:
    """Case, a list's order and the way a number is written make no difference.

    Gold dates and times may be in parts, as NLU++'s are.
    """
    return bool(_comparable(found) == _comparable(gold))


def _comparable(value: Any) -> Any:
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value) else value.casefold().split()
    if isinstance(value, list):
        return sorted(map(_comparable, value), key=repr)
    if not isinstance(value, dict):
        return float(value) if type(value) is int and abs(value) < 1e15 else value
    for keys, form in _IN_PARTS.items():
        if value.keys() == set(keys) and all(isinstance(part, int) for part in value.values()):
            return _comparable(form.format(**value))
    return {key: _comparable(part) for key, part in sorted(value.items()) if part is not None}
