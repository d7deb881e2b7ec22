"""The extension point through which `load_corpus` reads data in layouts that the core does not know."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datasets import DatasetDict


class CorpusReader:
    """Reads what is neither a public corpus nor the demo.

    The core takes a Hub dataset as it stands, and knows no file formats. The assistant's subclass finds the columns of
    any dataset, and reads users' files and the exports of bot platforms.

    Args:
        **options: The keyword arguments of `load_corpus` that say how to read. The core has none.
    """

    def __init__(self, **options: object) -> None:
        if options:
            raise TypeError(f"{type(self).__name__} has no option {', '.join(options)}.")

    def read_path(self, path: str) -> "DatasetDict":
        """Read a file, a folder or a zip, which exists."""
        raise NotImplementedError(f"{path} cannot be read, because no reader of files is registered.")

    def read_datasets(self, name: str, datasets: "DatasetDict") -> "DatasetDict":
        """Give a Hub dataset the columns `tokens` and `tags`, which training and evaluation need."""
        return datasets

    def language_code(self, cell: str) -> str | None:
        """Return the code that a cell of a dataset's `language` column stands for, or None if it is no code."""
        return cell
