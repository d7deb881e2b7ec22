import json
import os
import re
import shutil

import pytest
from huggingface_hub import ModelCard
from tiny import ARCHITECTURES, approximately, as_flags, python, row, travel_corpus, write_jsonl
from transformers import AutoModelForTokenClassification, pipeline

import hf_slu

TEXTS = ["Flights from Boston to St. Louis.", "weather in Zürich tomorrow"]
NEEDED = {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
WITHOUT_THE_PACKAGE = """
import json, sys
for name in "hf_slu numba llvmlite triton datasets accelerate evaluate seqeval scipy sklearn pandas".split():
    sys.modules[name] = None
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

texts, results = json.loads(sys.argv[1]), []
for source, copy in json.loads(sys.argv[2]):
    for auto in (AutoModelForTokenClassification, AutoTokenizer):
        auto.from_pretrained(source, trust_remote_code=True).save_pretrained(copy)
    stock = pipeline("token-classification", model=source, trust_remote_code=True)
    ours = [pipeline(model=place, trust_remote_code=True)(texts, n_best=2) for place in (source, copy)]
    results.append([ours, [[one["entity"] for one in found] for found in stock(texts)]])
print(json.dumps(results))
"""


def data_files(hub, repo):
    return {name for name in hub.repos[repo] if not name.endswith(".py")}


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_pushed_model_loads_by_its_id_and_its_cards_example_runs(kind, trained, hub, tmp_path, capsys):
    folder = shutil.copytree(trained(kind), tmp_path / "model")
    (folder / "notes.txt").write_text("private")
    AutoModelForTokenClassification.from_pretrained(folder).push_to_hub(f"owner/{kind}", token="hf_test")
    assert data_files(hub, f"owner/{kind}") == NEEDED
    assert pipeline("slot-filling", model=f"owner/{kind}")(TEXTS) == pipeline("slot-filling", model=str(folder))(TEXTS)
    exec(re.search(r"```python\n(.*?)```", hub.repos[f"owner/{kind}"]["README.md"].decode(), re.DOTALL)[1], {})
    assert "'slots'" in capsys.readouterr().out


def test_saved_code_gives_the_same_results_without_the_package(trained, hub, tmp_path):
    for kind in ARCHITECTURES:
        AutoModelForTokenClassification.from_pretrained(trained(kind)).push_to_hub(
            f"owner/bare-{kind}", token="hf_test"
        )
    places = [(f"owner/bare-{kind}", str(tmp_path / kind)) for kind in ARCHITECTURES]
    environment = {**os.environ, "HF_HOME": str(tmp_path / "empty")}
    results = json.loads(
        python("-c", WITHOUT_THE_PACKAGE, json.dumps(TEXTS), json.dumps(places), env=environment, cwd=tmp_path)
    )
    for kind, (ours, stock) in zip(ARCHITECTURES, results, strict=True):
        expected = pipeline("slot-filling", model=trained(kind))(TEXTS, n_best=2)
        assert ours == approximately([expected, expected])
        assert stock == [
            [one["entity"] for one in found] for found in pipeline("token-classification", model=trained(kind))(TEXTS)
        ]
        assert pipeline("slot-filling", model=str(tmp_path / kind))(TEXTS, n_best=2) == expected


@pytest.fixture
def train(cli, tiny_flags, tmp_path):
    data = write_jsonl(
        tmp_path / "secret-name.jsonl", [*travel_corpus()["train"], row("my password:<img/src=x>|{{7*7}}", "[a](b)")]
    )
    return lambda *flags: cli(
        "train",
        "--train_file",
        data,
        "--output_dir",
        tmp_path / "out",
        "--max_steps",
        2,
        *as_flags(tiny_flags["bert"]),
        *flags,
    )


@pytest.mark.parametrize("strategy", ["end", "every_save"])
def test_train_pushes_nothing_stray(strategy, train, hub, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.txt").write_text("private")
    assert (
        train(
            "--push_to_hub", "--hub_model_id", f"owner/{strategy}", "--hub_token", "hf_test", "--hub_strategy", strategy
        )[0]
        == 0
    )
    assert data_files(hub, f"owner/{strategy}") == NEEDED
    assert not any(b"hf_test" in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))


def test_trainer_push_to_hub(hub, tmp_path):
    hf_slu.train(output_dir=tmp_path / "by-trainer", max_steps=1).push_to_hub(token="hf_test")
    assert data_files(hub, "owner/by-trainer") == NEEDED
    assert b"synthetic" in hub.repos["owner/by-trainer"]["README.md"]


@pytest.mark.parametrize(
    ("flags", "message"), [((), "needs a token"), (("--hub_token", "hf_wrong"), "Cannot create out")]
)
def test_a_missing_or_wrong_token_fails_before_training(flags, message, train, tmp_path):
    status, _, error = train("--push_to_hub", *flags)
    assert status == 2 and message in error and not list(tmp_path.glob("out/*"))


def test_a_failed_upload_leaves_the_model_whole_and_its_advice_works(train, cli, hub):
    hub.refused.add("owner/full")
    status, _, error = train("--push_to_hub", "--hub_model_id", "owner/full", "--hub_token", "hf_test")
    assert status == 2 and not hub.repos["owner/full"]
    hub.refused.clear()
    assert cli(*error.rpartition("To retry: hf-slu ")[2].split(), "--hub_token", "hf_test")[0] == 0
    assert data_files(hub, "owner/full") == NEEDED


def test_the_card_has_results_and_settings_and_no_paths_sentences_or_markup(train, tmp_path):
    train("--seed", 7, "--validation_fraction", 0.2)
    card = ModelCard.load(tmp_path / "out" / "README.md")
    assert card.data.pipeline_tag == "token-classification"
    assert {"slot_f1", "intent_accuracy"} <= {result.metric_type for result in card.data.eval_results}
    assert all(part in card.text for part in ("| seed | 7 |", "fingerprint", "conlleval", "## Limits", "&lt;img"))
    assert not any(
        part in str(card) for part in (str(tmp_path.parent), "secret-name", "flights from", "<img", "[a](b)")
    )
    assert str(tmp_path.parent) not in (tmp_path / "out" / "config.json").read_text()
    train("--card_examples", 9, "--overwrite_output_dir")
    assert "flights from" in (tmp_path / "out" / "README.md").read_text()
