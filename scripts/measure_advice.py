"""How good the advice to small projects is: the cross-validated estimate, `suspects`, and `suggest`."""

import json
import random
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from support.experiments import Experiments, Record, Run, command_line, mean_and_spread, table, values, write_tables

import hf_slu
from hf_slu.assistant.evaluation.suggestion import suggest

ESTIMATED = {"banking77-10": "intent_accuracy", "clinc150-10": "intent_accuracy", "snips-70": "slot_f1"}
_FOLDS, _SPOILED_SHARE, _LABELLED = 5, 0.05, 200


def runs(options: Namespace, seeds: range) -> Iterator[Run]:
    yield from (Run(f"estimate-{options.recipe}", name, options.recipe) for name in options.sets)
    for seed in seeds:
        for kind, name in (("swapped", "banking77-10"), ("suggested", "banking77-10"), ("dropped", "snips-70")):
            if name in options.sets:
                yield Run(f"{kind}-{options.recipe}", name, options.recipe, {}, seed)


def read(path: Path) -> list[Record]:
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


def write(path: Path, records: list[Record]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(one) + "\n" for one in records), encoding="utf-8")
    return path


def measure(options: Namespace, run: Run, folder: Path) -> Record:
    data, kind = options.data_root / "small" / run.corpus, run.system.partition("-")[0]
    records, dice = read(data / "train.jsonl"), random.Random(run.seed)
    flags = {"seed": run.seed, **({"max_steps": 2} if options.quick else {})}
    if kind == "suggested":
        return simulate(run, data, folder, options.split, flags)
    candidates = [at for at, one in enumerate(records) if kind == "swapped" or (kind == "dropped" and one["slots"])]
    spoiled = dice.sample(candidates, round(_SPOILED_SHARE * len(candidates)))
    intents = sorted({one["intent"] for one in records})
    for one in (records[at] for at in spoiled):
        if kind == "swapped":
            one["intent"] = dice.choice([intent for intent in intents if intent != one["intent"]])
        else:
            one["slots"].pop(dice.randrange(len(one["slots"])))
    start = time.process_time()
    scores = hf_slu.cross_validate(_FOLDS, run.recipe, train_file=write(folder / "train.jsonl", records), **flags)
    if kind == "estimate":
        return {"estimate": scores[ESTIMATED[run.corpus]], "cpu_seconds": time.process_time() - start}
    first = {suspect["line"] - 1 for suspect in scores["suspects"][: len(records) // 10]}
    return {"found": len(first.intersection(spoiled)) / len(spoiled)}


def simulate(run: Run, data: Path, folder: Path, split: str, flags: Record) -> Record:
    """Each seed has its own nine tenths of the pool, since neither training on intents nor `suggest` is random."""
    dice, train, pool = random.Random(run.seed), read(data / "train.jsonl"), read(data / "tuning.jsonl")
    dice.shuffle(pool)
    scored = read(data / "test.jsonl") if split == "test" else pool[len(pool) // 2 :]
    pool = pool[: len(pool) * 9 // 10 if split == "test" else len(pool) // 2]
    rows = hf_slu.load_corpus(write(folder / "scored.jsonl", scored))["train"]

    def accuracy(more: list[Record]) -> float:
        path = write(folder / "train.jsonl", train + more)
        hf_slu.train(run.recipe, train_file=path, output_dir=folder / "model", overwrite_output_dir=True, **flags)
        return float(hf_slu.evaluate_model(folder / "model", rows)["intent_accuracy"])

    before, by_text, count = accuracy([]), {one["text"]: one for one in pool}, min(_LABELLED, len(pool))
    suggestions = suggest(hf_slu.load(folder / "model"), by_text, count)
    chosen = [by_text[suggestion.result["text"]] for suggestion in suggestions]
    return {"before": before, "suggested": accuracy(chosen), "random": accuracy(dice.sample(pool, count))}


def report(experiments: Experiments) -> None:
    recipe = experiments.options.recipe

    def cell(kind: str, corpus: str, key: str, scale: float = 100) -> str:
        return mean_and_spread(values(experiments.records(f"{kind}-{recipe}", corpus), key), scale, 1)

    estimates = [
        (name, metric, cell("estimate", name, "estimate"), cell("estimate", name, "cpu_seconds", 1))
        for name, metric in ESTIMATED.items()
    ]
    found = [(kind, cell(kind, name, "found")) for kind, name in (("swapped", "banking77-10"), ("dropped", "snips-70"))]
    added = [(key, cell("suggested", "banking77-10", key)) for key in ("before", "random", "suggested")]
    sections = {
        "Estimates": table(("", "Metric", recipe, "Seconds of one core"), estimates),
        "Suspects": table(("Mistakes", "Found in the first tenth"), found),
        "Suggestions": table(("Messages added", "Intent accuracy"), added),
    }
    write_tables(experiments.folder, sections)


def main() -> None:
    parser = command_line(__doc__, "advice")
    parser.add_argument("--recipe", default="fast")
    parser.add_argument("--sets", nargs="+", default=list(ESTIMATED), choices=list(ESTIMATED))
    parser.add_argument("--split", default="test", choices=["tuning", "test"], help="What scores the suggestions.")
    options = parser.parse_args()
    if options.data_root is None:
        parser.error("--data_root must name the folder that holds small/")
    experiments = Experiments(options)
    experiments.run_all(runs(options, experiments.seeds), lambda run, folder: measure(options, run, folder))
    report(experiments)


if __name__ == "__main__":
    main()
