"""The recipe `fast` on ATIS against CRFsuite, Flair and its own exports, end to end, one thread each, in one run."""

from support import timing  # isort: skip

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from peers.crfsuite_tagger import CrfsuiteTagger
from support.experiments import table, write_tables
from support.export_costs import beside_exports
from transformers import TrainerCallback, pipeline

import hf_slu
from hf_slu.core.data.dataset_rows import to_utterances

_HERE = Path(__file__).parent
_TARGET_F1 = 0.95
_EXAMPLE = _HERE.resolve().parent / "docs" / "example" / "nlu.yml"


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


def seconds_of(program: str) -> float:
    return timing.seconds(partial(subprocess.run, [sys.executable, "-c", program], check=True))[0]


def speeds(options: argparse.Namespace, corpus: Any, tagger: Any, peer: Any, epoch: float, folder: Path) -> str:
    texts = list(corpus["test"]["text"])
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
    data = ["--dataset", "atis", *(["--data_dir", Path(data_dir).resolve()] if data_dir else [])]
    cost = partial(timing.command_cost, sys.executable, model.parent)
    _, training = cost("train", *data, "--num_train_epochs", "1", "--output_dir", "one")
    start_up = seconds_of("import hf_slu.training.run")
    return table(
        ("", "hf-slu"),
        [
            (
                "From the command to 95.0 test F1",
                f"{start_up + watch.to_target:.0f} s" if watch.to_target else "not reached",
            ),
            ("Peak memory, training", f"{training:.0f} MB"),
            ("`import hf_slu`", f"{seconds_of('import hf_slu') - seconds_of('pass'):.3f} s"),
            *(
                (f"`hf-slu {arguments[0]}`", f"{statistics.median(cost(*arguments)[0] for _ in range(5)):.2f} s")
                for arguments in (["inspect", _EXAMPLE], ["convert", _EXAMPLE, "--to", "jsonl"])
            ),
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
    texts, some = texts[:128], texts[:32]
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
    parser.add_argument("--model", type=Path, help="`fast`, trained on ATIS: time only it and its exports.")
    parser.add_argument("--few_shot", nargs=2, type=Path, metavar=("MODEL", "TEST_FILE"), help="Export this too.")
    parser.add_argument("--encoder_models", nargs=2, metavar=("ACCURATE", "STOCK"), help="Two models on one encoder.")
    parser.add_argument("--stream", type=int, default=1_000_000, help="Sentences over which memory is watched.")
    parser.add_argument("--output", type=Path, default=Path("runs/taggers"))
    options = parser.parse_args()
    corpus = hf_slu.load_corpus("atis", options.data_dir)
    texts, sections = list(corpus["test"]["text"]), {"Machine": timing.machine()}
    with tempfile.TemporaryDirectory() as name:
        scratch, watch = Path(name), Stopwatch(corpus["test"])
        peer = CrfsuiteTagger(options.crfsuite or scratch / "crfsuite")
        peer = peer.open() if options.crfsuite else peer.train(corpus["train"])
        model = options.model or scratch / "model"
        if not options.model:
            hf_slu.train(dataset="atis", data_dir=options.data_dir, output_dir=model, use_cpu=True, callbacks=[watch])
        tagger = pipeline("slot-filling", model=str(model), device="cpu")
        if not options.model:
            sections["Speed"] = speeds(options, corpus, tagger, peer, statistics.median(watch.epochs), scratch)
            sections["Footprint"] = footprint(model, watch, options.data_dir)
        sections["Exported"] = beside_exports(model, corpus["test"], scratch, peer)
        if options.few_shot:
            rows = hf_slu.load_corpus(options.few_shot[1])["train"]
            sections["`few-shot`, exported"] = beside_exports(options.few_shot[0], rows, scratch)
        if options.encoder_models:
            sections["With an encoder"] = against_stock(*options.encoder_models, texts)
        print("The timings are done.", file=sys.stderr, flush=True)
        if options.stream:
            sections["Memory while streaming"] = memory_over_time(tagger, texts, options.stream)
    write_tables(options.output, sections)


if __name__ == "__main__":
    main()
