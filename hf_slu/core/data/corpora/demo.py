"""A small synthetic corpus from a seeded grammar, so that the first command needs no network.

Its scores say nothing about real data. What follows `|` in a list is kept for the test split.
"""

import random
import re
from pathlib import Path

from hf_slu.core.data.corpus_file import CorpusFile
from hf_slu.core.data.utterance import Corpus, Piece, Slot, joined

_SIZES = {"train": 640, "validation": 100, "test": 200}
_SHARE_HELD_BACK = 0.4  # of the test split's wordings and values, so that a model cannot score by memory alone
# An option that is listed several times is drawn more often.
_OPENINGS = ["", "", "", "please ", "hey, "]
_ENDINGS = ["", "", ".", "?", "!", " please"]
_CITIES = (
    "Oslo, Boston, Paris, Denver, Lima, Cairo, Tokyo, Lagos, Rome, Dublin, Madrid, Seoul, Berlin, London, Chicago, "
    "New York, San Remo, St. Louis, Cape Town, Hong Kong, Buenos Aires, Los Angeles | Zürich, Nairobi, San Diego, Quito"
)
_VALUES = {
    "origin": _CITIES,
    "destination": _CITIES,
    "city": _CITIES,
    "date": "today, tomorrow, tonight, Monday, Tuesday, Friday, Sunday, next week, next Friday, this weekend, "
    "May 3, June 21, April 14 | next Tuesday, June 8, this Sunday",
    "time": "7 am, 6:30, 9 pm, noon, midnight, 5:45 am, 8 o'clock, 11:15, half past six | 4 pm, 10:20 am, 3 o'clock",
    "artist": "Nina Simone, Miles Davis, Queen, Adele, AC/DC, Bob Marley, the Beatles, Björk, Daft Punk, Fela Kuti, "
    "Prince, Joni Mitchell | Ella Fitzgerald, Abba, the Kinks",
    "genre": "jazz, blues, reggae, hip hop, folk, techno, classical, heavy metal, soul | funk, bossa nova",
    "cuisine": "Thai, Italian, Mexican, Indian, Greek, French, sushi, vegan | Korean, Turkish",
    "party_size": "two, three, four, five, 2, 4, 6, 8 | seven, 3",
}
_PHRASINGS = {
    "book_flight": "flights from {origin} to {destination}, fly to {destination}, fly to {destination} {date}, "
    "book a flight from {origin} to {destination} {date}, get me a ticket to {destination} from {origin}, "
    "show me flights leaving {origin} at {time}, I want to fly from {origin} to {destination} at {time} {date} | "
    "I need a flight to {destination} leaving {origin} {date}, any tickets from {origin} to {destination}",
    "get_weather": "what's the weather in {city}, will it rain in {city} {date}, forecast for {date}, "
    "how cold is it in {city}, weather {date} in {city}, is it sunny in {city} at {time} | "
    "what's the forecast for {city} {date}, will it be cold {date}",
    "play_music": "play {artist}, play some {genre}, put on a song by {artist}, I want to hear {artist}, "
    "play {genre} music by {artist}, find me a {genre} playlist | "
    "put on some {genre} music, let me hear a song by {artist}",
    "set_alarm": "wake me at {time}, set an alarm for {time}, set an alarm for {time} {date}, "
    "I need to get up at {time} {date}, alarm {date} at {time} | "
    "wake me up {date} at {time}, I want an alarm at {time}",
    "book_table": "book a table for {party_size} at {time}, find a {cuisine} restaurant in {city}, "
    "reserve a {cuisine} place for {party_size} people {date}, a table for {party_size} in {city} {date} at {time} | "
    "I want a table at a {cuisine} restaurant for {party_size}, reserve a table {date} for {party_size} people",
}


def demo_corpus() -> Corpus:
    """Generate the corpus, which is the same on every call."""
    corpus = {}
    for split, size in _SIZES.items():
        file = CorpusFile(Path("demo"))
        rng = random.Random(f"hf-slu demo {split}")
        for _ in range(size):
            intent = rng.choice(list(_PHRASINGS))
            text, slots = _draw_sentence(intent, rng, for_test=split == "test")
            file.add_spans(text, slots, intent)
        corpus[split] = [entry.utterance for entry in file.entries]
    return corpus


def _draw_sentence(intent: str, rng: random.Random, for_test: bool) -> tuple[str, list[Slot]]:
    """Draw a text and its slots."""

    def choose(options: str) -> str:
        common, _, held_back = options.partition(" | ")
        use_held_back = for_test and rng.random() < _SHARE_HELD_BACK
        listed = held_back if use_held_back else common
        return rng.choice(listed.split(", "))

    opening = rng.choice(_OPENINGS)
    phrasing = choose(_PHRASINGS[intent])
    ending = rng.choice(_ENDINGS)
    pieces = []
    # Splitting at the blanks gives plain text and labels in turn.
    for index, part in enumerate(re.split(r"\{(\w+)\}", opening + phrasing + ending)):
        is_label = index % 2 == 1
        pieces.append(Piece(choose(_VALUES[part]), part) if is_label else Piece(part))
    text, slots = joined(pieces)
    capitalised = text[0].upper() + text[1:]
    return rng.choice([text, capitalised, text.lower()]), slots
