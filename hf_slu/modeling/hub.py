"""Uploading a model with all that it needs to run, and nothing else."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelCard
from transformers import PreTrainedModel
from transformers.utils import cached_file

from hf_slu.modeling.tokenization import SluTokenizer
from hf_slu.values.schema import Schema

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
    model: PreTrainedModel,
    repo_id: str,
    tokenizer: Any = None,
    *,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    tags: list[str] | None = None,
    max_shard_size: int | str = "50GB",
    **commit: Any,
) -> str:
    source = model.name_or_path
    if tokenizer is None:
        if not source or _saved_file(source, "tokenizer.json", token) is None:
            raise ValueError("This model has no tokenizer saved beside it. Pass `tokenizer=` to push_to_hub.")
        tokenizer = SluTokenizer.from_pretrained(source, token=token)
    warn_of_lists(tokenizer._preprocessor.schema)
    saved_card = _saved_file(source, CARD_NAME, token) if source else None

    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if revision is not None and not revision.startswith("refs/pr"):
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, max_shard_size=max_shard_size)
        tokenizer.save_pretrained(folder)
        if saved_card is not None:
            text = Path(saved_card).read_text(encoding="utf-8")
            card = ModelCard(
                text.replace(usage_line("."), usage_line(repo_id)).replace(usage_line(source), usage_line(repo_id))
            )
            card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or []), *(tags or [])]))
            card.save(Path(folder, CARD_NAME))
        return api.upload_folder(repo_id=repo_id, folder_path=folder, revision=revision, **commit)


def _saved_file(source: str, name: str, token: bool | str | None) -> str | None:
    path: str | None = cached_file(source, name, token=token, _raise_exceptions_for_missing_entries=False)
    return path
