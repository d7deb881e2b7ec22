import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from tiny import ARCHITECTURES, GUIDE, as_flags, travel_corpus, weights, write_jsonl
from transformers import TrainerCallback

import hf_slu

SCHEDULE = {"sampling_schedule": "linear", "true_label_probability": 0.2, "own_label": "sample", "lr_decay_epochs": 1}


class PressControlC(TrainerCallback):
    def __init__(self, step):
        self.step = step

    def on_step_begin(self, args, state, control, **kwargs):
        if state.global_step + 1 == self.step:
            os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def fit(tiny_flags, tmp_path):
    def run(name, kind="lstm-crf", **flags):
        hf_slu.train(
            **{
                "dataset": travel_corpus(),
                "output_dir": tmp_path / name,
                "num_train_epochs": 3,
                **tiny_flags[kind],
                **SCHEDULE,
                **flags,
            }
        )
        return weights(tmp_path / name)

    return run


def assert_same(first, second):
    torch.testing.assert_close(first, second, atol=0, rtol=0)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_control_c_leaves_a_run_that_ends_as_an_unbroken_one(kind, fit):
    options = {"kind": kind, "gradient_accumulation_steps": 2}
    for step in (4, 6, 15):  # an epoch has 6 steps
        with pytest.raises(KeyboardInterrupt, match=f"step {step} of 18.*--resume_from_checkpoint"):
            fit("broken", callbacks=[PressControlC(step)], resume_from_checkpoint=True, **options)
    with pytest.raises(ValueError, match="unfinished run"):
        fit("broken", **options)
    assert_same(fit("broken", resume_from_checkpoint=True, **options), fit("whole", **options))


@pytest.mark.parametrize("torn", ["trainer_state.json", "optimizer.pt", None])
def test_a_torn_checkpoint_is_passed_over(torn, fit, tmp_path):
    options = {"max_steps": 17, "save_steps": 5, "save_total_limit": 9}
    whole = fit("whole", **options)
    for checkpoint in (tmp_path / "whole").glob("checkpoint-*"):
        shutil.copytree(checkpoint, tmp_path / "broken" / checkpoint.name)
    last = tmp_path / "broken" / "checkpoint-17"
    if torn:
        (last / torn).write_bytes((last / torn).read_bytes()[:50])
    if torn == "optimizer.pt":
        (last / "trainer_state.json").unlink()  # which is written later
    assert_same(fit("broken", resume_from_checkpoint=True, **options), whole)


@pytest.mark.parametrize("flags", [{"resume_from_checkpoint": True}, {"overwrite_output_dir": True}], ids=str)
def test_no_checkpoint_of_another_is_removed(flags, fit, trained, tmp_path):
    theirs = ["checkpoint-500", "checkpoint-best", "checkpoint-2"]
    for name in theirs:
        shutil.copytree(trained("lstm-crf"), tmp_path / "out" / name, ignore=shutil.ignore_patterns("checkpoint-*"))
    (tmp_path / "out" / "checkpoint-0").write_text("mine")
    fit("out", max_steps=3, save_steps=1, save_total_limit=1, **flags)
    for name in (*theirs[:2], "kept-1-checkpoint-2"):
        assert_same(weights(tmp_path / "out" / name), weights(trained("lstm-crf")))
    assert (tmp_path / "out" / "checkpoint-0").read_text() == "mine"
    assert len(list(tmp_path.glob("out/*/trainer_state.json"))) == 1


def test_our_own_torn_and_outdated_checkpoints_are_removed(fit, tmp_path, monkeypatch):
    def names():
        return sorted(path.name for path in tmp_path.glob("out/*checkpoint-*"))

    options = {"save_steps": 1, "load_best_model_at_end": False, "metric_for_best_model": "loss"}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(torch, "save", lambda *_: 1 / 0)
        fit("out", max_steps=7, save_steps=7)
    assert names() == ["checkpoint-7"]
    fit("out", max_steps=4, resume_from_checkpoint=True, **options)
    assert names() == ["checkpoint-3", "checkpoint-4"]
    fit("out", max_steps=1, overwrite_output_dir=True, **options)
    assert names() == ["checkpoint-1"]


def test_a_killed_process_resumes_to_the_same_weights(cli, tiny_flags, tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", travel_corpus()["train"])
    flags = [
        "train",
        "--train_file",
        data,
        *as_flags({**tiny_flags["label-feedback-rnn"], **SCHEDULE, "max_steps": 60, "save_steps": 4}),
    ]
    process = subprocess.Popen([sys.executable, "-m", "hf_slu", *flags, "--output_dir", tmp_path / "killed"])
    while process.poll() is None and not (tmp_path / "killed" / "checkpoint-16").exists():
        time.sleep(0.001)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    status, _, log = cli(*flags, "--output_dir", tmp_path / "killed", "--resume_from_checkpoint")
    assert status == 0 and "Resuming from" in log
    assert cli(*flags, "--output_dir", tmp_path / "whole")[0] == 0
    assert_same(weights(tmp_path / "killed"), weights(tmp_path / "whole"))


def test_a_finished_model_is_replaced_only_on_request(fit, tmp_path):
    first = fit("out", max_steps=2)
    with pytest.raises(ValueError, match="--overwrite_output_dir"):
        fit("out", max_steps=1)
    with pytest.raises(ValueError, match="other data"):
        fit("out", dataset=travel_corpus()["validation"], resume_from_checkpoint=True)
    with pytest.raises(ValueError, match="hidden_size 24, not 9"):
        fit("out", hidden_size=9, resume_from_checkpoint=True)
    assert_same(weights(tmp_path / "out"), first)
    assert not torch.equal(
        fit("out", max_steps=2, seed=1, overwrite_output_dir=True)["words.embeddings.weight"],
        first["words.embeddings.weight"],
    )


def test_no_file_of_the_users_is_replaced_unasked(fit, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    fit("out", max_steps=1)
    for name in {path.name for path in (tmp_path / "out").iterdir()} - {"notes.txt"}:
        mine = tmp_path / f"with-{name}" / name
        mine = mine / "adapter.safetensors" if name.startswith("checkpoint") else mine
        mine.parent.mkdir(parents=True)
        mine.write_text("mine")
        with pytest.raises(ValueError, match="--overwrite_output_dir"):
            fit(f"with-{name}", max_steps=1)
        assert mine.read_text() == "mine"


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_nan_loss_stops_the_run(kind, fit, tmp_path):
    with pytest.raises(FloatingPointError, match="NaN"):
        fit("out", kind, learning_rate=1e38, optim="sgd", max_grad_norm=0, max_grad_value=0, l2_penalty=1e30)
    assert not (tmp_path / "out" / "model.safetensors").exists()


@pytest.mark.parametrize("kind", ["tuned encoder", "commands", "continued"])
def test_a_resumed_run_saves_the_files_of_an_unbroken_one(kind, tiny_flags, encoders, trained, tmp_path):
    flags = {
        "tuned encoder": lambda: {"recipe": "few-shot", "encoder": encoders["bert"], "swapped_words": 300, **GUIDE},
        "commands": lambda: {**tiny_flags["lstm-crf"], **GUIDE, "commands": True, "made_up_rows": 20},
        "continued": lambda: {"model_name_or_path": trained("lstm-crf"), **GUIDE},
    }[kind]() | {"max_steps": 4}
    with pytest.raises(KeyboardInterrupt):
        hf_slu.train(output_dir=tmp_path / "broken", callbacks=[PressControlC(2)], **flags)
    hf_slu.train(output_dir=tmp_path / "broken", resume_from_checkpoint=True, **flags)
    hf_slu.train(output_dir=tmp_path / "whole", **flags)
    assert_same(weights(tmp_path / "broken"), weights(tmp_path / "whole"))
    for name in ("config.json", "tokenizer.json", "schema.json", "README.md"):
        assert (tmp_path / "broken" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_what_contradicts_the_checkpoint_is_refused(tiny_flags, tmp_path):
    (tmp_path / "wide.yaml").write_text("recipe: fast\nhidden_size: 9\n")
    (tmp_path / "narrow.yaml").write_text("recipe: fast\nhidden_size: 8\n")
    flags = {"recipe": str(tmp_path / "narrow.yaml"), "dataset": travel_corpus(), "output_dir": tmp_path / "out"}
    flags |= {"schema": {"to": {"values": ["oslo"]}}, "max_steps": 1, "resume_from_checkpoint": True}
    hf_slu.train(**flags)
    changes = {
        "hidden_size 8, not 9": {"recipe": str(tmp_path / "wide.yaml")},
        "model_type lstm-crf, not label-feedback-rnn": {"model_type": "label-feedback-rnn"},
        "commands False, not True": {"commands": True},
        "language en, not de": {"language": "de"},
        "another schema for 'to'": {"schema": {"to": {"values": ["lima"]}}},
    }
    for message, change in changes.items():
        with pytest.raises(ValueError, match=message):
            hf_slu.train(**flags | change)
