import itertools
import struct

import pytest
import torch
from datasets import Dataset, DatasetDict
from tiny import ARCHITECTURES, CITIES, row, travel_corpus, weights
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    pipeline,
)

import hf_slu
from hf_slu.assistant.training.augmented_examples import AugmentedExamples
from hf_slu.core.data.dataset_rows import to_utterances


@pytest.fixture
def fit(tiny_flags, tmp_path):
    def run(kind="lstm-crf", name="out", **flags):
        return hf_slu.train(**{"dataset": travel_corpus(), "output_dir": tmp_path / name, **tiny_flags[kind], **flags})

    return run


def logged(trainer, name):
    return [log[name] for log in trainer.state.log_history if name in log]


def test_p_falls_linearly_and_is_logged(fit):
    trainer = fit(
        "label-feedback-rnn", max_steps=5, logging_steps=1, sampling_schedule="linear", true_label_probability=0.2
    )
    assert logged(trainer, "true_label_probability") == pytest.approx([1, 0.8, 0.6, 0.4, 0.2])


def test_sampling_changes_what_is_learned(fit, tmp_path):
    for name, flags in {"true": {"true_label_probability": 1}, "own": {}, "drawn": {"own_label": "sample"}}.items():
        fit("label-feedback-rnn", name, max_steps=3, **flags)
    assert (
        len(
            {
                weights(tmp_path / name)["decoder.recurrence.output.weight"].sum().item()
                for name in ("true", "own", "drawn")
            }
        )
        == 3
    )


def test_the_learning_rate_decays_in_steps_and_the_encoder_has_its_own(fit):
    trainer = fit(
        "bert",
        num_train_epochs=3,
        lr_scheduler_type="constant",
        lr_decay_epochs=2,
        learning_rate=0.01,
        encoder_learning_rate=0.0005,
    )
    assert logged(trainer, "learning_rate") == pytest.approx([0.01, 0.01, 0.001])
    rates = {weight: group["lr"] for group in trainer.optimizer.param_groups for weight in group["params"]}
    for name, weight in trainer.model.named_parameters():
        assert not weight.requires_grad or rates[weight] == pytest.approx(
            0.00005 if name.startswith("encoder.") else 0.001
        )


def test_sgd_applies_l2_and_then_clips_by_value(fit, tmp_path):
    step = {
        "max_steps": 1,
        "optim": "sgd",
        "warmup_steps": 0,
        "max_grad_norm": 0,
        "weight_decay": 0,
        "learning_rate": 1.0,
    }
    for name, flags in {
        "start": {"learning_rate": 0},
        "plain": {},
        "shaped": {"l2_penalty": 0.01, "max_grad_value": 0.005},
    }.items():
        fit(name=name, **{**step, **flags})
    start, plain, shaped = (
        weights(tmp_path / name)["decoder.emissions.weight"] for name in ("start", "plain", "shaped")
    )
    assert (start - plain).abs().max() > 0.005
    torch.testing.assert_close(start - shaped, (start - plain + 0.02 * start).clamp(-0.005, 0.005))


def test_the_best_checkpoint_is_kept(fit):
    class Spoil(TrainerCallback):
        def on_epoch_end(self, args, state, control, model, **kwargs):
            if state.epoch == 3:
                model.decoder.emissions.weight.data.neg_()

    trainer = fit(num_train_epochs=3, callbacks=[Spoil()])
    scores = logged(trainer, "eval_slot_f1")
    assert trainer.record.scores["validation"]["slot_f1"] == pytest.approx(scores[1]) and scores[1] > scores[2]


def test_a_held_out_part_is_seeded_and_spares_rare_labels(fit):
    rows = Dataset.from_list([*travel_corpus()["train"], row("a rare:thing", "odd")])
    first, again, other = (
        fit(name=str(n), dataset=rows, max_steps=1, validation_fraction=0.9, seed=seed)
        for n, seed in enumerate((1, 1, 2))
    )
    assert first.eval_dataset.utterances == again.eval_dataset.utterances != other.eval_dataset.utterances
    assert len(first.train_dataset) + len(first.eval_dataset) == len(rows)
    assert "B-thing" in first.model.config.labels and "odd" in first.model.config.intents


def test_labels_seen_only_in_evaluation_are_errors_and_stay_out_of_the_model(trained, fit):
    unseen = Dataset.from_list([row("fly to oslo:to", "flight"), row("fly to new_york:planet", "launch")])
    with pytest.raises(TypeError, match="Expected one split"):
        hf_slu.evaluate_model(trained("lstm-crf"), "test")
    scores = hf_slu.evaluate_model(trained("lstm-crf"), unseen)
    assert (scores["slot_recall"], scores["intent_accuracy"], scores["labels"]["planet"]["support"]) == (0.5, 0.5, 1)
    assert (scores["values"]["seen"]["support"], scores["values"]["unseen"]["support"]) == (1, 1)
    trainer = fit(dataset=DatasetDict(train=travel_corpus()["train"], validation=unseen), max_steps=2)
    assert "B-planet" not in trainer.model.config.labels and logged(trainer, "eval_loss")[0] < 10


def test_a_model_that_finds_no_slots_has_no_slot_calibration_error(trained):
    rows = travel_corpus()["train"]
    assert "slot_calibration_error" in hf_slu.evaluate_model(trained("lstm-crf"), rows)
    blind = pipeline("slot-filling", model=trained("lstm-crf"), slot_labels=[])
    assert "slot_calibration_error" not in hf_slu.evaluate_model(blind, rows)


@pytest.mark.parametrize("kind", ["lstm-crf", "bert"])
@pytest.mark.parametrize("stock_collator", [False, True])
def test_crf_models_train_under_the_stock_trainer(kind, stock_collator, fit, tmp_path):
    fit(kind, max_steps=1, learning_rate=0)
    model, tokenizer = (
        auto.from_pretrained(tmp_path / "out") for auto in (AutoModelForTokenClassification, AutoTokenizer)
    )
    rows, collator = travel_corpus()["train"], hf_slu.SluCollator(tokenizer, model.config)
    if stock_collator:

        def encode(example):
            inputs = tokenizer(example["tokens"], is_split_into_words=True)
            return {
                **inputs,
                "labels": [
                    -100 if at is None else model.config.label2id[example["tags"][at]] for at in inputs.word_ids()
                ],
            }

        rows, collator = rows.map(encode), DataCollatorForTokenClassification(tokenizer)
    args = TrainingArguments(
        tmp_path / "stock", learning_rate=0.02, use_cpu=True, remove_unused_columns=stock_collator, save_strategy="no"
    )
    trainer = Trainer(model, args, collator, rows, rows)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before / 2


@pytest.mark.parametrize(
    "flags",
    [
        {"feedback": "none"},
        {"feedback": "jordan"},
        {"feedback": "hybrid"},
        {"feedback": "none", "use_crf": True},
        {"label_lm_weight": 1.0},
        {"bf16": True, "label_smoothing_factor": 0.1},
    ],
    ids=str,
)
def test_each_kind_of_recurrence_learns(fit, flags):
    assert fit("label-feedback-rnn", num_train_epochs=6, **flags).record.scores["validation"]["slot_f1"] > 0.8


def test_a_frozen_encoder_reads_each_sentence_once(fit):
    calls = []

    class Count(TrainerCallback):
        def on_train_begin(self, args, state, control, model, **kwargs):
            self.hook = model.encoder.register_forward_hook(lambda *_: calls.append(1))

        def on_train_end(self, *args, **kwargs):
            self.hook.remove()

    trainer = fit("bert", num_train_epochs=5, freeze_encoder=True, slot_swap_probability=0, callbacks=[Count()])
    assert not calls
    assert trainer.record.scores["validation"]["tag_accuracy"] == pytest.approx(
        max(logged(trainer, "eval_tag_accuracy")), abs=0.05
    )


def substituting(utterances):
    return AugmentedExamples(
        utterances, hf_slu.SluTokenizer.from_words([], []).preprocessor, substitution_probability=1
    )


def test_substituted_values_keep_their_labels_and_follow_the_epoch():
    utterances = to_utterances(travel_corpus()["train"])
    examples = substituting(utterances)
    known = set(itertools.product(["from", "to"], CITIES))
    substituted = [examples[epoch, 0] for epoch in range(10)]
    assert substituted == [examples[epoch, 0] for epoch in range(10)]
    assert len({tuple(example.tokens) for example in substituted}) > 3
    for example in substituted:
        assert [span.label for span in example.spans()] == ["from", "to"] and {
            (span.label, example.words_of(span)) for span in example.spans()
        } <= known


def test_a_label_borrows_values_from_a_like_label_and_not_from_a_far_larger_one():
    rows = [row(f"rate it {number}:stars") for number in (1, 2)] + [row(f"at {hour}:time") for hour in range(24)]
    rows += [row(f"from {city}:from") for city in ("oslo", "lima")]
    rows += [row(f"to {city}:to") for city in ("oslo", "lima", "rome")]
    examples = substituting(to_utterances(Dataset.from_list(rows)))
    stars, origins = ({examples[epoch, index].tokens[-1] for epoch in range(50)} for index in (0, 26))
    assert stars == {"1", "2"} and origins == {"oslo", "lima", "rome"}


def test_calibration_softens_a_model_that_is_sure_and_often_wrong(fit):
    corpus = travel_corpus()
    corpus["validation"] = Dataset.from_list([row("fly to oslo:to", "flight"), row("fly to oslo:from", "weather")] * 6)
    plain, calibrated = (
        fit(name=str(on), dataset=corpus, num_train_epochs=5, load_best_model_at_end=False, calibrate=on).record.scores[
            "validation"
        ]
        for on in (False, True)
    )
    assert calibrated["slot_f1"] == plain["slot_f1"] == 0.5
    assert all(
        calibrated[f"{name}_calibration_error"] < plain[f"{name}_calibration_error"] - 0.03
        for name in ("slot", "intent")
    )


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_continued_training_keeps_a_models_rows_by_name(kind, trained, tmp_path):
    new = Dataset.from_list([row("order a pizza:dish", "buy"), row("fly to quito:to", "flight")] * 8)
    common = {"model_name_or_path": trained(kind), "dataset": new, "validation_fraction": 0}
    continued = hf_slu.train(
        **common, output_dir=tmp_path / "kept", max_steps=1, learning_rate=0, encoder_learning_rate=0
    )
    old = pipeline("slot-filling", model=trained(kind))
    assert continued.model.config.labels == [*old.model.config.labels, "B-dish"] and continued.model.config.intents == [
        "flight",
        "weather",
        "buy",
    ]
    assert old.tokenizer.get_vocab().items() <= continued.processing_class.get_vocab().items()
    after = weights(tmp_path / "kept")
    for name, tensor in weights(trained(kind)).items():
        if tensor.is_floating_point() and not name.startswith(("intent_kernel.", "word_prior.")):  # not learned
            assert torch.equal(after[name][tuple(map(slice, tensor.shape))], tensor), name
    hf_slu.train(**common, output_dir=tmp_path / "taught", num_train_epochs=40, learning_rate=0.02, save_strategy="no")
    result = pipeline("slot-filling", model=str(tmp_path / "taught"))("order a pizza")
    assert (result["intent"]["label"], result["tags"]) == ("buy", ["O", "O", "B-dish"])
    with pytest.raises(ValueError, match="--hidden_size cannot change"):
        hf_slu.train(**common, output_dir=tmp_path / "wider", hidden_size=99)


VECTORS = {
    "glove.txt": b"Oslo 9 9\n. . . 7 7\noslo 0.5 -1\n",
    "word2vec.txt": b"2 2\noslo 0.5 -1\nOslo 9 9\n",
    "word2vec.bin": b"2 2\nzzz " + struct.pack("<2f", 9, 9) + b"\nOslo " + struct.pack("<2f", 0.5, -1) + b"\n",
}


@pytest.mark.parametrize("name", VECTORS)
@pytest.mark.parametrize("frozen", [False, True])
def test_word_vectors_are_read_and_frozen_on_request(name, frozen, fit, tmp_path):
    (tmp_path / name).write_bytes(VECTORS[name])
    trainer = fit(max_steps=8, word_vectors=str(tmp_path / name), freeze_embeddings=frozen)
    vector = trainer.model.get_input_embeddings().weight[trainer.processing_class.get_vocab()["oslo"]].tolist()
    assert vector == pytest.approx([0.5, -1], abs=0.3) and (vector == [0.5, -1]) == frozen


def test_word_vectors_come_from_an_encoder_and_a_torn_file_is_refused(fit, encoders, tmp_path):
    trainer = fit(max_steps=1, word_vectors=encoders["bert"], freeze_embeddings=True)
    source = weights(encoders["bert"])["bert.embeddings.word_embeddings.weight"]
    pieces = AutoTokenizer.from_pretrained(encoders["bert"]).convert_tokens_to_ids(["bos", "##ton"])
    torch.testing.assert_close(
        trainer.model.get_input_embeddings().weight[trainer.processing_class.get_vocab()["boston"]],
        source[pieces].mean(0),
    )
    (tmp_path / "torn.bin").write_bytes(VECTORS["word2vec.bin"][:-5])
    with pytest.raises(ValueError, match="truncated"):
        fit(name="torn", word_vectors=str(tmp_path / "torn.bin"))


def test_a_flag_overrides_its_recipe_which_overrides_its_base(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "recipe: noravesh-2023\nlearning_rate: 1e-3\nhidden_size: 7\nmax_steps: 1\nsave_strategy: no\n"
    )
    trainer = hf_slu.train(str(tmp_path / "mine.yaml"), output_dir=tmp_path / "out", hidden_size=9)
    assert [trainer.settings[name] for name in ("hidden_size", "learning_rate", "lr_decay_epochs")] == [9, 0.001, 10]
