"""Commands and calls, what `--commands` costs on plain texts, and how well near misses are refused.

`small` is scored as its quantized export.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

import json
import random
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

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
from hf_slu.assistant.data.tools.tool_file import read_tools
from hf_slu.assistant.evaluation.actions import action_scores, command_actions
from hf_slu.assistant.exporting.export import export
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.data.dataset_rows import to_utterances
from hf_slu.core.metrics.statistics import auroc

RECIPES = ("fast", "small", "few-shot")
COMMANDS = ("home", "pizza-348", "pizza-48", "mix-snips-70", "mix-snips")
CALLS = ("burger-40", "sub-40", "services-20")
PLAIN = ("hwu-10", "snips-70")
NEAR_MISSES = ("near-banking77-10", "near-hwu-10")
WITH_COMMANDS = tuple(f"{name}-commands" for name in PLAIN)
_NOW = "2019-03-01T09:00"  # of the services' rows


def runs(options: Namespace, seeds: range) -> Iterator[Run]:
    for seed in seeds:
        for name in options.sets:
            recipes = RECIPES[:1] if name == "mix-snips" else RECIPES
            yield from (Run(recipe, name, recipe, {}, seed) for recipe in recipes)


def data_of(name: str, root: Path, split: str) -> tuple[dict[str, Any], Path]:
    """The flags of training, and the file to score."""
    if name == "home":  # it has no test file
        folder = root / "commands" / name
        return {
            "train_file": folder / "nlu.yml",
            "schema": folder / "slots.yml",
            "commands": True,
        }, folder / "tuning.jsonl"
    if name.startswith("mix-snips"):
        given = {"train_file": root / "small" / "snips-70" / "train.jsonl"}
        given = {"dataset": "snips", "data_dir": root / "snips"} if name == "mix-snips" else given
        return {**given, "commands": True}, root / "commands" / "mix-snips" / f"{split}.jsonl"
    group = "commands" if name in COMMANDS else "calls" if name in CALLS else "small"
    folder = root / group / name.removeprefix("near-").removesuffix("-commands")
    flags: dict[str, Any] = {"train_file": folder / "train.jsonl", "commands": name in WITH_COMMANDS or None}
    flags |= {"schema": folder / "schema.json"} if (folder / "schema.json").exists() else {}
    flags |= {"tools": folder / "tools.json", "now": _NOW} if name in CALLS else {}
    return flags, folder / f"{split}.jsonl"


def measure(options: Namespace, run: Run, folder: Path) -> Record:
    flags, scored = data_of(run.corpus, options.data_root, options.split)
    rows, unknown = hf_slu.load_corpus(scored)["train"], set[str]()
    if run.corpus in NEAR_MISSES:
        train = hf_slu.load_corpus(flags.pop("train_file"))["train"]
        names = sorted(set(train["intent"]))
        unknown = set(random.Random(run.seed).sample(names, len(names) // 4))
        flags["dataset"] = train.filter(lambda row: row["intent"] not in unknown)
    flags |= {"max_steps": 2} if options.quick else {}
    start = time.process_time()
    hf_slu.train(run.recipe, output_dir=folder, seed=run.seed, overwrite_output_dir=True, **flags, **options.flags)
    record: Record = {"training_cpu_seconds": time.process_time() - start}
    if run.system == "small":
        export(str(folder), folder := folder.with_name(f"{folder.name}-export"), quantized=True)
    nlu = hf_slu.load(folder, now=_NOW)
    if unknown:
        results = nlu(list(rows["text"]), threshold="auto")
        known, missed = (
            [one["intent"] for one, name in zip(results, rows["intent"], strict=True) if (name in unknown) == flag]
            for flag in (False, True)
        )
        refused = sum(one["label"] is None for one in missed) / len(missed)
        return {
            **record,
            "scores": {"auroc": auroc(*([one["score"] for one in own] for own in (known, missed))), "refused": refused},
        }
    scores = without_labels(hf_slu.evaluate_model(nlu, rows))
    scores.pop("thresholds", None)
    if run.corpus.startswith("pizza"):
        scores |= as_calls(nlu, rows, scored.with_name("tools.json"))
    if run.corpus in (*PLAIN, *WITH_COMMANDS):
        scores["whole"] = sum(map(is_whole, to_utterances(rows), nlu(list(rows["text"]), threshold=0))) / len(rows)
    return {**record, "scores": scores}


def as_calls(nlu: Any, rows: Any, tools: Path) -> Record:
    """PIZZA is scored by its orders' values, with the menu's defaults filled in, and not by its spans."""
    declared, texts = read_tools(tools), []
    for row, result in zip(to_utterances(rows), nlu(list(rows["text"]), threshold="auto"), strict=True):
        found = command_actions(replace(row, commands=None), result, Schema(), datetime.now(), 0)
        for name, arguments, _ in (*found.gold, *found.predicted):
            defaults = {key: [one["default"]] for key, one in declared[name].properties.items() if "default" in one}
            arguments.update({**defaults, **arguments})
        texts.append(found)
    return action_scores(texts, "command")


def is_whole(row: Any, result: Record) -> bool:
    """One command, with the right intent and slots."""
    spans = [(slot["start"], slot["end"], slot["label"]) for slot in result["slots"]]
    is_one = sum(one["intent"]["score"] >= 0.5 for one in result.get("commands", ())[1:]) == 0
    return is_one and result["intent"]["label"] == row.intent and spans == row.character_spans()


def report(experiments: Experiments) -> None:
    def rows(names: tuple[str, ...], figures: dict[str, str]) -> str:
        found = (
            [f"`{name}` {title}", *(values(experiments.records(recipe, name), "scores", key) for recipe in RECIPES)]
            for name in names
            for title, key in figures.items()
        )
        return table(
            ("", *RECIPES), ([title, *(mean_and_spread(own, digits=1) for own in cells)] for title, *cells in found)
        )

    of_calls = {"answered at 95% right": "answered_at_95", "calibration error": "call_calibration_error"}
    seconds = (
        [
            f"`{name}`",
            *(mean_and_spread(values(experiments.records(one, name), "training_cpu_seconds"), 1, 0) for one in RECIPES),
        ]
        for name in (*PLAIN, *WITH_COMMANDS, *CALLS)
    )
    write_tables(
        experiments.folder,
        {
            "Commands": rows(COMMANDS, {"wholly right": "command_accuracy", "wrong actions": "wrong_actions"}),
            "Calls": rows(CALLS, {"wholly right": "call_accuracy", "wrong actions": "wrong_actions", **of_calls}),
            "Plain texts": rows(
                tuple(sorted((*PLAIN, *WITH_COMMANDS))),
                {"intents": "intent_accuracy", "slot F1": "slot_f1", "wholly right": "whole"},
            ),
            "Near misses": rows(NEAR_MISSES, {"AUROC": "auroc", "refused at auto": "refused"}),
            "Training, seconds of one core": table(("", *RECIPES), seconds),
        },
    )


def main() -> None:
    parser, every = command_line(__doc__, "commands"), (*COMMANDS, *CALLS, *PLAIN, *WITH_COMMANDS, *NEAR_MISSES)
    parser.add_argument("--sets", nargs="+", default=every, choices=every)
    parser.add_argument("--split", default="test", choices=["tuning", "test"], help="Choose recipes on tuning alone.")
    parser.add_argument("--flags", type=json.loads, default={}, help="More flags of training, as a JSON object.")
    options = parser.parse_args()
    if options.data_root is None:
        parser.error("--data_root must name the folder that holds commands/, calls/ and small/")
    experiments = Experiments(options)
    experiments.run_all(runs(options, experiments.seeds), lambda run, folder: measure(options, run, folder))
    report(experiments)


if __name__ == "__main__":
    main()
