"""What each of the decoder's biases is worth: slot F1 on tuning data, with it and with it set to nothing."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

from typing import Any

from accuracy.measure_small_data import lists_of
from support.experiments import Experiments, Record, Run, command_line, mean_and_spread, table, values, write_tables

import hf_slu
from hf_slu.core.saving.opening import open_model

_BANKING = {
    "date": "date",
    "date_from": "date",
    "date_to": "date",
    "time": "time",
    "time_from": "time",
    "time_to": "time",
}
_TYPES = {
    "nlupp-banking": {**_BANKING, "amount_of_money": "money", "number": "number"},
    "restaurants-64": {"date": "date", "time": "time", "people": "number"},
}
_OF_TYPES = {"typed": {"typed": 0}, "whole_phrase": {"whole_phrase": 0}, "against": {"against": 0}}
_OF_ANSWERS = {name: {name: 0} for name in ("known_answer", "likely_answer", "expected")}
# For each system and set, the constants that turn each bias off.
SETTINGS: dict[tuple[str, str], dict[str, dict[str, Any]]] = {
    ("lists-at-the-call", "snips-70"): {"listed": {"listed": 0}},
    ("plain", "snips-70"): {"foreign_slot_odds": {"foreign_slot_odds": 1}},
    ("types", "nlupp-banking"): _OF_TYPES,
    ("types", "restaurants-64"): {**_OF_TYPES, **_OF_ANSWERS},
    ("untaught", "restaurants-64"): _OF_ANSWERS,  # the training rows have no expected slots
}


def measure(experiments: Experiments, run: Run, folder: Path) -> Record:
    data = experiments.options.data_root / "small" / run.corpus
    train, rows = (hf_slu.load_corpus(data / f"{name}.jsonl")["train"] for name in ("train", "tuning"))
    flags: dict[str, Any] = {"dataset": train.remove_columns("expected_slots") if run.system == "untaught" else train}
    if run.system == "types":
        flags["schema"] = {label: {"type": kind} for label, kind in _TYPES[run.corpus].items()}
    if run.system == "lists-at-the-call":
        folder = folder.with_name(folder.name.replace(run.system, "plain"))
    if not (folder / "config.json").exists():
        hf_slu.train(output_dir=folder, seed=run.seed, max_steps=2 if experiments.options.quick else None, **flags)
    model, tokenizer = open_model(str(folder))
    options = {"schema": lists_of(experiments.corpus("snips")["train"])} if run.system == "lists-at-the-call" else {}
    defaults = dict(model.config.constants)
    scores = {}
    for name, changed in {"all": {}, **SETTINGS[run.system, run.corpus]}.items():
        model.config.constants = {**defaults, **changed}
        scores[name] = hf_slu.evaluate_model(model.tagger(tokenizer), rows, **options)["slot_f1"]
    return {"gains": {name: scores["all"] - score for name, score in scores.items()}, "slot_f1": scores["all"]}


def main() -> None:
    parser = command_line(__doc__, "biases")
    options = parser.parse_args()
    if options.data_root is None:
        parser.error("--data_root must name the folder that holds small/ and snips/")
    experiments = Experiments(options)
    runs = (Run(system, name, "fast", {}, seed) for seed in experiments.seeds for system, name in SETTINGS)
    experiments.run_all(runs, lambda run, folder: measure(experiments, run, folder))
    rows = (
        [
            bias,
            f"`{name}`, {system}",
            mean_and_spread(values(experiments.records(system, name), "gains", bias), digits=1),
        ]
        for (system, name), biases in SETTINGS.items()
        for bias in biases
    )
    write_tables(experiments.folder, {"Biases": table(("", "Where", "Points of slot F1"), rows)})


if __name__ == "__main__":
    main()
