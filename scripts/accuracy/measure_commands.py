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

from datasets import Dataset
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
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.metrics.statistics import auroc
from hf_slu.core.tagging.tagger import Tagger

RECIPES = ("fast", "small", "few-shot")
COMMANDS = ("home", "pizza-348", "pizza-48", "mix-snips-70", "mix-snips")
CALLS = ("burger-40", "sub-40", "services-20")
PLAIN = ("hwu-10", "snips-70")
NEAR_MISSES = ("near-banking77-10", "near-hwu-10")
WITH_COMMANDS = tuple(f"{name}-commands" for name in PLAIN)
_GROUPS = dict.fromkeys(COMMANDS, "commands") | dict.fromkeys(CALLS, "calls")  # folders of --data_root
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
        flags = {"train_file": folder / "nlu.yml", "schema": folder / "slots.yml", "commands": True}
        return flags, folder / "tuning.jsonl"
    if name.startswith("mix-snips"):
        flags = {"train_file": root / "small" / "snips-70" / "train.jsonl"}
        if name == "mix-snips":
            flags = {"dataset": "snips", "data_dir": root / "snips"}
        return {**flags, "commands": True}, root / "commands" / "mix-snips" / f"{split}.jsonl"
    folder = root / _GROUPS.get(name, "small") / name.removeprefix("near-").removesuffix("-commands")
    flags = {"train_file": folder / "train.jsonl", "commands": name in WITH_COMMANDS or None}
    if (folder / "schema.json").exists():
        flags["schema"] = folder / "schema.json"
    if name in CALLS:
        flags |= {"tools": folder / "tools.json", "now": _NOW}
    return flags, folder / f"{split}.jsonl"


def measure(options: Namespace, run: Run, folder: Path) -> Record:
    flags, scored = data_of(run.corpus, options.data_root, options.split)
    rows = hf_slu.load_corpus(scored)["train"]
    unknown: set[str] = set()  # the intents that are held out as near misses
    if run.corpus in NEAR_MISSES:
        train = hf_slu.load_corpus(flags.pop("train_file"))["train"]
        names = sorted(set(train["intent"]))
        unknown = set(random.Random(run.seed).sample(names, len(names) // 4))
        flags["dataset"] = train.filter(lambda row: row["intent"] not in unknown)
    if options.quick:
        flags["max_steps"] = 2
    start = time.process_time()
    hf_slu.train(run.recipe, output_dir=folder, seed=run.seed, overwrite_output_dir=True, **flags, **options.flags)
    record: Record = {"training_cpu_seconds": time.process_time() - start}
    if run.system == "small":
        exported = folder.with_name(f"{folder.name}-export")
        export(str(folder), exported, quantized=True)
        folder = exported
    nlu = hf_slu.load(folder, now=_NOW)
    if unknown:
        return {**record, "scores": near_miss_scores(nlu, rows, unknown)}
    scores = without_labels(hf_slu.evaluate_model(nlu, rows))
    scores.pop("thresholds", None)
    if run.corpus.startswith("pizza"):
        scores |= as_calls(nlu, rows, scored.with_name("tools.json"))
    if run.corpus in (*PLAIN, *WITH_COMMANDS):
        scores["whole"] = sum(map(is_whole, to_utterances(rows), nlu(list(rows["text"]), threshold=0))) / len(rows)
    return {**record, "scores": scores}


def near_miss_scores(nlu: Tagger, rows: Dataset, unknown: set[str]) -> Record:
    """How well the texts of intents that the model never learned are told from the others."""
    known_scores = []
    near_misses = []
    for result, gold in zip(nlu(list(rows["text"]), threshold="auto"), rows["intent"], strict=True):
        if gold in unknown:
            near_misses.append(result["intent"])
        else:
            known_scores.append(result["intent"]["score"])
    return {
        "auroc": auroc(known_scores, [intent["score"] for intent in near_misses]),
        "refused": sum(intent["label"] is None for intent in near_misses) / len(near_misses),
    }


def as_calls(nlu: Tagger, rows: Dataset, tools: Path) -> Record:
    """PIZZA is scored by its orders' values, with the menu's defaults filled in, and not by its spans."""
    declared = read_tools(tools)
    texts = []
    for row, result in zip(to_utterances(rows), nlu(list(rows["text"]), threshold="auto"), strict=True):
        found = command_actions(replace(row, commands=None), result, Schema(), datetime.now(), 0)
        for name, arguments, _ in (*found.gold, *found.predicted):
            properties = declared[name].properties
            defaults = {key: [schema["default"]] for key, schema in properties.items() if "default" in schema}
            arguments.update({**defaults, **arguments})
        texts.append(found)
    return action_scores(texts, "command")


def is_whole(row: Utterance, result: Record) -> bool:
    """One command, with the right intent and slots."""
    spans = [(slot["start"], slot["end"], slot["label"]) for slot in result["slots"]]
    has_more_commands = any(command["intent"]["score"] >= 0.5 for command in result.get("commands", ())[1:])
    return not has_more_commands and result["intent"]["label"] == row.intent and spans == row.character_spans()


def report(experiments: Experiments) -> None:
    def cells(name: str, *keys: str, scale: float = 100, digits: int = 1) -> list[str]:
        return [mean_and_spread(values(experiments.records(recipe, name), *keys), scale, digits) for recipe in RECIPES]

    def rows(names: tuple[str, ...], figures: dict[str, str]) -> str:
        lines = [[f"`{name}` {title}", *cells(name, "scores", key)] for name in names for title, key in figures.items()]
        return table(("", *RECIPES), lines)

    of_calls = {"answered at 95% right": "answered_at_95", "calibration error": "call_calibration_error"}
    seconds = [
        [f"`{name}`", *cells(name, "training_cpu_seconds", scale=1, digits=0)]
        for name in (*PLAIN, *WITH_COMMANDS, *CALLS)
    ]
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
    parser = command_line(__doc__, "commands")
    all_sets = (*COMMANDS, *CALLS, *PLAIN, *WITH_COMMANDS, *NEAR_MISSES)
    parser.add_argument("--sets", nargs="+", default=all_sets, choices=all_sets)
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
