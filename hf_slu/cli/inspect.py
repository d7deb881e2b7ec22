"""`hf-slu inspect`."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from hf_slu.cli.display import print_json, print_table, printable
from hf_slu.cli.flags import Parser, add_corpus_flags, read_options
from hf_slu.data.corpus import read_contents
from hf_slu.data.files import counted
from hf_slu.data.inspection import inspect_contents
from hf_slu.data.source import Problem
from hf_slu.training.tools.previewing import preview
from hf_slu.training.tools.teaching import unplaced_line
from hf_slu.values.schema import ANY_LABEL

_SHOWN = 20


def add_flags(parser: Parser) -> None:
    parser.add_argument("file", help="A file, a folder, a zip, a corpus name or a Hub dataset id.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    parser.add_argument("--schema", help="A YAML or JSON file of values and types, as `train` takes it.")
    parser.add_argument("--tools", help="A file of tools, as `train` takes it: shows how each argument is learned.")
    parser.add_argument("--now", help="With --tools: when the rows that give no time were said.")
    add_corpus_flags(parser)


def run(flags: Namespace) -> None:
    if flags.now and not flags.tools:
        raise ValueError("--now goes with --tools.")
    contents = read_contents(flags.file, flags.data_dir, flags.dataset_config, read_options(flags))
    lessons = preview(contents, flags.tools, flags.now, read_options(flags)) if flags.tools else {}
    found = inspect_contents(contents, flags.schema, flags.language) | lessons
    if flags.json:
        return print_json(found)
    splits = ", ".join(f"{split} {count:,}" for split, count in found["splits"].items())
    tags = counted(found["slots"], "slot") if found["scheme"] == "slots" else "plain tags"
    utterances, intents = counted(found["utterances"], "utterance"), counted(found["intents"], "intent")
    print(f"Format {found['format']}: {utterances} ({splits}), {tags}, {intents}")
    if found["language"]:
        print(f"Language: {printable(found['language'])}")
    if "languages" in found:
        print("Utterances by language: " + ", ".join(f"{code} {count:,}" for code, count in found["languages"].items()))
    for name in filter(found.__contains__, ("commands", "calls")):
        counts = "{count:,} in {utterances:,} utterances, of which {several:,} have several and {none:,} have none"
        print(f"{name.title()}: {counts.format(**found[name])}")
    if "with_now" in found:
        print(f"Utterances with their own time: {found['with_now']:,}")
    if found["templates"]:
        print(f"Templates: {found['templates']:,}, counted once each; training fills them with more values")
    print(
        "Words: {words:,}; in an utterance {shortest} to {longest}, median {median:g}\n".format(
            **found, **found["lengths"]
        )
    )
    if found["labels"]:
        print_table(
            ("label", "count", "examples"),
            ((name, row["count"], " | ".join(row["examples"])) for name, row in found["labels"].items()),
        )
    if found["intents"]:
        print_table(("intent", "count"), found["intent_counts"].items())
    if found["schema"]:
        print_table(("schema", "values", "synonyms", "and"), map(_entry_row, found["schema"].items()))
    if found.get("arguments"):
        rows = ((name, row["examples"], row["learned"]) for name, row in found["arguments"].items())
        print_table(("argument", "examples", "learned as"), rows)
    print(f"Repeated utterances: {found['duplicates']:,}")
    if found["without_intent"]:
        print(f"Utterances with no intent: {found['without_intent']:,}")
    conflicts = [
        f"{conflict['text']}: "
        + " / ".join(" ".join([*one["tags"], *filter(None, [one["intent"]])]) for one in conflict["versions"])
        for conflict in found["conflicts"]
    ]
    _list("Repeated with other labels", conflicts, _SHOWN)
    similar = dict.fromkeys(f"{rare} ~ {common}" for rare, common in found["similar_labels"])
    _list("Labels that may be typos", list(similar), _SHOWN)
    _list("Shared between splits", [f"{pair}: {count:,}" for pair, count in found["overlap"].items() if count])
    _list("Values that cannot be read", [Problem(**one) for one in found["unreadable_values"]], _SHOWN)
    _list("Values that teach nothing", list(map(unplaced_line, found.get("unplaced", ()))))
    _list("Notes", found["notes"])
    _list("Problems", contents.problems)
    if not contents.problems:
        print("Problems: none")
    return None


def _entry_row(item: tuple[str, dict[str, Any]]) -> tuple[object, ...]:
    name, entry = item
    parts: list[Any] = [" | ".join(entry["examples"]), *(f"pattern {pattern}" for pattern in entry.get("pattern", ()))]
    parts += [entry.get("type") and f"type {entry['type']}", entry.get("closed") and "closed"]
    parts += [
        entry.get("feature_only") and ("synonyms for any slot" if name == ANY_LABEL else "no label: a feature only")
    ]
    return name, entry["values"], entry["synonyms"], "; ".join(filter(None, parts))


def _list(title: str, items: Sequence[object], most: int | None = None) -> None:
    if items:
        print(f"{title} ({len(items):,}):" + "".join(f"\n  {printable(item)}" for item in items[:most]))
    if most is not None and len(items) > most:
        print("  --json lists the rest.")
