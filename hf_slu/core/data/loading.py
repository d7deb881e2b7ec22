"""`load_corpus`: finding a corpus by its name, its path or its Hub id."""

import os
import re
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from hf_slu.core.data.corpora.addresses import ORIGINS
from hf_slu.core.data.corpora.demo import demo_corpus
from hf_slu.core.data.corpus_reader import CorpusReader
from hf_slu.core.data.dataset_rows import to_datasets
from hf_slu.core.extensions import implementation

if TYPE_CHECKING:
    from datasets import DatasetDict

CORPORA = (*ORIGINS, "demo")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
# A mistyped path such as `data/nlu.yml` also has the form of a Hub id.
_FILE_NAME = re.compile(r".*\.(?:ya?ml|jsonl?|[ct]sv|txt|conllu?|iob|bio|parquet|md|zip|lu)", re.IGNORECASE)

PathLike: TypeAlias = str | os.PathLike[str]


class CorpusKind(Enum):
    PUBLIC = auto()
    DEMO = auto()
    PATH = auto()
    HUB = auto()


def load_corpus(
    name: "str | os.PathLike[str]",
    data_dir: "str | os.PathLike[str] | None" = None,
    *,
    dataset_config: str | None = None,
    mirror: str | None = None,
    **options: object,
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
    kind = kind_of_corpus(name, data_dir)
    if kind is CorpusKind.PUBLIC:
        return build_public_corpus(str(name), data_dir, mirror)
    reader = implementation(CorpusReader)(**options)
    if kind is CorpusKind.DEMO:
        return to_datasets(demo_corpus())
    if kind is CorpusKind.PATH:
        return reader.read_path(os.fspath(name))
    from datasets import load_dataset

    return reader.read_datasets(str(name), load_dataset(name, dataset_config))


def kind_of_corpus(name: PathLike, data_dir: PathLike | None) -> CorpusKind:
    """Say what a name stands for. A corpus's name comes before a file's, and a file's before a Hub id."""
    if name in ORIGINS:
        return CorpusKind.PUBLIC
    if data_dir is not None:
        raise ValueError(f"--data_dir goes with a named corpus ({', '.join(ORIGINS)}); got {str(name)!r}.")
    if name == "demo":
        return CorpusKind.DEMO
    if Path(name).expanduser().exists():
        return CorpusKind.PATH
    if isinstance(name, str) and _HUB_ID.fullmatch(name) and not _FILE_NAME.fullmatch(name):
        return CorpusKind.HUB
    raise FileNotFoundError(f"{name} is not a file, a folder, a Hub dataset id or one of: {', '.join(CORPORA)}.")


def build_public_corpus(name: str, data_dir: PathLike | None, mirror: str | None = None) -> "DatasetDict":
    from hf_slu.core.data.corpora.builders import BUILDERS

    builder = BUILDERS[name](
        config_name=name,
        data_dir=None if data_dir is None else str(Path(data_dir).expanduser()),
        mirror=mirror or os.environ.get("HF_SLU_MIRROR"),
    )
    builder.download_and_prepare()
    return builder.as_dataset()
