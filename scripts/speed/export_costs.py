"""Helpers of benchmark_small_models.py: an export's size, another process to time, and an encoder by itself."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hf_slu.assistant.exporting.encoder import traced
from hf_slu.core.saving.opening import open_model


def megabytes(folder: Path) -> float:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return sum(file.stat().st_size for file in files) / 1e6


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
    graph = traced(network)
    options = onnxruntime.SessionOptions()
    del graph.graph.value_info[:]  # the quantizer infers shapes of its own
    quantize_dynamic(graph, scratch / "bare.onnx")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / "bare.onnx", options)

    def on(texts: list[str]) -> Callable[[], object]:
        encoded = (tokenizer([text], return_tensors="np") for text in texts)
        inputs = [{name: encoding[name] for name in ("input_ids", "attention_mask")} for encoding in encoded]
        return lambda: [session.run(None, feed) for feed in inputs]

    return on
