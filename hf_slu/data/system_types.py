"""Other platforms' built-in types: which of ours reads each, and texts to stand in for those that list none."""

import random
import re
import string

from hf_slu.data.source import Source
from hf_slu.grammar.typed_text import TYPES

_PREFIX = re.compile(r"AMAZON\.|sys[.-]|snips/|wit[$/]|builtin\.")
_OTHER_NAMES = {
    **dict.fromkeys(("numberinteger", "cardinal"), "number"),
    **dict.fromkeys(("amountofmoney", "unitcurrency", "currency"), "money"),
    "datetimev2": "datetime",
}
# The first key that is found in a type's name gives its texts.
_STAND_INS = {
    "digit|phone|zip|postal|sequence": "4821|1097|7350|2264|90417|5550142|3318|6605",
    "ordinal": "first|second|third|fifth|tenth|2nd|4th|21st|1.|3.",
    "number": "one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty five|a hundred|1|2|4|7|10|16|30|250",
    "money": "five dollars|twenty euros|ninety nine cents|12 pounds|300 dollars|$8|$45.50|€20|100 €",
    "datetime": "tomorrow|today at noon|friday at 6 pm|next monday|tonight|june 3rd at 9|in two hours|18:30|2031-05-14",
    "dayofweek": "monday|tuesday|wednesday|thursday|friday|saturday|sunday",
    "date": "today|tomorrow|monday|next friday|this saturday|march third|the 4th of july|2031-05-14|2030-11-02|"
    "wednesday|thursday|january 12|9 february|april 30th|may twenty first|the second of june|17 august|"
    "1st of september|tuesday 6 october|november 8th|23rd december",
    "time": "noon|midnight|six pm|7 am|nine thirty|half past four|ten o'clock|5:45 pm|18:30|7:15|11:00",
    "duration": "ten minutes|an hour|two hours|half an hour|30 seconds|three days|a week|45 minutes|6 months",
    "month": "january|march|april|june|august|september|november|december",
    "percent": "ten percent|fifty percent|75 percent|5%|20%|100%",
    "temperature": "twenty degrees|68 degrees|five degrees celsius|18°|72°",
    "city|location|geography|airport": "London|Chicago|Madrid|New York|Tokyo|San Diego|Nairobi|Cape Town|Lima|Berlin",
    "country": "France|Brazil|Japan|Kenya|Canada|New Zealand|India|South Korea",
    "state|region": "Texas|Ohio|Bavaria|New Mexico|Ontario|Oregon|North Dakota",
    "name|person|actor|artist|author|musician": "Maria|James|Aisha|Chen|Olga|Tom Baker|Priya|Luis Ortega|Emma|Noah",
    "color": "red|blue|green|yellow|black|white|dark grey|light blue",
    "email": "ana@example.com|j.lee@example.org|office@example.net",
    "": "garden tools|the blue one|something new|history|a quiet place|paper|my old notes|winter|city lights|music",
}
_ATOM = re.compile(r"(\[[^\]]+\]|\\.|[^\\\[(){}|?*+])(?:\{(\d{1,2})(?:,(\d{0,2}))?\}|([?*+]))?")
_ALPHABET = string.ascii_letters + string.digits + "-_ .#@/+:"


def bind(source: Source, label: str, entity: str) -> None:
    """Say that a slot takes the values of an entity, which may be a built-in type."""
    entities = source.declarations.entity_of[label]
    if entity in entities:
        return
    entities[entity] = None
    if len(entities) > 1:
        source.note(f"the slot {label!r} has several types, so it takes all their lists, and only a type they share")
    if _PREFIX.match(entity) and _plain_name(entity) in TYPES:
        source.declarations.entities[entity].type = _plain_name(entity)
    elif _PREFIX.match(entity):
        source.note(f"the type {entity} has no counterpart here, so the value of such a slot is its text")


def stand_ins(entity: str, language: str | None) -> list[str]:
    """Texts for a type. They are English, so other languages get those with no letters, where there are any."""
    texts = next(texts for key, texts in _STAND_INS.items() if re.search(key, _plain_name(entity))).split("|")
    if language is None or language.lower().startswith("en"):
        return [text for text in texts if not text.endswith(".")]
    return [text for text in texts if not any(map(str.isalpha, text))] or texts


def pattern_examples(pattern: str) -> list[str]:
    """Texts that fit a pattern of characters, classes and counts. Any other pattern gives none."""
    pattern, dice = re.sub(r"^\^|\$$|\\b", "", pattern), random.Random(0)
    if _ATOM.sub("", pattern):
        return []
    texts = [""] * 12
    for atom, least, most, sign in _ATOM.findall(pattern):
        try:
            characters = re.findall(atom, _ALPHABET) or [atom[-1]]
        except re.error:
            return []
        counts = {"": (1, 1), "?": (0, 1), "*": (0, 4), "+": (2, 6)}[sign]
        counts = (int(least), max(int(least), int(most or 0))) if least else counts
        texts = [text + "".join(dice.choices(characters, k=dice.randint(*counts))) for text in texts]
    return [text.strip() for text in texts if text.strip()]


def _plain_name(entity: str) -> str:
    name = re.sub(r"[-_]", "", _PREFIX.sub("", entity, 1).lower())
    return _OTHER_NAMES.get(name, name)
