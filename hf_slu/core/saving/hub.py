"""Uploading a model with all that it needs to run, and nothing else."""

import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelCard
from transformers import PreTrainedModel

from hf_slu.core.saving.visibility import is_private
from hf_slu.core.tokenization import SluTokenizer

CARD_NAME = "README.md"


def usage_line(model_id: str) -> str:
    """How a card's example names its model: by the folder that it is run from, until there is a Hub id."""
    return f'model="{model_id}"'


def push_model(
    model: PreTrainedModel,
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
    """Upload the model in one commit, with the tokenizer and the card from where it was loaded."""
    origin = model.loaded_from
    origin_holds_model = origin.still_holds(model.model_id, token)
    if tokenizer is None:
        tokenizer = _tokenizer_beside(model, origin_holds_model, token)
    tokenizer.preprocessor.before_upload()
    saved_card = origin.file(CARD_NAME, token=token) if origin_holds_model else None

    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=is_private(private), exist_ok=True).repo_id
    if revision is not None and not revision.startswith("refs/pr"):
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        model.save_with(tokenizer, folder, max_shard_size=max_shard_size)
        if saved_card is not None:
            card = _card_for_hub(saved_card, origin.name, repo_id, tags or [])
            card.save(Path(folder, CARD_NAME))
        return api.upload_folder(repo_id=repo_id, folder_path=folder, revision=revision, **commit)


def _tokenizer_beside(model: PreTrainedModel, origin_holds_model: bool, token: bool | str | None) -> SluTokenizer:
    origin = model.loaded_from
    if origin.name and not origin_holds_model:
        raise ValueError(f"{origin.name} no longer holds this model. Pass its `tokenizer=` to push_to_hub.")
    if not origin_holds_model or origin.file("tokenizer.json", token=token) is None:
        raise ValueError("This model has no tokenizer saved beside it. Pass `tokenizer=` to push_to_hub.")
    tokenizer = SluTokenizer.from_pretrained(origin.name, token=token, **origin.options)
    if getattr(model.config, "tokenizer_id", tokenizer.tokenizer_id) != tokenizer.tokenizer_id:
        raise ValueError(f"The tokenizer in {origin.name} is not this model's. Pass `tokenizer=` to push_to_hub.")
    return tokenizer


def _card_for_hub(saved_card: Path, old_name: str, repo_id: str, added_tags: list[str]) -> ModelCard:
    text = saved_card.read_text(encoding="utf-8")
    for name in (".", old_name):
        text = text.replace(usage_line(name), usage_line(repo_id))
    card = ModelCard(text)
    saved_tags = card.data.get("tags") or []
    card.data["tags"] = list(dict.fromkeys(saved_tags + added_tags))
    return card
