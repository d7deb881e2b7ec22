"""What training costs, and the speed of an export and of the CRF, as ratios to a release in the same run.

Each figure comes from a child process, which imports this checkout's `hf_slu` or the release's. The operating system
gives its CPU time and its peak memory (Linux).
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

from support import timing  # isort: skip

import argparse
import json
import subprocess
import tarfile
import tempfile

from support.experiments import table, write_tables

CHECKOUT = Path(__file__).resolve().parents[2]
_PROBES = Path(__file__).resolve().with_name("probes.py")
_NOW = "2019-03-01T09:00"  # from which the rows' dates count
_QUIET = ("--disable_tqdm", "true", "--seed", 1)
# Ten ways to begin a request, so that ten copies of a row are ten texts for the encoder to read.
_OPENINGS = ("", "Hi. ", "Hello. ", "Hey. ", "Okay. ", "Well, ", "So, ", "Right. ", "Now, ", "Listen, ")
_QUICK_ROWS = 20
_QUICK_FLAGS = ("--max_steps", 2, "--made_up_rows", 10, "--swapped_words", 100, "--intent_tuning_epochs", 0)
_RECIPES = ("small", "fast")
_PARTS = ("release", "cores", "rows", "export", "crf")

Rows = list[tuple[str, str, str]]  # what is measured, its figure, and its target


class Benchmark:
    """Each method that bears the name of one of `_PARTS` gives that part's rows. No training is run twice."""

    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self._options = options
        self._work = work
        self._log = options.data_root.resolve() / "calls" / "services-log"
        self._trees = {"checkout": CHECKOUT, "release": extracted(options.release, work / "release")}
        self._trainings: dict[Path, timing.Cost] = {}  # by the model's folder
        self._warm_trees: set[str] = set()

    def release(self) -> Rows:
        rows = []
        for recipe in self._options.recipes:
            ours, released = (self._trained(recipe, tree)[1] for tree in self._trees)
            rows += [
                (f"`{recipe}`: CPU time over the release's", f"{ours.cpu / released.cpu:.2f}", "at most 0.5"),
                (f"`{recipe}`: peak memory over the release's", f"{ours.gigabytes / released.gigabytes:.2f}", ""),
                (f"`{recipe}`: peak memory, GB", f"{ours.gigabytes:.2f}", "at most 1.3"),
            ]
        return rows

    def cores(self) -> Rows:
        rows = []
        for recipe in self._options.recipes:
            one, two = (self._trained(recipe, threads=threads)[1] for threads in (1, 2))
            rows.append((f"`{recipe}`: wall time on two cores over one", f"{two.wall / one.wall:.2f}", "at most 0.65"))
        return rows

    def rows(self) -> Rows:
        rows = []
        for recipe in self._options.recipes:
            usual, large = (self._trained(recipe, copies=copies)[1] for copies in (1, len(_OPENINGS)))
            title = f"`{recipe}` on ten times the rows"
            rows += [
                (f"{title}: CPU time over the usual", f"{large.cpu / usual.cpu:.1f}", "at most 10"),
                (f"{title}: peak memory, GB", f"{large.gigabytes:.2f}", "at most 4"),
            ]
        return rows

    def export(self) -> Rows:
        """Each tree trains, exports and runs its own model."""
        times = []
        for tree, code in self._trees.items():
            folder = self._work / f"export-{tree}"
            timing.command(code, "export", self._trained("small", tree)[0], "--output_dir", folder, "--quantize")
            times.append(probe(code, "sentence", folder, self._log / "tuning.jsonl"))
        ours, released = times
        return [
            ("A sentence with `small`, quantized: speed over the release's", f"{released / ours:.2f}", "at least 1.6")
        ]

    def crf(self) -> Rows:
        """Both trees get the same weights and emissions."""
        model, case = self._work / "atis", self._work / "crf.safetensors"
        atis = self._options.data_root / "atis"
        flags = ("--max_steps", 2) if self._options.quick else ()
        timing.command(
            CHECKOUT, "train", "--dataset", "atis", "--data_dir", atis, "--output_dir", model, *_QUIET, *flags
        )
        script = Path(__file__).with_name("benchmark_crf.py")
        timing.python(CHECKOUT, script, "--model", model, "--data_dir", atis, "--save_case", case)
        ours, released = (probe(code, "crf", case) for code in self._trees.values())
        return [("The CRF's loss and gradient: speed over the release's", f"{released / ours:.2f}", "at least 1.5")]

    def _trained(
        self, recipe: str, tree: str = "checkout", threads: int = 1, copies: int = 1
    ) -> tuple[Path, timing.Cost]:
        if tree not in self._warm_trees:  # a first run compiles the kernels
            self._train(tree, self._work / f"warm-{tree}", "fast", threads=1, copies=1, is_quick=True)
            self._warm_trees.add(tree)
        folder = self._work / f"{recipe}-{tree}-{threads}-{copies}"
        if folder not in self._trainings:
            print(f"== {recipe} of the {tree}; threads: {threads}; copies of the rows: {copies}", file=sys.stderr)
            self._trainings[folder] = self._train(tree, folder, recipe, threads, copies, self._options.quick)
            print(f"== {self._trainings[folder]}", file=sys.stderr)
        return folder, self._trainings[folder]

    def _train(self, tree: str, folder: Path, recipe: str, threads: int, copies: int, is_quick: bool) -> timing.Cost:
        data = ("--train_file", self._train_file(copies, is_quick), "--tools", self._log / "tools.json", "--now", _NOW)
        flags = ("--recipe", recipe, "--output_dir", folder, *_QUIET, *(_QUICK_FLAGS if is_quick else ()))
        return timing.command(self._trees[tree], "train", *data, *flags, threads=threads)

    def _train_file(self, copies: int, is_quick: bool) -> Path:
        lines = (self._log / "train.jsonl").read_text(encoding="utf-8").splitlines()
        rows = list(map(json.loads, lines[:_QUICK_ROWS] if is_quick else lines))
        copied = [{**row, "text": opening + row["text"]} for opening in _OPENINGS[:copies] for row in rows]
        path = self._work / f"train-{copies}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in copied), encoding="utf-8")
        return path


def extracted(commit: str, folder: Path) -> Path:
    """A folder with that commit's `hf_slu`."""
    archive = folder.with_suffix(".tar")
    subprocess.run(["git", "archive", "--output", archive, commit, "hf_slu"], cwd=CHECKOUT, check=True)
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder


def probe(code: Path, *arguments: object) -> float:
    command = [sys.executable, "-P", _PROBES, *map(str, arguments)]
    return float(subprocess.check_output(command, env=timing.environment(code)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_root", type=Path, required=True, help="Holds calls/services-log/ and atis/.")
    parser.add_argument("--release", default="0a868b5", help="The commit to compare with.")
    parser.add_argument("--recipes", nargs="+", choices=_RECIPES, default=_RECIPES)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--quick", action="store_true", help="A few rows and steps, whose figures mean nothing.")
    parser.add_argument("--output", type=Path, default=Path("runs/training"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        benchmark = Benchmark(options, Path(work))
        rows = [row for part in options.only for row in getattr(benchmark, part)()]
    # Only now is torch imported, since a child's peak memory starts from its parent's.
    write_tables(options.output, {"Machine": timing.machine(), "Costs": table(("Measure", "Figure", "Target"), rows)})


if __name__ == "__main__":
    main()
