"""`hassil`, and a model trained on the same templates, on sentences that were written without them in view.

`--sentences` is `en.json` of the package `home-assistant-intents`. A command is right if its intent and the texts of
all its slots are. A text that is no command is right if it gets no intent.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from hassil import Intents, TextSlotList, recognize_best

import hf_slu
from hf_slu.data.corpus import read_split
from hf_slu.data.source import ReadOptions

DEVICES = {
    **dict.fromkeys(("desk lamp", "porch light"), "light"),
    "ceiling fan": "fan",
    "coffee maker": "switch",
    "television": "media_player",
    "thermostat": "climate",
}
PLACES = {"area": ["kitchen", "garage", "living room", "bedroom", "office"], "floor": ["upstairs", "downstairs"]}
Answer = tuple[str | None, set[tuple[str, str]]]


def by_hassil(path: Path, texts: list[str]) -> list[Answer]:
    """As Home Assistant calls it, from a speaker that stands in a room."""
    intents = Intents.from_dict(json.loads(path.read_bytes()))
    lists = {name: TextSlotList.from_strings(values) for name, values in PLACES.items()}
    lists["name"] = TextSlotList.from_tuples([(name, name, {"domain": domain}) for name, domain in DEVICES.items()])
    answers: list[Answer] = []
    for text in texts:
        found = recognize_best(text, intents, lists, intent_context={"area": "office"}, best_slot_name="name")
        said = [one for one in found.entities_list if one.text_span and one.text.strip()] if found else []
        answers.append((found.intent.name if found else None, {(one.name, one.text.strip()) for one in said}))
    return answers


def by_model(path: Path, texts: list[str], recipe: str, seed: int) -> list[Answer]:
    with tempfile.TemporaryDirectory() as folder:
        schema = {name: {"values": list(values)} for name, values in {**PLACES, "name": DEVICES}.items()}
        (schema_file := Path(folder, "house.json")).write_text(json.dumps(schema))
        hf_slu.train(recipe, train_file=str(path), schema=str(schema_file), output_dir=f"{folder}/model", seed=seed)
        results = hf_slu.load(f"{folder}/model")(texts, threshold="auto")
    return [(one["intent"]["label"], {(slot["label"], slot["text"]) for slot in one["slots"]}) for one in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=Path, required=True)
    parser.add_argument("--recipe", default="fast")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    rows = read_split(str(Path(__file__).with_name("support") / "home_sentences.yml"), "test", ReadOptions())
    texts = [one.text for one in rows]
    matched = by_hassil(flags.sentences, texts)
    learned = by_model(flags.sentences, texts, flags.recipe, flags.seed)
    both = [one if one[0] else other for one, other in zip(matched, learned, strict=True)]
    for name, answers in (("hassil", matched), (flags.recipe, learned), ("hassil, then the model", both)):
        counts: Counter[str] = Counter()
        for row, (intent, slots) in zip(rows, answers, strict=True):
            is_right = intent == row.intent and slots == {(label, text) for text, label, _ in row.slot_texts()}
            if row.intent is None:
                counts["other texts, left alone" if intent is None else "other texts, acted on"] += 1
            else:
                counts["commands, right" if is_right else "commands, wrong" if intent else "commands, no answer"] += 1
        print(f"{name}: {dict(sorted(counts.items()))}")


if __name__ == "__main__":
    main()
