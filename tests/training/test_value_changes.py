"""What a comma between two values is taught to mean."""

import random

import hf_slu
from hf_slu.assistant.augmentation.command_examples import CommandExamples
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.data.utterance import Slot, Utterance

CITIES = ["oslo", "lima", "rome", "bern", "riga", "kyiv", "doha", "baku", "apia", "suva", "male", "nuuk"]


def tags_of_commas_between(cities):
    """In the augmented examples that name two cities and nothing else."""
    rows = [Utterance(f"weather in {city}", [], [], "weather", [Slot(11, 15, "city")]) for city in cities * 2]
    preprocessor = hf_slu.SluTokenizer.from_words([], []).preprocessor
    make = CommandExamples([row.split_by(DEFAULT_SPLITTER) for row in rows], 0, preprocessor)
    dice = random.Random(0)
    examples = (make(0, dice) for _ in range(3000))
    with_comma = (row for row in examples if len(row.tokens) == 5 and row.tokens[1::2] == ["in", ","])
    return {row.tags[3] for row in with_comma if row.tokens[4] in cities}


def test_a_comma_goes_on_with_a_name_of_which_there_are_many_and_lists_those_of_which_there_are_few():
    assert tags_of_commas_between(CITIES) == {"I-city"}
    assert tags_of_commas_between(CITIES[:4]) == {"O"}
