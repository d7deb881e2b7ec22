"""Uploading an export's own files, and nothing else that lies in its folder."""

from pathlib import Path

from huggingface_hub import HfApi

from hf_slu.assistant.exporting.standalone import STANDALONE_FILES
from hf_slu.assistant.runtime.export_folder import NETWORK_FILE, model_files
from hf_slu.assistant.values.schema import SCHEMA_FILE, Schema
from hf_slu.assistant.values.schema_preprocessor import warn_of_lists
from hf_slu.core.saving.visibility import is_private

_EARLIER_FILES = ("*.onnx", "*.onnx.data", SCHEMA_FILE, "hf_slu/*")  # which the new export may lack


def push_export(folder: Path, schema: Schema, repo_id: str, token: str | None, private: bool | None) -> str:
    """Upload the export in `folder`, in place of any earlier export in that repository, and give the commit's URL."""
    warn_of_lists(schema)
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=is_private(private), exist_ok=True).repo_id
    if api.file_exists(repo_id, "model.safetensors"):
        raise ValueError(f"{repo_id} holds a trained model, whose config this would replace. Name another repository.")
    holds_an_export = api.file_exists(repo_id, NETWORK_FILE)
    return api.upload_folder(
        repo_id=repo_id,
        folder_path=folder,
        allow_patterns=[*model_files(folder), *STANDALONE_FILES],
        delete_patterns=list(_EARLIER_FILES) if holds_an_export else None,
    )
