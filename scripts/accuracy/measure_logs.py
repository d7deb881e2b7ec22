"""Calls learned from logs of real requests: how many are right, what is taken by default, and what can be certified."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

import time
from argparse import Namespace
from collections.abc import Iterator
from statistics import fmean

from support.experiments import Experiments, Record, Run, command_line, mean_and_spread, table, values, write_tables

import hf_slu
from hf_slu.assistant.calls.answering import is_answered
from hf_slu.assistant.evaluation.actions import action_scores
from hf_slu.assistant.evaluation.certification import certify
from hf_slu.assistant.evaluation.outcomes import Outcome, tagged_batches
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.core.data.dataset_rows import to_utterances
from hf_slu.training.certifying import CERTIFICATION
from hf_slu.training.plan import read_plan

LOGS = ("services-log", "assistant-log")
SYSTEMS = {  # the files that each is trained on
    "500": ["train-500.jsonl"],
    "2500": ["train.jsonl"],
    "certified": ["train.jsonl"],
    "synthetic": ["teacher.jsonl"],
    "synthetic-500": ["teacher.jsonl", "train-500.jsonl"],
}
PRECISIONS = (0.9, 0.95)  # both hold out the same rows, so one model serves
_NOW = "2019-03-01T09:00"


def runs(options: Namespace, seeds: range) -> Iterator[Run]:
    for seed in seeds:
        for system, files in SYSTEMS.items():
            for log in options.logs:
                if all((options.data_root / "calls" / log / name).exists() for name in files):
                    yield Run(system, log, options.recipe, {}, seed)


def measure(options: Namespace, run: Run, folder: Path) -> Record:
    data = options.data_root / "calls" / run.corpus
    flags = {
        "train_file": [str(data / name) for name in SYSTEMS[run.system]],
        "tools": data / "tools.json",
        "now": _NOW,
        "seed": run.seed,
        "output_dir": folder,
        "overwrite_output_dir": True,
    }
    if run.system == "certified":
        flags["precision"] = PRECISIONS[0]
    if options.quick:
        flags["max_steps"] = 2
    start = time.process_time()
    hf_slu.train(run.recipe, **flags)
    record: Record = {"training_cpu_seconds": time.process_time() - start}

    nlu = hf_slu.load(folder, now=_NOW)
    outcomes = outcomes_of(nlu, data / f"{options.split}.jsonl")
    actions = [outcome.actions for outcome in outcomes]
    record["right"] = fmean(text.is_right for text in actions if text.gold)
    record["calibration_error"] = action_scores(actions, "call")["call_calibration_error"]
    threshold = nlu.backend.config.intent_threshold
    record["default"] = answered_at(outcomes, threshold)
    if options.split == "test":
        new_kinds = outcomes_of(nlu, data / "test-new.jsonl")
        record["new_kinds_acted_on"] = fmean(makes_a_call(outcome, threshold) for outcome in new_kinds)
    if run.system == "certified":
        held_out = read_plan(run.recipe, flags).corpus[CERTIFICATION]
        for precision in PRECISIONS:
            record[str(precision)] = answered_at(outcomes, certify(nlu, held_out, precision)["threshold"])
    return record


def outcomes_of(nlu: AssistantTagger, file: Path) -> list[Outcome]:
    """With no threshold."""
    rows = list(to_utterances(hf_slu.load_corpus(file)["train"]))
    return [outcome for scored in tagged_batches(nlu, rows, {}) for outcome in scored.outcomes]


def answered_at(outcomes: list[Outcome], threshold: float) -> Record:
    """`taken` is the share of the requests that want a call which are answered rightly."""
    are_right = [outcome.is_right for outcome in outcomes if is_answered(outcome.result, threshold)]
    figures = {"threshold": threshold, "taken": sum(are_right) / sum(bool(item.actions.gold) for item in outcomes)}
    return {**figures, "precision": fmean(are_right)} if are_right else figures


def makes_a_call(outcome: Outcome, threshold: float) -> bool:
    """Whether the result has any complete call, even beside one that is not answered."""
    return any(call["score"] >= threshold and not call["missing"] for call in outcome.result["calls"])


def report(experiments: Experiments) -> None:
    def row(title: str, system: str, *keys: str, scale: float = 100, digits: int = 1) -> list[str]:
        cells = (mean_and_spread(values(experiments.records(system, log), *keys), scale, digits) for log in LOGS)
        return [title, *cells]

    rows = [row(f"{system}: right, with no threshold", system, "right") for system in SYSTEMS]
    for system in ("500", "2500", "synthetic", "synthetic-500"):
        rows += [
            row(f"{system}: taken by default", system, "default", "taken"),
            row(f"{system}: precision by default", system, "default", "precision"),
            row(f"{system}: new kinds of request acted on", system, "new_kinds_acted_on"),
            row(f"{system}: calibration error", system, "calibration_error", scale=1, digits=3),
            row(f"{system}: training, seconds of one core", system, "training_cpu_seconds", scale=1, digits=0),
        ]
    for precision in map(str, PRECISIONS):
        rows += [row(f"--precision {precision}: {key}", "certified", precision, key) for key in ("taken", "precision")]
    write_tables(experiments.folder, {"Logs": table(("", *LOGS), rows)})


def main() -> None:
    parser = command_line(__doc__, "logs")
    parser.add_argument("--logs", nargs="+", default=LOGS, choices=LOGS)
    parser.add_argument("--recipe", default="small")
    parser.add_argument("--split", default="test", choices=["tuning", "test"], help="Choose settings on tuning alone.")
    options = parser.parse_args()
    if options.data_root is None:
        parser.error("--data_root must name the folder that holds calls/")
    experiments = Experiments(options)
    experiments.run_all(runs(options, experiments.seeds), lambda run, folder: measure(options, run, folder))
    report(experiments)


if __name__ == "__main__":
    main()
