"""How many typed phrases are read as their annotated value.

`--data_dir` holds NLU++'s `SPLIT.jsonl`, whose slots have `start`, `end`, `label` and `value`. They are read alone, and
in their sentences. A span whose value is `ambiguous` is right only if it is read as None.

`--phrases_dir` holds `LANGUAGE.jsonl` from Recognizers-Text, with `text`, `kind`, `now` and the `accepted` values.
A hash of the text puts a third of them in the split `test`.

With `--export`, the cost of finding candidates in the split's sentences is set against that model's time for them.
Each sentence is timed once, after the training split, so that the caches hold only what other sentences left.
"""

import argparse
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import hf_slu
from hf_slu.assistant.grammar.typed_text import TYPES, TypedSlot, TypedText, read_value
from hf_slu.assistant.languages.language_files import check_languages, language_data

NOW = datetime(2022, 3, 15, 9)  # the moment that the corpus counts from
# The schema entry of each label, chosen on the tuning split.
SCHEMA = {
    "date": {"type": "date", "prefer": "future"},
    "date_from": {"type": "date", "prefer": "future"},
    "date_to": {"type": "date", "prefer": "future"},
    "time": {"type": "time"},
    "time_from": {"type": "time"},
    "time_to": {"type": "time"},
    "amount_of_money": {"type": "money"},
    "number": {"type": "number"},
}
GROUPS = {"number": "Numbers", "ordinal": "Numbers", "period": "Periods"}
SECONDS = (365 * 86400, 30 * 86400, 7 * 86400, 86400, 3600, 60, 1)  # as Recognizers-Text counts them
DURATION = re.compile(r"P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")


def expected(kind: str, value: Any) -> Any:
    if value is None or value == "ambiguous":
        return None
    if kind == "date":
        return date(value["year"], value["month"], value["day"]).isoformat()
    if kind == "time":
        return time(value["hour"], value["minute"]).isoformat()
    if kind == "money":
        return {"amount": value["amount"], "currency": None if value["currency"] == "ambiguous" else value["currency"]}
    return value


def is_accepted(kind: str, value: Any, accepted: list[Any]) -> bool:
    if kind == "duration":
        counts = DURATION.fullmatch(value).groups("0")
        value = sum(float(count) * seconds for count, seconds in zip(counts, SECONDS, strict=True))
    if kind == "period" and re.fullmatch(r"\d{4}-\d\d-\d\d", value["to"] or ""):  # theirs often end a day later
        later = date.fromisoformat(value["to"]) + timedelta(days=1)
        return value in accepted or value | {"to": later.isoformat()} in accepted
    if isinstance(value, int | float):
        return any(abs(value - number) < 1e-6 for number in accepted)
    return value in accepted


def outcome_of(value: object, is_right: bool) -> str:
    if is_right:
        return "right"
    return "none" if value is None else "wrong"


def row(name: str, outcomes: Counter[str]) -> str:
    shares = (f"{100 * outcomes[outcome] / outcomes.total():.1f}" for outcome in ("right", "none", "wrong"))
    return f"| {name} | {outcomes.total()} | {' | '.join(shares)} |"


def records(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def slot_outcomes(path: Path, language: str) -> Iterator[tuple[list[str], str, str]]:
    """For each slot: the rows that it counts in, its outcome, and what was read."""
    for record in records(path):
        slots = [slot for slot in record["slots"] if slot["label"] in SCHEMA]
        typed = [TypedSlot(slot["start"], slot["end"], **SCHEMA[slot["label"]]) for slot in slots]
        values = TypedText(record["text"], check_languages(language)).values(typed, NOW)
        for slot, (start, end, kind, prefer, _), in_sentence in zip(slots, typed, values, strict=True):
            span = record["text"][start:end]
            alone = read_value(span, kind, language=language, now=NOW, prefer=prefer)
            for value, rows in (
                (alone, [f"`{slot['label']}`", f"every {kind}"]),
                (in_sentence, [f"in sentences: {kind}"]),
            ):
                outcome = outcome_of(value, is_right=value == expected(kind, slot["value"]))
                yield rows, outcome, f"{rows[-1]}: {span!r} in {record['text']!r}: {value}, not {slot['value']}"


def phrase_outcomes(folder: Path, split: str) -> Iterator[tuple[list[str], str, str]]:
    for path in sorted(folder.glob("*.jsonl")):
        language = path.stem
        for record in records(path):
            text = record["text"]
            kind = "period" if record["kind"].endswith("range") else record["kind"]
            if split != "all" and (split == "test") != (zlib.crc32(text.encode()) % 3 == 0):
                continue
            value = read_value(text, kind, language=language, now=datetime.fromisoformat(record.get("now", str(NOW))))
            outcome = outcome_of(value, is_right=value is not None and is_accepted(kind, value, record["accepted"]))
            group = GROUPS.get(kind, "Dates, times and durations")
            rows = [f"{language}: {group}", f"{language}: all"]
            if language_data(language):
                if group == "Numbers":
                    rows.append("all eight: Numbers")
                elif language != "en":
                    rows.append(f"other seven: {group}")
                rows.append("all eight: all")
            yield rows, outcome, f"{language} {kind} {text!r}: {value}, not {record['accepted'][-1]}"


def cost(export: Path, folder: Path, split: str, language: str) -> str:
    nlu = hf_slu.load(export)
    languages = check_languages(language)
    calls = {"Candidates": lambda text: TypedText(text, languages).candidates(TYPES), "The export": nlu}
    seconds = dict.fromkeys(calls, 0.0)
    for name in ("train", split):
        texts = [record["text"] for record in records(folder / f"{name}.jsonl")]
        for text, (title, call) in product(texts, calls.items()):
            start = process_time()
            call(text)
            if name == split:
                seconds[title] += process_time() - start
    times = ", ".join(f"{title.lower()} {1e3 * total / len(texts):.3f} ms" for title, total in seconds.items())
    return f"For a sentence: {times}; ratio {seconds['Candidates'] / seconds['The export']:.2f}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data_dir", type=Path)
    source.add_argument("--phrases_dir", type=Path)
    parser.add_argument("--split", default="tuning", choices=["train", "tuning", "test", "all"])
    parser.add_argument("--language", default="en", help="of --data_dir")
    parser.add_argument("--misses", action="store_true", help="list what was not read right")
    parser.add_argument("--export", type=Path, help="an export of `fast` with no types, to time against")
    arguments = parser.parse_args()
    path = arguments.phrases_dir or arguments.data_dir / f"{arguments.split}.jsonl"
    if not path.exists():
        parser.error(f"{path} does not exist.")
    if arguments.export:
        print(cost(arguments.export, path.parent, arguments.split, arguments.language))
        return

    table: dict[str, Counter[str]] = defaultdict(Counter)
    found = slot_outcomes(path, arguments.language) if arguments.data_dir else phrase_outcomes(path, arguments.split)
    for names, outcome, said in found:
        for name in names:
            table[name][outcome] += 1
        if arguments.misses and outcome != "right":
            print(said)
    print(f"Split `{arguments.split}`.\n")
    print("| | Spans | Right, % | None, % | Wrong, % |\n| --- | ---: | ---: | ---: | ---: |")
    for name, outcomes in sorted(table.items()):
        print(row(name, outcomes))


if __name__ == "__main__":
    main()
