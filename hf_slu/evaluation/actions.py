"""What a text asked to be done, beside what a model would do: its commands or calls, compared in any order.

A command counts as a call. Its intent is the name, and its slots' values by label are the arguments.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from hf_slu.calls.tools import Tool
from hf_slu.data.tool_file import with_lists
from hf_slu.data.utterance import Utterance
from hf_slu.evaluation.scores import Scores
from hf_slu.evaluation.slot_values import same_value
from hf_slu.evaluation.statistics import calibration_error, proportion_interval
from hf_slu.tagging.tagged_text import Result
from hf_slu.text.alignment import character_spans
from hf_slu.values.schema import Schema


class Action(NamedTuple):
    name: str
    arguments: dict[str, Any]
    score: float = 1.0

    def is_like(self, other: "Action") -> bool:
        return self.name == other.name and same_value(self.arguments, other.arguments)


class Actions(NamedTuple):
    wanted: list[Action]
    scored: list[Action]  # all that the model gave
    threshold: float = 0.0

    @property
    def found(self) -> list[Action]:
        return [one for one in self.scored if one.score >= self.threshold]

    def marks(self) -> list[bool]:
        """For each that was found, whether it was asked for."""
        left, marks = list(self.wanted), []
        for one in self.found:
            place = next((at for at, other in enumerate(left) if one.is_like(other)), None)
            marks.append(place is not None and bool(left.pop(place)))
        return marks

    @property
    def is_right(self) -> bool:
        return len(self.found) == len(self.wanted) and all(self.marks())


def action_scores(texts: Sequence[Actions], name: str) -> Scores:
    """`name` is "command" or "call"."""
    if not texts:
        return {}
    right = sum(one.is_right for one in texts)
    confidences = [(one.score, mark) for own in texts for one, mark in zip(own.found, own.marks(), strict=True)]
    return {
        f"{name}_accuracy": right / len(texts),
        f"{name}_accuracy_interval": proportion_interval(right, len(texts)),
        "wrong_actions": sum(not all(one.marks()) for one in texts) / len(texts),
        **({"call_calibration_error": calibration_error(confidences)} if name == "call" else {}),
    }


def call_actions(utterance: Utterance, result: Result, tools: Mapping[str, Tool]) -> Actions:
    """Defaults are filled in on both sides."""

    def action(name: str, arguments: dict[str, Any], score: float = 1.0) -> Action:
        properties = tools[name].properties if name in tools else {}
        return Action(name, _filled(arguments, properties), score)

    scored = [action(one["name"], one["arguments"], one["score"]) for one in result["calls"]]
    return Actions([action(*with_lists(call, tools)) for call in utterance.calls or ()], scored)


def _filled(given: Any, properties: Mapping[str, Any]) -> Any:
    if isinstance(given, list):
        return [_filled(one, properties) for one in given]
    if not isinstance(given, dict):
        return given
    inner = {name: one.get("items", one).get("properties", {}) for name, one in properties.items()}
    defaults = {name: one["default"] for name, one in properties.items() if one.get("default") not in (None, [])}
    return defaults | {name: _filled(one, inner.get(name, {})) for name, one in given.items() if one not in (None, [])}


def command_actions(
    utterance: Utterance, result: Result, schema: Schema, now: datetime, threshold: float
) -> Actions | None:
    """None where the row does not say what it asks for."""
    commands = [one for one in result["commands"] if one["intent"]["label"] is not None]
    scored = [
        Action(
            one["intent"]["label"],
            _by_label((slot["label"], slot["value"], slot["text"]) for slot in one["slots"]),
            one["intent"]["score"],
        )
        for one in commands
    ]
    if utterance.calls is not None and utterance.commands is None:
        wanted = [
            Action(name, {label: one if isinstance(one, list) else [one] for label, one in arguments.items()})
            for name, arguments in utterance.calls
        ]
        return Actions(wanted, scored, threshold)
    if utterance.lacks_intent:
        return None
    starts = _starts(utterance, [one for one in commands if one["intent"]["score"] >= threshold])
    own: list[list[tuple[str, Any, str]]] = [[] for _ in starts]
    for start, slot in _gold_slots(utterance, schema, now) if starts else ():
        own[max((at for at, (first, _) in enumerate(starts) if first <= start), default=0)].append(slot)
    wanted = [Action(name, _by_label(slots)) for (_, name), slots in zip(starts, own, strict=True) if name is not None]
    return Actions(wanted, scored, threshold)


def _starts(utterance: Utterance, found: Sequence[Result]) -> list[tuple[int, str | None]]:
    """Where each gold command begins. A row that only lists its intents takes the model's word for that."""
    if utterance.commands is not None:
        return [(start, intent) for start, _, intent in utterance.commands]
    left = [(one["start"], one["intent"]["label"]) for one in found]
    names = utterance.intents if utterance.intents is not None else [utterance.intent]
    places = (next((at for at, (_, own) in enumerate(left) if own == name), None) for name in names)
    starts = [
        (len(utterance.text), name) if at is None else left.pop(at) for name, at in zip(names, places, strict=True)
    ]
    return sorted(starts, key=lambda start: start[0])


def _gold_slots(utterance: Utterance, schema: Schema, now: datetime) -> list[tuple[int, tuple[str, Any, str]]]:
    text, _, offsets = utterance.sentence()
    spans, given = character_spans(utterance.tags, offsets), {one[:2]: one.value for one in utterance.slots or ()}
    values = (one.value for one in schema.values(text, spans, now, utterance.language))
    return [
        (start, (label, value if given.get((start, end)) is None else given[start, end], text[start:end]))
        for (start, end, label), value in zip(spans, values, strict=True)
    ]


def _by_label(slots: Iterable[tuple[str, Any, str]]) -> dict[str, Any]:
    arguments = defaultdict(list)
    for label, value, text in slots:
        arguments[label].append(text if value is None else value)
    return dict(arguments)
