"""A model beside its exports, for the benchmarks: their scores, their speed, and what running them takes."""

from support import timing  # isort: skip

import json
import statistics
import subprocess
import sys
import venv
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from support.experiments import table

import hf_slu
from hf_slu.assistant.exporting.comparing import differences
from hf_slu.assistant.exporting.encoder import traced
from hf_slu.assistant.exporting.export import export
from hf_slu.core.saving.opening import open_model

_ONE_AT_A_TIME = 100


@cache
def standalone_python(requirements: str, folder: Path) -> Path:
    """A new environment with only an export's requirements."""
    venv.create(folder)
    python = folder / "bin" / "python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *requirements.split()]
    subprocess.run(install, check=True)
    return python


def megabytes(*paths: Path) -> float:
    files = (one for path in paths for one in (path, *path.rglob("*")) if one.is_file() and not one.is_symlink())
    return sum(one.stat().st_size for one in files) / 1e6


def worker(command: list[Any], folder: Path | None = None) -> Callable[[object], str]:
    """Gives a process a line of JSON, and waits for its line. The process ends with this one's pipe."""
    process: Any = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(question: object) -> str:
        print(json.dumps(question), file=process.stdin, flush=True)
        if not (answer := process.stdout.readline()):
            raise ChildProcessError(f"{command[0]} ended with no answer.")
        return str(answer)

    return ask


def bare_encoder(model: Path, scratch: Path) -> Callable[[list[str]], Callable[[], object]]:
    """A model's encoder as torch traces it and ONNX Runtime quantizes it, run on token ids that are made beforehand."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    network, tokenizer = open_model(str(model))
    network.encoder_words.layers = None  # the last layer alone
    graph, options = traced(network), onnxruntime.SessionOptions()
    del graph.graph.value_info[:]  # the quantizer infers shapes of its own
    quantize_dynamic(graph, scratch / "bare.onnx")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / "bare.onnx", options)

    def on(texts: list[str]) -> Callable[[], object]:
        encoded = (tokenizer([text], return_tensors="np") for text in texts)
        inputs = [{name: one[name] for name in ("input_ids", "attention_mask")} for one in encoded]
        return lambda: [session.run(None, one) for one in inputs]

    return on


def beside_exports(model: Path, rows: Any, scratch: Path, peer: Any = None) -> str:
    """`peer` tags a list of words. Exports are started from their own folders, in an environment without torch."""
    folders = {"Exported": scratch / f"{model.name}-export", "Quantized": scratch / f"{model.name}-quantized"}
    for name, folder in folders.items():
        export(str(model), folder, quantized=name == "Quantized")
    alone = standalone_python((folders["Exported"] / "requirements.txt").read_text(), scratch / "environment")
    folders, pythons = {"torch": model, **folders}, [Path(sys.executable), alone, alone]
    taggers, texts = [hf_slu.load(folder, device="cpu") for folder in folders.values()], list(rows["text"])
    scores = [hf_slu.evaluate_model(tagger, rows) for tagger in taggers]
    changes = [differences(taggers[0], tagger, texts) for tagger in taggers[1:]]

    starts = [
        [timing.command_cost(python, folder, "tag", ".", texts[0]) for _ in range(3)]
        for python, folder in zip(pythons, folders.values(), strict=True)
    ]
    first_answers, peaks = zip(*(map(statistics.median, zip(*one, strict=True)) for one in starts), strict=True)
    some, repeats = texts[: _ONE_AT_A_TIME if peer else _ONE_AT_A_TIME // 2], {"budget": 3, "rounds": 9 if peer else 3}
    singly = timing.seconds(*(lambda tagger=tagger: list(map(tagger, some)) for tagger in taggers), **repeats)
    many = texts if peer else some  # an encoder is slow
    peers = [lambda: [peer.tag(text.split()) for text in texts]] if peer else []
    listed = timing.seconds(*(partial(tagger, many) for tagger in taggers), *peers, **repeats)

    def sooner(times: Any, scale: float) -> list[str]:
        return [f"{scale * times[0]:.3g}", *(f"{scale * one:.3g} ({times[0] / one:.1f}×)" for one in times[1:3])]

    lines = {
        "Slot F1": [f"{100 * one['slot_f1']:.2f}" for one in scores],
        "Intent accuracy": [f"{100 * one['intent_accuracy']:.2f}" for one in scores],
        f"Texts with other tags, of {len(texts):,}": ["", *(len(one.other_tags) for one in changes)],
        "Largest change in a score": ["", *(f"{one.largest_gap:.1g}" for one in changes)],
        "Weights, MB": [
            f"{megabytes(*one.glob('*.onnx*'), *one.glob('*.safetensors')):.1f}" for one in folders.values()
        ],
        "Installed libraries, MB": [f"{megabytes(python.parents[1] / 'lib'):.0f}" for python in pythons],
        "Peak memory, MB": [f"{peak:.0f}" for peak in peaks],
        "From the command to the first answer, s": sooner(first_answers, 1),
        "One sentence, ms": sooner(singly, 1e3 / len(some)),
        "A list, ms a sentence": sooner(listed, 1e3 / len(many)),
        **({"A list, over CRFsuite's rate": [f"{listed[-1] / one:.2f}×" for one in listed[:-1]]} if peer else {}),
    }
    return table(("In brackets: speed over torch's", *folders), [(title, *cells) for title, cells in lines.items()])
