"""The one type that every reader produces, and its form as a `datasets.Dataset`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

from hf_slu.modeling.labels import Span, is_bio, sorted_labels, spans_of

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict, Features

SPLITS = ("train", "validation", "test")


@dataclass(slots=True)
class Utterance:
    """Words with one tag each: IOB2 for slots, or plain tags."""

    text: str
    tokens: list[str]
    tags: list[str]
    intent: str | None = None

    def spans(self) -> list[Span]:
        """Slots over words. Plain tags have none."""
        return spans_of(self.tags) if is_bio(self.tags) else []

    def value(self, span: Span) -> str:
        return " ".join(self.tokens[span.start : span.end])

    def character_spans(self) -> list[Span] | None:
        """Slots over the characters of `text`, or None if the words do not occur in it in order."""
        offsets, end = [], 0
        for token in self.tokens:
            start = self.text.find(token, end)
            if start < 0:
                return None
            end = start + len(token)
            offsets.append((start, end))
        return [Span(offsets[first][0], offsets[last - 1][1], label) for first, last, label in self.spans()]


Corpus = dict[str, list[Utterance]]


def labels_of(utterances: Iterable[Utterance]) -> list[str]:
    return sorted_labels(chain.from_iterable(utterance.tags for utterance in utterances))


def intents_of(utterances: Iterable[Utterance]) -> list[str]:
    return sorted({utterance.intent for utterance in utterances if utterance.intent is not None})


def features_of(corpus: Mapping[str, Sequence[Utterance]]) -> "Features":
    from datasets import ClassLabel, Features, List, Value

    tags = ClassLabel(names=labels_of(chain(*corpus.values())))
    features = Features(text=Value("string"), tokens=List(Value("string")), tags=List(tags))
    if intents_of(chain(*corpus.values())):
        features["intent"] = Value("string")
    return features


def columns_of(utterances: Sequence[Utterance], features: "Features") -> dict[str, list[Any]]:
    ids = {name: index for index, name in enumerate(features["tags"].feature.names)}
    columns = {name: [getattr(utterance, name) for utterance in utterances] for name in features}
    columns["tags"] = [[ids[tag] for tag in tags] for tags in columns["tags"]]
    return columns


def to_datasets(corpus: Corpus) -> "DatasetDict":
    """In memory, so that no cache can outlive an edit of the file."""
    from datasets import Dataset, DatasetDict, DatasetInfo
    from pyarrow import table

    features = features_of(corpus)
    tables = {split: table(columns_of(rows, features), features.arrow_schema) for split, rows in corpus.items()}
    return DatasetDict(
        {split: Dataset(rows, DatasetInfo(features=features.copy()), split) for split, rows in tables.items()}
    )


def named_columns(dataset: "Dataset") -> dict[str, list[Any]]:
    """A dataset's columns, with the numbers of every `ClassLabel` turned into their names."""
    columns: dict[str, list[Any]] = dataset.to_dict()

    def name(names: list[str], index: int | None) -> str | None:
        return names[index] if index is not None and 0 <= index < len(names) else None

    for column, feature in dataset.features.items():
        if names := getattr(feature, "names", None):
            columns[column] = [name(names, index) for index in columns[column]]
        elif names := getattr(getattr(feature, "feature", None), "names", None):
            columns[column] = [row and [name(names, index) for index in row] for row in columns[column]]
    return columns


def to_utterances(dataset: "Dataset | Iterable[Utterance]") -> list[Utterance]:
    """The rows of a split from `load_corpus`."""
    if not hasattr(dataset, "features"):
        utterances = list(dataset)
        if not all(isinstance(one, Utterance) for one in utterances):
            raise TypeError(f'Expected one split, such as load_corpus("demo")["test"]; got {type(dataset).__name__}.')
        return utterances
    columns = named_columns(dataset)
    if not {"tokens", "tags"} <= columns.keys():
        raise ValueError(f"Expected the columns `tokens` and `tags`, as from load_corpus; got {', '.join(columns)}.")
    tokens = columns["tokens"]
    texts = columns.get("text") or [" ".join(words) for words in tokens]
    rows = zip(texts, tokens, columns["tags"], columns.get("intent") or [None] * len(tokens), strict=True)
    return [Utterance(*row) for row in rows]
