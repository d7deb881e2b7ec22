"""Utterances as the rows of a `datasets.Dataset`, and back.

Slots' values and calls' arguments have no one type, which a column needs, and so they are stored as JSON.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

from hf_slu.core.data.corpus_reader import CorpusReader
from hf_slu.core.data.utterance import Call, Command, Corpus, Slot, Utterance, intents_of, labels_of, moment_of
from hf_slu.core.extensions import implementation
from hf_slu.core.text.labels import is_bio

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict, Features

# A user's dataset may have any columns, and their cells any type.
Row: TypeAlias = Mapping[str, Any]
Columns: TypeAlias = dict[str, list[Any]]


def to_datasets(corpus: Corpus) -> "DatasetDict":
    """Build the datasets in memory, so that no cache can outlive an edit of the file."""
    from datasets import Dataset, DatasetDict, DatasetInfo
    from pyarrow import table

    features = features_of(corpus)
    datasets = DatasetDict()
    for split, utterances in corpus.items():
        rows = table(columns_of(utterances, features), features.arrow_schema)
        datasets[split] = Dataset(rows, DatasetInfo(features=features.copy()), split)
    return datasets


def features_of(corpus: Mapping[str, Sequence[Utterance]]) -> "Features":
    """Describe a corpus's columns: `text`, `tokens`, `tags`, and each other field that any utterance has."""
    from datasets import ClassLabel, Features, List, Value

    utterances = list(chain(*corpus.values()))
    text = Value("string")
    offset = Value("int64")
    features = Features(text=text, tokens=List(text), tags=List(ClassLabel(names=labels_of(utterances))))
    if intents_of(utterances):
        features["intent"] = text
    if any(utterance.slots is not None for utterance in utterances):
        features["slots"] = List({"start": offset, "end": offset, "label": text, "value_json": text})
    if any(utterance.expected_slots for utterance in utterances):
        features["expected_slots"] = List(text)

    request_features = {
        "commands": List({"start": offset, "end": offset, "intent": text}),
        "intents": List(text),
        "calls": List({"name": text, "arguments": text}),
        "now": text,
        "language": text,
        "system": text,
    }
    present = {name for utterance in utterances for name in utterance.request()}
    features.update({name: feature for name, feature in request_features.items() if name in present})
    return features


def columns_of(utterances: Sequence[Utterance], features: "Features") -> Columns:
    columns = {name: [getattr(utterance, name) for utterance in utterances] for name in features}
    tag_ids = {tag: index for index, tag in enumerate(features["tags"].feature.names)}
    columns["tags"] = [[tag_ids[tag] for tag in tags] for tags in columns["tags"]]
    for name in ("slots", "commands", "calls"):
        if name in columns:
            columns[name] = [items and [_as_object(item) for item in items] for items in columns[name]]
    return columns


def _as_object(item: Slot | Command | Call) -> dict[str, object]:
    if isinstance(item, Slot):
        value_json = None if item.value is None else json.dumps(item.value, ensure_ascii=False)
        return {"start": item.start, "end": item.end, "label": item.label, "value_json": value_json}
    if isinstance(item, Call):
        return {"name": item.name, "arguments": json.dumps(item.arguments, ensure_ascii=False)}
    return item._asdict()


def named_columns(dataset: "Dataset") -> Columns:
    """Return a dataset's columns, with the numbers of every `ClassLabel` turned into their names."""
    columns: Columns = dataset.to_dict()
    for column, feature in dataset.features.items():
        names = getattr(feature, "names", None)
        names_in_list = getattr(getattr(feature, "feature", None), "names", None)
        if names:
            columns[column] = [_name_at(names, index) for index in columns[column]]
        elif names_in_list:
            columns[column] = [cell and [_name_at(names_in_list, index) for index in cell] for cell in columns[column]]
    return columns


def _name_at(names: list[str], index: int | None) -> str | None:
    """Datasets mark a missing label by -1 or None."""
    if index is None or not 0 <= index < len(names):
        return None
    return names[index]


def rows_of(columns: Columns) -> Iterable[dict[str, object]]:
    for cells in zip(*columns.values(), strict=True):
        yield dict(zip(columns, cells, strict=True))


def to_utterances(dataset: "Dataset | Iterable[Utterance]") -> list[Utterance]:
    """Read a split from `load_corpus`, or any dataset with the columns `tokens` and `tags`."""
    if not hasattr(dataset, "features"):
        utterances = list(dataset)
        if not all(isinstance(utterance, Utterance) for utterance in utterances):
            raise TypeError(f'Expected one split, such as load_corpus("demo")["test"]; got {type(dataset).__name__}.')
        return utterances
    columns = named_columns(dataset)
    if not {"tokens", "tags"} <= columns.keys():
        raise ValueError(f"Expected the columns `tokens` and `tags`, as from load_corpus; got {', '.join(columns)}.")
    return [row_utterance(row) for row in rows_of(columns)]


def row_utterance(row: Row) -> Utterance:
    """Read one row, whose tags are names. A user's column that only shares its name with one of ours is ignored."""
    tokens = list(row["tokens"])
    utterance = Utterance(
        text=row.get("text") or " ".join(tokens),
        tokens=tokens,
        tags=list(row["tags"]),
        intent=row.get("intent"),
        expected_slots=tuple(row.get("expected_slots") or ()),
        now=moment_of(row.get("now")),
    )
    utterance.slots = _raw_text_slots(utterance, row.get("slots"))
    commands = _objects_with_keys(row.get("commands"), Command._fields)
    if commands is not None:
        utterance.commands = tuple(Command(**command) for command in commands)
    calls = _objects_with_keys(row.get("calls"), Call._fields)
    if calls is not None:
        utterance.calls = tuple(_call(call) for call in calls)
        if isinstance(row.get("system"), str):
            utterance.system = row["system"]
    if isinstance(row.get("intents"), list):
        utterance.intents = tuple(row["intents"])
    if isinstance(row.get("language"), str):
        utterance.language = implementation(CorpusReader)().language_code(row["language"])
    return utterance


def _raw_text_slots(utterance: Utterance, cell: object) -> list[Slot] | None:
    """The spans come from the tags, in case those were edited since. The cell of slots gives only their values."""
    if not isinstance(cell, list) or not all(isinstance(slot, Mapping) and "value_json" in slot for slot in cell):
        return None
    words_match_text = "".join(utterance.tokens) == "".join(utterance.text.split())
    if not is_bio(utterance.tags) or not words_match_text:
        return None
    values = {(slot["start"], slot["end"]): json.loads(slot["value_json"] or "null") for slot in cell}
    spans = utterance.character_spans() or []
    return [Slot(start, end, label, values.get((start, end))) for start, end, label in spans]


def _objects_with_keys(cell: object, keys: Sequence[str]) -> list[Row] | None:
    """Return the cell if it is a list of objects that have just these keys."""
    if isinstance(cell, list) and all(isinstance(item, Mapping) and item.keys() == set(keys) for item in cell):
        return cell
    return None


def _call(written: Row) -> Call:
    arguments = written["arguments"]
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    return Call(written["name"], {name: value for name, value in (arguments or {}).items() if value is not None})
