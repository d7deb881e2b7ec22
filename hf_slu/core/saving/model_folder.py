"""Replacing the model in a folder so that at every moment the folder gives the old model or the new one.

No file system replaces several files at once, and the folder itself must stay: it may be a mount point, and hold other
files. So the new model is written whole in a subfolder. Replacing `config.json` switches readers over to that, until
the other files have followed.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hf_slu.core.saving.saved_files import CONFIG_FILE, WHOLE_MODEL_FOLDER

_SCRATCH = ".hf-slu-scratch"


@contextmanager
def replacing_model(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty folder to write a model in, whose files then take the place of their namesakes in `folder`."""
    folder = Path(folder)
    scratch = folder / _SCRATCH
    if (folder / WHOLE_MODEL_FOLDER).is_dir():  # an earlier save was stopped
        _move_in(folder)
    _empty(scratch)
    try:
        yield scratch
        if (folder / CONFIG_FILE).exists():  # a power cut must not cost the old model and the new
            for path in _files(scratch):
                _sync(path)
        scratch.rename(folder / WHOLE_MODEL_FOLDER)
    except OSError as error:
        raise OSError(f"Cannot save the model in {folder}, which is left as it was: {error}") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    _move_in(folder)


def stopped_save_note(name: str) -> str:
    """For an error about a folder's files, after a space; or nothing."""
    whole = Path(name, WHOLE_MODEL_FOLDER)
    return f" A save was stopped there, and the whole model is in {whole}." if whole.is_dir() else ""


def _move_in(folder: Path) -> None:
    """Replace the folder's files one by one, `config.json` first, with those of the new model in its subfolder."""
    whole = folder / WHOLE_MODEL_FOLDER
    scratch = folder / _SCRATCH
    try:
        _empty(scratch)
        for path in sorted(_files(whole), key=lambda path: path != whole / CONFIG_FILE):
            destination = folder / path.relative_to(whole)
            destination.parent.mkdir(parents=True, exist_ok=True)
            copy = scratch / path.name
            _duplicate(path, copy)
            copy.replace(destination)
            copy.unlink(missing_ok=True)  # renaming leaves it if the two were links to one file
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
