"""The recipes on small training files, beside SetFit and a TF-IDF logistic regression. A run sees train.jsonl alone.

`small` is scored as its quantized export. Training uses an accelerator where there is one.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

import json
import random
import string
import subprocess
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from statistics import mean
from typing import Any

from datasets import Dataset
from peers.tf_idf import logistic_regression
from support.experiments import (
    Experiments,
    Record,
    Run,
    command_line,
    mean_and_spread,
    table,
    values,
    without_labels,
    write_tables,
)

import hf_slu
from hf_slu.assistant.exporting.export import export
from hf_slu.core.data.dataset_rows import to_utterances
from hf_slu.core.metrics.statistics import auroc
from hf_slu.training.recipe_files import RECIPES

_MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"
SETFIT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SETFIT_WORKER = Path(__file__).parents[1] / "peers" / "setfit_worker.py"
SYSTEMS: dict[str, tuple[str, dict[str, Any]]] = {
    "fast": ("fast", {}),
    "few-shot": ("few-shot", {}),
    "small": ("small", {}),
    "multilingual": ("few-shot", {"encoder": f"sentence-transformers/{_MULTILINGUAL}"}),
}
CHART_SET = "hwu-10"  # the other recipes run on it alone, for the chart of benchmark_small_models.py
CHART_SYSTEMS = {name: (name, {}) for name in RECIPES if name not in SYSTEMS}
PEERS = ("tf-idf", "setfit")
INTENT_SETS = ("banking77-10", "clinc150-10", "hwu-10")
SLOT_SETS = ("snips-20", "snips-70", "restaurants-64", "restaurants-512")
ROWS = [
    ("banking77-10", "intents", "intent_accuracy"),
    ("clinc150-10", "intents", "intent_accuracy"),
    ("clinc150-10", "off-topic AUROC", "off_topic", "auroc"),
    ("clinc150-10", "answered and right at auto", "off_topic", "answered_and_right"),
    ("clinc150-10", "off-topic refused at auto", "off_topic", "recall"),
    ("hwu-10", "intents", "intent_accuracy"),
    *((name, "slot F1", "slot_f1") for name in ("hwu-10", "snips-20", "snips-70")),
    *((name, "macro F1", "macro_f1") for name in ("restaurants-64", "restaurants-512")),
]


def runs(options: Namespace, seeds: range) -> Iterator[Run]:
    for seed in seeds:
        for system, (recipe, flags) in SYSTEMS.items():
            if seed == 1 or not flags:
                yield from (Run(system, name, recipe, flags, seed) for name in options.sets)
        if "snips-70" in options.sets:
            yield Run("lists", "snips-70", "fast", {}, seed)
    for name in CHART_SYSTEMS if CHART_SET in options.sets else ():
        yield Run(name, CHART_SET, name, {"bf16": True} if options.bf16 and name == "accurate" else {})
    yield from (Run(peer, name, "") for peer in PEERS for name in options.sets if name in INTENT_SETS)


def records_of(path: Path) -> list[Record]:
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines())) if path.exists() else []


def lists_of(*splits: Dataset) -> dict[str, object]:
    """A schema that lists every text that each slot has in these splits."""
    found = defaultdict(set)
    for split in splits:
        for utterance in to_utterances(split):
            for text, label, _ in utterance.slot_texts():
                found[label].add(text)
    return {label: {"values": sorted(texts)} for label, texts in found.items()}


def random_strings(count: int = 200) -> list[str]:
    rng = random.Random(7)
    alphabets = (string.ascii_lowercase, string.ascii_letters + string.digits)
    texts = []
    for alphabet in islice(cycle(alphabets), count):
        words = ["".join(rng.choices(alphabet, k=rng.randint(3, 9))) for _ in range(rng.randint(1, 5))]
        texts.append(" ".join(words))
    return texts


def measure(experiments: Experiments, run: Run, folder: Path) -> Record:
    options = experiments.options
    data = options.data_root / "small" / run.corpus
    off_topic = [row["text"] for row in records_of(data / f"{options.split}-off-topic.jsonl")]
    if run.system in PEERS:
        return {"scores": measure_peer(run, data, off_topic, options)}
    rows = hf_slu.load_corpus(data / f"{options.split}.jsonl")["train"]
    known = experiments.corpus("snips")["train"] if run.system == "lists" else None
    flags = dict(run.flags)
    if known:
        flags["schema"] = lists_of(known)
    if options.quick:
        flags["max_steps"] = 2
    if options.encoder and run.recipe in ("few-shot", "small"):
        flags["encoder"] = options.encoder
    start = time.process_time()
    hf_slu.train(
        run.recipe,
        train_file=data / "train.jsonl",
        output_dir=folder,
        seed=run.seed,
        overwrite_output_dir=True,
        **flags,
    )
    record: Record = {"training_cpu_seconds": time.process_time() - start}
    if run.system == "small":
        exported = folder.with_name(f"{folder.name}-export")
        export(str(folder), exported, quantized=True)
        folder = exported
        record["export_megabytes"] = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
    nlu = hf_slu.load(folder)
    scores = hf_slu.evaluate_model(nlu, rows, off_topic=off_topic)
    if by_label := [label["f1"] for label in scores["labels"].values() if label["support"]]:
        scores["macro_f1"] = mean(by_label)
    if "intent_accuracy" in scores:
        results = nlu(["", *random_strings()], threshold="auto")
        refused = [result["intent"]["label"] is None for result in results]
        scores.update(empty_text_refused=refused[0], random_strings_refused=mean(refused[1:]))
    if known:
        with_catalogue = hf_slu.evaluate_model(nlu, rows, schema=lists_of(known, rows))
        scores["slot_f1_with_a_full_catalogue"] = with_catalogue["slot_f1"]
    return {**record, "scores": without_labels(scores)}


def measure_peer(run: Run, data: Path, off_topic: list[str], options: Namespace) -> Record:
    train = records_of(data / "train.jsonl")
    test = records_of(data / f"{options.split}.jsonl")
    job = {
        "texts": [row["text"] for row in train],
        "intents": [row["intent"] for row in train],
        "queries": [row["text"] for row in test] + off_topic,
    }
    if run.system == "setfit":
        command = [options.setfit_python, SETFIT_WORKER, SETFIT_ENCODER]
        done = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
        answers = json.loads(done.stdout.splitlines()[-1])
    else:
        model = logistic_regression(job["texts"], job["intents"])
        answers = [(model.classes_[row.argmax()], float(row.max())) for row in model.predict_proba(job["queries"])]
    intents, confidences = zip(*answers, strict=True)  # of the test texts, and then of the off-topic ones
    verdicts = [row["intent"] == intent for row, intent in zip(test, intents, strict=False)]
    scores: Record = {"intent_accuracy": mean(verdicts)}
    if off_topic:
        scores["off_topic"] = {"auroc": auroc(confidences[: len(test)], confidences[len(test) :])}
    return scores


def report(experiments: Experiments) -> None:
    def row(title: str, systems: list[str], corpus: str | None, *keys: str) -> list[str]:
        scores = [values(experiments.records(system, corpus), "scores", *keys) for system in systems]
        return [title, *(mean_and_spread(by_seed, digits=1) for by_seed in scores)]

    def worst(title: str, choose: Callable[[list[float]], float], scale: float, *keys: str) -> list[str]:
        found = (values(experiments.records(system), *keys) for system in SYSTEMS)
        return [title, *(f"{scale * choose(numbers):.3g}" if numbers else "" for numbers in found)]

    systems = [*SYSTEMS, *PEERS]
    scores = [row(f"`{corpus}` {title}", systems, corpus, *keys) for corpus, title, *keys in ROWS]
    runs_of = [
        worst("Intent calibration error, highest", max, 1, "scores", "intent_calibration_error"),
        worst("Slot calibration error, highest", max, 1, "scores", "slot_calibration_error"),
        worst("Random strings refused at auto, lowest", min, 100, "scores", "random_strings_refused"),
        worst("Training, most seconds of one core", max, 1, "training_cpu_seconds"),
        worst("The quantized export's folder, most MB", max, 1, "export_megabytes"),
    ]
    lists = [
        row("No lists", ["fast"], "snips-70", "slot_f1"),
        row("The values in SNIPS' full training set", ["lists"], "snips-70", "slot_f1"),
        row("Those and the scored split's own, at the call", ["lists"], "snips-70", "slot_f1_with_a_full_catalogue"),
    ]
    sections = {"Scores": table(("", *systems), scores), "Over all runs": table(("", *SYSTEMS), runs_of)}
    write_tables(experiments.folder, {**sections, "Lists": table(("`fast` on `snips-70`", "Slot F1"), lists)})


def main() -> None:
    parser = command_line(__doc__, "small-data")
    parser.add_argument("--sets", nargs="+", default=[*INTENT_SETS, *SLOT_SETS], help="Folders in DATA_ROOT/small.")
    parser.add_argument("--split", default="test", choices=["tuning", "test"], help="Choose recipes on tuning alone.")
    parser.add_argument("--encoder", help="In place of those of few-shot and small.")
    parser.add_argument("--setfit_python", help="The Python of an environment that has SetFit. Without it, none runs.")
    options = parser.parse_args()
    if options.data_root is None:
        parser.error("--data_root must name the folder that holds small/")
    experiments = Experiments(options)
    wanted = (run for run in runs(options, experiments.seeds) if run.system != "setfit" or options.setfit_python)
    experiments.run_all(wanted, lambda run, folder: measure(experiments, run, folder))
    report(experiments)


if __name__ == "__main__":
    main()
