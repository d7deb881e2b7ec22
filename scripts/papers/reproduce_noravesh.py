"""Noravesh (2023): experiments 6 and 7, a sweep in place of the paper's table, and a test of its claim about BERT."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

import math
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, product
from typing import Any

import matplotlib.pyplot as plt
from datasets import DatasetDict
from peers.crfsuite_tagger import tag_names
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
from transformers import TrainerCallback, TrainerState, pipeline

import hf_slu

SWEEP = {
    "embedding-25": {"embedding_size": 25},
    "embedding-200": {"embedding_size": 200},
    "hidden-10": {"hidden_size": 10},
    "hidden-200": {"hidden_size": 200},
    "batch-8": {"per_device_train_batch_size": 8},
    "batch-128": {"per_device_train_batch_size": 128},
    "adam-0.001": {"learning_rate": 1e-3},
    "sgd-0.1": {"optim": "sgd", "learning_rate": 0.1},
    "sgd-1.0": {"optim": "sgd", "learning_rate": 1.0},
}
OPTIMISERS = {
    "sgd": {"encoder_learning_rate": 0.01, "max_grad_norm": 1.0},
    "adam": {"optim": "adam", "learning_rate": 3e-3, "encoder_learning_rate": 5e-5, "max_grad_norm": 1.0},
}
ENCODERS = {"frozen": {}, "fine-tuned": {"freeze_encoder": False, "freeze_embeddings": True}}
AMOUNTS = {"tenth": {"train_fraction": 0.1}, "all": {"num_train_epochs": 4, "lr_decay_epochs": 2}}
CLAIM = list(product(OPTIMISERS, ENCODERS, AMOUNTS))


def runs(options: Namespace, seeds: range) -> Iterator[Run]:
    corpus = options.corpus
    bert = {"encoder": options.encoder, "bf16": options.bf16}
    for seed in seeds:
        yield Run("experiment-6", corpus, "noravesh-2023", {}, seed)
        yield Run("experiment-7", corpus, "noravesh-2023-bert", bert, seed)
    for system, flags in SWEEP.items():
        yield Run(system, corpus, "noravesh-2023", flags)
    for optimiser, encoder, amount in CLAIM:
        flags = {**bert, "encoder": options.small_encoder, "per_device_train_batch_size": 16}
        flags = {**flags, **OPTIMISERS[optimiser], **ENCODERS[encoder], **AMOUNTS[amount]}
        yield Run(f"{optimiser}-{encoder}-{amount}", corpus, "noravesh-2023-bert", flags)
    yield Run("experiment-7-tenth", corpus, "noravesh-2023-bert", {**bert, "train_fraction": 0.1})
    yield Run("experiment-6-tenth", corpus, "noravesh-2023", {"train_fraction": 0.1})
    yield Run("most-frequent-tag", corpus, "")
    for other in options.other_corpora:
        shorter = {"num_train_epochs": 4, "lr_decay_epochs": 2} if other == "semtag-silver" else {}
        yield Run("other-corpus", other, "noravesh-2023", shorter)
        yield Run("most-frequent-tag", other, "")


class TrainingAccuracy(TrainerCallback):
    """The paper plots training accuracy too. It is taken on 500 training sentences after each epoch."""

    def on_epoch_end(self, args: object, state: TrainerState, control: object, **parts: Any) -> None:
        tagger = pipeline("semantic-tagging", model=parts["model"], tokenizer=parts["processing_class"])
        rows = parts["train_dataloader"].dataset
        stride = math.ceil(len(rows) / 500)
        sample = [rows[index] for index in range(0, len(rows), stride)]
        state.log_history.append(
            {"train_accuracy": hf_slu.evaluate_model(tagger, sample)["tag_accuracy"], "step": state.global_step}
        )


def most_frequent_tag(corpus: DatasetDict) -> Record:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for word, tag in zip(chain(*corpus["train"]["tokens"]), chain(*tag_names(corpus["train"])), strict=True):
        counts[word][tag] += 1
    # Unseen words get the commonest tag of words that were seen once.
    fallback = Counter(next(iter(tags)) for tags in counts.values() if tags.total() == 1) or next(iter(counts.values()))
    record = {}
    for split in ("validation", "test"):
        predicted = [
            [counts.get(word, fallback).most_common(1)[0][0] for word in words] for words in corpus[split]["tokens"]
        ]
        record[split] = without_labels(
            hf_slu.TaggingMetric().compute(predictions=predicted, references=tag_names(corpus[split]))
        )
    return record


def measure(experiments: Experiments, run: Run, folder: Path) -> Record:
    if not run.recipe:
        return most_frequent_tag(experiments.corpus(run.corpus))
    trainer, record = experiments.train(run, folder, callbacks=[TrainingAccuracy()])
    names = "loss", "eval_loss", "train_accuracy", "eval_tag_accuracy"
    curves = {name: values(trainer.state.log_history, name) for name in names}
    return {**record, "curves": curves, "train_accuracy": curves["train_accuracy"][-1]}


def report(experiments: Experiments, options: Namespace) -> None:
    main_corpus = Path(options.corpus).name

    def row(title: str, system: str, corpus: str = main_corpus) -> list[object]:
        records = experiments.records(system, corpus)
        keys = (
            ("train_accuracy",),
            ("validation", "tag_accuracy"),
            ("test", "tag_accuracy"),
            ("test", "meta_tag_accuracy"),
        )
        return [title, *(mean_and_spread(values(records, *key)) for key in keys), len(records)]

    header = "Training", "Validation", "Test", "Test, meta-tags", "Seeds"
    headline = [
        ["Experiment 6, as published", 95, 89, "", "", ""],
        row("Experiment 6 (LSTM-CRF)", "experiment-6"),
        row("Experiment 7 (frozen BERT, SGD)", "experiment-7"),
        row("Experiment 6 on a tenth of the data", "experiment-6-tenth"),
        row("Experiment 7 on a tenth of the data", "experiment-7-tenth"),
        row("Most frequent tag", "most-frequent-tag"),
    ]
    for other in options.other_corpora:
        headline += [
            row(f"Experiment 6 on `{other}`", "other-corpus", other),
            row(f"Most frequent tag on `{other}`", "most-frequent-tag", other),
        ]
    write_tables(
        experiments.folder,
        {
            "Accuracy": table(("System", *header), headline),
            "Sweep": table(
                ("Change to experiment 6", *header), [row(system.replace("-", " "), system) for system in SWEEP]
            ),
            "BERT's convergence": table(
                ("Optimiser, encoder, data", *header), [row(", ".join(cell), "-".join(cell)) for cell in CLAIM]
            ),
        },
    )


def plot(experiments: Experiments) -> None:
    """Draw the loss and the accuracy of each epoch, for the first seed."""
    plots = {
        "curves": ["experiment-6", "experiment-7"],
        "sweep": list(SWEEP),
        "convergence": list(map("-".join, CLAIM)),
    }
    for name, systems in plots.items():
        figure, (loss, accuracy) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
        for place, system in enumerate(systems):
            for curves in values(experiments.records(system)[:1], "curves"):
                for axis, training, validation in (
                    (loss, "loss", "eval_loss"),
                    (accuracy, "train_accuracy", "eval_tag_accuracy"),
                ):
                    axis.plot(range(1, len(curves[training]) + 1), curves[training], ":", color=f"C{place}")
                    axis.plot(
                        range(1, len(curves[validation]) + 1), curves[validation], color=f"C{place}", label=system
                    )
        loss.set(xlabel="epoch (dotted: training; solid: validation)", ylabel="loss for each word", yscale="log")
        accuracy.set(xlabel="epoch", ylabel="tag accuracy")
        for axis in (loss, accuracy):
            axis.xaxis.get_major_locator().set_params(integer=True)
        if accuracy.lines:
            accuracy.legend(fontsize=8)
        figure.savefig(experiments.folder / f"{name}.png", dpi=100)


def main() -> None:
    parser = command_line(__doc__, "noravesh")
    parser.add_argument("--corpus", default="semtag", help="A corpus name or a folder of splits.")
    parser.add_argument("--other_corpora", nargs="*", default=["pmb-en", "semtag-silver"])
    parser.add_argument("--encoder", default="google-bert/bert-base-cased", help="For experiment 7.")
    parser.add_argument("--small_encoder", default="sentence-transformers/all-MiniLM-L6-v2", help="For the grid.")
    options = parser.parse_args()
    experiments = Experiments(options)
    experiments.run_all(runs(options, experiments.seeds), lambda run, folder: measure(experiments, run, folder))
    report(experiments, options)
    plot(experiments)


if __name__ == "__main__":
    main()
