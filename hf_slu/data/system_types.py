"""Other platforms' built-in types: which of ours reads each, and texts to stand in for those that list none."""

import random
import re
import string
from contextlib import suppress

from hf_slu.data.source import Source
from hf_slu.grammar.typed_text import TYPES, examples
from hf_slu.languages.cldr_words import local_names
from hf_slu.languages.language_conventions import conventions_of
from hf_slu.languages.language_files import check_languages, language_data

_PREFIX = re.compile(r"AMAZON\.|sys[.-]|snips/|wit[$/]|builtin\.")
_OTHER_NAMES = {
    **dict.fromkeys(("numberinteger", "cardinal"), "number"),
    **dict.fromkeys(("amountofmoney", "unitcurrency", "currency"), "money"),
    **dict.fromkeys(("dateperiod", "timeperiod", "dateinterval", "daterange", "timerange", "datetimerange"), "period"),
}
# The first key that is a word of a type's name gives its texts. Those of our own types are in the languages' files,
# where `[stand_ins]` also translates these, each under the first word of its key.
_STAND_INS = {
    r"fourdigit\w*|pin$": "4821|1097|7350|2264|9041|3318|6605|0572",
    "phone(?:number)?": "5550142|555 0167|202 555 0113|415-555-0198|020 7946 0321|8005550175",
    "street ?name": "Main Street|Oak Avenue|Park Road|Mill Lane|Fifth Avenue|Station Road",
    "street|(?<!mail )(?<!ip )address": "12 Main Street|480 Oak Avenue|7 Park Road|221 Mill Lane|35 Station Road",
    "zip(?:code)?|post(?:al)?code": "90417|10027|60614|73301|02139|33186",
    "alphanumeric|flightnumber|code$": "AB123|X7K92|4F8Q|ZT5501|B12|90KD7|QX48|M3T6",
    "timezone|time zone": "UTC|Eastern Time|CET|Pacific Time|GMT+2|Tokyo time",
    "currencyname|currency name": "dollars|euros|yen|pounds|Swiss francs|rupees",
    "unitarea|unit area": "ten square feet|40 square meters|two acres|5 hectares",
    "unitvolume|unit volume": "two liters|500 ml|a gallon|three cups",
    "digit|sequence": "4821|1097|7350|2264|90417|5550142|3318|6605",
    "confirmation|yesno|boolean": "yes|no|yeah|nope|sure|no thanks|maybe|I don't know",
    "(?:second|minute|hour|day|week|gram|cup|degree)s$|(?:count|amount|quantity|age|level|volume)$": "2|3|5|8|10|20|45",
    "year": "1969|1984|1999|2008|2021|2030",
    **dict.fromkeys(("ordinal", "number", "money"), ""),
    "dayofweek": "monday|tuesday|wednesday|thursday|friday|saturday|sunday",
    **dict.fromkeys(("period", "datetime", "date", "time", "duration"), ""),
    "month": "january|march|april|june|august|september|november|december",
    "percent(?:age)?|brightness": "ten percent|fifty percent|75 percent|5%|20%|100%",
    "temperature": "twenty degrees|68 degrees|five degrees celsius|18°|72°",
    "speed": "30 miles per hour|50 km/h|12 mph|80 kilometers an hour",
    "weight": "five pounds|2 kg|300 grams|ten ounces|70 kilos",
    "dimension|length|distance": "two miles|5 km|30 centimeters|six feet|100 meters",
    "room|area$": "kitchen|bedroom|living room|hall|office|garage|bathroom|dining room",
    "floor": "upstairs|downstairs|ground floor|basement|second floor",
    "device": "desk lamp|television|ceiling fan|front door|speaker|heater|coffee maker|porch light",
    "language": "English|Spanish|German|Japanese|Swahili|Hindi|French",
    "food|dish|dessert": "pasta|apple pie|rice|tomato soup|cheese|pancakes",
    "drink": "coffee|green tea|orange juice|lemonade|water",
    "animal|pet$": "dog|cat|rabbit|horse|guinea pig|parrot",
    "url": "example.com|www.example.org|https://example.net/help",
    "last ?name|surname": "Baker|Ortega|Chen|Novak|Okafor|Singh|Miller",
    "first ?name|given": "Maria|James|Aisha|Chen|Olga|Priya|Emma|Noah",
    "city|location|geography|airport|capital": (
        "London|Chicago|Madrid|New York|Tokyo|San Diego|Nairobi|Cape Town|Lima|Berlin"
    ),
    "country": "France|Brazil|Japan|Kenya|Canada|New Zealand|India|South Korea",
    "state|region": "Texas|Ohio|Bavaria|New Mexico|Ontario|Oregon|North Dakota",
    r"name(?<!\w name)|(?:full|user|contact|customer|guest) ?name|person|actor|artist|author|musician": (
        "Maria|James|Aisha|Chen|Olga|Tom Baker|Priya|Luis Ortega|Emma|Noah"
    ),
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
    if is_built_in(entity) and (kind := built_in_type(source, entity)):
        source.declarations.entities[entity].type = kind


def is_built_in(entity: str) -> bool:
    return _PREFIX.match(entity) is not None


def built_in_type(source: Source, entity: str) -> str | None:
    if _plain_name(entity) in TYPES:
        return _plain_name(entity)
    source.note(f"the type {entity} has no counterpart here, so the value of such a slot is its text")
    return None


def stand_ins(entity: str, language: str | None) -> list[str]:
    """Texts for a type, in a language. Where none are known in it: those with no letters, or else the English ones."""
    kind, codes = _kind(entity), ["en"]
    with suppress(ValueError):  # what a file gives as its language is checked when a model is trained
        codes = list(check_languages(language or "en"))
    if kind in TYPES:
        return list(dict.fromkeys(text for code in codes for text in examples(kind, code)))
    texts, conventions = _STAND_INS[kind].split("|"), conventions_of(codes[0])
    if conventions.is_english:
        return texts
    own = language_data(codes[0]).get("stand_ins", {}).get(re.split(r"\W", kind)[0] or "other")
    unworded = [text for text in texts if not any(map(str.isalpha, text))]
    return own.split("|") if own else local_names(kind, conventions) or unworded or texts


def _kind(entity: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", _PREFIX.sub("", entity, 1)).lower()
    names = (words, _plain_name(entity))
    return next((key for key in _STAND_INS if any(re.search(rf"\b(?:{key})s?\b", name) for name in names)), "")


def pattern_examples(pattern: str) -> list[str]:
    """Texts that fit a pattern of characters, classes and counts. Any other pattern gives none."""
    pattern, dice = re.sub(r"^\^|\$$|\\b", "", pattern), random.Random(0)
    if _ATOM.sub("", pattern):
        return []
    texts = [""] * 12
    for atom, least, most, sign in _ATOM.findall(pattern):
        try:
            characters = re.findall(atom, _ALPHABET) or re.findall(atom, atom)
        except re.error:
            characters = []
        if not characters:
            return []
        counts = {"": (1, 1), "?": (0, 1), "*": (0, 4), "+": (2, 6)}[sign]
        counts = (int(least), max(int(least), int(most or 0))) if least else counts
        texts = [text + "".join(dice.choices(characters, k=dice.randint(*counts))) for text in texts]
    return [text.strip() for text in texts if text.strip()]


def _plain_name(entity: str) -> str:
    name = re.sub(r"[-_]|v2$", "", _PREFIX.sub("", entity, 1).lower().rpartition(".")[2])
    return _OTHER_NAMES.get(name, name)
