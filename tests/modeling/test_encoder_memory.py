from copy import deepcopy
from types import SimpleNamespace

import pytest
import torch

import hf_slu
from hf_slu.core.models.layers.encoder_memory import Memory
from hf_slu.core.models.layers.layout import Layout

LENGTHS = torch.tensor([7, 4, 2, 7])
MASK = (torch.arange(7) < LENGTHS[:, None]).long()
BATCH = {
    "input_ids": torch.arange(2, 30).view(4, 7),
    "attention_mask": MASK,
    "word_starts": torch.tensor([0, 1, 0, 1, 1, 1, 0]) * (torch.arange(7) < LENGTHS[:, None] - 1),
    "skip_mask": torch.zeros_like(MASK),
}
LAYOUT = Layout(MASK, BATCH["word_starts"], None)


def frozen_model(model_type="bert", projection_size=4):
    torch.manual_seed(0)
    sizes = {"vocab_size": 30, "hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8}
    config = hf_slu.BertLstmCrfConfig(
        encoder_config={"model_type": model_type, "num_hidden_layers": 6, "initializer_range": 0.5, **sizes},
        id2label={0: "O", 1: "B-city"},
        freeze_encoder=True,
        projection_size=projection_size,
    )
    return hf_slu.BertLstmCrfForTokenClassification(config)


def encoded(model, with_sums=True):
    states, sums = model.encoder_words(
        model.encoder, BATCH["input_ids"], LAYOUT, keep=True, with_sums=with_sums, sum_each_word=False
    )
    return states[LAYOUT.words.mask], sums


@pytest.mark.parametrize("model_type", ["bert", "mpnet", "roberta", "xlm-roberta"])
def test_training_gets_the_same_states_without_the_top_layers(model_type):
    model = frozen_model(model_type)
    states, sums = encoded(model)
    top_calls = []
    model.encoder.encoder.layer[4].register_forward_hook(lambda *_: top_calls.append(1))

    model.cache_encoder([BATCH], Memory())
    torch.testing.assert_close(encoded(model, with_sums=False), (states, None), atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(model.projection.mean, states.mean(0), atol=1e-3, rtol=0)
    torch.testing.assert_close(model.projection.scale, 1 / states.std(0).clamp(min=0.05), atol=0, rtol=1e-2)
    assert not top_calls

    for _ in range(2):
        torch.testing.assert_close(encoded(model), (states, sums), atol=1e-4, rtol=1e-3)
    assert len(top_calls) == 1


def test_states_past_the_range_of_half_precision_are_kept_whole():
    model = frozen_model(projection_size=0)
    model.encoder.encoder.layer[-1].output.LayerNorm.weight.fill_(1e6)
    expected = encoded(model)
    model.cache_encoder([BATCH], Memory())
    torch.testing.assert_close(encoded(model), expected)


def test_with_no_room_on_the_disk_the_encoder_reads_again(monkeypatch):
    model = frozen_model()
    expected = encoded(model)
    calls = []
    model.encoder.embeddings.register_forward_hook(lambda *_: calls.append(1))
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1))
    model.cache_encoder([], Memory())
    for _ in range(2):
        torch.testing.assert_close(encoded(model), expected, atol=1e-4, rtol=1e-3)
    assert len(calls) == 2


def test_a_model_can_be_copied_while_it_has_a_memory():
    model = frozen_model()
    model.cache_encoder([BATCH], Memory())
    torch.testing.assert_close(encoded(deepcopy(model)), encoded(model), atol=0, rtol=0)
