"""Run with a release's package on the path, this writes its tiny models and exports, and their answers, into a folder.

    python tests/released/make_models.py tests/released/format_3

They are trained on `docs/example`. The copies of the code are left out, since opening a model never runs them.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tiny import ROOT, save_encoder

import hf_slu
from hf_slu.cli.main import main

NOW = "2022-03-15T09:00"
TEXTS = [
    "two swiss cheese plants by friday",
    "Send 3 pothos tomorrow!",
    "cancel PL-1042",
    "has PL-7731 shipped yet?",
    "my monstra has yellow leaves",
    "I'd like twenty five ferns for next monday",
    "my printer is broken",
    "hello 🙏",
    "",
]
CALLS = [
    {"inputs": TEXTS, "threshold": "auto", "top_k": 2},
    {"inputs": TEXTS[2], "n_best": 2},
    {"inputs": TEXTS[:4], "intent": "order"},
    {"inputs": "two yuccas by friday", "schema": {"plant": {"values": {"yucca": ["yuccas"]}}}},
    {"inputs": ["4", "never mind"], "expected_slots": ["quantity"]},
    {"inputs": {"hypotheses": [{"text": "Please cancel P L 1042.", "score": -0.3}]}},
]
RACKET = {"name": "lend_equipment", "arguments": {"equipment": ["racket"]}, "missing": ["minutes"]}
REQUESTS = [
    "gym lights off",
    "sell two coffees and a water",
    "book the studio tomorrow from 6pm to 7pm",
    "report that the door is stuck",
    "lend her a racket and switch on the pool lights",
    "don't turn the gym lights off",
    "how much is an annual membership",
    "",
]
CALLS_WITH_TOOLS = [
    {"inputs": REQUESTS, "threshold": "auto", "top_k": 2},
    {"inputs": REQUESTS, "threshold": 0},
    {"inputs": {"text": "half an hour", "previous": [RACKET]}, "threshold": 0},
    {"inputs": {"hypotheses": [{"text": "Ring up 3 swim caps.", "score": -0.3}]}, "threshold": 0},
]


def write_models(scratch):
    example = ROOT / "docs" / "example"
    common = {"train_file": example / "nlu.yml", "schema": example / "slots.yml", "hidden_size": 16, "seed": 1}
    common.update(num_train_epochs=60, learning_rate=0.02, per_device_train_batch_size=8, save_strategy="no")
    words, encoder = {"embedding_size": 16, "character_size": 8}, save_encoder("bert", scratch / "encoder")
    desk = {"train_file": example / "calls" / "train.jsonl", "tools": example / "calls" / "tools.json", "schema": None}
    desk.update(hidden_size=24, num_train_epochs=25, per_device_train_batch_size=16)
    runs = {
        "lstm-crf": ("fast", words),
        "label-feedback-rnn": ("liu-lane-2015", {**words, "context_window": 2, "kernel_share": 0.3}),
        "bert-lstm-crf": ("few-shot", {"encoder": encoder, "projection_size": 16}),
        "tools": ("fast", {**words, **desk}),
    }
    for name, (recipe, flags) in runs.items():
        hf_slu.train(recipe, output_dir=scratch / name, **{**common, **flags})
        yield name
        assert main(["export", str(scratch / name), "--output_dir", str(scratch / f"{name}-export")]) == 0
        yield f"{name}-export"


if __name__ == "__main__":
    folder, answers = Path(sys.argv[1]), {}
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in write_models(Path(scratch)):
            with zipfile.ZipFile(folder / f"{name}.zip", "w", zipfile.ZIP_LZMA) as archive:
                for path in sorted(Path(scratch, name).iterdir()):
                    if path.suffix in (".json", ".safetensors", ".onnx"):
                        archive.write(path, path.name)
            nlu = hf_slu.load(Path(scratch, name), now=NOW)
            calls = CALLS_WITH_TOOLS if name.startswith("tools") else CALLS
            answers[name] = [[call, nlu(**call)] for call in calls]
    rounded = json.loads(json.dumps(answers), parse_float=lambda number: round(float(number), 5))
    lines = (f'"{name}": {json.dumps(pairs, ensure_ascii=False)}' for name, pairs in rounded.items())
    (folder / "answers.json").write_text("{" + ",\n".join(lines) + "}\n", encoding="utf-8")
