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
MAX_VALUE_LENGTH = 1000  # characters
_KEYS = ("values", "closed", "pattern", "type", "prefer", "hours")
_SAVED_KEYS = ("feature_only", "entity")  # only training writes these
_TYPES_WITH_PREFER = ("date", "datetime", "period")
_TYPES_WITH_HOURS = ("time", "datetime", "period")


class SchemaError(ValueError):
    """`keys` lead from the top of the schema to the fault, so that a file's reader can name its line."""

    def __init__(self, cause: str, *keys: Any) -> None:
        where = f", at {keys[0]!r}" if keys else ""
        super().__init__(f"In the schema{where}: {cause}")
        self.cause = cause
        self.keys = keys


@dataclass(frozen=True)
class Entry:
    """What one label's values are. `docs/values.md` describes the keys that users write."""

    values: Values = field(default_factory=dict)
    closed: bool = False  # a text that is neither listed nor matched has no value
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
        """The values, and then their synonyms."""
        return chain(self.values, *filter(None, self.values.values()))

    def to_json(self) -> dict[str, Any]:
        """The entry as it is saved, without the keys that have their defaults."""
        has_synonyms = any(self.values.values())
        fields = {
            "values": dict(self.values) if has_synonyms else list(self.values),
            "closed": self.closed,
            "pattern": list(self.patterns),
            "type": self.type,
            "prefer": "past" if self.prefer == "past" else None,
            "feature_only": self.feature_only,
            "entity": self.entity,
            "hours": list(self.hours or ()),
        }
        return {key: value for key, value in fields.items() if value}


def parse_entries(written: object, saved: bool = False) -> dict[str, Entry]:
    """The entries of a schema as users write it, or as it was `saved`."""
    if not isinstance(written, Mapping):
        raise SchemaError(f"expected a mapping from slot labels to their entries; got {type(written).__name__}.")
    entries = {name: _parse_entry(name, entry, saved) for name, entry in written.items()}
    check_size(entries)
    return entries


def served_labels(name: str, labels: Iterable[str], with_entries: Container[str]) -> list[str]:
    """The label of an entry's name, and those of its roles (`city.from`) that have no entries of their own."""
    return sorted(
        {label for label in labels if label == name or (label.startswith(f"{name}.") and label not in with_entries)}
    )


def check_size(entries: Mapping[str, Entry]) -> None:
    size = sum(entry.size for entry in entries.values())
    if size > MAX_VALUES:
        raise SchemaError(f"its lists hold {size:,} values and synonyms, over the limit of {MAX_VALUES:,}.")


def _parse_entry(name: object, written: object, saved: bool) -> Entry:
    if not isinstance(name, str) or not name.strip():
        raise SchemaError("a slot label must be a name.", name)
    if written is None:
        return Entry()
    if not isinstance(written, Mapping):
        raise SchemaError(f"an entry is a mapping of {', '.join(_KEYS)}; got {type(written).__name__}.", name)
    for key in written:
        if key not in _KEYS and not (saved and key in _SAVED_KEYS):
            raise SchemaError(f"there is no key {key!r}.{suggestion(key, _KEYS)} Use {', '.join(_KEYS)}.", name, key)

    kind = written.get("type")
    if kind is not None and (not isinstance(kind, str) or kind not in TYPES):
        raise SchemaError(f"there is no type {kind!r}.{suggestion(kind, TYPES)} Use {', '.join(TYPES)}.", name, "type")
    closed = written.get("closed", False)
    if not isinstance(closed, bool):
        raise SchemaError(f"closed must be true or false; got {closed!r}.", name, "closed")
    prefer = written.get("prefer", "future")
    if prefer not in ("future", "past") or ("prefer" in written and kind not in _TYPES_WITH_PREFER):
        raise SchemaError("prefer is past or future, and goes with the type date, datetime or period.", name, "prefer")
    hours = _parse_hours(written.get("hours"), kind, name)
    patterns = _parse_patterns(written.get("pattern"), name)
    if closed and "values" not in written and not patterns and not saved:
        raise SchemaError("a closed entry needs values or a pattern.", name, "closed")
    return Entry(
        values=_parse_values(written.get("values"), name),
        closed=closed,
        patterns=patterns,
        type=kind,
        prefer=prefer,
        feature_only=bool(written.get("feature_only")),
        hours=hours,
        entity=str(written["entity"]) if written.get("entity") else None,
    )


def _parse_hours(written: object, kind: str | None, name: str) -> tuple[int, int] | None:
    try:
        hours = check_hours(written)
    except ValueError as error:
        raise SchemaError(str(error), name, "hours") from error
    if hours and kind not in _TYPES_WITH_HOURS:
        raise SchemaError("hours goes with the type time, datetime or period.", name, "hours")
    return hours


def _parse_patterns(written: object, name: str) -> tuple[str, ...]:
    patterns = tuple(_parse_texts(written, name, "pattern"))
    for index, pattern in enumerate(patterns):
        try:
            compiled(pattern)
        except ValueError as error:
            raise SchemaError(f"{error}.", name, "pattern", index) from error
    return patterns


def _parse_values(written: object, name: str) -> Values:
    if isinstance(written, str):
        raise SchemaError("values is a list, or a mapping from each value to its synonyms; got a text.", name, "values")
    if not isinstance(written, Mapping):
        return dict.fromkeys(_parse_texts(written, name, "values"), ())
    values = _parse_texts(list(written), name, "values")
    synonyms = (_parse_texts(texts, name, "values", value) if texts else () for value, texts in written.items())
    return dict(zip(values, synonyms, strict=True))


def _parse_texts(written: object, name: str, key: str, *inner_keys: object) -> list[str]:
    """One text or several, under a `key` of an entry. Among values, a number stands for its digits."""
    if written is None:
        return []
    items = written if isinstance(written, Iterable) and not isinstance(written, str | Mapping) else [written]
    is_pattern = key == "pattern"
    texts = []
    for index, item in enumerate(items):
        if type(item) in (int, float) and not is_pattern:
            item = str(item)
        elif not isinstance(item, str):
            hint = " Put a pattern in single quotes." if is_pattern else ""
            cause = f"expected a text under {key}; got {type(item).__name__}.{hint}"
            raise SchemaError(cause, name, key, *inner_keys, index)
        elif not item.strip() or "\0" in item or (len(item) > MAX_VALUE_LENGTH and not is_pattern):
            cause = f"a text under {key} is empty, holds a null character, or passes {MAX_VALUE_LENGTH:,} characters."
            raise SchemaError(cause, name, key, *inner_keys, index)
        texts.append(item)
    return texts
