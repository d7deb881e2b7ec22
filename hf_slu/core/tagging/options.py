"""The Tagger's options. Their checks, their messages and the command line's flags all come from this declaration."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from hf_slu.assistant.calls.tools import Tool
from hf_slu.assistant.languages.language_files import check_languages
from hf_slu.assistant.values.entries import SchemaError, parse_entries, served_labels
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.tagging.backend import Facts
from hf_slu.core.text.names import choices, suggestion

MAX_PATHS = 10_000
_EVERYWHERE = "tag evaluate cross_validate serve"


class Known(NamedTuple):
    """What options are checked against."""

    config: Facts
    labels: list[str]
    schema: Schema
    tools: Mapping[str, Tool]


Check = Callable[[str, Any, Known], Any]  # gives the value as it is used, or raises


def _switch(name: str, value: Any, known: Known) -> bool:
    return bool(value)


def _count(most: int | None = None) -> Check:
    def check(name: str, value: Any, known: Known) -> int:
        if not isinstance(value, Integral):
            raise TypeError(f"{name} must be a whole number; got {value!r}.")
        if int(value) < 1 or (most is not None and int(value) > most):
            raise ValueError(f"{name} must be {'at least 1' if most is None else f'from 1 to {most:,}'}; got {value}.")
        return int(value)

    return check


def _of_intents(inner: Check) -> Check:
    def check(name: str, value: Any, known: Known) -> Any:
        if value != 0 and not known.config.intents:
            raise ValueError(f"This model was trained without intents, so {name} does not apply.")
        return inner(name, value, known)

    return check


def _intent(name: str, value: Any, known: Known) -> Any:
    if value not in known.config.intents:
        raise ValueError(f"The model has no intent {value!r}.{choices(value, known.config.intents)}")
    return value


def _threshold(name: str, value: Any, known: Known) -> float:
    if value == "auto":
        if known.config.intent_threshold is None:
            raise ValueError('This model has no automatic threshold. It needs retraining for "auto"; or give a number.')
        return known.config.intent_threshold
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f'{name} must be a number from 0 to 1, or "auto"; got {value!r}.')
    return float(value)


def _labels(name: str, value: Any, known: Known) -> tuple[str, ...]:
    if not isinstance(value, Iterable) or isinstance(value, Mapping):
        raise TypeError(f"{name} must be a list of slot labels; got {type(value).__name__}.")
    labels = [value] if isinstance(value, str) else list(value)
    for label in labels:
        if label not in known.labels:
            raise ValueError(f"The model has no slot label {label!r}.{choices(label, known.labels)}")
    return tuple(dict.fromkeys(labels))


def _schema(name: str, value: Any, known: Known) -> Schema:
    given, entries = parse_entries(value), {}
    for label, entry in given.items():
        if served := served_labels(label, known.labels, given):
            entries.update(dict.fromkeys(served, entry))
            continue
        if label not in known.schema.entries:
            raise SchemaError(
                f"the model has no such slot label, and only training adds one.{choices(label, known.labels)}", label
            )
        entries[label] = replace(entry, feature_only=True)
    return known.schema.replaced(entries)


def _now(name: str, value: Any, known: Known) -> datetime:
    return read_now(value)


def read_now(value: Any) -> datetime:
    try:
        return value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"now must be a datetime, or one written as 2022-03-15T09:00; got {value!r}.") from error


def _language(name: str, value: Any, known: Known) -> str:
    """A bare code means the model's own region: `de`, in a model for `de-CH`."""
    codes = check_languages(value)
    return ",".join(
        next(
            (
                own
                for own in known.schema.languages
                if own.startswith(f"{code}-") and code not in known.schema.languages
            ),
            code,
        )
        for code in codes
    )


def _option(description: str, check: Check, commands: str = "", default: Any = None, metavar: str | None = None) -> Any:
    """`commands` are those that have it as a flag."""
    metadata = {"help": description, "check": check, "commands": commands.split(), "metavar": metavar}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    is_split_into_words: bool = _option("Each text is a list of words, and gets one tag for each.", _switch, "", False)
    n_best: int | None = _option("Add the best alternatives.", _count(MAX_PATHS), "tag")
    top_k: int | None = _option("Add a ranking of the best intents.", _of_intents(_count()), "tag serve")
    threshold: float | Literal["auto"] | None = _option(
        "Give no intent or call below this score: a number, or auto. Default: auto, where the model has one.",
        _of_intents(_threshold),
        _EVERYWHERE,
    )
    intent: str | None = _option("Fix the intent, and allow only the slots seen with it.", _of_intents(_intent), "tag")
    match_intent: bool = _option(
        "Allow only slots seen with the predicted intent.", _of_intents(_switch), _EVERYWHERE, False
    )
    slot_labels: tuple[str, ...] | None = _option("Allow only these slots.", _labels, "tag serve", metavar="LABEL")
    expected_slots: tuple[str, ...] | None = _option(
        "The slots that the bot has just asked for: a hint.", _labels, "tag", metavar="LABEL"
    )
    schema: Schema | None = _option(
        "Entries that replace the model's own.", _schema, "tag evaluate suggest serve", metavar="FILE"
    )
    now: datetime | None = _option(
        "What `tomorrow` counts from. Default: the local time.", _now, "tag evaluate suggest serve"
    )
    language: str | None = _option("The language of the texts. Default: any of the model's.", _language, "tag serve")
    num_beams: int | None = _option("The beam width, for label feedback.", _count(MAX_PATHS), "tag evaluate serve")
    batch_size: int | None = _option("The most sentences in one batch.", _count(), "tag evaluate serve")
    is_default_threshold: bool = True  # not an option: it records that no caller has chosen the threshold

    def changed(self, changes: Mapping[str, Any], known: Known) -> "Options":
        """With these options checked and set. None sets an option back to its default."""
        if not changes:
            return self
        known = known._replace(schema=self.schema or known.schema)
        values = {name: checked(name, value, known) for name, value in changes.items()}
        if "threshold" in changes:
            values["is_default_threshold"] = changes["threshold"] is None
        return replace(self, **values)

    def for_scoring(self) -> "Options":
        """Accuracy is measured on every prediction, so a threshold holds only if a caller chose it."""
        return replace(self, threshold=None) if self.is_default_threshold else self


OPTIONS = {option.name: option for option in fields(Options) if option.metadata}


def checked(name: str, value: Any, known: Known) -> Any:
    if name not in OPTIONS:
        raise TypeError(f"Unknown option {name!r}.{suggestion(name, OPTIONS)} The options are: {', '.join(OPTIONS)}.")
    if value is not None:
        return OPTIONS[name].metadata["check"](name, value, known)
    return known.config.intent_threshold if name == "threshold" else OPTIONS[name].default
