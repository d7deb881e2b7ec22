"""Uploading a model with all that it needs to run, and nothing else."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelCard

from hf_slu.assistant.values.schema import Schema
from hf_slu.core.saving.saved_model import SavedModel
from hf_slu.core.saving.visibility import is_private
from hf_slu.core.tokenization import SluTokenizer

logger = logging.getLogger(__name__)
CARD_NAME = "README.md"


def usage_line(model_id: str) -> str:
    """How a card's example names its model: by the folder that it is run from, until there is a Hub id."""
    return f'model="{model_id}"'


def warn_of_lists(schema: Schema) -> None:
    if listed := [name for name, entry in schema.entries.items() if entry.values]:
        size = sum(entry.size for entry in schema.entries.values())
        logger.warning(
            f"The model carries its lists: {size:,} values and synonyms, of {', '.join(map(repr, listed))}. "
            "Whoever can read the repository can read them."
        )


def push_model(
    model: SavedModel,
    repo_id: str,
    tokenizer: SluTokenizer | None = None,
    *,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    tags: list[str] | None = None,
    max_shard_size: int | str = "50GB",
    **commit: Any,
) -> str:
    origin = model.loaded_from
    is_there = origin.still_holds(model.model_id, token)
    if tokenizer is None:
        if origin.name and not is_there:
            raise ValueError(f"{origin.name} no longer holds this model. Pass its `tokenizer=` to push_to_hub.")
        if not is_there or origin.file("tokenizer.json", token=token) is None:
            raise ValueError("This model has no tokenizer saved beside it. Pass `tokenizer=` to push_to_hub.")
        tokenizer = SluTokenizer.from_pretrained(origin.name, token=token, **origin.options)
        if getattr(model.config, "tokenizer_id", tokenizer.tokenizer_id) != tokenizer.tokenizer_id:
            raise ValueError(f"The tokenizer in {origin.name} is not this model's. Pass `tokenizer=` to push_to_hub.")
    warn_of_lists(tokenizer.preprocessor.schema)
    saved_card = origin.file(CARD_NAME, token=token) if is_there else None

    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=is_private(private), exist_ok=True).repo_id
    if revision is not None and not revision.startswith("refs/pr"):
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        model.save_with(tokenizer, folder, max_shard_size=max_shard_size)
        if saved_card is not None:
            text = saved_card.read_text(encoding="utf-8")
            for name in (".", origin.name):
                text = text.replace(usage_line(name), usage_line(repo_id))
            card = ModelCard(text)
            card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or []), *(tags or [])]))
            card.save(Path(folder, CARD_NAME))
        return api.upload_folder(repo_id=repo_id, folder_path=folder, revision=revision, **commit)
