"""What a comma between two values is taught to mean."""

import random

import pytest

import hf_slu
from hf_slu.assistant.augmentation.command_examples import CommandExamples
from hf_slu.assistant.calls.tools import Tool
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.data.utterance import Slot, Utterance

CITIES = ["Oslo", "Lima", "Rome", "Bern", "Riga", "Kyiv", "Doha", "Baku", "Apia", "Suva", "Male", "Nuuk"]
ONE = {"type": "string"}


@pytest.mark.parametrize(
    ("values", "schema", "tag"),
    [
        (CITIES, ONE, "I-city"),
        (CITIES[:4], ONE, "O"),
        ([city.lower() for city in CITIES], ONE, "O"),
        (CITIES, {"type": "array", "items": ONE}, "O"),
    ],
)
def test_a_comma_goes_on_with_one_of_many_names_and_otherwise_makes_a_list(values, schema, tag):
    rows = [Utterance(f"weather in {value}", [], [], "weather", [Slot(11, 15, "city")]) for value in values * 2]
    tools = {"weather": Tool("weather", "", {"properties": {"city": schema}})}
    preprocessor = hf_slu.SluTokenizer.from_words([], []).preprocessor
    make = CommandExamples([row.split_by(DEFAULT_SPLITTER) for row in rows], 0, preprocessor, tools)

    dice = random.Random(0)
    examples = (make(0, dice) for _ in range(1500))
    with_comma = (row for row in examples if len(row.tokens) == 5 and row.tokens[1::2] == ["in", ","])
    assert {row.tags[3] for row in with_comma if row.tokens[4] in values} == {tag}
