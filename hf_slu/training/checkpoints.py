"""Telling whole checkpoints from torn ones, and keeping what a folder holds from being overwritten."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hf_slu.modeling.hub import CARD_NAME
from hf_slu.modeling.remote_code import flat_sources
from hf_slu.values.schema import SCHEMA_FILE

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
    """The Trainer writes its state last, so that file is whole only if the others are. Deleting can tear one too."""
    try:
        json.loads((checkpoint / _STATE).read_bytes())
    except (OSError, ValueError):
        return False
    return holds_model(checkpoint) and all((checkpoint / name).is_file() for name in ("optimizer.pt", "scheduler.pt"))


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
    return json.loads((checkpoint / "config.json").read_bytes()).get("format_version")


def saved_names() -> list[str]:
    """The files of a saved model, which include a copy of its code."""
    return [*_MODEL_FILES, SCHEMA_FILE, *sorted(flat_sources())]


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
    saved = json.loads((checkpoint / "config.json").read_bytes())
    if saved.get("data_fingerprint") != data_fingerprint:
        raise ValueError(f"{checkpoint} was trained on other data. To go on with this data, use --model_name_or_path.")
    for name, value in settings.items():
        if saved.get(name, value) != value:
            raise ValueError(f"{checkpoint} was trained with {name} {saved[name]}, not {value}. Use the same flags.")


def clear_checkpoints(folder: str, resumed: Path | None) -> None:
    """Remove what the coming run must not mistake for its own: torn checkpoints, or on a fresh start, all of them."""
    for path in checkpoints_in(folder):
        if resumed is None or not (path / _STATE).is_file() or (not is_whole(path) and path != resumed):
            shutil.rmtree(path)
