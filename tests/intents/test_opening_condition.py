"""A condition or a time at the start of a text holds for all of its commands."""

from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest

from hf_slu.assistant.intents.command_spans import COMMAND_LABELS
from hf_slu.assistant.tagging.assistant_text import AssistantText, Item
from hf_slu.assistant.tagging.batch_intents import BatchIntents
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.text.words import Sentence


def second_is_request(first, kind):
    """Whether `fetch it` is a request, after a first command that the network takes for this kind."""
    words = [*first.split(), "and", "fetch", "it"]
    labels = [f"B-{kind}", *[f"I-{kind}"] * (len(words) - 4), "O", "B-do", "I-do"]
    path = np.array([[COMMAND_LABELS.index(label) for label in labels]])
    commands = SimpleNamespace(paths=path, marginals=np.eye(len(COMMAND_LABELS))[path])
    output = SimpleNamespace(commands=commands, head_logits=None)
    backend = SimpleNamespace(config=SimpleNamespace(intents=["fetch"]), kernel=None)
    scorer = SimpleNamespace(logits=lambda *_: np.zeros((2, 1)))
    text = AssistantText(Item(Sentence.joined(words)), lambda word: False, Schema(), datetime(2026, 3, 9))
    return BatchIntents(backend, scorer, None, output, [text]).is_request(1, "fetch")


@pytest.mark.parametrize("first", ["if it rains shut it", "every morning shut it", "tomorrow shut it", "at 5 shut it"])
def test_it_voids_the_later_commands_only_where_it_voids_the_first(first):
    assert not second_is_request(first, "void")
    assert second_is_request(first, "do")


@pytest.mark.parametrize("first", ["don't shut it", "shut it tomorrow", "shut it if it rains"])
def test_any_other_void_command_leaves_the_later_ones_alone(first):
    assert second_is_request(first, "void")
