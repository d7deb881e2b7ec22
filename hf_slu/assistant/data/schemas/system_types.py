"""Other platforms' built-in types, such as `AMAZON.NUMBER` and `sys.date`, and which of our types reads each."""

import re

from hf_slu.assistant.data.source import Source
from hf_slu.assistant.grammar.typed_text import TYPES

_PLATFORM_PREFIX = re.compile(r"AMAZON\.|sys[.-]|snips/|wit[$/]|builtin\.")
_OUR_TYPE_BY_NAME = {
    **dict.fromkeys(("numberinteger", "cardinal"), "number"),
    **dict.fromkeys(("amountofmoney", "unitcurrency", "currency"), "money"),
    **dict.fromkeys(("dateperiod", "timeperiod", "dateinterval", "daterange", "timerange", "datetimerange"), "period"),
}


def bind(source: Source, label: str, entity: str) -> None:
    """Declare that a slot takes the values of an entity, which may be a built-in type."""
    bound_entities = source.declarations.entity_of[label]
    if entity in bound_entities:
        return
    bound_entities[entity] = None
    if len(bound_entities) > 1:
        source.note(f"the slot {label!r} has several types, so it takes all their lists, and only a type they share")
    if is_built_in(entity):
        type_name = built_in_type(source, entity)
        if type_name:
            source.declarations.entities[entity].type = type_name


def is_built_in(entity: str) -> bool:
    return _PLATFORM_PREFIX.match(entity) is not None


def built_in_type(source: Source, entity: str) -> str | None:
    """Return our type for a platform's built-in type. If we have none, add a note and return None."""
    name = normalised_type_name(entity)
    if name in TYPES:
        return name
    source.note(f"the type {entity} has no counterpart here, so the value of such a slot is its text")
    return None


def without_platform_prefix(entity: str) -> str:
    return _PLATFORM_PREFIX.sub("", entity, count=1)


def normalised_type_name(entity: str) -> str:
    """Reduce a type's name to one word, which is our name where we have one: `snips/amountOfMoney` gives `money`."""
    last_part = without_platform_prefix(entity).lower().rpartition(".")[2]
    name = re.sub(r"[-_]|v2$", "", last_part)
    return _OUR_TYPE_BY_NAME.get(name, name)
