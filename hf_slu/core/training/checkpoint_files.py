"""Telling whole checkpoints from torn ones and ours from others', and keeping what a folder holds from being lost."""

import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from hf_slu.core.extensions import implementation
from hf_slu.core.saving.hub import CARD_NAME
from hf_slu.core.saving.saved_files import CONFIG_FILE, CodeCopier

logger = logging.getLogger(__name__)
TORN = ".hf-slu-torn"  # stands in a checkpoint of ours while it is written or removed
_CHECKPOINT_NAME = re.compile(r"checkpoint-(\d+)")
_STATE_FILE = "trainer_state.json"
_ARGUMENTS_FILE = "fixed_arguments.json"  # the checkpoints of earlier releases have none
_OPTIMIZER_FILES = ("optimizer.pt", "scheduler.pt")
_MODEL_FILES = (CARD_NAME, CONFIG_FILE, "model.safetensors", "tokenizer.json", "tokenizer_config.json")


def saved_names() -> list[str]:
    """The files of a saved model, which include a copy of its code."""
    return [*_MODEL_FILES, *implementation(CodeCopier)().file_names()]


def resume_request(resume_from_checkpoint: object, folder: str) -> bool | Path:
    """A checkpoint's path, or whether to take the last whole one in the output folder."""
    text = str(resume_from_checkpoint)
    if not resume_from_checkpoint or text.lower() == "false":
        return False
    if text.lower() == "true" or Path(text).resolve() == Path(folder).resolve():
        return True
    return Path(text)


def checkpoint_to_resume(
    folder: str, resume_from_checkpoint: object, overwrite: bool, files_to_write: Iterable[str] = ()
) -> Path | None:
    """Where a run resumes, if it does. It raises if the run would replace anything in the output folder unasked."""
    if Path(folder).is_file():
        raise ValueError(f"--output_dir {folder} is a file.")
    request = resume_request(resume_from_checkpoint, folder)
    checkpoint = None
    if isinstance(request, Path):
        checkpoint = request
    elif request:
        checkpoint = next(filter(_is_whole, reversed(_checkpoints_in(folder))), None)

    folder_is_this_runs = checkpoint is not None and checkpoint.parent.resolve() == Path(folder).resolve()
    if not overwrite and not folder_is_this_runs:
        _check_that_nothing_is_lost(folder, bool(request), files_to_write)
    if checkpoint is not None and not _is_whole(checkpoint):
        raise ValueError(f"{checkpoint} is not a whole checkpoint. With no path, the last whole one is used.")
    return checkpoint


def _check_that_nothing_is_lost(folder: str, is_resuming: bool, files_to_write: Iterable[str]) -> None:
    remedy = "Choose another --output_dir, or pass --overwrite_output_dir."
    if _holds_model(folder):
        raise ValueError(f"{folder} already holds a model. {remedy}")
    if not is_resuming and _checkpoints_in(folder):
        raise ValueError(
            f"{folder} holds an unfinished run. "
            "Resume it with --resume_from_checkpoint, or start again with --overwrite_output_dir."
        )
    if taken := [name for name in files_to_write if Path(folder, name).exists()]:
        raise ValueError(f"Saving the model in {folder} would replace its {', '.join(taken)}. {remedy}")


def check_same_run(checkpoint: Path, data_fingerprint: str, settings: Mapping[str, object]) -> None:
    """Refuse a checkpoint of other data, or one whose config or arguments contradict a setting."""
    _check_settings(checkpoint, _read_json(checkpoint / _ARGUMENTS_FILE), settings)  # first: a seed may split the data
    config = _read_json(checkpoint / CONFIG_FILE)
    if config.get("data_fingerprint") != data_fingerprint:
        raise ValueError(f"{checkpoint} was trained on other data. To train it on this data, use --model_name_or_path.")
    _check_settings(checkpoint, config, settings)


def _check_settings(checkpoint: Path, saved: Mapping[str, object], settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        if saved.get(name, value) != value:
            raise contradiction(checkpoint, name, saved[name], value)


def write_arguments(checkpoint: Path, arguments: Mapping[str, object]) -> None:
    (checkpoint / _ARGUMENTS_FILE).write_text(json.dumps(arguments, indent=2), encoding="utf-8")


def contradiction(checkpoint: Path, name: str, saved: object, wanted: object) -> ValueError:
    return ValueError(f"{checkpoint} was trained with {name} {saved}, not {wanted}. Use the same flags.")


def clear_checkpoints(folder: str, whole_too: bool) -> None:
    """Remove our torn checkpoints, and on request the whole ones of an earlier run."""
    for path in _checkpoints_in(folder):
        if (path / TORN).exists() or (whole_too and _fingerprint_of(path)):
            _remove(path)


def prune_checkpoints(folder: str, data_fingerprint: str, limit: int, best: str | None, keep_last: bool) -> None:
    """Remove a run's oldest checkpoints. The Trainer would take any folder named `checkpoint-*` for one."""
    of_run = [path for path in _checkpoints_in(folder) if _fingerprint_of(path) == data_fingerprint]
    candidates = of_run[:-1] if keep_last else of_run
    spare = [path for path in candidates if best is None or path.name != Path(best).name]
    num_too_many = max(0, len(of_run) - limit)
    for path in spare[:num_too_many]:
        _remove(path)


@contextmanager
def writing(checkpoint: Path, data_fingerprint: str) -> Iterator[None]:
    """Mark a checkpoint as torn while it is written. Whatever else has its name is moved aside."""
    is_free = not checkpoint.exists() or (checkpoint.is_dir() and not any(checkpoint.iterdir()))
    is_ours = (checkpoint / TORN).exists() or _fingerprint_of(checkpoint) == data_fingerprint
    if not is_free and not is_ours:
        new_paths = (checkpoint.with_name(f"kept-{number}-{checkpoint.name}") for number in count(1))
        kept = checkpoint.rename(next(path for path in new_paths if not path.exists()))
        logger.warning(f"{checkpoint} was in the way of this run's checkpoint, and is now {kept}.")
    checkpoint.mkdir(parents=True, exist_ok=True)
    (checkpoint / TORN).touch()
    yield
    (checkpoint / TORN).unlink()


def _checkpoints_in(folder: str) -> list[Path]:
    """Oldest first, whole or not."""
    by_step = {}
    for path in Path(folder).glob("checkpoint-*"):
        if match := _CHECKPOINT_NAME.fullmatch(path.name):
            by_step[int(match[1])] = path
    return [by_step[step] for step in sorted(by_step)]


def _is_whole(checkpoint: Path) -> bool:
    return _is_written(checkpoint) and all((checkpoint / name).is_file() for name in _OPTIMIZER_FILES)


def _is_written(checkpoint: Path) -> bool:
    """The Trainer writes its state last, so that file is whole only if the others are."""
    has_state = bool(_read_json(checkpoint / _STATE_FILE))
    return has_state and _holds_model(checkpoint) and not (checkpoint / TORN).exists()


def _holds_model(folder: str | Path) -> bool:
    return Path(folder, CONFIG_FILE).is_file() and any(Path(folder).glob("model*.safetensors"))


def _fingerprint_of(checkpoint: Path) -> object:
    """That of its data, where `SluTrainer` finished writing this checkpoint."""
    if checkpoint.is_symlink() or not _is_written(checkpoint):
        return None
    return _read_json(checkpoint / CONFIG_FILE).get("data_fingerprint")


def _read_json(path: Path) -> dict[str, object]:
    """Empty if the file is missing or torn."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _remove(checkpoint: Path) -> None:
    """The mark goes last, so that a removal that is stopped leaves a checkpoint that is known to be torn."""
    with suppress(OSError):  # Windows keeps a file that is open; a later run removes it
        (checkpoint / TORN).touch()
        for path in sorted(checkpoint.iterdir(), key=lambda path: path.name == TORN):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        checkpoint.rmdir()
