"""The settings of a run: the caller's flags, over a recipe's, over the defaults."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hf_slu.core.models.registry import MODEL_CLASSES
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.training.flag_groups import DataSettings, check_flag_names, flag_names, model_flags, model_group
from hf_slu.training.recipe_files import (
    COMMANDS_SECTION,
    DEFAULT_RECIPE,
    RECIPES,
    Flags,
    Recipe,
    default_recipe,
    read_recipe,
)

_NEED_VALIDATION = ("eval_strategy", "eval_steps", "metric_for_best_model", "load_best_model_at_end", "do_eval")
_DEFAULT_STEP_INTERVAL = SluTrainingArguments.save_steps
# Where a run differs from `TrainingArguments` before any recipe.
_RUN_DEFAULTS: Flags = {
    "eval_strategy": "epoch",
    "save_strategy": "epoch",
    "logging_strategy": "epoch",
    "metric_for_best_model": "score",
    "save_total_limit": 2,
    "per_device_eval_batch_size": 64,
    "train_sampling_strategy": "group_by_length",
    "ddp_find_unused_parameters": False,
    "hub_strategy": "end",
    "disable_tqdm": False,
}


class Settings(NamedTuple):
    recipe: str  # its name
    data: DataSettings
    model_type: str
    model_name_or_path: str | None
    model: Flags  # those of the model type's flags that are set
    training: SluTrainingArguments
    caller_flags: Flags
    user_recipe_flags: Flags  # those that the caller's own recipe file sets

    @property
    def packaged_recipe(self) -> str | None:
        """The name that a config records, so that continued training can use the same recipe."""
        return self.recipe if self.recipe in RECIPES else None


def resolve_settings(
    recipe_name: str | None, flags: Flags, base_model_type: str | None = None, sections: Collection[str] = ()
) -> Settings:
    """Combine the flags with a recipe, and check them.

    Args:
        recipe_name: One of the package's recipes, or a file. By default, the one for the model type.
        flags: The caller's. One that is None is not set.
        base_model_type: In continued training, the type of the model that is trained further.
        sections: The recipe's sections that the size of the data calls for.
    """
    flags = {name: value for name, value in flags.items() if value is not None}
    check_flag_names(flags)
    recipe_name = str(recipe_name or default_recipe(_model_type(flags, {}, base_model_type)))
    recipe = _recipe_for_data(recipe_name, flags, sections)
    model_type = _model_type(flags, recipe.flags, base_model_type)
    _check_that_flags_apply(flags, model_type)

    chosen = _without_overruled(recipe.flags, flags) | flags
    if base_model_type and chosen.get("miss_margin") and "miss_margin" not in flags and "num_train_epochs" in flags:
        # A few epochs teach a trained model to find more slots, and not yet where. It loses more than it gains.
        chosen["miss_margin"] *= min(1, flags["num_train_epochs"] / recipe.flags.get("num_train_epochs", 1))
    if "output_dir" not in chosen:
        raise ValueError("Say where the model goes, with --output_dir.")
    base_model = chosen.get("model_name_or_path")
    return Settings(
        recipe=Path(recipe_name).stem,
        data=DataSettings(**_only(flag_names(DataSettings), chosen)),
        model_type=model_type,
        model_name_or_path=str(base_model) if base_model else None,
        model=_only(set(model_flags(model_type)), chosen),
        training=_training_arguments(chosen),
        caller_flags=flags,
        user_recipe_flags=recipe.user_flags,
    )


def _model_type(flags: Flags, recipe_flags: Flags, base_model_type: str | None) -> str:
    """Where the type is left open, an encoder chooses the first type that takes one."""
    named_type = flags.get("model_type", base_model_type)
    model_type: str = named_type or recipe_flags.get("model_type") or read_recipe(DEFAULT_RECIPE).flags["model_type"]
    if model_type not in MODEL_CLASSES:
        raise ValueError(f"model_type must be one of {', '.join(MODEL_CLASSES)}; got {model_type!r}.")
    needs_encoder = "encoder" in flags or ("encoder" in recipe_flags and "model_type" not in recipe_flags)
    if named_type is None and needs_encoder:
        return next(candidate for candidate in (model_type, *MODEL_CLASSES) if "encoder" in model_flags(candidate))
    return model_type


def _recipe_for_data(name: str, flags: Flags, sections: Collection[str]) -> Recipe:
    recipe = read_recipe(name, sections)
    if flags.get("commands", recipe.flags.get("commands")):
        return read_recipe(name, [*sections, COMMANDS_SECTION])
    return recipe


def _check_that_flags_apply(flags: Flags, model_type: str) -> None:
    of_other_types = flag_names(model_group()) - {"model_type", "model_name_or_path", *model_flags(model_type)}
    if misplaced := sorted(of_other_types.intersection(flags)):
        raise ValueError(f"--{misplaced[0]} does not apply to {model_type}.")


def _without_overruled(recipe_flags: Flags, flags: Flags) -> Flags:
    """A recipe's flags, less those that would undo what the caller's flags of other names ask for."""
    overruled = set()
    if "num_train_epochs" in flags or "max_steps" in flags:
        overruled.add("min_steps")
    needs_validation = any(flags.get(name) not in (None, False, "no") for name in _NEED_VALIDATION)
    if needs_validation and recipe_flags.get("validation_fraction") == 0:
        overruled.add("validation_fraction")
    if callable(flags.get("sampling_schedule")):
        overruled.add("true_label_probability")
    if "save_steps" in flags or "eval_steps" in flags:
        overruled.add("save_strategy")
    if "train_file" in flags or "dataset" in flags:
        overruled.update(("train_file", "dataset", "data_dir"))
    return {name: value for name, value in recipe_flags.items() if name not in overruled}


def _training_arguments(chosen: Flags) -> SluTrainingArguments:
    values = _RUN_DEFAULTS | _implied_strategies(chosen) | _only(flag_names(SluTrainingArguments), chosen)
    values["output_dir"] = str(values["output_dir"])
    evaluates = values["eval_strategy"] != "no"
    saves_what_it_evaluates = values["save_strategy"] in (values["eval_strategy"], "best")
    values.setdefault("load_best_model_at_end", evaluates and saves_what_it_evaluates)
    return SluTrainingArguments(**values)


def _implied_strategies(chosen: Flags) -> Flags:
    """A flag such as `--save_steps 50` means steps, and evaluation keeps time with saving."""
    implied: Flags = {}
    if "logging_steps" in chosen:
        implied["logging_strategy"] = "steps"
    interval = chosen.get("save_steps", chosen.get("eval_steps"))
    if interval is not None or "steps" in (chosen.get("save_strategy"), chosen.get("eval_strategy")):
        interval = interval or _DEFAULT_STEP_INTERVAL
        implied.update(save_strategy="steps", eval_strategy="steps", save_steps=interval, eval_steps=interval)
    return implied


def _only(names: set[str], flags: Flags) -> Flags:
    return {name: value for name, value in flags.items() if name in names and value is not None}
