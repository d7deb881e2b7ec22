"""Finding a corpus by its name, its path or its Hub id."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from hf_slu.assistant.data.files import Contents, read_path
from hf_slu.assistant.data.formats.arrow import read_datasets
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.source import Source
from hf_slu.core.data.corpora.addresses import ORIGINS
from hf_slu.core.data.corpora.demo import demo_corpus
from hf_slu.core.data.utterance import Corpus, Utterance, to_datasets, to_utterances

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

CORPORA = (*ORIGINS, "demo")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
# A mistyped path such as `data/nlu.yml` also has the form of a Hub id.
_FILE_NAME = re.compile(r".*\.(?:ya?ml|jsonl?|[ct]sv|txt|conllu?|iob|bio|parquet|md|zip|lu)", re.IGNORECASE)

_PathLike: TypeAlias = str | os.PathLike[str]
_NameOrDataset: TypeAlias = "_PathLike | Dataset | DatasetDict"


def load_corpus(
    name: "str | os.PathLike[str]",
    data_dir: "str | os.PathLike[str] | None" = None,
    *,
    dataset_config: str | None = None,
    mirror: str | None = None,
    **options: Any,
) -> "DatasetDict":
    """Load a public corpus, a file or folder of your own, or a Hub dataset.

    Args:
        name: A corpus name (atis, snips, semtag, semtag-silver, pmb-en, pmb-de or demo), the path of a file, a folder
            or a zip, or a Hub dataset id.
        data_dir: A folder or zip that holds a named corpus. Without it, the corpus is downloaded.
        dataset_config: The configuration of a Hub dataset.
        mirror: The address of a folder that holds a named corpus's files, in place of their pinned source.
        **options: How to read a file or a Hub dataset.

            - `format`: The file format. By default it is found from the content.
            - `encoding`: The text encoding, which is UTF-8 by default.
            - `tokens_column`, `tags_column`, `text_column`, `intent_column`: A column's name, or its number from 1.
            - `language`: The languages to read where a bot has several, such as `en-GB` or `en,de`.
            - `offsets`: What the offsets of spans count, `characters` or `utf16`. By default it is found from them.
            - `skip_invalid`: Whether to leave out faulty utterances with a warning, rather than raise an error.
            - `intent_titles`: Whether to name Watson's intents by the titles of their actions.
            - `schema`: A schema or its path. Its lists fill the blanks of templates whose files list no values.

    Returns:
        A `DatasetDict` with those of the splits `train`, `validation` and `test` that the corpus has. Its columns are
        `text`, `tokens`, `tags` and, where there are intents, `intent`. Raw text with spans also has `slots`, by which
        it is scored on its characters, and it may have `expected_slots`.

    Example:
        >>> corpus = hf_slu.load_corpus("demo")
        >>> list(corpus)
        ['train', 'validation', 'test']
        >>> corpus["train"].column_names
        ['text', 'tokens', 'tags', 'intent', 'slots']
    """
    if name in ORIGINS:
        return _build_public_corpus(str(name), data_dir, mirror)
    read_options = ReadOptions(**options)
    contents = read_contents(name, data_dir, dataset_config, read_options)
    if contents.declarations.entities or any(utterance.template for utterance in contents.utterances):
        contents.notes.append(
            f"{name}: a dataset cannot hold its lists, patterns, types and templates; give `train` the file itself"
        )
    return to_datasets(contents.accepted(read_options.skip_invalid))


def read_corpus(
    name: _NameOrDataset, data_dir: _PathLike | None, dataset_config: str | None, options: ReadOptions
) -> Corpus:
    """As `load_corpus`, but each split is a list of utterances, and `name` may also be a dataset in memory."""
    return read_contents(name, data_dir, dataset_config, options).accepted(options.skip_invalid)


def read_split(path: str, split: str, options: ReadOptions) -> list[Utterance]:
    """Read a file or folder that serves as one split. If it has several splits, only that one is taken."""
    corpus = read_path(path, options).accepted(options.skip_invalid)
    if len(corpus) > 1:
        return choose_split(corpus, split, path)
    return next(iter(corpus.values()))


def choose_split(corpus: Corpus, split: str, name: object) -> list[Utterance]:
    """Return a split, or raise a `ValueError` that calls the corpus by this name."""
    if split not in corpus:
        raise ValueError(f"{name} has no {split} split. It has: {', '.join(corpus)}.")
    return corpus[split]


def read_contents(
    name: _NameOrDataset, data_dir: _PathLike | None, dataset_config: str | None, options: ReadOptions
) -> Contents:
    """As `read_corpus`, but with the entities, problems and notes too. A faulty utterance raises no error here."""
    if not isinstance(name, str | os.PathLike):
        return _read_datasets("dataset", name, options)
    if name in ORIGINS:
        splits = _build_public_corpus(str(name), data_dir)
        return Contents({split: to_utterances(rows) for split, rows in splits.items()}, formats=["datasets"])
    if data_dir is not None:
        raise ValueError(f"--data_dir goes with a named corpus ({', '.join(ORIGINS)}); got {str(name)!r}.")
    if name == "demo":
        return Contents(demo_corpus(), formats=["datasets"])
    if Path(name).expanduser().exists():
        return read_path(Path(name), options)
    if isinstance(name, str) and _HUB_ID.fullmatch(name) and not _FILE_NAME.fullmatch(name):
        from datasets import load_dataset

        return _read_datasets(name, load_dataset(name, dataset_config), options)
    raise FileNotFoundError(f"{name} is not a file, a folder, a Hub dataset id or one of: {', '.join(CORPORA)}.")


def _read_datasets(name: str, datasets: "Dataset | DatasetDict", options: ReadOptions) -> Contents:
    source = Source(Path(name), options)
    read_datasets(source, datasets)
    return Contents().add(source, "datasets")


def _build_public_corpus(name: str, data_dir: _PathLike | None, mirror: str | None = None) -> "DatasetDict":
    from hf_slu.core.data.corpora.builders import BUILDERS

    builder = BUILDERS[name](
        config_name=name,
        data_dir=None if data_dir is None else str(Path(data_dir).expanduser()),
        mirror=mirror or os.environ.get("HF_SLU_MIRROR"),
    )
    builder.download_and_prepare()
    return builder.as_dataset()
