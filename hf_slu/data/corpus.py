"""Finding a corpus by name, path or Hub id."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_slu.data.corpora.addresses import ORIGINS
from hf_slu.data.corpora.demo import demo_corpus
from hf_slu.data.files import Contents, read_path
from hf_slu.data.formats.arrow import read_datasets
from hf_slu.data.source import ReadOptions, Source
from hf_slu.data.utterance import Corpus, Utterance, to_datasets, to_utterances

if TYPE_CHECKING:
    from datasets import DatasetDict

CORPORA = (*ORIGINS, "demo")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_FILE_NAME = re.compile(r".*\.(?:ya?ml|jsonl?|[ct]sv|txt|conllu?|iob|bio|parquet|md|zip|lu)", re.IGNORECASE)


def load_corpus(
    name: "str | os.PathLike[str]",
    data_dir: "str | os.PathLike[str] | None" = None,
    *,
    dataset_config: str | None = None,
    mirror: str | None = None,
    **options: Any,
) -> "DatasetDict":
    """A corpus with the columns `text`, `tokens`, `tags` and, where there are intents, `intent`.

    Raw text with spans also has `slots`, by which it is scored on its characters, and may have `expected_slots`.

    Args:
        name: atis, snips, semtag, semtag-silver, pmb-en, pmb-de or demo; a file, folder or zip; or a Hub dataset id.
        data_dir: A folder or zip that holds a named corpus. Without it, the corpus is downloaded.
        dataset_config: The configuration of a Hub dataset.
        mirror: The address of a folder that holds a named corpus's files, in place of their pinned source.
        options: For files: `format`, `encoding`, `tokens_column`, `tags_column`, `text_column`, `intent_column`,
            `language`, `offsets`, `skip_invalid`, `intent_titles` and `schema`.
    """
    if name in ORIGINS:
        return _build(str(name), data_dir, mirror)
    read_options = ReadOptions(**options)
    contents = read_contents(name, data_dir, dataset_config, read_options)
    if contents.declarations.entities or any(one.template for one in contents.utterances):
        lost = "lists, patterns, types and templates"
        contents.notes.append(f"{name}: a dataset cannot hold its {lost}; give `train` the file itself")
    return to_datasets(contents.accepted(read_options.skip_invalid))


def read_corpus(name: Any, data_dir: Any, dataset_config: str | None, options: ReadOptions) -> Corpus:
    """As `load_corpus`, but as utterances. `name` may also be a `Dataset` or `DatasetDict`."""
    return read_contents(name, data_dir, dataset_config, options).accepted(options.skip_invalid)


def read_split(path: str, split: str, options: ReadOptions) -> list[Utterance]:
    """A file or folder given for one purpose: its own split of that name if it has splits, or else all of it."""
    corpus = read_path(path, options).accepted(options.skip_invalid)
    return choose_split(corpus, split, path) if len(corpus) > 1 else next(iter(corpus.values()))


def choose_split(corpus: Corpus, split: str, name: object) -> list[Utterance]:
    if split not in corpus:
        raise ValueError(f"{name} has no {split} split. It has: {', '.join(corpus)}.")
    return corpus[split]


def read_contents(name: Any, data_dir: Any, dataset_config: str | None, options: ReadOptions) -> Contents:
    if not isinstance(name, str | os.PathLike):
        return _read_datasets("dataset", name, options)
    if name in ORIGINS:
        return Contents(
            {split: to_utterances(rows) for split, rows in _build(str(name), data_dir).items()}, ["datasets"]
        )
    if data_dir is not None:
        raise ValueError(f"--data_dir goes with a named corpus ({', '.join(ORIGINS)}); got {str(name)!r}.")
    if name == "demo":
        return Contents(demo_corpus(), ["datasets"])
    if Path(name).expanduser().exists():
        return read_path(Path(name), options)
    if isinstance(name, str) and _HUB_ID.fullmatch(name) and not _FILE_NAME.fullmatch(name):
        from datasets import load_dataset

        return _read_datasets(name, load_dataset(name, dataset_config), options)
    raise FileNotFoundError(f"{name} is not a file, a folder, a Hub dataset id or one of: {', '.join(CORPORA)}.")


def _read_datasets(name: str, datasets: Any, options: ReadOptions) -> Contents:
    source = Source(Path(name), options)
    read_datasets(source, datasets)
    return Contents().add(source, "datasets")


def _build(name: str, data_dir: Any, mirror: str | None = None) -> "DatasetDict":
    from hf_slu.data.corpora.builders import BUILDERS

    folder = None if data_dir is None else str(Path(data_dir).expanduser())
    builder = BUILDERS[name](config_name=name, data_dir=folder, mirror=mirror or os.environ.get("HF_SLU_MIRROR"))
    builder.download_and_prepare()
    return builder.as_dataset()
