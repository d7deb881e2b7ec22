"""Intents and slots in five languages, from xSID's 300 validation rows in each."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules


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

SYSTEMS = {
    "fast": ("fast", {}),
    "multilingual": ("few-shot", {"encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}),
}
LANGUAGES = ("en", "de", "it", "zh", "ar")


def main() -> None:
    parser = command_line(__doc__, "languages")
    parser.add_argument("--languages", nargs="+", default=LANGUAGES, help="Of the folders DATA_ROOT/languages/xsid-*.")
    parser.add_argument("--split", default="test", choices=["tuning", "test"], help="Choose recipes on tuning alone.")
    options = parser.parse_args()
    if options.data_root is None:
        parser.error("--data_root must name the folder that holds languages/")

    def measure(run: Run, folder: Path) -> Record:
        data = options.data_root / "languages" / f"xsid-{run.corpus}"
        steps = 2 if options.quick else None
        flags = {"train_file": data / "train.jsonl", "language": run.corpus, "max_steps": steps, **run.flags}
        hf_slu.train(run.recipe, output_dir=folder, seed=run.seed, overwrite_output_dir=True, **flags)
        rows = hf_slu.load_corpus(data / f"{options.split}.jsonl")["train"]
        return {"scores": without_labels(hf_slu.evaluate_model(folder, rows))}

    experiments = Experiments(options)
    runs = [
        Run(system, language, recipe, flags, seed)
        for seed in experiments.seeds
        for system, (recipe, flags) in SYSTEMS.items()
        for language in options.languages
    ]
    experiments.run_all(runs, measure)

    columns = [(system, key) for system in SYSTEMS for key in ("intent_accuracy", "slot_f1")]
    rows = []
    for language in options.languages:
        scores = [values(experiments.records(system, language), "scores", key) for system, key in columns]
        rows.append([language, *(mean_and_spread(by_seed, digits=1) for by_seed in scores)])
    write_tables(experiments.folder, {"xSID": table(("", *(f"{name}: {key}" for name, key in columns)), rows)})


if __name__ == "__main__":
    main()
