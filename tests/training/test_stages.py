"""The stages around the network's training, as `SluTrainer` reaches them through its extension."""

import pytest
import torch
from tiny import travel_corpus

import hf_slu
from hf_slu.core.training.extension import TrainerExtension
from hf_slu.training.plan import read_plan
from hf_slu.training.settings import resolve_settings


def trainer_from_parts(folder, **options):
    corpus = travel_corpus()
    labels = sorted({tag for tags in corpus["train"]["tags"] for tag in tags})
    tokenizer = hf_slu.SluTokenizer.from_words(list(corpus["train"]["tokens"]), labels, characters=True)
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 8, "embedding_size": 8}
    torch.manual_seed(0)
    config = hf_slu.LstmCrfConfig(id2label=dict(enumerate(labels)), intents=["flight", "weather"], **sizes)
    args = hf_slu.SluTrainingArguments(folder, learning_rate=0.05, num_train_epochs=2, save_strategy="no")
    model = hf_slu.LstmCrfForTokenClassification(config)
    return hf_slu.SluTrainer(model, args, None, corpus["train"], corpus["validation"], tokenizer, **options)


def test_a_trainer_fits_intents_and_calibrates_unless_it_gets_the_cores_extension(tmp_path):
    full = trainer_from_parts(tmp_path / "full")
    plain = trainer_from_parts(tmp_path / "plain", extension=TrainerExtension())
    for trainer in (full, plain):
        trainer.train()
        trainer.save_model()
    assert torch.equal(full.model.decoder.emissions.weight, plain.model.decoder.emissions.weight)
    assert full.evaluate()["eval_slot_f1"] == plain.evaluate()["eval_slot_f1"] > 0.5

    config = full.model.config
    assert config.num_intent_centres and config.intent_threshold >= 0.5 and config.slot_temperature != 1
    assert hf_slu.load(tmp_path / "full")("qwrt zzyx")["intent"]["label"] is None
    config = plain.model.config
    assert (config.num_intent_centres, config.intent_threshold, config.slot_temperature) == (0, None, 1)
    cards = [(tmp_path / name / "README.md").read_text() for name in ("full", "plain")]
    assert all("Intents: flight, weather" in card for card in cards)
    assert ["below a score of" in card for card in cards] == [True, False]


def test_the_returned_trainer_trains_again_and_keeps_its_off_topic_texts(tiny_flags, tmp_path):
    (tmp_path / "other.txt").write_text("fly to the moon\n")
    flags = {**tiny_flags["lstm-crf"], "off_topic_file": str(tmp_path / "other.txt"), "overwrite_output_dir": True}
    trainer = hf_slu.train(dataset=travel_corpus(), output_dir=tmp_path / "out", max_steps=2, **flags)
    first_kernel = trainer.model.intent_kernel
    trainer.train()
    assert trainer.model.intent_kernel is not first_kernel
    results = trainer.model.tagger(trainer.processing_class)(["fly to the moon", "fly to oslo"])
    assert [result["intent"]["label"] for result in results] == [None, "flight"]


@pytest.mark.parametrize(
    ("recipe", "flags", "expected"),
    [
        (None, {}, ("fast", "lstm-crf")),
        (None, {"encoder": "some/encoder"}, ("accurate", "bert-lstm-crf")),
        (None, {"model_type": "label-feedback-rnn"}, ("liu-lane-2015", "label-feedback-rnn")),
        ("fast", {"encoder": "some/encoder"}, ("fast", "bert-lstm-crf")),
        ("accurate", {"model_type": "lstm-crf"}, ("accurate", "lstm-crf")),
    ],
)
def test_a_model_type_and_a_recipe_imply_each_other(recipe, flags, expected):
    settings = resolve_settings(recipe, {"output_dir": "unused", **flags})
    assert (settings.recipe, settings.model_type) == expected


def log_of(num_rows):
    return [{"text": f"ring {n}", "calls": [{"name": "ring", "arguments": {"room": n}}]} for n in range(num_rows)]


@pytest.mark.parametrize(
    ("num_rows", "flags", "expected"),
    [
        (1499, {}, (12, 200, 4)),
        (1500, {}, (4, 600, 3)),
        (1500, {"train_fraction": 0.5}, (12, 200, 4)),
        (1500, {"num_train_epochs": 9, "intent_tuning_epochs": 1}, (9, 0, 1)),
    ],
)
def test_a_large_log_gets_its_section_of_the_recipe_under_the_callers_flags(num_rows, flags, expected, tmp_path):
    args = read_plan("small", {"dataset": log_of(num_rows), "output_dir": tmp_path, **flags}).settings().training
    assert (args.num_train_epochs, args.min_steps, args.intent_tuning_epochs) == expected


@pytest.mark.parametrize(("rows_of_a_large_log_at_first", "min_steps"), [(4, 1550), (5, 3500)])
def test_a_run_keeps_the_epochs_that_it_began_with_however_often_it_is_resumed(
    rows_of_a_large_log_at_first, min_steps, tiny_flags, tmp_path, monkeypatch
):
    """An earlier release had no section for a large log."""
    monkeypatch.setattr("hf_slu.training.plan.LARGE_LOG", rows_of_a_large_log_at_first)
    flags = {"dataset": log_of(4), "output_dir": tmp_path, "resume_from_checkpoint": True}
    for max_steps in (1, 2):
        hf_slu.train(**flags, **tiny_flags["lstm-crf"], max_steps=max_steps, made_up_rows=0)
        monkeypatch.setattr("hf_slu.training.plan.LARGE_LOG", 4)
        assert read_plan(None, flags).settings().training.min_steps == min_steps
