"""The core's Tagger by itself, as a saved plain tagger runs it, beside the assistant's subclass."""

import pytest
import torch
from tiny import travel_corpus

import hf_slu
from hf_slu.assistant.tagging.assistant_options import OPTIONS
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.core.tagging.options import PACKAGE_OPTIONS, Options
from hf_slu.core.tagging.preprocessor import Preprocessor
from hf_slu.core.tagging.tagger import Tagger
from hf_slu.core.tagging.torch_backend import TorchBackend

TEXTS = ["Fly from Oslo, please, to Lima!", "", "?!", "is it cold 🙏 in quito today", {"text": "to lima"}]


@pytest.fixture(scope="module", params=[("lstm-crf", True), ("label-feedback-rnn", True), ("lstm-crf", False)])
def plain(request, tiny_flags, tmp_path_factory):
    """A model without intents, and its tokenizer. Its weights are random, so that it finds many slots."""
    kind, has_spans = request.param
    rows = travel_corpus()["train"].select_columns(["tokens", "tags"])
    if not has_spans:
        rows = rows.map(lambda row: {"tags": ["NIL" if tag == "O" else "GPE" for tag in row["tags"]]})
    flags = {**tiny_flags[kind], "max_steps": 1, "save_strategy": "no"}
    trainer = hf_slu.train(dataset=rows, output_dir=tmp_path_factory.mktemp("plain"), **flags)
    torch.manual_seed(0)
    for weight in trainer.model.parameters():
        torch.nn.init.normal_(weight)
    return trainer.model, trainer.processing_class


def core_tagger(model, tokenizer, task=None):
    return Tagger(TorchBackend(model), Preprocessor(tokenizer.preprocessor.words), task)


@pytest.mark.parametrize("task", [None, "slot-filling", "semantic-tagging"])
def test_the_core_alone_gives_exactly_the_assistants_results(plain, task):
    model, tokenizer = plain
    core = core_tagger(model, tokenizer, task)
    assistant = model.tagger(tokenizer, task)
    assert isinstance(assistant, AssistantTagger) and core(TEXTS[0])["slots"]
    for options in ({}, {"n_best": 3}, {"slot_labels": core.labels[:1]}, {"num_beams": 2, "batch_size": 2}):
        assert core(TEXTS, **options) == assistant(TEXTS, **options)
    assert list(core(iter(TEXTS))) == assistant(TEXTS)
    for words in (["to", "new york", "!"], [["to"], []]):
        assert core(words, is_split_into_words=True) == assistant(words, is_split_into_words=True)


def test_the_core_alone_says_what_needs_the_package_and_what_is_misspelt(plain):
    core = core_tagger(*plain)
    assert set(PACKAGE_OPTIONS) == OPTIONS.keys() - Options.declared().keys()
    for name in PACKAGE_OPTIONS:
        with pytest.raises(ImportError, match=f"{name} needs the hf-slu package"):
            core("a", **{name: 1})
    for key in ("hypotheses", "previous", "expected_slots", "now", "language"):
        with pytest.raises(ImportError, match=f"{key} needs the hf-slu package"):
            core([{key: ["a"]}])
    with pytest.raises(TypeError, match="Did you mean schema"):
        core("a", shema={})
    with pytest.raises(TypeError, match="Did you mean hypotheses"):
        core({"hypothesis": ["a"]})
