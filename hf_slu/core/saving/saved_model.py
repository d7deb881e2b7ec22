"""Saving and loading a model's config and weights, which must belong together."""

from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from transformers import PreTrainedModel

from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.saving.loaded_from import LoadedFrom
from hf_slu.core.saving.saved_files import CONFIG_FILE, content_id, whole_model
from hf_slu.core.saving.visibility import PrivateByDefault
from hf_slu.core.saving.weight_files import check_weights, mark_weights
from hf_slu.core.tokenization import SluTokenizer


class SavedModel(PrivateByDefault, PreTrainedModel):
    """The saving, loading and pushing of every model."""

    config: SluConfig

    def __init__(self, config: SluConfig) -> None:
        super().__init__(config)
        self.loaded_from = LoadedFrom(config.name_or_path, self.model_id)

    @property
    def model_id(self) -> str | None:
        return getattr(self.config, "model_id", None)

    def save_with(self, tokenizer: SluTokenizer, folder: str | Path, **options: Any) -> None:
        self.config.tokenizer_id = tokenizer.tokenizer_id
        self.save_pretrained(folder, **options)
        tokenizer.save_pretrained(folder)

    def freeze(self) -> None:
        """Fix the weights that the config says are fixed."""
        raise NotImplementedError

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """As in transformers, but for safetensors alone, and a missing weight is an error instead of a random layer."""
        name = pretrained_model_name_or_path
        wants_report = kwargs.get("output_loading_info")
        allows_other_sizes = kwargs.get("ignore_mismatched_sizes")
        source, subfolder = whole_model(name, kwargs.get("subfolder"))
        kwargs.update(subfolder=subfolder, output_loading_info=True, use_safetensors=True, ignore_mismatched_sizes=True)
        loaded: Any
        try:
            loaded = super().from_pretrained(source, *args, **kwargs)
        except SafetensorError as error:
            raise OSError(f"The weights of {name} are truncated or damaged: {error}") from error
        model, report = loaded
        if source is not None:  # or the caller gave a state dict
            model.name_or_path = model.config.name_or_path = str(name)
            model.loaded_from = LoadedFrom.pinned(source, model.model_id, kwargs)
            if folder := model.loaded_from.local_folder():
                check_weights(name, folder, kwargs.get("variant"), model.model_id)
        if report["mismatched_keys"] and not allows_other_sizes:
            key, saved, expected = min(report["mismatched_keys"])
            raise OSError(
                f"The {CONFIG_FILE} of {name} does not fit its weights: "
                f"it makes {key} {tuple(expected)}, and the saved one is {tuple(saved)}."
            )
        if missing := sorted(report["missing_keys"]):
            raise OSError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}.")
        model.freeze()  # loading makes every parameter trainable
        return loaded if wants_report else model

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, *args: Any, **kwargs: Any) -> None:
        """As in transformers. The config and the weights both get the model's id."""
        if self.model_id is None:  # `SluTrainer` gives one to each run
            sums = [weight.detach().sum().item() for weight in self.parameters() if not weight.is_meta]
            self.config.model_id = content_id(self.config.labels, sums)
        try:
            super().save_pretrained(save_directory, is_main_process, *args, **kwargs)
        except SafetensorError as error:  # such as a full disk
            raise OSError(f"Cannot write the weights: {error}") from error
        if self.should_save_on_this_rank(is_main_process):
            mark_weights(Path(save_directory), kwargs.get("variant"), self.config.model_id)

    def push_to_hub(self, repo_id: str, *, tokenizer: SluTokenizer | None = None, **kwargs: Any) -> str:
        """Upload the weights, config and code, with the tokenizer and card that were saved beside this model.

        A model that was never saved needs its `tokenizer`. Other arguments are those of transformers. A new repository
        is private unless `private=False`.
        """
        from hf_slu.core.saving.hub import push_model

        return push_model(self, repo_id, tokenizer, **kwargs)
