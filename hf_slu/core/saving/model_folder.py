"""Replacing the model in a folder so that at every moment the folder gives the old model or the new one.

No file system replaces several files at once, and the folder itself must stay: it may be a mount point, and hold other
files. So the new model is written whole in a subfolder. Replacing `config.json` switches readers over to that, until
the other files have followed.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CONFIG_FILE = "config.json"
_SCRATCH, _WHOLE = ".hf-slu-scratch", "hf-slu-new-model"


class MixedModelError(ValueError):
    """Not an OSError, whose message transformers replaces when a tokenizer raises one."""


@contextmanager
def replacing_model(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty folder to write a model in, whose files then take the place of their namesakes in `folder`."""
    folder, scratch = Path(folder), Path(folder, _SCRATCH)
    if (folder / _WHOLE).is_dir():  # an earlier save was stopped
        _move_in(folder)
    _empty(scratch)
    try:
        yield scratch
        if (folder / CONFIG_FILE).exists():  # a power cut must not cost the old model and the new
            for path in _files(scratch):
                _sync(path)
        scratch.rename(folder / _WHOLE)
    except OSError as error:
        raise OSError(f"Cannot save the model in {folder}, which is left as it was: {error}") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    _move_in(folder)


def whole_model(name: Any, subfolder: str | None = None) -> tuple[Any, str]:
    """The folder or Hub id, and the subfolder, to read a model from: those given, unless a save was stopped there."""
    try:
        folder = Path(name, subfolder or "")
        if (folder / _WHOLE / CONFIG_FILE).read_bytes() == (folder / CONFIG_FILE).read_bytes():
            return str(folder / _WHOLE), ""
    except (OSError, TypeError):
        pass
    return name, subfolder or ""


def stopped_save_note(name: str) -> str:
    """For an error about a folder's files, after a space; or nothing."""
    whole = Path(name, _WHOLE)
    return f" A save was stopped there, and the whole model is in {whole}." if whole.is_dir() else ""


def content_id(*parts: Any) -> str:
    """What files say they belong to. It follows from content, so the same run writes the same files."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def check_same_model(name: object, files: tuple[str, str], ids: tuple[object, object]) -> None:
    """A file with no id, as in format 1, goes with any."""
    if all(ids) and ids[0] != ids[1]:
        raise MixedModelError(
            f"{name} mixes the files of two models: {files[0]} does not belong with {files[1]}. "
            "Copy all the files from one model, or train it again."
        )


def _move_in(folder: Path) -> None:
    whole, scratch = folder / _WHOLE, folder / _SCRATCH
    try:
        _empty(scratch)
        for path in sorted(_files(whole), key=lambda path: path != whole / CONFIG_FILE):
            place = folder / path.relative_to(whole)
            place.parent.mkdir(parents=True, exist_ok=True)
            _duplicate(path, scratch / path.name)
            (scratch / path.name).replace(place)
            (scratch / path.name).unlink(missing_ok=True)  # renaming leaves it if the two were links to one file
        shutil.rmtree(scratch)
        whole.rename(scratch)  # so that it is never seen half deleted
    except OSError as error:
        raise OSError(f"Cannot replace the files in {folder}: {error}. The whole model is in {whole}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _duplicate(path: Path, copy: Path) -> None:
    try:
        copy.hardlink_to(path)
    except OSError:  # FAT and many network drives have no links
        shutil.copyfile(path, copy)
        _sync(copy)


def _empty(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)


def _sync(path: Path) -> None:
    with path.open("ab") as file:  # Windows syncs only what is open for writing
        os.fsync(file.fileno())
