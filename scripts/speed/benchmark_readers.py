"""Time and memory of `load_corpus` at 100,000 and a million utterances, beside a bare pass over the same file."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

from support import timing  # isort: skip

import argparse
import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from support.experiments import table, write_tables

import hf_slu

_WORDS = ["flight", "{}", "goes", "to", "new", "york"]
_TAGS = ["O", "B-number", "O", "O", "B-city", "I-city"]
# A header, and the text of one utterance.
FORMATS = {
    "conll": (
        "",
        "# intent = go\n" + "".join(f"{word}\t{tag}\n" for word, tag in zip(_WORDS, _TAGS, strict=True)) + "\n",
    ),
    "jsonl": ("", json.dumps({"tokens": _WORDS, "tags": _TAGS, "intent": "go"}) + "\n"),
    "csv": ("text,tags,intent\n", f"{' '.join(_WORDS)},{' '.join(_TAGS)},go\n"),
    "rasa": ("nlu:\n- intent: go\n  examples: |\n", "    - flight [{}](number) goes to [new york](city)\n"),
}


def measure(path: Path, count: int) -> tuple[float, float, float]:
    """Seconds, their ratio to splitting every line, and the megabytes added."""
    timing.reset_peak()
    before = timing.resident_megabytes()
    start = time.perf_counter()
    if len(hf_slu.load_corpus(path)["train"]) != count:
        raise AssertionError(f"{path} was misread.")
    taken = time.perf_counter() - start
    memory = timing.peak_megabytes() - before
    (bare,) = timing.seconds(lambda: sum(len(line.split()) for line in path.read_text().splitlines()), rounds=1)
    return taken, taken / bare, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("runs/readers"))
    options = parser.parse_args()
    rows = []
    hf_slu.load_corpus("demo")  # so that imports are not counted
    with tempfile.TemporaryDirectory() as folder:
        for name, (header, utterance) in FORMATS.items():
            rows.append([name])
            for count in (100_000, 1_000_000):
                path = Path(folder, name)
                with path.open("w") as file:
                    file.write(header)
                    file.writelines(utterance.replace("{}", str(number)) for number in range(count))
                with ProcessPoolExecutor(1, get_context("fork")) as fresh:  # whose allocator has nothing to reuse
                    seconds, ratio, megabytes = fresh.submit(measure, path, count).result()
                rows[-1].append(f"{seconds:.1f} s ({ratio:.0f}× a bare pass), {megabytes:.0f} MB")
    write_tables(
        options.output,
        {"Machine": timing.machine(), "Reading": table(("Format", "100,000 utterances", "1,000,000"), rows)},
    )


if __name__ == "__main__":
    main()
