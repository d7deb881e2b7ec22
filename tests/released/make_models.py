"""Run with a release's package on the path, this writes its tiny models and exports, and their answers, into a folder.

    python tests/released/make_models.py tests/released/format_2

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


def write_models(scratch):
    example = ROOT / "docs" / "example"
    common = {"train_file": example / "nlu.yml", "schema": example / "slots.yml", "hidden_size": 16, "seed": 1}
    common.update(num_train_epochs=60, learning_rate=0.02, per_device_train_batch_size=8, save_strategy="no")
    words, encoder = {"embedding_size": 16, "character_size": 8}, save_encoder("bert", scratch / "encoder")
    runs = {
        "lstm-crf": ("fast", words),
        "label-feedback-rnn": ("liu-lane-2015", {**words, "context_window": 2, "kernel_share": 0.3}),
        "bert-lstm-crf": ("few-shot", {"encoder": encoder, "projection_size": 16}),
    }
    for name, (recipe, flags) in runs.items():
        hf_slu.train(recipe, output_dir=scratch / name, **common, **flags)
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
            answers[name] = [[call, nlu(**call)] for call in CALLS]
    rounded = json.loads(json.dumps(answers), parse_float=lambda number: round(float(number), 5))
    lines = (f'"{name}": {json.dumps(pairs, ensure_ascii=False)}' for name, pairs in rounded.items())
    (folder / "answers.json").write_text("{" + ",\n".join(lines) + "}\n", encoding="utf-8")
