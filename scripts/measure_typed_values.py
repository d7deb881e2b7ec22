"""How many of NLU++'s gold date, time and money spans are read as their annotated value.

`--data_dir` holds `SPLIT.jsonl`, whose slots have `start`, `end`, `label` and NLU++'s `value`. A span whose value is
`ambiguous` is right only if it is read as None.
"""

import argparse
import json
from collections import Counter, defaultdict
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from hf_slu.grammar.value_types import TypedValue, read_typed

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


def expected(kind: str, value: Any) -> TypedValue:
    if value is None or value == "ambiguous":
        return None
    if kind == "date":
        return date(value["year"], value["month"], value["day"]).isoformat()
    if kind == "time":
        return time(value["hour"], value["minute"]).isoformat()
    if kind == "money":
        return {"amount": value["amount"], "currency": None if value["currency"] == "ambiguous" else value["currency"]}
    return value


def row(name: str, entry: str, outcomes: Counter[str]) -> str:
    shares = (f"{100 * outcomes[outcome] / outcomes.total():.1f}" for outcome in ("right", "none", "wrong"))
    return f"| {name} | {entry} | {outcomes.total()} | {' | '.join(shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--split", default="tuning", choices=["train", "tuning", "test"])
    parser.add_argument("--language", default="en")
    arguments = parser.parse_args()
    path = arguments.data_dir / f"{arguments.split}.jsonl"
    if not path.is_file():
        parser.error(f"{path} does not exist.")

    by_label: dict[str, Counter[str]] = defaultdict(Counter)
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    for record in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        for slot in record["slots"]:
            if not (entry := SCHEMA.get(slot["label"])):
                continue
            kind, span = entry["type"], record["text"][slot["start"] : slot["end"]]
            value = read_typed(
                kind, span, now=NOW, language=arguments.language, prefer_past=entry.get("prefer") == "past"
            )
            outcome = "right" if value == expected(kind, slot["value"]) else "none" if value is None else "wrong"
            by_label[slot["label"]][outcome] += 1
            by_type[kind][outcome] += 1

    print(f"Split `{arguments.split}`, language `{arguments.language}`, now {NOW:%Y-%m-%d %H:%M}.\n")
    print("| Label | Schema entry | Spans | Right, % | None, % | Wrong, % |\n| --- | --- | ---: | ---: | ---: | ---: |")
    for label, entry in SCHEMA.items():
        if label in by_label:
            print(row(f"`{label}`", ", ".join(f"{key}: {value}" for key, value in entry.items()), by_label[label]))
    for kind, outcomes in sorted(by_type.items()):
        print(row(f"**every {kind}**", "", outcomes))


if __name__ == "__main__":
    main()
