"""What the measuring scripts share: each run is done once, and leaves a JSON record that tables are drawn from."""

import argparse
import json
import shutil
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import datasets
import transformers
from filelock import FileLock, Timeout

import hf_slu

Record = dict[str, Any]
# Where `--data_root` keeps each corpus. Without that flag they are downloaded.
_PLACES = {"semtag": "sem-0.1.0.zip", "semtag-silver": "sem-0.1.0.zip", "pmb-en": "pmb-4.0.0/en"}
_QUICK_SIZES = {"train": 160, "validation": 32, "test": 40}


@dataclass(frozen=True)
class Run:
    """One system on one corpus with one seed. A peer that is no model of ours has an empty `recipe`."""

    system: str
    corpus: str
    recipe: str
    flags: dict[str, Any] = field(default_factory=dict)
    seed: int = 1

    @property
    def name(self) -> str:
        return f"{self.system}.{Path(self.corpus).name}.{self.seed}"


def command_line(description: str | None, name: str) -> argparse.ArgumentParser:
    """The flags that every script with records has. `name` names its default folder under `runs/`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data_root", type=Path, help="A folder of corpora. Default: download them.")
    parser.add_argument("--records", type=Path, help=f"Where records, tables and plots go. Default: runs/{name}.")
    parser.add_argument("--models", type=Path, default=Path("runs/models"), help="Where the trained models go.")
    parser.add_argument("--seeds", type=int, default=3, help="Seeds for each headline row.")
    parser.add_argument("--only", nargs="*", help="Run only these systems; with none, only draw the tables.")
    parser.add_argument("--bf16", action="store_true", help="Train pretrained encoders in mixed precision.")
    parser.add_argument("--quick", action="store_true", help="A few steps on a few sentences, to try the script.")
    parser.set_defaults(name=name)
    return parser


class Experiments:
    """Several processes may run one script at once: they share out its runs."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        default_name = f"{options.name}-quick" if options.quick else options.name
        self.folder: Path = options.records or Path("runs", default_name)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.seeds = range(1, 2 if options.quick else options.seeds + 1)
        datasets.disable_progress_bars()
        transformers.logging.disable_progress_bar()

    def corpus(self, name: str) -> datasets.DatasetDict:
        root = self.options.data_root
        if name == "demo" or Path(name).exists() or root is None:
            corpus = hf_slu.load_corpus(name)
        elif name == "atis-572":
            corpus = hf_slu.load_corpus(root / name)
        else:
            corpus = hf_slu.load_corpus(name, root / _PLACES.get(name, name))
        if self.options.quick:
            return datasets.DatasetDict(
                {split: rows.take(min(len(rows), _QUICK_SIZES[split])) for split, rows in corpus.items()}
            )
        return corpus

    def run_all(self, runs: Iterable[Run], measure: Callable[[Run, Path], Record]) -> None:
        """Measure each run that has no record yet, and that no other process is at."""
        for run in runs:
            if self.options.only is not None and run.system not in self.options.only:
                continue
            record_path = self.folder / f"{run.name}.json"
            model_folder = self.options.models / self.folder.name / run.name
            model_folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout), FileLock(f"{model_folder}.lock", blocking=False):
                if record_path.exists():
                    continue
                print(f"== {run.name}", flush=True)
                start = time.perf_counter()
                record = {**vars(run), "corpus": Path(run.corpus).name, **measure(run, model_folder)}
                record["seconds"] = round(time.perf_counter() - start)
                record_path.write_text(json.dumps(_rounded(record)) + "\n")
                for checkpoint in model_folder.glob("checkpoint-*"):
                    shutil.rmtree(checkpoint)

    def train(self, run: Run, folder: Path, **more_flags: object) -> tuple["hf_slu.SluTrainer", Record]:
        """Train, from the last checkpoint if the run was cut short."""
        flags = {**run.flags, **more_flags}
        if self.options.quick:
            flags["num_train_epochs"] = 1
        if any(folder.glob("checkpoint-*")):
            flags["resume_from_checkpoint"] = True
        trainer = hf_slu.train(
            run.recipe,
            dataset=self.corpus(run.corpus),
            output_dir=folder,
            seed=run.seed,
            overwrite_output_dir=True,
            **flags,
        )
        if run.corpus in ("atis", "atis-572", "snips", *_PLACES):
            trainer.record.dataset = run.corpus
            trainer.create_model_card()
        record = {split: without_labels(scores) for split, scores in trainer.record.scores.items()}
        return trainer, {"settings": trainer.settings, "steps": trainer.state.global_step, **record}

    def records(self, system: str, corpus: str | None = None) -> list[Record]:
        found = [json.loads(path.read_text()) for path in sorted(self.folder.glob(f"{system}.*.json"))]
        return [record for record in found if record["system"] == system and corpus in (None, record["corpus"])]


def write_tables(folder: Path, sections: dict[str, str]) -> None:
    text = "\n".join(f"## {title}\n\n{body}\n" for title, body in sections.items())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tables.md").write_text(text, encoding="utf-8")
    print(text)


def without_labels(scores: Record) -> Record:
    """Leave out the long tables of each label and intent."""
    return {name: value for name, value in scores.items() if name not in ("labels", "intents", "intent_confusions")}


def values(records: Sequence[Record], *keys: str) -> list[float]:
    """Follow a path of keys into each record that has it."""
    found: list[Any] = list(records)
    for key in keys:
        found = [item[key] for item in found if key in item]
    return found


def mean_and_spread(numbers: Sequence[float], scale: float = 100, digits: int = 2) -> str:
    """The mean, and the standard deviation where there are several seeds."""
    if not numbers:
        return ""
    spread = f" ± {scale * statistics.stdev(numbers):.{digits}f}" if len(numbers) > 1 else ""
    return f"{scale * statistics.mean(numbers):.{digits}f}{spread}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.6g}") if isinstance(value, float) else value
