"""The accuracy of the recipes `fast` and `accurate`, beside CRFsuite and the stock token classifier."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

from argparse import Namespace
from collections.abc import Iterator

from peers.crfsuite_tagger import CrfsuiteTagger, tag_names
from peers.stock_tagger import train_stock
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

SYSTEMS = ("fast", "crfsuite", "accurate", "stock")
FIGURES = {
    "Slot F1": ("slot_f1", 100, 2),
    "Tag accuracy": ("tag_accuracy", 100, 2),
    "Intent accuracy": ("intent_accuracy", 100, 2),
    "Sentence accuracy": ("sentence_accuracy", 100, 2),
    "Slot calibration error": ("slot_calibration_error", 1, 3),
    "Intent calibration error": ("intent_calibration_error", 1, 3),
    "Invalid sequences": ("invalid_sequences", 1, 0),
}


def runs(options: Namespace, seeds: range) -> Iterator[Run]:
    for corpus in options.corpora:
        yield from (Run("fast", corpus, "fast", {}, seed) for seed in seeds)
        yield Run("crfsuite", corpus, "")
    flags = {"bf16": options.bf16}
    if options.encoder:
        flags["encoder"] = options.encoder
    for seed in seeds[: options.encoder_seeds]:
        for system in ("accurate", "stock"):
            yield from (
                Run(system, corpus, "accurate", flags, seed) for corpus in options.corpora if corpus != "pmb-en"
            )


def measure(experiments: Experiments, run: Run, folder: Path) -> Record:
    if run.system in ("fast", "accurate"):
        trainer, record = experiments.train(run, folder)
        return {**record, "encoder": trainer.record.base_model}
    corpus = experiments.corpus(run.corpus)
    if run.system == "stock":
        records = experiments.records("accurate", Path(run.corpus).name)
        ours = [record for record in records if record["seed"] == run.seed]
        if not ours:
            raise SystemExit(f"The stock model takes its budget from `accurate` on {run.corpus}. Run that first.")
        encoder = run.flags.get("encoder", ours[0]["encoder"])
        settings = {**ours[0]["settings"], "bf16": run.flags["bf16"]}
        return {**train_stock(corpus, encoder, settings, folder), "encoder": encoder}
    peer = CrfsuiteTagger(folder / "model.crfsuite").train(corpus["train"])
    test = corpus["test"]
    scores = hf_slu.TaggingMetric().compute(predictions=list(map(peer.tag, test["tokens"])), references=tag_names(test))
    return {"test": without_labels(scores)}


def report(experiments: Experiments, corpora: list[str]) -> None:
    sections = {}
    for corpus in (Path(name).name for name in corpora):
        found = {system: records for system in SYSTEMS if (records := experiments.records(system, corpus))}
        for system in ("crfsuite", "stock"):  # they predict no intents, so their sentence accuracy is another measure
            for record in found.get(system, ()):
                del record["test"]["sentence_accuracy"]
        rows = [
            [title, *(mean_and_spread(values(records, "test", name), scale, digits) for records in found.values())]
            for title, (name, scale, digits) in FIGURES.items()
        ]
        rows.append(["Encoder", *((records[0].get("encoder") or "").rpartition("/")[2] for records in found.values())])
        rows = [row for row in rows if any(row[1:])]
        rows.append(["Seeds", *(str(len(records)) for records in found.values())])
        sections[corpus] = table(("Test", *found), rows)
    write_tables(experiments.folder, sections)


def main() -> None:
    parser = command_line(__doc__, "recipes")
    parser.add_argument("--corpora", nargs="+", default=["atis", "snips", "semtag", "pmb-en"])
    parser.add_argument("--encoder", help="In place of the recipe's.")
    parser.add_argument("--encoder_seeds", type=int, default=1, help="Seeds for the systems with an encoder.")
    options = parser.parse_args()
    experiments = Experiments(options)
    experiments.run_all(runs(options, experiments.seeds), lambda run, folder: measure(experiments, run, folder))
    report(experiments, options.corpora)


if __name__ == "__main__":
    main()
