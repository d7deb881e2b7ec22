"""`hassil`, and a model trained on the same templates, on sentences that were written without them in view.

`--sentences` is `en.json` of the package `home-assistant-intents`. A command is right if its intent and the texts of
all its slots are. A text that is no command is right if it gets no intent. The model's answer is its `calls`:
several are wrong. The sentences have no labels for fixed `slots`, so the model's are compared with hassil's.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from hassil import Intents, TextSlotList, recognize_best

import hf_slu
from hf_slu.assistant.data.corpus import read_split
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.templates.filling import with_fillings
from hf_slu.core.data.utterance import Utterance

DEVICES = {
    **dict.fromkeys(("desk lamp", "porch light"), "light"),
    "ceiling fan": "fan",
    "coffee maker": "switch",
    "television": "media_player",
    "thermostat": "climate",
}
PLACES = {"area": ["kitchen", "garage", "living room", "bedroom", "office"], "floor": ["upstairs", "downstairs"]}


class Answer(NamedTuple):
    intent: str | None
    slots: set[tuple[str, str]]
    arguments: dict[str, Any]  # of hassil, the fixed ones alone


def by_hassil(path: Path, texts: list[str]) -> list[Answer]:
    """As Home Assistant calls it, from a speaker that stands in a room."""
    intents = Intents.from_dict(json.loads(path.read_bytes()))
    lists = {name: TextSlotList.from_strings(values) for name, values in PLACES.items()}
    lists["name"] = TextSlotList.from_tuples([(name, name, {"domain": domain}) for name, domain in DEVICES.items()])
    answers: list[Answer] = []
    for text in texts:
        found = recognize_best(text, intents, lists, intent_context={"area": "office"}, best_slot_name="name")
        entities = found.entities_list if found else []
        said = {(slot.name, slot.text.strip()) for slot in entities if slot.text_span and slot.text.strip()}
        fixed = {slot.name: slot.value for slot in entities if not slot.text_span and slot.name != "area"}
        answers.append(Answer(found.intent.name if found else None, said, fixed))
    return answers


def by_model(path: Path, texts: list[str], recipe: str, **settings: Any) -> list[Answer]:
    with tempfile.TemporaryDirectory() as folder:
        schema = {name: {"values": list(values)} for name, values in {**PLACES, "name": DEVICES}.items()}
        schema_file = Path(folder, "house.json")
        schema_file.write_text(json.dumps(schema))
        hf_slu.train(recipe, train_file=str(path), schema=str(schema_file), output_dir=f"{folder}/model", **settings)
        results = hf_slu.load(f"{folder}/model")(texts, threshold="auto")
    # The model may also tag the word that shows a fixed slot, as `lights` shows `domain`.
    rows = with_fillings(read_split(str(path), "train", ReadOptions()))
    labels = {label for row in rows for _, label, _ in row.slot_texts()}
    return [
        Answer(
            "#".join(call["name"] for call in result["calls"]) or None,
            {(slot["label"], slot["text"]) for slot in result["slots"] if slot["label"] in labels},
            result["calls"][0]["arguments"] if result["calls"] else {},
        )
        for result in results
    ]


def verdict(row: Utterance, answer: Answer) -> str:
    if row.intent is None:
        return "other texts, left alone" if answer.intent is None else "other texts, acted on"
    if answer.intent is None:
        return "commands, no answer"
    gold_slots = {(label, text) for text, label, _ in row.slot_texts()}
    return "commands, right" if answer.intent == row.intent and answer.slots == gold_slots else "commands, wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=Path, required=True)
    parser.add_argument("--recipe", default="fast")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--num_train_epochs", type=int)
    flags = parser.parse_args()
    epochs = {"num_train_epochs": flags.num_train_epochs} if flags.num_train_epochs else {}
    rows = read_split(str(Path(__file__).with_name("home_sentences.yml")), "test", ReadOptions())
    texts = [row.text for row in rows]
    matched = by_hassil(flags.sentences, texts)
    learned = by_model(flags.sentences, texts, flags.recipe, seed=flags.seed, **epochs)
    both = [match if match.intent else guess for match, guess in zip(matched, learned, strict=True)]
    for name, answers in (("hassil", matched), (flags.recipe, learned), ("hassil, then the model", both)):
        counts = Counter(map(verdict, rows, answers))
        print(f"{name}: {dict(sorted(counts.items()))}")
    alike = [
        (match, guess)
        for match, guess in zip(matched, learned, strict=True)
        if match.arguments and match.intent == guess.intent and match.slots == guess.slots
    ]
    kept = sum(match.arguments.items() <= guess.arguments.items() for match, guess in alike)
    print(f"Of {len(alike)} texts that both read alike and that have fixed slots, the model gives those in {kept}.")


if __name__ == "__main__":
    main()
