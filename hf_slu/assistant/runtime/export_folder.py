"""The files of an export. This module names them, finds them in a folder or on the Hub, and checks them."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_slu.assistant.values.schema import SCHEMA_FILE
from hf_slu.core.saving.model_folder import stopped_save_note
from hf_slu.core.saving.saved_files import CONFIG_FILE, MixedModelError, could_be_hub_id, whole_model

EXPORT_VERSION = 3
NETWORK_FILE = "network.onnx"
ENCODER_FILE = "encoder.onnx"
TABLES_FILE = "tables.safetensors"
TOKENIZER_FILE = "tokenizer.json"

_BLOCK_BYTES = 1 << 20  # a file is read in blocks, so that a large graph is never in memory twice


def find_export(name: str) -> Path | None:
    """Return the folder of an export, after downloading it if `name` is a Hub id.

    Anything that is not an export gives None, because it may be a torch model.
    """
    if could_be_hub_id(name):
        return _download_export(name)
    folder = Path(whole_model(name)[0])
    return folder if is_export(folder) else None


def _download_export(repo_id: str) -> Path | None:
    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(repo_id, CONFIG_FILE)).parent
    except Exception:  # opening it with torch will say why
        return None
    if not is_export(folder):
        return None
    for file in model_files(folder):
        hf_hub_download(repo_id, file, revision=folder.name)  # the cache names a folder by its commit
    return folder


def is_export(folder: Path) -> bool:
    """Tell whether the folder has a readable config with an `export` section."""
    with suppress(OSError, ValueError, TypeError):
        return "export" in json.loads((folder / CONFIG_FILE).read_bytes())
    return False


def read_config(folder: Path) -> dict[str, Any]:
    """Read an export's config, and refuse one that a later release wrote."""
    config: dict[str, Any] = json.loads((folder / CONFIG_FILE).read_bytes())
    version = config["export"]["version"]
    if version > EXPORT_VERSION:
        raise ValueError(
            f"This export is in format {version}, and this hf-slu reads formats up to {EXPORT_VERSION}. Upgrade hf-slu."
        )
    return config


def model_files(folder: Path) -> list[str]:
    """Return the names of the files that the model needs, without the code that an export carries."""
    export = read_config(folder)["export"]
    names = [CONFIG_FILE, *export["checksums"]]
    if export["schema_entries"]:
        names.append(SCHEMA_FILE)
    return names


def checksum(path: Path) -> int:
    """Return the file's CRC-32."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    return crc


def check_files(folder: Path, checksums: dict[str, int]) -> None:
    """Raise an error if a file is missing, or if it is not the one that the config describes."""
    for name, expected in checksums.items():
        if not (folder / name).is_file():
            raise FileNotFoundError(f"The export {folder} lacks its {name}.{stopped_save_note(str(folder))}")
        if checksum(folder / name) != expected:
            raise MixedModelError(
                f"{folder / name} is damaged, or belongs to another export. Copy the whole folder, or export it again."
            )
