"""Whether slots have the values that the data gives them."""

import re
from collections.abc import Iterable
from typing import Any

from hf_slu.evaluation.outcomes import Outcome

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
_IN_PARTS = {("year", "month", "day"): "{year:04}-{month:02}-{day:02}", ("hour", "minute"): "{hour:02}:{minute:02}:00"}


def values_right(outcomes: Iterable[Outcome]) -> list[bool]:
    """For each gold slot with a value: whether the result has that span, with that label and value."""
    right = []
    for one in outcomes:
        found = {(slot["start"], slot["end"], slot["label"]): slot["value"] for slot in one.result["slots"]}
        wanted = (slot for slot in one.utterance.slots or () if slot.value is not None)
        right += [slot[:3] in found and same_value(found[slot[:3]], slot.value) for slot in wanted]
    return right


def same_value(found: Any, gold: Any) -> bool:
    """Case and the way a number is written make no difference. Gold dates and times may be in parts, as NLU++'s."""
    return bool(_comparable(found) == _comparable(gold))


def _comparable(value: Any) -> Any:
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value) else value.casefold().split()
    if not isinstance(value, dict):
        return value
    for keys, form in _IN_PARTS.items():
        if value.keys() == set(keys) and all(isinstance(part, int) for part in value.values()):
            return _comparable(form.format(**value))
    return {key: _comparable(part) for key, part in value.items() if part is not None}
