"""Liu and Lane (2015): every system, table and figure, and the systems that the paper sets itself against."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

import re
import statistics
from collections.abc import Iterator
from itertools import groupby

import matplotlib.pyplot as plt
from datasets import Dataset
from peers.crfsuite_tagger import CrfsuiteTagger, tag_names
from scipy.stats import ttest_ind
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
from transformers import pipeline

import hf_slu

ELMAN = {"feedback": "none"}
CONSTANT = (0.2, 0.4, 0.6)
FALLING = {0.8: 94.83, 0.65: 94.87, 0.5: 94.78, 0.35: 94.83, 0.2: 94.82}
WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16)
ALPHAS = (0.25, 0.5, 0.75, 1.0, 1.25)
WITH_LANGUAGE_MODEL = ("elman", "constant-0.8")
# The title, the system, the part of its record, and the published F1.
ROWS = [
    ("CRF (python-crfsuite)", "crfsuite", "test", 92.36),
    ("Elman, random embeddings", "elman", "test", 94.52),
    ("Elman, pretrained vectors, frozen", "elman-frozen", "test", 93.56),
    ("Elman, pretrained vectors, fine-tuned", "elman-tuned", "test", 94.65),
    ("Label feedback, true labels", "true-labels", "test", 94.78),
    ("Label feedback, constant P = 0.8", "constant-0.8", "test", 94.89),
    *((f"Label feedback, P from 1.0 to {end}", f"falling-{end}", "test", f1) for end, f1 in FALLING.items()),
    ("Jordan", "jordan", "test", ""),
    ("Hybrid Elman-Jordan", "hybrid", "test", ""),
    ("Recurrent CRF", "recurrent-crf", "test", ""),
    ("Elman, Viterbi with a trigram label model", "elman", "language_model", ""),
    ("Label feedback, P = 0.8, with that model in the beam", "constant-0.8", "language_model", ""),
    ("Elman, with BIO constraints", "elman", "constrained", ""),
    ("Label feedback, P = 0.8, with BIO constraints", "constant-0.8", "constrained", ""),
]


def runs(corpus: str, vectors: str, seeds: range) -> Iterator[Run]:
    headline = {"elman": ELMAN, "constant-0.8": {}, "true-labels": {"true_label_probability": 1.0}}
    others = {
        "elman-tuned": {**ELMAN, "word_vectors": vectors},
        "elman-frozen": {**ELMAN, "word_vectors": vectors, "freeze_embeddings": True},
        "jordan": {"feedback": "jordan"},
        "hybrid": {"feedback": "hybrid"},
        "recurrent-crf": {**ELMAN, "use_crf": True},
        **{f"constant-{p}": {"true_label_probability": p} for p in CONSTANT},
        **{f"falling-{p}": {"true_label_probability": p, "sampling_schedule": "linear"} for p in FALLING},
    }
    paper = {"constrain_transitions": False, "use_intents": False}
    for system in WITH_LANGUAGE_MODEL:  # these hold out a tenth, to choose alpha on
        yield Run(f"tuning-{system}", corpus, "liu-lane-2015", {**paper, **headline[system]})
    for systems, system_seeds in ((headline, seeds), (others, seeds[:1])):
        for seed in system_seeds:
            for system, flags in systems.items():
                yield Run(system, corpus, "liu-lane-2015", {**paper, "validation_fraction": 0, **flags}, seed)
    yield Run("crfsuite", corpus, "")


def mixed_dates(sentences: list[list[str]]) -> int:
    """How many unbroken runs of date words hold both a departure and an arrival label."""
    num_mixed = 0
    for tags in sentences:
        for is_date, roles in groupby(map(_date_role, tags), bool):
            if is_date and len(set(roles)) > 1:
                num_mixed += 1
    return num_mixed


def _date_role(tag: str) -> str | None:
    match = re.search(r"(depart|arrive)_date", tag)
    return match[1] if match else None


def score(predicted: list[list[str]], rows: Dataset) -> Record:
    scores = hf_slu.TaggingMetric().compute(predictions=predicted, references=tag_names(rows))
    return {**without_labels(scores), "mixed_dates": mixed_dates(predicted)}


def measure(experiments: Experiments, run: Run, folder: Path) -> Record:
    corpus = experiments.corpus(run.corpus)
    test = corpus["test"]
    if run.system == "crfsuite":
        peer = CrfsuiteTagger(folder / "model.crfsuite", reach=4, spelling=False).train(corpus["train"])
        return {
            "test": score(list(map(peer.tag, test["tokens"])), test),
            "gold_mixed_dates": mixed_dates(tag_names(test)),
        }
    trainer, record = experiments.train(run, folder)
    tagger = pipeline("slot-filling", model=trainer.model, tokenizer=trainer.processing_class)
    config = trainer.model.config

    def on_test(**options: object) -> Record:
        results = tagger(list(test["tokens"]), is_split_into_words=True, **options)
        return score([result["tags"] for result in results], test)

    def on_validation(alpha: float) -> float:
        config.label_lm_weight = alpha
        return float(trainer.evaluate()["eval_slot_f1"])

    if run.system.startswith("tuning-"):
        del record["test"]
        return {**record, "alpha": max(ALPHAS, key=on_validation)}
    record["test"] = on_test()
    if run.system == "constant-0.8":
        record["beams"] = {str(width): on_test(num_beams=width)["slot_f1"] for width in WIDTHS}
    for alpha in values(experiments.records(f"tuning-{run.system}"), "alpha"):
        # Both change decoding alone, so they need no training of their own.
        config.constrain_transitions = True
        record["constrained"] = on_test()
        config.constrain_transitions = False
        config.label_lm_weight = alpha
        record["language_model"] = {**on_test(), "alpha": alpha}
    return record


def report(experiments: Experiments) -> None:
    def f1(system: str, part: str = "test") -> list[float]:
        return values(experiments.records(system), part, "slot_f1")

    rows = []
    for title, system, part, published in ROWS:
        found = values(experiments.records(system), part)
        figures = [mean_and_spread(values(found, name)) for name in ("slot_f1", "slot_precision", "slot_recall")]
        rows.append([title, published, *figures, mean_and_spread(values(found, "mixed_dates"), 1, 1), len(found)])
    comparisons = [
        ("True labels against Elman", f1("true-labels"), f1("elman")),
        ("P = 0.8 against Elman", f1("constant-0.8"), f1("elman")),
        ("P = 0.8 against true labels", f1("constant-0.8"), f1("true-labels")),
        ("Elman with the label model against Elman", f1("elman", "language_model"), f1("elman")),
    ]
    claims = []
    for title, scores, baseline in comparisons:
        if min(len(scores), len(baseline)) > 1:
            gain = statistics.mean(scores) - statistics.mean(baseline)
            p_value = ttest_ind(scores, baseline, equal_var=False).pvalue
            claims.append((title, f"{100 * gain:+.2f}", f"{p_value:.2f}"))
    constant = {**{p: f1(f"constant-{p}") for p in (*CONSTANT, 0.8)}, 1.0: f1("true-labels")}
    beams = {width: values(experiments.records("constant-0.8"), "beams", str(width)) for width in WIDTHS}
    write_tables(
        experiments.folder,
        {
            "Systems": table(("System", "Published F1", "F1", "Precision", "Recall", "Mixed dates", "Seeds"), rows),
            "Differences": table(("Comparison", "F1", "p (Welch's t-test over seeds)"), claims),
            "Constant P": table(("P", *map(str, constant)), [("F1", *map(mean_and_spread, constant.values()))]),
            "Beam width": table(("Beams", *map(str, beams)), [("F1", *map(mean_and_spread, beams.values()))]),
        },
    )
    plot(constant, beams, f1("elman"), experiments.folder / "sampling.png")


def plot(constant: dict[float, list[float]], beams: dict[int, list[float]], elman: list[float], path: Path) -> None:
    """Draw the F1 of each seed against P and against the beam width, beside the range of the Elman network."""
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
    for axis, curve, label in zip(
        axes, (constant, beams), ("constant P (the paper's Figure 2)", "beam width, at P = 0.8"), strict=True
    ):
        drawn = {x: [100 * score for score in scores] for x, scores in curve.items() if scores}
        axis.plot(list(drawn), [statistics.mean(scores) for scores in drawn.values()], label="label feedback, mean")
        axis.scatter(
            [x for x, scores in drawn.items() for _ in scores],
            [y for scores in drawn.values() for y in scores],
            s=12,
            label="one seed",
        )
        if elman:
            axis.axhspan(100 * min(elman), 100 * max(elman), color="0.88", zorder=0, label="Elman, range of seeds")
        axis.set(xlabel=label)
    axes[0].set(ylabel="test F1")
    axes[1].legend(fontsize=8)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = command_line(__doc__, "liu-lane")
    parser.add_argument("--corpus", default="atis", help="A corpus name, atis-572 under --data_root, or a folder.")
    parser.add_argument(
        "--word_vectors", default="sentence-transformers/all-MiniLM-L6-v2", help="A file or an encoder."
    )
    options = parser.parse_args()
    experiments = Experiments(options)
    experiments.run_all(
        runs(options.corpus, options.word_vectors, experiments.seeds),
        lambda run, folder: measure(experiments, run, folder),
    )
    report(experiments)


if __name__ == "__main__":
    main()
