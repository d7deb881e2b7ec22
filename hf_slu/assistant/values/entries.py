"""One entry of a schema, and the checks on what users write as one."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from hf_slu.assistant.grammar.typed_text import TYPES, check_hours
from hf_slu.assistant.values.lexicon import Values
from hf_slu.assistant.values.pattern_bounds import compiled
from hf_slu.core.text.names import suggestion

MAX_VALUES = 2_000_000  # in a whole schema, synonyms included
MAX_VALUE_LENGTH = 1000
_KEYS = ("values", "closed", "pattern", "type", "prefer", "hours")
_PREFERRING = ("date", "datetime", "period")
_WITH_HOURS = ("time", "datetime", "period")


class SchemaError(ValueError):
    """`keys` lead from the top of the schema to the fault, so that a file's reader can name its line."""

    def __init__(self, cause: str, *keys: Any) -> None:
        super().__init__(f"In the schema{f', at {keys[0]!r}' if keys else ''}: {cause}")
        self.cause, self.keys = cause, keys


@dataclass(frozen=True)
class Entry:
    values: Values = field(default_factory=dict)
    closed: bool = False
    patterns: tuple[str, ...] = ()
    type: str | None = None
    prefer: str = "future"
    feature_only: bool = False  # its matches help to find other slots, and are none themselves
    hours: tuple[int, int] | None = None  # where a clock time with no am or pm falls
    entity: str | None = None  # the label without its role, where the data names an entity with a dot: `address.zip`

    @property
    def can_match(self) -> bool:
        return bool(self.values or self.patterns)

    @property
    def size(self) -> int:
        return len(self.values) + sum(map(len, self.values.values()))

    def texts(self) -> Iterable[str]:
        return chain(self.values, *filter(None, self.values.values()))

    def to_json(self) -> dict[str, Any]:
        values = dict(self.values) if any(self.values.values()) else list(self.values)
        fields: dict[str, Any] = {
            "values": values,
            "closed": self.closed,
            "pattern": list(self.patterns),
            "type": self.type,
        }
        fields.update(prefer=self.prefer == "past" and "past", feature_only=self.feature_only, entity=self.entity)
        fields.update(hours=list(self.hours or ()))
        return {key: value for key, value in fields.items() if value}


def parse_entries(written: object, saved: bool = False) -> dict[str, Entry]:
    """The entries of a schema as users write it, or as it was `saved`."""
    if not isinstance(written, Mapping):
        raise SchemaError(f"expected a mapping from slot labels to their entries; got {type(written).__name__}.")
    entries = {name: _parse_entry(name, entry, saved) for name, entry in written.items()}
    check_size(entries)
    return entries


def served_labels(name: str, labels: Iterable[str], given: Container[str]) -> list[str]:
    """The label of an entry's name, and its roles (`city.from`) that are not given entries of their own."""
    return sorted({one for one in labels if one == name or (one.startswith(f"{name}.") and one not in given)})


def check_size(entries: Mapping[str, Entry]) -> None:
    if (size := sum(entry.size for entry in entries.values())) > MAX_VALUES:
        raise SchemaError(f"its lists hold {size:,} values and synonyms, over the limit of {MAX_VALUES:,}.")


def _parse_entry(name: object, written: object, saved: bool) -> Entry:
    if not isinstance(name, str) or not name.strip():
        raise SchemaError("a slot label must be a name.", name)
    if written is None:
        return Entry()
    if not isinstance(written, Mapping):
        raise SchemaError(f"an entry is a mapping of {', '.join(_KEYS)}; got {type(written).__name__}.", name)
    for key in written:
        if key not in _KEYS and not (saved and key in ("feature_only", "entity")):
            raise SchemaError(f"there is no key {key!r}.{suggestion(key, _KEYS)} Use {', '.join(_KEYS)}.", name, key)
    kind, closed, prefer = written.get("type"), written.get("closed", False), written.get("prefer", "future")
    if kind is not None and (not isinstance(kind, str) or kind not in TYPES):
        raise SchemaError(f"there is no type {kind!r}.{suggestion(kind, TYPES)} Use {', '.join(TYPES)}.", name, "type")
    if not isinstance(closed, bool):
        raise SchemaError(f"closed must be true or false; got {closed!r}.", name, "closed")
    if prefer not in ("future", "past") or ("prefer" in written and kind not in _PREFERRING):
        raise SchemaError("prefer is past or future, and goes with the type date, datetime or period.", name, "prefer")
    try:
        hours = check_hours(written.get("hours"))
    except ValueError as error:
        raise SchemaError(str(error), name, "hours") from error
    if hours and kind not in _WITH_HOURS:
        raise SchemaError("hours goes with the type time, datetime or period.", name, "hours")
    patterns = tuple(_texts(written.get("pattern"), name, "pattern"))
    for place, pattern in enumerate(patterns):
        try:
            compiled(pattern)
        except ValueError as error:
            raise SchemaError(f"{error}.", name, "pattern", place) from error
    if closed and "values" not in written and not patterns and not saved:
        raise SchemaError("a closed entry needs values or a pattern.", name, "closed")
    values = _values(written.get("values"), name)
    entity = str(written["entity"]) if written.get("entity") else None
    return Entry(values, closed, patterns, kind, prefer, bool(written.get("feature_only")), hours, entity)


def _values(written: object, name: str) -> Values:
    if isinstance(written, str):
        raise SchemaError("values is a list, or a mapping from each value to its synonyms; got a text.", name, "values")
    if not isinstance(written, Mapping):
        return dict.fromkeys(_texts(written, name, "values"), ())
    synonyms = (_texts(texts, name, "values", value) if texts else () for value, texts in written.items())
    return dict(zip(_texts(list(written), name, "values"), synonyms, strict=True))


def _texts(written: object, *keys: Any) -> list[str]:
    """One text or several. A number stands for its digits."""
    if written is None:
        return []
    texts: list[Any] = (
        list(written) if isinstance(written, Iterable) and not isinstance(written, str | Mapping) else [written]
    )
    is_pattern = keys[1] == "pattern"
    for place, text in enumerate(texts):
        if type(text) in (int, float) and not is_pattern:
            texts[place] = str(text)
        elif not isinstance(text, str):
            hint = " Put a pattern in single quotes." if is_pattern else ""
            raise SchemaError(f"expected a text under {keys[1]}; got {type(text).__name__}.{hint}", *keys, place)
        elif not text.strip() or "\0" in text or (len(text) > MAX_VALUE_LENGTH and not is_pattern):
            cause = f"is empty, holds a null character, or passes {MAX_VALUE_LENGTH:,} characters"
            raise SchemaError(f"a text under {keys[1]} {cause}.", *keys, place)
    return texts
