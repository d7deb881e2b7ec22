"""Programs and files of the releases keep working. Each `release_N.json` is from its code, and must never change."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import surface
import torch
from datasets import Dataset
from tiny import (
    ARCHITECTURES,
    GUIDE,
    RELEASED,
    ROOT,
    approximately,
    python,
    released_model,
    row,
    travel_corpus,
    weights,
    write_jsonl,
)
from transformers import pipeline

import hf_slu

RECORDS = {path.stem: json.loads(path.read_bytes()) for path in sorted(Path(__file__).parent.glob("release_*.json"))}
FORMAT_2_ANSWERS = json.loads((RELEASED / "format_2" / "answers.json").read_bytes())
FORMAT_3_ANSWERS = json.loads((RELEASED / "format_3" / "answers.json").read_bytes())
COMMITS = ("acf7fe8", "57d97e2")
# Where the second release was wrong.
RETAGGED = {
    # The slots are as they were, but `twenty` was read as 20, apart from its phrase.
    ("label-feedback-rnn", None, "I'd like twenty five ferns for next monday"): [
        ("quantity", "twenty", 25),
        ("plant", "five", "five"),
        ("plant", "ferns", "fern"),
        ("date", "next monday", "2022-03-21"),
    ],
    # The network finds `swiss`, which grew to `two swiss`.
    ("bert-lstm-crf", "order", "two swiss cheese plants by friday"): [
        ("quantity", "swiss", None),
        ("plant", "cheese", "cheese"),
        ("date", "friday", "2022-03-18"),
    ],
}
pytestmark = pytest.mark.xdist_group("released")
TRAIN_AS_RELEASED = """
import json, sys, hf_slu
assert sys.argv[2] in hf_slu.__file__
for flags in json.loads(sys.argv[1]):
    hf_slu.train(**flags)
"""


def released_part(now, then):
    """`now`, less the keys that were added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: released_part(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(released_part, now, then))
    return now


@pytest.mark.parametrize("release", RECORDS)
def test_every_public_name_takes_what_it_took(release):
    current = surface.signatures()
    for name, before in RECORDS[release]["signatures"].items():
        now = current[name]
        assert [one for one in before if one not in now and one[0] != "format_version"] == [], name
        positional = [one for one in before if one[1].startswith("POSITIONAL")]
        assert now[: len(positional)] == positional, name
        assert all(one[2] != "required" or one[1].startswith("VAR") for one in now if one not in before), name


@pytest.mark.parametrize("release", RECORDS)
def test_every_flag_takes_what_it_took(release):
    current = surface.flags()
    for command, flags in RECORDS[release]["flags"].items():
        for flag, (count, choices) in flags.items():
            now, now_choices = current[command][flag]
            was_required = flag[0] != "-" and count == "None"
            was_a_bare_switch = count == "0"
            assert now == count or (now == "?" and (was_required or was_a_bare_switch)), (command, flag)
            assert not now_choices or (choices and set(choices) <= set(now_choices)), (command, flag)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_released_model_answers_as_it_did(kind, tmp_path):
    answers = surface.answers(kind, tmp_path)
    for expected in (record["answers"][kind] for record in RECORDS.values()):
        assert released_part(answers, expected) == approximately(expected, 1e-4)


@pytest.mark.parametrize("name", FORMAT_2_ANSWERS)
def test_a_model_or_export_of_the_second_release_answers_as_it_did(name, tmp_path):
    nlu = hf_slu.load(released_model(name, tmp_path), now="2022-03-15T09:00", threshold=0)
    for call, expected in FORMAT_2_ANSWERS[name]:
        results = nlu(**call)
        for now, then in zip(results, expected, strict=True) if isinstance(expected, list) else [(results, expected)]:
            held = dict(then)
            if slots := RETAGGED.get((name.removesuffix("-export"), call.get("intent"), then["text"])):
                assert [(one["label"], one["text"], one["value"]) for one in now["slots"]] == slots
                del held["slots"], held["tags"]
            assert released_part(now, held) == approximately(held, 1e-3), call


@pytest.mark.parametrize("name", FORMAT_3_ANSWERS)
def test_a_model_or_export_of_the_third_release_answers_as_it_did(name, tmp_path):
    nlu = hf_slu.load(released_model(name, tmp_path, 3), now="2022-03-15T09:00", threshold=0)
    for call, expected in FORMAT_3_ANSWERS[name]:
        assert released_part(nlu(**call), expected) == approximately(expected, 1e-3), call


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_released_model_grows(kind, tmp_path):
    surface.write_model(surface.FORMAT_1[kind], tmp_path)
    new = Dataset.from_list([row("order a pizza:dish", "buy"), row("fly to quito:to", "flight")] * 8)
    flags = {"num_train_epochs": 40, "learning_rate": 0.03, "per_device_train_batch_size": 8, "save_strategy": "no"}
    hf_slu.train(model_name_or_path=str(tmp_path), dataset=new, output_dir=tmp_path / "grown", **flags)
    nlu = pipeline("slot-filling", model=str(tmp_path / "grown"))
    assert nlu.model.config.intents == ["flight", "weather", "buy"]
    result = nlu("order a pizza")
    assert (result["intent"]["label"], result["tags"]) == ("buy", ["O", "O", "B-dish"])


def test_a_short_run_grows_a_model_under_only_its_share_of_the_recipes_margin(tmp_path):
    surface.write_model(surface.FORMAT_1["lstm-crf"], tmp_path)
    new = Dataset.from_list([row("order a pizza:dish", "buy")])
    flags = {"model_name_or_path": str(tmp_path), "dataset": new, "num_train_epochs": 2, "save_strategy": "no"}
    for name, given, margin in (("recipe", {}, 0.3), ("own", {"miss_margin": 2}, 2)):
        trainer = hf_slu.train("fast", output_dir=tmp_path / name, **flags, **given)
        assert trainer.args.miss_margin == pytest.approx(margin)


@pytest.fixture(scope="module", params=COMMITS)
def released_runs(request, tiny_flags, encoders, tmp_path_factory):
    """The flags of whole runs by the released code, which is taken from the history."""
    folder, commit = tmp_path_factory.mktemp("released"), request.param
    archive = subprocess.run(["git", "-C", ROOT, "archive", "--format=zip", commit, "hf_slu"], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {commit}")
    (folder / "code.zip").write_bytes(archive.stdout)
    shutil.unpack_archive(folder / "code.zip", folder / "code")
    examples = [f"    - add [{size}](qty)[kg](unit) of [rice](food) at -{size} 🙏\n" for size in range(120)]
    bot = "nlu:\n- lookup: food\n  examples: |\n    - oats\n- intent: add\n  examples: |\n" + "".join(examples)
    (folder / "bot.yml").write_text(bot + "- intent: greet\n  examples: |\n    - hello\n", encoding="utf-8")
    words = write_jsonl(folder / "words.jsonl", [*travel_corpus()["train"]] * 2)
    common = {"max_steps": 8, "save_steps": 4, "save_total_limit": 9}
    runs = {kind: {**tiny_flags[kind], **common, "train_file": words} for kind in ARCHITECTURES}
    runs["defaults"] = {**common, "train_file": str(folder / "bot.yml")}
    if commit != COMMITS[0]:  # which had no schema, and no recipe for few examples
        runs.update(
            defaults={**common, **GUIDE}, bert={**common, **GUIDE, "recipe": "few-shot", "encoder": encoders["bert"]}
        )
    jobs = [{**flags, "output_dir": str(folder / name)} for name, flags in runs.items()]
    environment = {**os.environ, "PYTHONPATH": str(folder / "code"), "HF_SLU_CRF_BACKEND": "torch"}
    python("-c", TRAIN_AS_RELEASED, json.dumps(jobs), folder / "code", cwd=folder, env=environment)
    return folder, runs


@pytest.mark.parametrize("name", [*ARCHITECTURES, "defaults"])
def test_a_released_checkpoint_resumes_to_the_released_weights(name, released_runs, tmp_path, monkeypatch):
    folder, runs = released_runs
    monkeypatch.setenv("HF_SLU_CRF_BACKEND", "torch")
    shutil.copytree(folder / name / "checkpoint-4", tmp_path / "checkpoint-4")
    for _ in range(2):  # the second time, from a checkpoint that today's code wrote for that run
        hf_slu.train(**runs[name], output_dir=tmp_path, resume_from_checkpoint=True)
        torch.testing.assert_close(weights(tmp_path / "checkpoint-8"), weights(folder / name / "checkpoint-8"))
