import json
import os
import re
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from tiny import ARCHITECTURES, ROOT, approximately, as_flags, python, row, travel_corpus, write_jsonl
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer, pipeline

import hf_slu

TEXTS = ["Flights from Boston to St. Louis.", "weather in Zürich tomorrow", "AB-123 fly to oslo"]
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
PLAIN_WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["hf_slu"] = sys.modules["numba"] = None
from transformers import pipeline

nlu, messages = pipeline(model=sys.argv[1], trust_remote_code=True), []
for text, options in [("oslo", {"schema": {}}), ("oslo", {"expected_slots": ["to"]}), ({"hypotheses": ["oslo"]}, {})]:
    try:
        nlu(text, **options)
    except ImportError as error:
        messages.append(str(error))
print(json.dumps([nlu(json.loads(sys.argv[2]), n_best=2, threshold=0), messages]))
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


def test_a_push_takes_the_tokenizer_and_card_of_the_revision_and_subfolder_it_was_loaded_from(trained, hub):
    def files(kind, prefix=""):
        return {prefix + path.name: path.read_bytes() for path in Path(trained(kind)).iterdir() if path.is_file()}

    hub.repos["owner/moving"] = files("lstm-crf") | files("label-feedback-rnn", "rnn/")
    first, load = hub.revision("owner/moving"), AutoModelForTokenClassification.from_pretrained
    models = [("lstm-crf", hf_slu.LstmCrfForTokenClassification.from_pretrained("owner/moving"))]
    hub.repos["owner/moving"] = files("bert")
    models += [("label-feedback-rnn", load("owner/moving", revision=first, subfolder="rnn"))]
    for kind, model in models:
        model.push_to_hub(f"owner/pinned-{kind}", token="hf_test")
        pushed = hub.repos[f"owner/pinned-{kind}"]
        assert pushed["tokenizer.json"] == files(kind)["tokenizer.json"] and kind.encode() in pushed["README.md"]


def test_a_push_takes_nothing_from_a_folder_that_was_retrained_since(trained, hub, tmp_path):
    folder = shutil.copytree(trained("lstm-crf"), tmp_path / "model")
    nlu = pipeline("slot-filling", model=str(folder))
    shutil.copytree(trained("bert"), folder, dirs_exist_ok=True)
    with pytest.raises(ValueError, match="no longer holds this model"):
        nlu.model.push_to_hub("owner/stale", token="hf_test")
    assert "owner/stale" not in hub.repos
    nlu.model.push_to_hub("owner/stale", tokenizer=nlu.tokenizer, token="hf_test")
    assert data_files(hub, "owner/stale") == NEEDED - {"README.md"}


def test_saved_code_gives_the_same_results_without_the_package(trained, tiny_flags, cli, hub, tmp_path):
    schema = {"to": {"values": {"OSL": ["oslo"]}}, "code": {"pattern": r"[A-Z]{2}-\d{3}"}, "day": {"type": "period"}}
    (tmp_path / "slots.json").write_text(json.dumps(schema))
    folders = {kind: trained(kind) for kind in ("label-feedback-rnn", "bert", "commands")}
    folders["listed"] = str(tmp_path / "listed")
    flags = {**tiny_flags["lstm-crf"], "schema": str(tmp_path / "slots.json"), "num_train_epochs": 4}
    hf_slu.train(dataset=travel_corpus(), output_dir=folders["listed"], **flags)
    for kind, folder in folders.items():
        status, _, log = cli("push", folder, f"owner/bare-{kind}", "--hub_token", "hf_test")
        assert status == 0 and ("carries its lists" in log) == (kind in ("listed", "commands"))
    assert data_files(hub, "owner/bare-listed") == {*NEEDED, "schema.json"}
    model_files = {"label_feedback_rnn.py", "bert_lstm_crf.py", "lstm_crf.py", "pretrained_vectors.py", "crf_triton.py"}
    carried = [model_files.intersection(hub.repos[f"owner/bare-{kind}"]) for kind in folders]
    assert carried == [{"label_feedback_rnn.py"}, {"bert_lstm_crf.py"}, {"lstm_crf.py"}, {"lstm_crf.py"}]
    sources = {f"owner/bare-{kind}": folder for kind, folder in folders.items()} | {
        folders["listed"]: folders["listed"]
    }
    places = [(source, str(tmp_path / f"copy-{at}")) for at, source in enumerate(sources)]
    environment = {**os.environ, "HF_HOME": str(tmp_path / "empty")}
    results = json.loads(
        python("-c", WITHOUT_THE_PACKAGE, json.dumps(TEXTS), json.dumps(places), env=environment, cwd=tmp_path)
    )
    for (source, copy), (ours, stock) in zip(places, results, strict=True):
        expected = pipeline("slot-filling", model=sources[source])(TEXTS, n_best=2)
        assert ours == approximately([expected, expected])
        tokens = pipeline("token-classification", model=sources[source])(TEXTS)
        assert stock == [[token["entity"] for token in found] for found in tokens]
        assert pipeline("slot-filling", model=copy)(TEXTS, n_best=2) == expected
    assert {("to", "OSL"), ("code", "AB-123")} <= {(slot["label"], slot["value"]) for slot in expected[-1]["slots"]}


def test_a_plain_tagger_carries_only_the_core(tiny_flags, tmp_path):
    folder = tmp_path / "plain"
    without_intents = travel_corpus().select_columns(["tokens", "tags"])
    hf_slu.train(dataset=without_intents, output_dir=folder, **{**tiny_flags["lstm-crf"], "num_train_epochs": 1})
    core_files = {path.name for path in (ROOT / "hf_slu" / "core").rglob("*.py")}
    assert {path.name for path in folder.glob("*.py")} < core_files

    environment = {**os.environ, "HF_HOME": str(tmp_path / "empty")}
    output = python("-c", PLAIN_WITHOUT_THE_PACKAGE, str(folder), json.dumps(TEXTS), env=environment, cwd=tmp_path)
    results, messages = json.loads(output)
    assert results == approximately(hf_slu.load(folder)(TEXTS, n_best=2))
    assert len(messages) == 3 and all("needs the hf-slu package" in message for message in messages)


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


@pytest.mark.parametrize(("strategy", "visibility"), [("end", ()), ("every_save", ("--hub_private_repo", "false"))])
def test_train_pushes_nothing_stray_and_in_private_unless_told(strategy, visibility, train, hub, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.txt").write_text("private")
    flags = ("--hub_model_id", f"owner/{strategy}", "--hub_token", "hf_test", "--hub_strategy", strategy)
    assert train("--push_to_hub", *flags, *visibility)[0] == 0
    assert (f"owner/{strategy}" in hub.private) == (not visibility)
    assert data_files(hub, f"owner/{strategy}") == NEEDED
    assert not any(b"hf_test" in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))


def test_trainer_push_to_hub(hub, tmp_path):
    trainer = hf_slu.train(output_dir=tmp_path / "by-trainer", max_steps=1)
    trainer.push_to_hub(token="hf_test")
    assert data_files(hub, "owner/by-trainer") == NEEDED
    assert b"synthetic" in hub.repos["owner/by-trainer"]["README.md"]
    for name, private in (("trainer-unsaid", None), ("trainer-public", False)):
        trainer.hub_model_id = None
        trainer.args.set_push_to_hub(f"owner/{name}", token="hf_test")  # which sets hub_private_repo to None
        trainer.push_to_hub(private=private)
    assert {"owner/by-trainer", "owner/trainer-unsaid"} <= hub.private
    assert "owner/trainer-public" in hub.repos.keys() - hub.private


@pytest.mark.parametrize("auto", [AutoModelForTokenClassification, AutoTokenizer, AutoConfig])
@pytest.mark.parametrize("method", ["push_to_hub", "save_pretrained"])
def test_a_new_repository_is_private_unless_told_and_an_old_one_stays(
    auto, method, trained, hub, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", "hf_test")
    part = auto.from_pretrained(trained("lstm-crf"))

    def is_private_after_push(name, **options):
        repo = f"owner/{auto.__name__}-{method}-{name}"
        if method == "push_to_hub":
            part.push_to_hub(repo, **options)
        else:
            part.save_pretrained(str(tmp_path / name), push_to_hub=True, repo_id=repo, **options)
        assert hub.repos[repo]
        return repo in hub.private

    assert is_private_after_push("unsaid")
    assert is_private_after_push("none", private=None)
    assert not is_private_after_push("public", private=False)
    assert not is_private_after_push("public")
    assert is_private_after_push("unsaid", private=False)
    if method == "save_pretrained":
        assert not is_private_after_push("by-visibility", visibility="public")


@pytest.mark.parametrize("kind", ["model", "export"])
def test_the_push_command_makes_a_private_repository_unless_told(kind, trained, exported, cli, hub):
    folder = trained("lstm-crf") if kind == "model" else exported("lstm-crf")
    cases = {"unsaid": [], "bare": ["--hub_private_repo"], "false": ["--hub_private_repo", "false"]}
    for name, flags in cases.items():
        assert cli("push", folder, f"owner/{kind}-{name}", "--hub_token", "hf_test", *flags)[0] == 0
    assert [name for name in cases if f"owner/{kind}-{name}" in hub.private] == ["unsaid", "bare"]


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
    train("--seed", 7, "--test_file", tmp_path / "secret-name.jsonl")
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
