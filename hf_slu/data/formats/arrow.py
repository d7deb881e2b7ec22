"""Parquet files, saved `datasets` folders, and datasets in memory or from the Hub."""

from pathlib import Path
from typing import Any

from hf_slu.data.formats.records import SPLIT_NAMES, read_record
from hf_slu.data.parsing.archives import starts_with
from hf_slu.data.source import Source
from hf_slu.data.utterance import named_columns


def is_parquet(source: Source) -> bool:
    return starts_with(source.path, b"PAR1")


def read_parquet(source: Source) -> None:
    from datasets import Dataset
    from pyarrow import ArrowException, parquet

    try:
        with source.path.open("rb") as file:
            read_datasets(source, Dataset(parquet.ParquetFile(file).read()))
    except (ArrowException, OSError) as error:
        raise ValueError(f"{source.path}: not valid parquet: {error}") from error


def is_saved_dataset(source: Source) -> bool:
    return any((source.path / name).is_file() for name in ("dataset_dict.json", "state.json"))


def read_saved_dataset(source: Source) -> None:
    from datasets import load_from_disk

    if not isinstance(source.path, Path):
        raise ValueError(f"{source.path}: a saved dataset cannot be read inside a zip. Unpack it.")
    read_datasets(source, load_from_disk(str(source.path)))


def read_datasets(source: Source, datasets: Any) -> None:
    """A `Dataset` or `DatasetDict`. Problems carry the number of the row within its split."""
    parts = datasets if isinstance(datasets, dict) else {None: datasets}
    for name, dataset in parts.items():
        split = SPLIT_NAMES.get(str(name).lower())
        if split is None and len(parts) > 1:
            source.note(f"the split {name!r} is not used")
            continue
        columns = named_columns(dataset)
        for number, row in enumerate(zip(*columns.values(), strict=True), 1):
            with source.at(number):
                read_record(source, {**dict(zip(columns, row, strict=True)), **({"partition": split} if split else {})})
