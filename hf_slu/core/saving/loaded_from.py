"""Where a model was loaded from, so that the files beside it can be found later."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from transformers.utils import cached_file, extract_commit_hash

from hf_slu.core.saving.saved_files import CONFIG_FILE

_LOCATING_OPTIONS = ("revision", "subfolder", "cache_dir")  # of `from_pretrained`


class LoadedFrom(NamedTuple):
    name: str  # a folder or a Hub id
    model_id: str | None  # of the model that was there
    options: Mapping[str, Any] = {}  # of `from_pretrained`

    @classmethod
    def pinned(cls, name: str | Path, model_id: str | None, options: Mapping[str, object]) -> "LoadedFrom":
        """Of a model that has just been loaded, whatever becomes of its branch or the working directory."""
        location = {key: options[key] for key in _LOCATING_OPTIONS if options.get(key)}
        if Path(name).is_dir():
            return cls(str(Path(name).absolute()), model_id, location)
        origin = cls(str(name), model_id, location)
        folder = origin.local_folder()
        commit = folder and extract_commit_hash(str(folder / CONFIG_FILE), None)
        return origin._replace(options={**location, "revision": commit}) if commit else origin

    def file(self, name: str, **options: object) -> Path | None:
        path = cached_file(self.name, name, _raise_exceptions_for_missing_entries=False, **self.options, **options)
        return Path(path) if path else None

    def local_folder(self) -> Path | None:
        path = self.file(CONFIG_FILE, local_files_only=True, _raise_exceptions_for_connection_errors=False)
        return path.parent if path else None

    def still_holds(self, model_id: str | None, token: bool | str | None) -> bool:
        """Whether the model there is the one that was, or `model_id`, saved there since."""
        is_deleted_folder = Path(self.name).is_absolute() and not Path(self.name).is_dir()
        if not self.name or is_deleted_folder:
            return False
        path = self.file(CONFIG_FILE, token=token)
        return path is not None and json.loads(path.read_bytes()).get("model_id") in (self.model_id, model_id)
