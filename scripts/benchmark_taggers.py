"""The recipe `fast` against CRFsuite and Flair on ATIS, end to end, one thread each, in one run."""

import timing  # isort: skip

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from crfsuite_tagger import CrfsuiteTagger
from experiments import table, write_tables
from transformers import TrainerCallback, pipeline

import hf_slu
from hf_slu.data.utterance import to_utterances

_HERE = Path(__file__).parent
_TARGET_F1 = 0.95
_PEAK = "; print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"


class Stopwatch(TrainerCallback):
    """Times each epoch's steps, and watches the test score. Watching is not timed, and steers nothing."""

    def __init__(self, test: Any) -> None:
        self.test, self.start = test, time.perf_counter()
        self.epochs: list[float] = []
        self.to_target: float | None = None

    def on_epoch_begin(self, *args: Any, **parts: Any) -> None:
        self.began = time.perf_counter()

    def on_epoch_end(self, *args: Any, **parts: Any) -> None:
        now = time.perf_counter()
        self.epochs.append(now - self.began)
        if self.to_target is None:
            tagger = pipeline("slot-filling", model=parts["model"], tokenizer=parts["processing_class"])
            if hf_slu.evaluate_model(tagger, self.test)["slot_f1"] >= _TARGET_F1:
                self.to_target = now - self.start
            self.start += time.perf_counter() - now


def python(*arguments: object) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def speeds(options: argparse.Namespace, corpus: Any, tagger: Any, epoch: float, folder: Path) -> str:
    texts = list(corpus["test"]["text"])
    peer = (
        CrfsuiteTagger(options.crfsuite).open()
        if options.crfsuite
        else CrfsuiteTagger(folder / "crfsuite").train(corpus["train"])
    )
    listed, peer_listed, alone = timing.seconds(
        lambda: tagger(texts),
        lambda: [peer.tag(text.split()) for text in texts],
        lambda: list(map(tagger, texts[:100])),
        budget=3,
        rounds=9,
    )
    ours = {"epoch": epoch, "rate": len(texts) / listed, "latency": alone / 100}
    peers = {"CRFsuite": {"rate": len(texts) / peer_listed, "latency": peer_listed / len(texts)}}
    if options.flair_python:
        sizes = {
            name: getattr(tagger.model.config, name) for name in ("embedding_size", "character_size", "hidden_size")
        }
        train = [(one.tokens, one.spans()) for one in to_utterances(corpus["train"])]
        (folder / "job.json").write_text(json.dumps({**sizes, "train": train, "texts": texts}))
        done = subprocess.run(
            [options.flair_python, _HERE / "flair_worker.py", folder], stdout=subprocess.PIPE, check=True
        )
        peers["Flair"] = json.loads(done.stdout.splitlines()[-1])
    rows = []
    for title, name, scale, power in (
        ("Training, seconds an epoch", "epoch", 1, 1),
        ("A list, sentences a second", "rate", 1, -1),
        ("One sentence, ms", "latency", 1e3, 1),
    ):
        cells = [
            f"{scale * one[name]:.4g} ({(one[name] / ours[name]) ** power:.2f}×)" if name in one else ""
            for one in peers.values()
        ]
        rows.append([title, f"{scale * ours[name]:.4g}", *cells])
    return table(("In brackets: our speed over theirs", "hf-slu", *peers), rows)


def footprint(model: Path, watch: Stopwatch, data_dir: str | None) -> str:
    imports = [
        [python("-c", code)[0] for code in ("import hf_slu", "from transformers import PreTrainedModel")]
        for _ in range(5)
    ]
    ours, theirs = map(statistics.median, zip(*imports, strict=True))
    command = "from hf_slu.cli.main import main; main({})" + _PEAK
    first_answer, tagging = python("-c", command.format(["tag", str(model), "fly to boston"]))
    data = ["--dataset", "atis", *(["--data_dir", data_dir] if data_dir else [])]
    _, training = python(
        "-c", command.format(["train", *data, "--num_train_epochs", "1", "--output_dir", str(model.with_name("one"))])
    )
    start_up, _ = python("-c", "import hf_slu.cli.train")
    return table(
        ("", "hf-slu"),
        [
            (
                "From the command to 95.0 test F1",
                f"{start_up + watch.to_target:.0f} s" if watch.to_target else "not reached",
            ),
            ("Peak memory, training", f"{int(training.split()[-1]) / 1024:.0f} MB"),
            ("Peak memory, tagging", f"{int(tagging.split()[-1]) / 1024:.0f} MB"),
            ("Weights", f"{(model / 'model.safetensors').stat().st_size / 1e6:.1f} MB"),
            ("`hf-slu tag`, from the command to its answer", f"{first_answer:.1f} s"),
            ("`import hf_slu`", f"{ours:.2f} s ({ours / theirs:.2f}× importing `PreTrainedModel`)"),
        ],
    )


def memory_over_time(tagger: Any, texts: list[str], count: int) -> str:
    stream = (f"{text} {number}" for number, text in enumerate(islice(cycle(texts), count)))  # no two alike
    marks = {done: timing.resident_megabytes() for done, _ in enumerate(tagger(stream), 1) if done % (count // 5) == 0}
    return table(
        ("Sentences tagged", *(f"{done:,}" for done in marks)),
        [("Resident MB", *(f"{size:.0f}" for size in marks.values()))],
    )


def against_stock(ours: str, stock: str, texts: list[str]) -> str:
    tagger = pipeline("slot-filling", model=ours, device="cpu")
    peer = pipeline("token-classification", model=stock, aggregation_strategy="first", device="cpu")
    some = texts[:100]
    times = timing.seconds(
        lambda: tagger(texts),
        lambda: peer(texts, batch_size=32),
        lambda: list(map(tagger, some)),
        lambda: list(map(peer, some)),
    )
    rows = [
        (title, f"{1e3 * own / size:.2f}", f"{1e3 * other / size:.2f}", f"{own / other:.2f}")
        for title, size, (own, other) in (("A list", len(texts), times[:2]), ("One at a time", len(some), times[2:]))
    ]
    return table(("ms a sentence", "`accurate`", "Stock pipeline", "Our time over its time"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", help="ATIS. Default: download it.")
    parser.add_argument("--flair_python", help="The Python of an environment that has Flair.")
    parser.add_argument("--crfsuite", type=Path, help="A model that measure_recipes.py trained. Default: train one.")
    parser.add_argument("--encoder_models", nargs=2, metavar=("ACCURATE", "STOCK"), help="Two models on one encoder.")
    parser.add_argument("--stream", type=int, default=1_000_000, help="Sentences over which memory is watched.")
    parser.add_argument("--output", type=Path, default=Path("runs/taggers"))
    options = parser.parse_args()
    corpus = hf_slu.load_corpus("atis", options.data_dir)
    texts = list(corpus["test"]["text"])
    with tempfile.TemporaryDirectory() as scratch:
        model, watch = Path(scratch, "model"), Stopwatch(corpus["test"])
        hf_slu.train(dataset="atis", data_dir=options.data_dir, output_dir=model, use_cpu=True, callbacks=[watch])
        tagger = pipeline("slot-filling", model=str(model), device="cpu")
        sections = {
            "Machine": timing.machine(),
            "Speed": speeds(options, corpus, tagger, statistics.median(watch.epochs), Path(scratch)),
        }
        sections["Footprint"] = footprint(model, watch, options.data_dir)
        if options.encoder_models:
            sections["With an encoder"] = against_stock(*options.encoder_models, texts)
        print("The timings are done; memory is next.", file=sys.stderr, flush=True)
        sections["Memory while streaming"] = memory_over_time(tagger, texts, options.stream)
    write_tables(options.output, sections)


if __name__ == "__main__":
    main()
