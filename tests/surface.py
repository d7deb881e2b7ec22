"""The three models of `format_1.json`, and their answers.

Run as a script with a release's package on the path, it prints that release's record for `released/`.
"""

import json
import math
import tempfile
import zlib
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import pipeline

import hf_slu  # noqa: F401 (it registers the pipelines)

FORMAT_1 = json.loads((Path(__file__).parent / "modeling" / "format_1.json").read_text(encoding="utf-8"))
TEXTS = ["Fly to St. Louis, in Zürich", "", "?", "weather in oslo: 09-17, 5kg o'clock 今天", "to oslo " * 30]
CALLS = [
    {"inputs": TEXTS},
    {"inputs": TEXTS[0], "n_best": 3, "num_beams": 2},
    {"inputs": TEXTS[:4], "intent": "weather"},
    {"inputs": TEXTS[:4], "match_intent": True, "slot_labels": ["to"], "batch_size": 2},
    {"inputs": ["to", "San Remo", "", "?"], "is_split_into_words": True},
    {"inputs": TEXTS[:3], "task": "semantic-tagging"},
]


def write_model(description, folder):
    """Each float tensor is a wave fixed by its name; the others are listed in full."""
    for name, content in description["files"].items():
        (folder / name).write_text(json.dumps(content))
    tensors = {name: torch.tensor(values) for name, values in description["tensors"].items()}
    for name, shape in description["shapes"].items():
        wave = [math.sin(zlib.crc32(name.encode()) % 97 + 1.7 * place * place) for place in range(math.prod(shape))]
        tensors[name] = torch.tensor(wave).view(shape)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def answers(kind, folder):
    write_model(FORMAT_1[kind], folder)
    return [
        pipeline(call.get("task", "slot-filling"), model=str(folder), device="cpu")(
            **{name: value for name, value in call.items() if name != "task"}
        )
        for call in CALLS
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = {kind: answers(kind, Path(scratch)) for kind in FORMAT_1}
    results = json.loads(json.dumps(results), parse_float=lambda number: round(float(number), 5))
    lines = (f'"{kind}": {json.dumps(results[kind], ensure_ascii=False)}' for kind in results)
    print('{"answers": {\n' + ",\n".join(lines) + "\n}}")
