"""The id of its model, in the header of each safetensors file. transformers has no way to put one there."""

import json
import shutil
from pathlib import Path

from safetensors import safe_open

from hf_slu.core.saving.saved_files import CONFIG_FILE, check_same_model

_LENGTH_BYTES = 8  # before the header, which is padded to a multiple of them


def mark_weights(folder: Path, variant: str | None, model_id: str) -> None:
    """Rewriting the file also makes it follow the umask, where safetensors lets only its owner read it."""
    for path in _weight_files(folder, variant):
        marked = path.with_name(f".{path.name}.partial")
        try:
            with path.open("rb") as source, marked.open("wb") as target:
                header_length = int.from_bytes(source.read(_LENGTH_BYTES), "little")
                header = json.loads(source.read(header_length))
                header.setdefault("__metadata__", {}).setdefault("model_id", model_id)
                text = json.dumps(header, separators=(",", ":")).encode()
                text += b" " * (-len(text) % _LENGTH_BYTES)
                target.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
                shutil.copyfileobj(source, target)
            marked.replace(path)
        finally:
            marked.unlink(missing_ok=True)


def check_weights(name: object, folder: Path, variant: str | None, model_id: str | None) -> None:
    for path in _weight_files(folder, variant):
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        check_same_model(name, (path.name, CONFIG_FILE), (metadata.get("model_id"), model_id))


def _weight_files(folder: Path, variant: str | None) -> list[Path]:
    stem = f"model.{variant}" if variant else "model"
    return list(folder.glob(f"{stem}.safetensors")) or list(folder.glob(f"{stem}-?????-of-?????.safetensors"))
