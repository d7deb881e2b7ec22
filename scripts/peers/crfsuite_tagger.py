"""python-crfsuite as a peer: a feature-based CRF over a window of words."""

from collections.abc import Sequence
from pathlib import Path

import pycrfsuite
from datasets import Dataset


class CrfsuiteTagger:
    """Words within `reach` and the two nearest bigrams; with `spelling`, also affixes and word shape."""

    def __init__(self, path: Path, reach: int = 2, spelling: bool = True) -> None:
        self.path = path
        self.reach = reach
        self.spelling = spelling

    def train(self, rows: Dataset, iterations: int = 60) -> "CrfsuiteTagger":
        trainer = pycrfsuite.Trainer(params={"c1": 0.05, "c2": 0.01, "max_iterations": iterations}, verbose=False)
        for words, tags in zip(rows["tokens"], tag_names(rows), strict=True):
            trainer.append(self._features(words), tags)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        trainer.train(str(self.path))
        return self.open()

    def open(self) -> "CrfsuiteTagger":
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open(str(self.path))
        return self

    def tag(self, words: Sequence[str]) -> list[str]:
        tags: list[str] = self._tagger.tag(self._features(words))
        return tags

    def _features(self, words: Sequence[str]) -> list[list[str]]:
        padded = ["<s>"] * self.reach + [word.lower() for word in words] + ["</s>"] * self.reach
        features = []
        for index, word in enumerate(words):
            window = padded[index : index + 2 * self.reach + 1]
            before, lowered, after = window[self.reach - 1 : self.reach + 2]
            of_word = ["bias", f"b={before} {lowered}", f"a={lowered} {after}"]
            of_word += [f"{place}={neighbour}" for place, neighbour in enumerate(window)]
            if self.spelling:
                of_word += [f"p={lowered[:3]}", f"s={lowered[-3:]}", f"e={lowered[-2:]}"]
                of_word.append(f"shape={word.istitle()}{word.isdigit()}")
            features.append(of_word)
        return features


def tag_names(rows: Dataset) -> list[list[str]]:
    names = rows.features["tags"].feature.names
    return [[names[tag] for tag in tags] for tags in rows["tags"]]
