"""What a long list adds to tagging and loading, and what each given model costs. One thread, in one run."""

from support import timing  # isort: skip

import argparse
import random
import tempfile
from pathlib import Path

import transformers
from support.experiments import table, write_tables

import hf_slu

_SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnprstvwz" for vowel in "aeiou"]


def made_up_names(count: int) -> list[str]:
    dice, names = random.Random(0), set[str]()
    while len(names) < count:
        words = ("".join(dice.choices(_SYLLABLES, k=dice.randint(2, 4))) for _ in range(dice.randint(1, 3)))
        names.add(" ".join(words).title())
    return sorted(names)


def cost_of_a_list(texts: list[str], size: int, folder: Path) -> str:
    """Of the sentences that name an artist, half name a listed one. The others are searched for a misspelling."""
    names = made_up_names(size + len(texts))
    random.Random(1).shuffle(names)
    listed, unlisted = names[:size], names[size:]
    texts = [*texts, *(f"play {name}" for name in listed[: len(texts) // 10] + unlisted[: len(texts) // 10])]
    for name, schema in (("none", None), ("list", {"artist": {"values": listed}})):
        hf_slu.train(dataset="demo", schema=schema, output_dir=folder / name, num_train_epochs=8, save_strategy="no")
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


def cost_of_models(folders: list[Path], texts: list[str]) -> str:
    taggers, some = [hf_slu.load(folder, device="cpu") for folder in folders], texts[:20]
    times = timing.seconds(*(lambda nlu=nlu: [*map(nlu, some)] for nlu in taggers))
    rows = [
        (
            folder.name,
            f"{(folder / 'model.safetensors').stat().st_size / 1e6:.0f}",
            f"{1e3 * own / len(some):.1f}",
            f"{own / times[0]:.1f}",
        )
        for folder, own in zip(folders, times, strict=True)
    ]
    return table(("", "Weights, MB", "One text, ms", "Over the first's"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--values", type=int, default=100_000, help="The size of the list.")
    parser.add_argument("--models", nargs="+", type=Path, help="Folders that measure_small_data.py trained.")
    parser.add_argument("--output", type=Path, default=Path("runs/small-models"))
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    texts = list(hf_slu.load_corpus("demo")["test"]["text"])
    with tempfile.TemporaryDirectory() as scratch:
        sections = {"Machine": timing.machine(), "A list": cost_of_a_list(texts, options.values, Path(scratch))}
    if options.models:
        sections["Models"] = cost_of_models(options.models, texts)
    write_tables(options.output, sections)


if __name__ == "__main__":
    main()
