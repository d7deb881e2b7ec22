"""What exports cost, as ratios from one run on one thread, and a chart of accuracy against the time for a sentence.

The chart takes its scores from the records of measure_small_data.py. Models are trained here once, and kept in
`--work`. Those on a large encoder get a few steps only, since their time and size hardly depend on their weights.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

from support import timing  # isort: skip

import argparse
import json
import random
import shutil
from collections.abc import Callable
from functools import partial
from statistics import mean, median
from timeit import timeit

import transformers
from accuracy.measure_small_data import CHART_SET, CHART_SYSTEMS, SETFIT_ENCODER, SETFIT_WORKER, SYSTEMS, records_of
from accuracy.measure_typed_values import SCHEMA
from peers.crfsuite_tagger import CrfsuiteTagger
from peers.tf_idf import logistic_regression
from speed.export_costs import bare_encoder, megabytes, worker
from support.experiments import table, write_tables

import hf_slu
from hf_slu.assistant.data.messages import read_messages
from hf_slu.assistant.data.read_options import ReadOptions

_SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnprstvwz" for vowel in "aeiou"]
_FULLY_TRAINED = ("fast", "small", "liu-lane-2015", "noravesh-2023")
_A_FEW_STEPS = ("--max_steps", 3, "--intent_tuning_epochs", 0, "--slot_swap_probability", 0)
_SENTENCES = 50  # in each turn
_TAGGING = """
import hf_slu, json, sys
nlu = hf_slu.load(".")
for line in sys.stdin:
    print(len([*map(nlu, json.loads(line))]), flush=True)
"""

Rows = list[tuple[str, str]]


class Exports:
    """Each is written anew in every run, by the command line of this checkout or of another."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.work = options.work.resolve()
        self.work.mkdir(parents=True, exist_ok=True)

    def trained(self, name: str, *flags: object, code: Path | None = None) -> Path:
        if not (self.work / name / "config.json").exists():
            quiet = "--overwrite_output_dir", "--save_strategy", "no", "--disable_tqdm", "true"
            timing.command(code, "train", "--output_dir", self.work / name, *quiet, *flags)
        return self.work / name

    def of(self, model: Path, *flags: str, code: Path | None = None) -> Path:
        folder = self.work / "exports" / "".join([model.name, *flags])
        shutil.rmtree(folder, ignore_errors=True)
        timing.command(code, "export", model.resolve(), "--output_dir", folder, *flags)
        return folder

    def of_system(self, system: str) -> Path:
        recipe, flags = {**SYSTEMS, **CHART_SYSTEMS}[system]
        arguments = ["--recipe", recipe, "--train_file", self.file(CHART_SET, "train")]
        for name, value in flags.items():
            arguments += [f"--{name}", value]
        if system not in _FULLY_TRAINED:
            arguments += _A_FEW_STEPS
        return self.trained(system, *arguments)

    def as_shipped(self, model: Path, recipe: str) -> Path:
        """Only `small` is quantized."""
        return self.of(model, "--quantize") if recipe == "small" else self.of(model)

    def tuning_texts(self) -> list[str]:
        return spread([row["text"] for row in records_of(self.file(CHART_SET, "tuning"))])

    def file(self, name: str, split: str) -> Path:
        return Path(self.options.data_root, "small", name, f"{split}.jsonl").resolve()


def singly(nlu: Callable[[str], object], texts: list[str]) -> Callable[[], object]:
    return lambda: [*map(nlu, texts)]


def spread(texts: list[str]) -> list[str]:
    return texts[:: max(1, len(texts) // _SENTENCES)][:_SENTENCES]


def starts(folders: list[Path], text: str) -> list[tuple[float, float]]:
    """The seconds to a first answer and the peak megabytes of each export, run by its own code."""
    turns = [[timing.command_cost(sys.executable, folder, "tag", ".", text) for folder in folders] for _ in range(6)]
    return [tuple(map(median, zip(*costs, strict=True))) for costs in zip(*turns[1:], strict=True)]


def small(exports: Exports) -> tuple[Rows, dict[str, float]]:
    """With the milliseconds that each system takes for a sentence."""
    options = exports.options
    train = records_of(exports.file(CHART_SET, "train"))
    texts = exports.tuning_texts()
    others = [
        (model.name, hf_slu.load(exports.of(model, "--quantize")), list(read_messages(str(file), ReadOptions())))
        for model, file in options.also
    ]
    systems = ["fast", "small", "few-shot", *(CHART_SYSTEMS if options.records else ())]
    folders = {name: exports.as_shipped(exports.of_system(name), name) for name in systems}
    sizes = megabytes(folders["small"])  # before Python leaves its compiled files there
    calls = {name: singly(hf_slu.load(folder), texts) for name, folder in folders.items()}
    bare = bare_encoder(exports.of_system("small"), exports.work)

    def over_bare(nlu: Callable[[str], object], sentences: list[str]) -> str:
        whole, alone = timing.seconds(singly(nlu, sentences), bare(sentences), budget=0, rounds=5 * options.rounds)
        return f"{whole / alone:.2f}"

    job = {"texts": [row["text"] for row in train], "intents": [row["intent"] for row in train]}
    if options.records:
        regression = logistic_regression(**job)
        calls["tf-idf"] = singly(lambda text: regression.predict_proba([text]), texts)
    if options.records and options.setfit_python:
        ask = worker([options.setfit_python, SETFIT_WORKER, SETFIT_ENCODER])
        ask({**job, "queries": texts, "max_steps": 1, "device": "cpu"})
        calls["setfit"] = partial(ask, texts)
    times = dict(zip(calls, timing.seconds(*calls.values(), budget=4, rounds=options.rounds), strict=True))
    (first, memory), (fast_first, _) = starts([folders["small"], folders["fast"]], texts[0])
    rows = [
        ("The folder, MB", f"{sizes:.1f}"),
        ("One sentence, over the bare 8-bit encoder's time", over_bare(hf_slu.load(folders["small"]), texts)),
        ("One sentence, its speed over a `few-shot` export's", f"{times['few-shot'] / times['small']:.1f}"),
        ("Peak memory, MB", f"{memory:.0f}"),
        ("First answer, over a `fast` export's time", f"{first / fast_first:.2f}"),
    ]
    for name, nlu, messages in others:
        rows.append((f"`{name}`: one sentence, over the bare encoder's time", over_bare(nlu, spread(messages))))
    return rows, {name: 1e3 * seconds / len(texts) for name, seconds in times.items()}


def multilingual(exports: Exports) -> Rows:
    encoder = SYSTEMS["multilingual"][1]["encoder"]
    flags = "--recipe", "small", "--encoder", encoder, "--language", "en,de,es"
    model = exports.trained("multilingual", *flags, "--train_file", exports.file(CHART_SET, "train"), *_A_FEW_STEPS)
    folder = exports.of(model, "--quantize", "--trim_vocabulary")
    size = megabytes(folder)
    _, memory = starts([folder], "Weck mich um sieben")[0]
    return [("For en, de and es: the folder, MB", f"{size:.1f}"), ("Its peak memory, MB", f"{memory:.0f}")]


def fast(exports: Exports) -> Rows:
    data = exports.options.data_root.resolve() / "atis"
    nlu = hf_slu.load(exports.of(exports.trained("atis", "--dataset", "atis", "--data_dir", data)))
    corpus = hf_slu.load_corpus("atis", data)
    peer = CrfsuiteTagger(exports.work / "atis.crfsuite")
    peer = peer.open() if peer.path.exists() else peer.train(corpus["train"])
    texts = list(corpus["test"]["text"])
    calls = partial(nlu, texts), singly(nlu, texts), singly(lambda text: peer.tag(text.split()), texts)
    listed, alone, theirs = timing.seconds(*calls, budget=4, rounds=exports.options.rounds)
    return [
        ("`fast` on ATIS: a list, over CRFsuite's rate", f"{theirs / listed:.2f}"),
        ("One sentence, over CRFsuite's time", f"{alone / theirs:.1f}"),
    ]


def commands(exports: Exports) -> Rows:
    """On the same plain texts, with one recipe."""
    texts = exports.tuning_texts()
    rows = []
    for recipe in ("fast", "small"):
        flags = "--recipe", recipe, "--train_file", exports.file(CHART_SET, "train"), "--commands"
        models = exports.of_system(recipe), exports.trained(f"{recipe}-commands", *flags)
        pair = [hf_slu.load(exports.as_shipped(model, recipe)) for model in models]
        without, within = timing.seconds(*(singly(nlu, texts) for nlu in pair), budget=2, rounds=exports.options.rounds)
        rows.append((f"`{recipe}` with `--commands`: one sentence, over its time without", f"{within / without:.2f}"))
    return rows


def typed(exports: Exports) -> Rows:
    """Each text is tagged once, so that no cache holds it. The median leaves out what is loaded only once."""
    schema = exports.work / "types.json"
    schema.write_text(json.dumps(SCHEMA))
    flags = "--train_file", exports.file("nlupp-banking", "train"), "--schema", schema
    asks = []
    for name, code in (("typed", None), ("typed-release", exports.options.release)):
        folder = exports.of(exports.trained(name, *flags, code=code), code=code)
        asks.append(worker([sys.executable, "-c", _TAGGING], folder))
    texts = [row["text"] for split in ("train", "tuning") for row in records_of(exports.file("nlupp-banking", split))]
    ratios = []
    for at in range(0, len(texts), _SENTENCES):
        times = [timeit(partial(ask, texts[at : at + _SENTENCES]), number=1) for ask in asks]
        ratios.append(times[1] / times[0])
    return [("`fast` with types: one sentence, its speed over the release's", f"{median(ratios):.2f}")]


def chart(times: dict[str, float], records: Path, path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained", sharex=True)
    for panel, key, title in zip(panels, ("intent_accuracy", "slot_f1"), ("Intent accuracy", "Slot F1"), strict=True):
        points = {}
        for system, milliseconds in times.items():
            found = (json.loads(file.read_text())["scores"] for file in records.glob(f"{system}.{CHART_SET}.*.json"))
            if scores := [100 * run[key] for run in found if key in run]:
                points[system] = milliseconds, mean(scores)
        for system, (x, y) in points.items():
            is_crowded = any(0 < up - y < 2 and 1 / 3 < other / x < 3 for other, up in points.values())
            panel.plot(x, y, "C1o" if system in ("tf-idf", "setfit") else "C0o")
            panel.annotate(system, (x, y), (0, -14 if is_crowded else 6), textcoords="offset points", ha="center")
        panel.set(xscale="log", xlabel="One sentence on one thread, ms", ylabel=f"{title} on {CHART_SET}, %")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.margins(0.25, 0.12)
        panel.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def made_up_names(count: int) -> list[str]:
    rng = random.Random(0)
    names: set[str] = set()
    while len(names) < count:
        words = ("".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4))) for _ in range(rng.randint(1, 3)))
        names.add(" ".join(words).title())
    return sorted(names)


def cost_of_a_list(texts: list[str], size: int, folder: Path) -> str:
    """Of the sentences that name an artist, half name a listed one. The others are searched for a misspelling."""
    names = made_up_names(size + len(texts))
    random.Random(1).shuffle(names)
    listed, unlisted = names[:size], names[size:]
    texts = [*texts, *(f"play {name}" for name in listed[: len(texts) // 10] + unlisted[: len(texts) // 10])]
    for name, schema in (("none", None), ("list", {"artist": {"values": listed}})):
        flags = {"num_train_epochs": 8, "save_strategy": "no", "overwrite_output_dir": True}
        hf_slu.train(dataset="demo", schema=schema, output_dir=folder / name, **flags)
    plain, with_list = (hf_slu.load(folder / name, device="cpu") for name in ("none", "list"))
    calls = {
        "A list of texts, ms a text": (1e3 / len(texts), lambda: plain(texts), lambda: with_list(texts)),
        "One text at a time, ms": (
            1e3 / len(texts[::4]),
            *(lambda nlu=nlu: [*map(nlu, texts[::4])] for nlu in (plain, with_list)),
        ),
        "Loading and the first answers, s": (
            1,
            *(lambda name=name: hf_slu.load(folder / name)(texts[-9:]) for name in ("none", "list")),
        ),
    }
    rows = []
    for title, (scale, *pair) in calls.items():
        without, within = timing.seconds(*pair, budget=2, rounds=7)
        rows.append([title, f"{scale * without:.3g}", f"{scale * within:.3g}", f"{within / without:.2f}"])
    return table(("", "No list", f"{size:,} values", "Ratio"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_root", type=Path, help="Holds small/ and atis/. Without it, only a list is measured.")
    parser.add_argument("--records", type=Path, help="Those of measure_small_data.py. With them, the chart is drawn.")
    parser.add_argument("--setfit_python", help="The Python of an environment that has SetFit.")
    parser.add_argument("--release", type=Path, help="A folder with an earlier `hf_slu`, to time typed values beside.")
    parser.add_argument(
        "--also",
        nargs=2,
        type=Path,
        action="append",
        default=[],
        metavar=("MODEL", "TEXTS"),
        help="Another model of `small`.",
    )
    parser.add_argument("--only", nargs="+", default=["small", "multilingual", "fast", "commands", "typed", "list"])
    parser.add_argument("--rounds", type=int, default=9, help="How often the timed systems take turns.")
    parser.add_argument("--values", type=int, default=100_000, help="The size of the list.")
    parser.add_argument("--work", type=Path, default=Path("runs/models/small-models"))
    parser.add_argument("--output", type=Path, default=Path("runs/small-models"))
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    exports = Exports(options)
    sections = {"Machine": timing.machine()}
    options.output.mkdir(parents=True, exist_ok=True)
    if options.data_root:
        rows, times = small(exports) if "small" in options.only else ([], {})
        parts = {"multilingual": multilingual, "fast": fast, "commands": commands}
        if options.release:
            parts["typed"] = typed
        for name, part in parts.items():
            if name in options.only:
                rows += part(exports)
        sections["Exports"] = table(("`small`, quantized, unless it says otherwise", ""), rows)
        sections["One sentence"] = table(("", "ms"), [(name, f"{taken:.2f}") for name, taken in times.items()])
        if times and options.records:
            chart(times, options.records, options.output / "accuracy-and-time.png")
    if "list" in options.only:
        texts = list(hf_slu.load_corpus("demo")["test"]["text"])
        sections["A list"] = cost_of_a_list(texts, options.values, exports.work)
    write_tables(options.output, sections)


if __name__ == "__main__":
    main()
