"""How often a model with commands loses a boundary between sentences that are joined.

The texts join two or three sentences of a corpus's validation set, with every intent equally likely.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import hf_slu
from hf_slu.core.results import Result

JOINERS = (" and ", " and then ", " and also ", ", ", ", then ", ". ")
_TEXTS = 1000


class Joined(NamedTuple):
    text: str
    middles: list[int]  # the middle character of each sentence


def joined_texts(sentences_by_intent: dict[str, list[str]]) -> list[Joined]:
    dice = random.Random(0)
    intents = sorted(sentences_by_intent)
    texts = []
    for _ in range(_TEXTS):
        text, middles = "", []
        for intent in dice.sample(intents, dice.choice((2, 3))):
            if text:
                text += dice.choice(JOINERS)
            sentence = dice.choice(sentences_by_intent[intent])
            middles.append(len(text) + len(sentence) // 2)
            text += sentence
        texts.append(Joined(text, middles))
    return texts


def loses_a_boundary(joined: Joined, result: Result) -> bool:
    """Whether one command covers the middles of two sentences."""
    return any(
        sum(command["start"] <= middle < command["end"] for middle in joined.middles) > 1
        for command in result["commands"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="Trained with --commands on the corpus.")
    parser.add_argument("--dataset", default="atis")
    parser.add_argument("--data_dir", type=Path)
    parser.add_argument("--split", default="validation")
    options = parser.parse_args()
    sentences_by_intent = defaultdict(list)
    for row in hf_slu.load_corpus(options.dataset, options.data_dir)[options.split]:
        sentences_by_intent[row["intent"]].append(row["text"])
    texts = joined_texts(sentences_by_intent)
    singles = [sentence for sentences in sentences_by_intent.values() for sentence in sentences]
    for model in options.models:
        nlu = hf_slu.load(model)
        lost = sum(map(loses_a_boundary, texts, nlu([joined.text for joined in texts]))) / len(texts)
        split = sum(len(result["commands"]) > 1 for result in nlu(singles)) / len(singles)
        print(f"{model}: {lost:.1%} of joined texts lose a boundary, and {split:.1%} of single sentences are split.")


if __name__ == "__main__":
    main()
