"""An export's files: their names, and finding and checking them in a folder or on the Hub."""

import json
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hf_slu.model_folder import CONFIG_FILE, MixedModelError, stopped_save_note, whole_model
from hf_slu.values.schema import SCHEMA_FILE

EXPORT_VERSION = 2
NETWORK_FILE, ENCODER_FILE, TABLES_FILE, TOKENIZER_FILE = (
    "network.onnx",
    "encoder.onnx",
    "tables.safetensors",
    "tokenizer.json",
)


def find_export(name: str) -> Path | None:
    """The folder of an export, downloaded if `name` is a Hub id. None for anything else, which torch may know."""
    if Path(name).exists() or name.count("/") != 1 or name[0] in "./~":
        folder = Path(whole_model(name)[0])
        return folder if is_export(folder) else None
    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(name, CONFIG_FILE)).parent
    except Exception:  # opening it with torch will say why
        return None
    if not is_export(folder):
        return None
    for file in model_files(folder):
        hf_hub_download(name, file, revision=folder.name)  # the cache names a folder by its commit
    return folder


def is_export(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return "export" in json.loads((folder / CONFIG_FILE).read_bytes())
    return False


def read_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((folder / CONFIG_FILE).read_bytes())
    if (version := config["export"]["version"]) > EXPORT_VERSION:
        raise ValueError(
            f"This export is in format {version}, and this hf-slu reads formats up to {EXPORT_VERSION}. Upgrade hf-slu."
        )
    return config


def model_files(folder: Path) -> list[str]:
    export = read_config(folder)["export"]
    return [CONFIG_FILE, *export["checksums"], *([SCHEMA_FILE] if export["schema_entries"] else [])]


def checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, 1 << 20), b""):
            total = zlib.crc32(block, total)
    return total


def check_files(folder: Path, checksums: dict[str, int]) -> None:
    for name, expected in checksums.items():
        if not (folder / name).is_file():
            raise FileNotFoundError(f"The export {folder} lacks its {name}.{stopped_save_note(str(folder))}")
        if checksum(folder / name) != expected:
            raise MixedModelError(
                f"{folder / name} is damaged, or belongs to another export. Copy the whole folder, or export it again."
            )
