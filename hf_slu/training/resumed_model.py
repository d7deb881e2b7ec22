"""A resumed run takes its model and tokenizer from its checkpoint, whichever release wrote that.

The model keeps the constants of its time, which describe what its run has put in it.
"""

from pathlib import Path
from typing import NamedTuple

from hf_slu.assistant.data.schemas.schema_file import schema_option
from hf_slu.assistant.values.entries import served_labels
from hf_slu.assistant.values.schema_preprocessor import schema_preprocessor
from hf_slu.core.models.base import SluModel
from hf_slu.core.saving.loaded_from import LoadedFrom
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.checkpoint_files import contradiction
from hf_slu.training.building import ModelAndTokenizer
from hf_slu.training.settings import Settings
from hf_slu.training.splits import TrainingData


class Checkpoint(NamedTuple):
    path: Path
    model: SluModel
    tokenizer: SluTokenizer

    @property
    def records_recipe(self) -> bool:
        """Whether its config names the recipe. The checkpoints of the first release do not."""
        return hasattr(self.model.config, "recipe")

    @property
    def is_of_large_log(self) -> bool:
        """Whether its run began with that section of its recipe. A run of an earlier release keeps its own epochs."""
        return getattr(self.model.config, "large_log", False)


def resumed_model(
    checkpoint: Checkpoint, settings: Settings, data: TrainingData, base: ModelAndTokenizer | None
) -> ModelAndTokenizer:
    """The checkpoint's model, unless the flags ask for another. The Trainer refuses other training data."""
    _check_flags(checkpoint, settings, is_continued=base is not None)
    _check_schema(checkpoint, settings, data)
    _check_tools(checkpoint, data)
    model = checkpoint.model
    # It comes from where the run began, as in an unbroken run. The checkpoint itself will be removed.
    model.config.model_id = base.model.model_id if base else None
    model.name_or_path = model.config.name_or_path = ""
    model.loaded_from = LoadedFrom("", model.model_id)
    return ModelAndTokenizer(model, checkpoint.tokenizer)


def _check_flags(checkpoint: Checkpoint, settings: Settings, is_continued: bool) -> None:
    """Compare what the user chose. The package's recipes change between releases, and yield to the checkpoint."""
    chosen_names = set(settings.caller_flags)
    if not is_continued:  # where a recipe's model flags never applied
        chosen_names.update(settings.user_recipe_flags)
    if "word_vectors" in settings.model:
        chosen_names.discard("embedding_size")  # the file decided it
    chosen = {"model_type": settings.model_type, "recipe": settings.packaged_recipe}
    chosen |= {name: value for name, value in settings.model.items() if name in chosen_names}
    for name, value in chosen.items():
        saved = getattr(checkpoint.model.config, name, value)
        if saved != value:
            raise contradiction(checkpoint.path, name, saved, value)


def _check_schema(checkpoint: Checkpoint, settings: Settings, data: TrainingData) -> None:
    """Compare the entries that `--schema` names. The others follow from the training data."""
    saved = schema_preprocessor(checkpoint.tokenizer.preprocessor).schema
    if "language" in settings.caller_flags and saved.language.casefold() != data.schema.language.casefold():
        raise contradiction(checkpoint.path, "language", saved.language, data.schema.language)
    with schema_option(settings.data.schema) as written:
        names = list(written or ())
    for name in names:
        for label in served_labels(name, data.schema.entries, names):
            if saved.entries.get(label) != data.schema.entries[label]:
                raise ValueError(f"{checkpoint.path} was trained with another schema for {label!r}. Use the same file.")


def _check_tools(checkpoint: Checkpoint, data: TrainingData) -> None:
    saved = {tool["name"]: tool["parameters"] for tool in checkpoint.model.config.tools}
    tools = data.alignment.tools if data.alignment else {}
    if saved != {name: tool.parameters for name, tool in tools.items()}:
        raise ValueError(f"{checkpoint.path} was trained with other tools. Use the same --tools.")
