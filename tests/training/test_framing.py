"""Which frames void the commands of which intents."""

import random

import pytest

from hf_slu.assistant.augmentation.clauses import clauses_of, text_of
from hf_slu.assistant.augmentation.framing import Framer
from hf_slu.assistant.augmentation.phrasebook import Phrasebook
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.data.utterance import Slot, Utterance

LANGUAGES = ("de", "en", "es", "fr", "it", "nl", "pt", "zh")


def example(intent, before, value, label, after=""):
    slot = Slot(len(before), len(before) + len(value), label)
    return Utterance(before + value + after, [], [], intent, [slot]).split_by(DEFAULT_SPLITTER)


LIGHTS = example("lights", "turn off the ", "gym", "room", " lights")
TIMER = example("timer", "start a ", "ten minute", "length", " timer")
NOTE = example("note", "note that ", "the tap drips", "text")


def framings(source, others=(), language="en"):
    """Each text that the source's command is given, and whether it is still meant."""
    framer, dice = Framer(language, Phrasebook.of(language), [source, *others], {"text"}), random.Random(0)
    drawn = (framer.framed(clauses_of(source)[0], source, dice) for _ in range(3000))
    return {text_of(framed.clause.words): framed.clause.intent is not None for framed in drawn if framed}


def test_questions_conditions_delays_repeats_and_undoings_ask_for_nothing():
    texts = framings(LIGHTS) | framings(TIMER)
    void = [
        "are the gym lights off?",
        "turn off the gym lights tomorrow",
        "turn off the gym lights every day",
        "stop the ten minute timer",
        "don't start a ten minute timer",
    ]
    assert [texts[text] for text in void] == [False] * len(void)
    assert texts["don't forget to turn off the gym lights"] and texts["turn off the gym lights if possible"]


@pytest.mark.parametrize(
    ("source", "other", "text"),
    [
        (LIGHTS, example("state", "are the ", "pool", "room", " lights on"), "are the gym lights off?"),
        (
            LIGHTS,
            example("lights", "turn on the ", "pool", "room", " lights at 6pm"),
            "turn off the gym lights tomorrow",
        ),
        (TIMER, example("end_timer", "cancel my ", "5 minute", "length", " timer"), "stop the ten minute timer"),
    ],
)
def test_a_kind_of_request_that_an_intent_serves_is_not_voided(source, other, text):
    assert text in framings(source, [NOTE]) and text not in framings(source, [other])


@pytest.mark.parametrize("ending", [" lights up by 2", " lights on the first floor"])
def test_a_count_in_an_example_does_not_show_that_its_intent_takes_a_time(ending):
    other = example("lights", "turn the ", "pool", "room", ending)
    assert framings(LIGHTS, [other])["turn off the gym lights tomorrow"] is False


def test_words_after_a_message_are_a_part_of_it():
    assert framings(NOTE)["note that the tap drips every day"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_has_every_kind_of_frame(language):
    book = Phrasebook.of(language)
    assert all((book.asked, book.conditional, book.delayed, book.repeated, book.undone, book.negators, book.asides))
    assert book.cues.keys() == {"asked", "conditional", "repeated", "undone"}
    assert not any("{" in text for text in [*framings(LIGHTS, language=language), *book.vocabulary()])
