"""Finding a saved model's files, and telling that they belong together."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

CONFIG_FILE = "config.json"
WHOLE_MODEL_FOLDER = "hf-slu-new-model"  # see `model_folder.py`
Name = TypeVar("Name")


class MixedModelError(ValueError):
    """Not an OSError, whose message transformers replaces when a tokenizer raises one."""


class CodeCopier:
    """An extension point, for the code that a saved model carries. Code that is itself such a copy needs no help."""

    def complete(self, folder: Path, owner: object) -> None:
        """Add what transformers has left out in copying the code of a config or a tokenizer."""

    def file_names(self) -> list[str]:
        """All that it may write."""
        return []


def could_be_hub_id(name: str) -> bool:
    return not Path(name).exists() and name.count("/") == 1 and not name.startswith((".", "/", "~"))


def whole_model(name: Name, subfolder: str | None = None) -> tuple[Name | str, str]:
    """The folder or Hub id, and the subfolder, to read a model from: those given, unless a save was stopped there."""
    with suppress(OSError):
        folder = Path(str(name), subfolder or "")
        if (folder / WHOLE_MODEL_FOLDER / CONFIG_FILE).read_bytes() == (folder / CONFIG_FILE).read_bytes():
            return str(folder / WHOLE_MODEL_FOLDER), ""
    return name, subfolder or ""


def content_id(*parts: object) -> str:
    """What files say they belong to. It follows from content, so the same run writes the same files."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def check_same_model(name: object, files: tuple[str, str], ids: tuple[object, object]) -> None:
    """A file with no id goes with any."""
    if all(ids) and ids[0] != ids[1]:
        raise MixedModelError(
            f"{name} mixes the files of two models: {files[0]} does not belong with {files[1]}. "
            "Copy all the files from one model, or train it again."
        )
