"""Telling whole checkpoints from torn ones and ours from others', and keeping what a folder holds from being lost."""

import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from hf_slu.assistant.values.schema import SCHEMA_FILE
from hf_slu.core.extensions import implementation
from hf_slu.core.saving.hub import CARD_NAME
from hf_slu.core.saving.saved_files import CodeCopier

logger = logging.getLogger(__name__)
TORN = ".hf-slu-torn"  # stands in a checkpoint of ours while it is written or removed
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_STATE = "trainer_state.json"
_MODEL_FILES = (CARD_NAME, "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")


def checkpoints_in(folder: str | Path) -> list[Path]:
    """Oldest first, whole or not."""
    found = {
        int(match[1]): path for path in Path(folder).glob("checkpoint-*") if (match := _CHECKPOINT.fullmatch(path.name))
    }
    return [found[step] for step in sorted(found)]


def is_whole(checkpoint: Path) -> bool:
    has_optimizer = all((checkpoint / name).is_file() for name in ("optimizer.pt", "scheduler.pt"))
    return _is_written(checkpoint) and has_optimizer


def _is_written(checkpoint: Path) -> bool:
    """The Trainer writes its state last, so that file is whole only if the others are."""
    return bool(_json(checkpoint / _STATE)) and holds_model(checkpoint) and not (checkpoint / TORN).exists()


def _fingerprint_of(checkpoint: Path) -> Any:
    """That of its data, where `SluTrainer` finished writing this checkpoint."""
    is_ours = _is_written(checkpoint) and not checkpoint.is_symlink()
    return _json(checkpoint / "config.json").get("data_fingerprint") if is_ours else None


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def holds_model(folder: str | Path) -> bool:
    return Path(folder, "config.json").is_file() and any(Path(folder).glob("model*.safetensors"))


def last_whole_checkpoint(folder: str | Path) -> Path | None:
    return next((path for path in reversed(checkpoints_in(folder)) if is_whole(path)), None)


def resume_request(value: object, folder: str) -> bool | str:
    """A checkpoint's path, or whether to take the last whole one in the output folder."""
    if not value or str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    return Path(str(value)).resolve() == Path(folder).resolve() or str(value)


def chosen_checkpoint(resume: bool | str, folder: str) -> Path | None:
    return last_whole_checkpoint(folder) if resume is True else Path(resume) if resume else None


def format_of(checkpoint: Path | None) -> Any:
    """The format version of a whole checkpoint, or None."""
    if checkpoint is None or not is_whole(checkpoint):
        return None
    return _json(checkpoint / "config.json").get("format_version")


def saved_names() -> list[str]:
    """The files of a saved model, which include a copy of its code."""
    return [*_MODEL_FILES, SCHEMA_FILE, *implementation(CodeCopier)().file_names()]


def check_output_dir(folder: str, overwrite: bool, resume: bool | str | None, to_write: Iterable[str] = ()) -> None:
    if Path(folder).is_file():
        raise ValueError(f"--output_dir {folder} is a file.")
    if overwrite:
        return
    own_checkpoint = (
        Path(resume).resolve().parent == Path(folder).resolve()
        if isinstance(resume, str)
        else resume and last_whole_checkpoint(folder)
    )
    if own_checkpoint:
        return
    remedy = "Choose another --output_dir, or pass --overwrite_output_dir."
    if holds_model(folder):
        raise ValueError(f"{folder} already holds a model. {remedy}")
    if not resume and checkpoints_in(folder):
        raise ValueError(
            f"{folder} holds an unfinished run. "
            "Go on with --resume_from_checkpoint, or start again with --overwrite_output_dir."
        )
    if taken := [name for name in to_write if Path(folder, name).exists()]:
        raise ValueError(f"Saving the model in {folder} would replace its {', '.join(taken)}. {remedy}")


def check_resumable(checkpoint: Path, data_fingerprint: str, settings: Mapping[str, object]) -> None:
    if not is_whole(checkpoint):
        raise ValueError(f"{checkpoint} is not a whole checkpoint. With no path, the last whole one is used.")
    saved = _json(checkpoint / "config.json")
    if saved.get("data_fingerprint") != data_fingerprint:
        raise ValueError(f"{checkpoint} was trained on other data. To go on with this data, use --model_name_or_path.")
    for name, value in settings.items():
        if saved.get(name, value) != value:
            raise ValueError(f"{checkpoint} was trained with {name} {saved[name]}, not {value}. Use the same flags.")


def clear_checkpoints(folder: str, whole_too: bool) -> None:
    """Remove our torn checkpoints, and on request the whole ones of an earlier run."""
    for path in checkpoints_in(folder):
        if (path / TORN).exists() or (whole_too and _fingerprint_of(path)):
            _remove(path)


def prune_checkpoints(folder: str, data_fingerprint: str, limit: int, best: str | None, keep_last: bool) -> None:
    """Remove a run's oldest checkpoints. The Trainer would take any folder named `checkpoint-*` for one."""
    own = [path for path in checkpoints_in(folder) if _fingerprint_of(path) == data_fingerprint]
    spare = [path for path in (own[:-1] if keep_last else own) if path.name != Path(best or "").name]
    for path in spare[: max(0, len(own) - limit)]:
        _remove(path)


@contextmanager
def writing(checkpoint: Path, data_fingerprint: str) -> Iterator[None]:
    """Whatever else has the checkpoint's name is moved aside."""
    is_free = not checkpoint.exists() or (checkpoint.is_dir() and not any(checkpoint.iterdir()))
    if not (is_free or (checkpoint / TORN).exists() or _fingerprint_of(checkpoint) == data_fingerprint):
        names = (checkpoint.with_name(f"kept-{number}-{checkpoint.name}") for number in count(1))
        kept = checkpoint.rename(next(name for name in names if not name.exists()))
        logger.warning(f"{checkpoint} was in the way of this run's checkpoint, and is now {kept}.")
    checkpoint.mkdir(parents=True, exist_ok=True)
    (checkpoint / TORN).touch()
    yield
    (checkpoint / TORN).unlink()


def _remove(checkpoint: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is open; a later run removes it
        (checkpoint / TORN).touch()
        for path in sorted(checkpoint.iterdir(), key=lambda path: path.name == TORN):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        checkpoint.rmdir()
