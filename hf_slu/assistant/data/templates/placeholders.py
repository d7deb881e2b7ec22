"""Placeholder values, which fill a template's blanks when its entity lists no values of its own."""

import random
import re
import string

from hf_slu.assistant.data.schemas.system_types import normalised_type_name, without_platform_prefix
from hf_slu.assistant.grammar.typed_text import TYPES, examples
from hf_slu.assistant.languages.cldr_words import local_names
from hf_slu.assistant.languages.language_conventions import conventions_of
from hf_slu.assistant.languages.language_files import check_languages, language_data

# Each key is a pattern, and the first that matches a word of an entity's name is the entity's kind. Our own types stand
# here only for their place in that order, because their values are in the languages' files. The table `[placeholders]`
# of those files translates the other values, each under the first word of its key.
_VALUES_BY_KIND = {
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

# One character, escape or class of a regular expression, and then `{least}`, `{least,most}` or a quantifier.
_ATOM = re.compile(r"(\[[^\]]+\]|\\.|[^\\\[(){}|?*+])(?:\{(\d{1,2})(?:,(\d{0,2}))?\}|([?*+]))?")
_ANCHORS = re.compile(r"^\^|\$$|\\b")
_ALPHABET = string.ascii_letters + string.digits + "-_ .#@/+:"  # what codes and numbers are usually made of
_REPEATS_BY_QUANTIFIER = {"": (1, 1), "?": (0, 1), "*": (0, 4), "+": (2, 6)}  # about as long as real codes are
_EXAMPLES_PER_PATTERN = 12  # enough to show a model that the characters vary


def placeholder_values(entity: str, language: str | None) -> list[str]:
    """List texts that suit an entity's name, in a language.

    If none are known in that language, the English ones with no letters are taken, or else all the English ones.
    """
    kind = _kind_of(entity)
    try:
        codes = check_languages(language or "en")
    except ValueError:  # the language that a file names is checked when a model is trained
        codes = ("en",)
    if kind in TYPES:
        return list(dict.fromkeys(text for code in codes for text in examples(kind, code)))

    english = _VALUES_BY_KIND[kind].split("|")
    conventions = conventions_of(codes[0])
    if conventions.is_english:
        return english
    first_word = re.split(r"\W", kind)[0]
    translated = language_data(codes[0]).get("placeholders", {}).get(first_word or "other")
    if translated:
        return translated.split("|")
    without_letters = [text for text in english if not any(map(str.isalpha, text))]
    return local_names(kind, conventions) or without_letters or english


def _kind_of(entity: str) -> str:
    """Return the key of `_VALUES_BY_KIND` that fits an entity's name."""
    as_words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", without_platform_prefix(entity)).lower()
    as_one_word = normalised_type_name(entity)
    for kind in _VALUES_BY_KIND:
        pattern = rf"\b(?:{kind})s?\b"
        if re.search(pattern, as_words) or re.search(pattern, as_one_word):
            return kind
    return ""


def pattern_examples(pattern: str) -> list[str]:
    """Make up texts that fit a pattern of characters, classes and counts. Any other pattern gives none."""
    pattern = _ANCHORS.sub("", pattern)
    has_other_syntax = _ATOM.sub("", pattern) != ""
    if has_other_syntax:
        return []
    rng = random.Random(0)
    texts = [""] * _EXAMPLES_PER_PATTERN
    for atom, least, most, quantifier in _ATOM.findall(pattern):
        characters = _characters_matching(atom)
        if not characters:
            return []
        if least:
            min_repeats = int(least)
            max_repeats = max(min_repeats, int(most or 0))
        else:
            min_repeats, max_repeats = _REPEATS_BY_QUANTIFIER[quantifier]
        for index in range(len(texts)):
            repeats = rng.randint(min_repeats, max_repeats)
            texts[index] += "".join(rng.choices(characters, k=repeats))
    return [text.strip() for text in texts if text.strip()]


def _characters_matching(atom: str) -> list[str]:
    """An atom such as `[éè]` matches nothing in the alphabet, but it matches its own characters."""
    try:
        return re.findall(atom, _ALPHABET) or re.findall(atom, atom)
    except re.error:
        return []
