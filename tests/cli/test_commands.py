import io
import json

import pytest
import seqeval.metrics
from tiny import row, travel_corpus, write_jsonl
from transformers import pipeline

TEST = [
    row("fly to oslo:to", "flight"),
    row("fly to lima:from", "flight"),
    row("<script>alert(1)</script> cold:<b>", "'\"><i>"),
]


@pytest.fixture
def model(trained):
    return trained("lstm-crf")


@pytest.fixture
def test_file(tmp_path):
    return write_jsonl(tmp_path / "test.jsonl", TEST)


def test_train_needs_no_data_flag_and_keeps_logs_off_standard_output(cli, tmp_path):
    status, output, log = cli("train", "--output_dir", tmp_path, "--max_steps", 3, "--logging_steps", 1)
    assert status == 0 and "synthetic" in output and f"hf-slu tag {tmp_path}" in output
    assert "loss" in log and "loss" not in output


def test_train_says_when_the_model_cannot_find_slots(cli, tmp_path):
    data = write_jsonl(tmp_path / "intents.jsonl", [row("hello there", "greet"), row("bye now", "leave")])
    status, _, log = cli("train", "--train_file", data, "--output_dir", tmp_path / "out", "--num_train_epochs", 1)
    assert status == 0 and "marks no slots" in log and "only 1 step," in log


def test_bare_flags_and_flags_that_would_drop_predictions(cli, tmp_path):
    flags = "--freeze_embeddings --dataloader_drop_last --batch_eval_metrics --per_device_train_batch_size 300"
    assert cli("train", "--output_dir", tmp_path, "--num_train_epochs", 1, *flags.split())[0] == 0
    assert all(part in (tmp_path / "README.md").read_text() for part in ("| freeze_embeddings | True |", " 2 steps"))


def test_evaluate_agrees_with_seqeval_on_the_pipelines_output(cli, model, test_file):
    scores = json.loads(cli("evaluate", model, "--test_file", test_file, "--json")[1])
    results = pipeline("slot-filling", model=model)([one["tokens"] for one in TEST], is_split_into_words=True)
    assert (
        0
        < scores["slot_f1"]
        == pytest.approx(seqeval.metrics.f1_score([one["tags"] for one in TEST], [one["tags"] for one in results]))
    )
    assert (scores["intent_accuracy"], scores["sentence_accuracy"]) == pytest.approx((2 / 3, 1 / 3))
    assert "scorer mode strict" in cli("evaluate", model, "--test_file", test_file, "--strict")[1]


def test_evaluate_names_the_gold_labels_that_the_model_lacks(cli, model, test_file):
    labels, intents = cli("evaluate", model, "--test_file", test_file)[2].splitlines()[-2:]
    assert labels.endswith("errors: <b>") and intents.endswith(f"errors: {TEST[2]['intent']}")


@pytest.mark.parametrize("command", ["convert {} --to jsonl --output_file", "evaluate MODEL --test_file {} --report"])
@pytest.mark.parametrize("source", ["test.jsonl", "."])
def test_an_output_never_replaces_the_input(command, source, cli, model, test_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, flags = (tmp_path / "test.jsonl").read_bytes(), command.format(source).replace("MODEL", model).split()
    status, _, error = cli(*flags, test_file)
    assert status == 2 and "would be replaced" in error and (tmp_path / "test.jsonl").read_bytes() == before
    assert [cli(*flags, "out.html")[0] for _ in range(2)] == [0, 0]


def test_the_report_shows_each_error_and_escapes_users_text(cli, model, test_file, tmp_path):
    cli("evaluate", model, "--test_file", test_file, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<article") == 2 and "&lt;script&gt;alert(1)" in page
    assert not any(part in page for part in ("<script>alert", "<i>", "http"))


def test_tag_reads_arguments_a_file_or_standard_input(cli, model, tmp_path, monkeypatch):
    texts = ["Fly to Boston.", "", "to \x1b[31m lima"]
    (tmp_path / "in.txt").write_bytes("\ufeff".encode() + "\r\n".join(texts).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(texts).encode())))
    for source in (texts, ["--input_file", tmp_path / "in.txt"], []):
        results = list(map(json.loads, cli("tag", model, "--json", *source, "--n_best", 2)[1].splitlines()))
        assert [result["text"] for result in results] == texts and len(results[0]["alternatives"]) == 2
    shown = cli("tag", model, *texts)[1]
    assert shown.startswith("Fly to [Boston](to ") and "\x1b" not in shown
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[1;3" in cli("tag", model, texts[0])[1]


def test_inspect_finds_conflicts_typos_overlap_and_problems(cli, tmp_path):
    rows = [
        *travel_corpus()["train"],
        row("to oslo:from", "flight"),
        row("in rome:plcae", "Weather"),
        {"tokens": ["a"], "tags": []},
    ]
    write_jsonl(tmp_path / "train.jsonl", rows)
    write_jsonl(tmp_path / "test.jsonl", rows[:2])
    found = json.loads(cli("inspect", tmp_path, "--json")[1])
    assert (found["format"], found["utterances"], found["intents"], found["overlap"]) == (
        "jsonl",
        94,
        3,
        {"train/test": 2},
    )
    assert [conflict["text"] for conflict in found["conflicts"]] == ["to oslo"]
    assert found["similar_labels"] == [["plcae", "place"], ["Weather", "weather"]]
    assert [problem["line"] for problem in found["problems"]] == [93]
    assert "train.jsonl:93: 1 words but 0 tags" in cli("inspect", tmp_path)[1]


def test_convert(cli, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": "To Oslo.", "label": [[3, 7, "city"]], "intent": "go"}])
    assert cli("convert", path, "--to", "conll")[1] == "# text = To Oslo.\n# intent = go\nTo\tO\nOslo\tB-city\n.\tO\n\n"
    assert json.loads(cli("convert", path, "--to", "jsonl")[1])["slots"] == [
        {"label": "city", "text": "Oslo", "start": 3, "end": 7}
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train", "--output_dir"),
        ("train --output_dir out --recipe slow", "one of: accurate, fast"),
        ("train --output_dir out --recipe typo.yaml", "Did you mean hidden_size?"),
        ("train --output_dir out --train_file gone.yml", "gone.yml does not exist"),
        ("train --output_dir out --train_file bad.jsonl", "bad.jsonl:1: 1 words but 0 tags"),
        ("train --output_dir out --dataset atis", "--data_dir"),
        ("train --output_dir out --num_beams 3", "--num_beams does not apply to lstm-crf"),
        ("train --output_dir out --dropout 2", "dropout must be from 0 to 1"),
        ("train --output_dir out --encoder owner/none", "owner/none"),
        ("train --output_dir out --metric_for_best_model f1", "one of score, loss"),
        ("train --output_dir out --epochs 2", "unrecognized arguments"),
        ("tag nowhere hello", "nowhere is not a model"),
        ("tag MODEL hello --n_best 0", "at least 1"),
        ("tag MODEL --input_file latin.txt", "--encoding"),
        ("tag MODEL hello --intent taxi", "no intent 'taxi'"),
        ("evaluate MODEL --dataset demo --split dev", "no dev split"),
        ("evaluate MODEL --test_file plain.txt", "predicts slots, but the data holds plain tags"),
        ("inspect plain.txt --format xml", "--format must be one of"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, message, cli, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "typo.yaml": b"hiden_size: 3",
        "bad.jsonl": b'{"tokens": ["a"], "tags": []}',
        "latin.txt": b"caf\xe9",
        "plain.txt": b"dog CON\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    status, output, error = cli(*command.replace("MODEL", model).split())
    assert (status, output) == (2, "") and message in error and error.count("error:") == 1
