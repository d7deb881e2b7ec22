"""The settings of a run, from flags over a recipe."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import yaml

from hf_slu.assistant.data.parsing.yaml_nodes import yaml_documents
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.source import Source
from hf_slu.core.migration import FORMAT_VERSION
from hf_slu.core.models.registry import MODEL_CLASSES
from hf_slu.core.text.names import suggestion
from hf_slu.core.training.arguments import SluTrainingArguments, setting

_RECIPE_FOLDER = Path(__file__).with_name("recipes")
RECIPES = sorted(path.stem for path in _RECIPE_FOLDER.glob("*.yaml"))
SMALL_DATA = 3000  # utterances
_DEFAULT_RECIPES = {"lstm-crf": "fast", "bert-lstm-crf": "accurate", "label-feedback-rnn": "liu-lane-2015"}
_NEED_VALIDATION = ("eval_strategy", "eval_steps", "metric_for_best_model", "load_best_model_at_end", "do_eval")
# Where a run differs from `TrainingArguments` before any recipe.
_RUN_DEFAULTS = {
    "eval_strategy": "epoch",
    "save_strategy": "epoch",
    "logging_strategy": "epoch",
    "save_total_limit": 2,
    "per_device_eval_batch_size": 64,
    "train_sampling_strategy": "group_by_length",
    "ddp_find_unused_parameters": False,
    "hub_strategy": "end",
    "disable_tqdm": False,
}


@dataclass(kw_only=True)
class DataSettings(ReadOptions):
    """What to train on."""

    dataset: str | None = setting(None, "A corpus name, a Hub dataset id, or a folder of splits. Default: demo.")
    data_dir: str | None = setting(None, "A folder or zip that holds the named corpus.")
    dataset_config: str | None = setting(None, "The configuration of a Hub dataset.")
    train_file: str | None = setting(None, "A file or folder of training data.")
    validation_file: str | None = setting(None, "Validation data. Without any, part of a large corpus is held out.")
    test_file: str | None = setting(None, "Test data, scored once after training.")
    off_topic_file: str | None = setting(
        None, "Texts that belong to no intent: lines of a .txt file, or any data file."
    )
    validation_fraction: float = setting(0.1, "The part to hold out; 0 trains on everything and keeps the last epoch.")
    train_fraction: float = setting(1.0, "Train on a seeded part of the training data.")
    schema: str | None = setting(None, "A YAML or JSON file of the slots' values. It wins over the data's own lists.")
    tools: str | None = setting(
        None, "A JSON file of tools, as OpenAI, Anthropic or MCP declare them, for rows of calls."
    )
    now: str | None = setting(None, "When the rows that give no time were said, such as 2026-03-09T14:00.")
    use_intents: bool = setting(True, "Learn intents, where the data has them.")


def model_flags(model_type: str) -> dict[str, dataclasses.Field[Any]]:
    """The fields of a model's sources and config that are flags."""
    model = MODEL_CLASSES[model_type]
    own = [*dataclasses.fields(model.sources_class), *model.config_class.settings()]
    return {one.name: one for one in own if "help" in one.metadata}


def _model_settings() -> Any:
    """One dataclass of all the models' flags. One that is left at None takes its model's default."""
    flags: dict[str, tuple[str, Any, Any]] = {}
    for model_type in MODEL_CLASSES:
        for name, one in model_flags(model_type).items():
            users = [other for other in MODEL_CLASSES if name in model_flags(other)]
            scope = "" if len(users) == len(MODEL_CLASSES) else f" For {' and '.join(users)}."
            choices = {"choices": one.metadata["choices"]} if "choices" in one.metadata else {}
            flags[name] = name, one.type | None, setting(None, one.metadata["help"] + scope, **choices)  # type: ignore[operator]
    common = [
        ("model_type", str | None, setting(None, "The architecture.", choices=list(MODEL_CLASSES))),
        (
            "model_name_or_path",
            str | None,
            setting(None, "Go on from this trained model, adding new labels and words."),
        ),
    ]
    return dataclasses.make_dataclass("ModelSettings", [*common, *flags.values()], kw_only=True)


ModelSettings = _model_settings()


class Settings(NamedTuple):
    recipe: str
    data: DataSettings
    model: Any  # a `ModelSettings`
    training: SluTrainingArguments
    given: dict[str, Any]  # by the caller
    format_version: int


SETTING_GROUPS: tuple[Any, ...] = (DataSettings, ModelSettings, SluTrainingArguments)


def resolve_settings(
    recipe: str | None,
    given: Mapping[str, Any],
    saved_type: str | None = None,
    format_version: int = FORMAT_VERSION,
    is_small: bool = False,
) -> Settings:
    """`saved_type` is the type of the model that `model_name_or_path` names.

    A run that began under an earlier `format_version` goes on under the recipes of that time.
    """
    given = {name: value for name, value in given.items() if value is not None}
    _check_names(given, "")
    model_type = given.get("model_type", saved_type or ("bert-lstm-crf" if "encoder" in given else None))
    if model_type not in (None, *MODEL_CLASSES):
        raise ValueError(f"model_type must be one of {', '.join(MODEL_CLASSES)}; got {model_type!r}.")
    recipe = str(recipe or _DEFAULT_RECIPES[model_type or "lstm-crf"])
    from_recipe = _read_recipe(recipe, format_version, ["small_data"] * is_small)
    if given.get("commands", from_recipe.get("commands")):
        from_recipe = _read_recipe(recipe, format_version, ["small_data"] * is_small + ["with_commands"])
    if "num_train_epochs" in given or "max_steps" in given:
        from_recipe.pop("min_steps", None)
    if saved_type and format_version > 2 and "num_train_epochs" in given and from_recipe.get("miss_margin"):
        # A few epochs teach a trained model to find more slots, and not yet where. It loses more than it gains.
        from_recipe["miss_margin"] *= min(1, given["num_train_epochs"] / from_recipe.get("num_train_epochs", 1))
    if any(given.get(name) not in (None, False, "no") for name in _NEED_VALIDATION):
        from_recipe = {
            name: value for name, value in from_recipe.items() if (name, value) != ("validation_fraction", 0)
        }
    if "save_steps" in given or "eval_steps" in given:
        from_recipe.pop("save_strategy", None)
    if "train_file" in given or "dataset" in given:
        from_recipe = {
            name: value for name, value in from_recipe.items() if name not in ("train_file", "dataset", "data_dir")
        }
    chosen = {**from_recipe, **given}
    chosen["model_type"] = (
        model_type or chosen.get("model_type") or ("bert-lstm-crf" if "encoder" in chosen else "lstm-crf")
    )
    for name in sorted(
        _names(ModelSettings) - {"model_type", "model_name_or_path", *model_flags(chosen["model_type"])}
    ):
        if name in given:
            raise ValueError(f"--{name} does not apply to {chosen['model_type']}.")
        chosen.pop(name, None)
    if "output_dir" not in chosen:
        raise ValueError("Say where the model goes, with --output_dir.")

    values = {**_RUN_DEFAULTS, **_implied_strategies(chosen), **chosen, "output_dir": str(chosen["output_dir"])}
    schedules = values["eval_strategy"], values["save_strategy"]
    values.setdefault("load_best_model_at_end", "no" not in schedules and schedules[1] in (schedules[0], "best"))
    values.setdefault("metric_for_best_model", "score")
    data, model, training = (
        group(**{name: values[name] for name in _names(group) if name in values}) for group in SETTING_GROUPS
    )
    return Settings(Path(recipe).stem, data, model, training, dict(given), format_version)


def _implied_strategies(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """A flag such as `--save_steps 50` means steps, and evaluation keeps time with saving."""
    implied: dict[str, Any] = {"logging_strategy": "steps"} if "logging_steps" in chosen else {}
    steps = chosen.get("save_steps", chosen.get("eval_steps"))
    if steps is not None or "steps" in (chosen.get("save_strategy"), chosen.get("eval_strategy")):
        implied.update(save_strategy="steps", eval_strategy="steps", save_steps=steps or 500, eval_steps=steps or 500)
    return implied


def _read_recipe(recipe: str, format_version: int, sections: list[str]) -> dict[str, Any]:
    """A YAML mapping of flags. `recipe: NAME` in it starts from one of the package's recipes.

    The flags under `small_data` and `with_commands` take the place of the others where those are among `sections`.
    """
    path = _RECIPE_FOLDER / f"{recipe}.yaml" if recipe in RECIPES else Path(recipe)
    if recipe in RECIPES and (earlier := _RECIPE_FOLDER / f"format-{format_version}" / path.name).is_file():
        path = earlier
    if not path.is_file():
        raise ValueError(f"The recipe {recipe!r} is not a file or one of: {', '.join(RECIPES)}.")
    source = Source(path, ReadOptions())
    documents = yaml_documents(source)
    if len(documents) != 1 or not isinstance(documents[0], yaml.MappingNode):
        raise ValueError(f"{path}: a recipe is one mapping of flags to values.")
    try:
        values = {str(name): value for name, value in yaml.safe_load(source.text).items() if value is not None}
    except yaml.YAMLError as error:
        raise ValueError(f"{path}: not plain YAML: {getattr(error, 'problem', error)}.") from error
    base = values.pop("recipe", None)
    if base is not None and base not in RECIPES:
        raise ValueError(f"{path}: recipe must be one of {', '.join(RECIPES)}; got {base!r}.")
    for section in ("small_data", "with_commands"):
        if not isinstance(own := values.pop(section, {}), dict):
            raise ValueError(f"{path}: {section} is a mapping of flags to values.")
        _check_names(own, f"{path}: ")
        values.update(own if section in sections else {})
    _check_names(values, f"{path}: ")
    inherited = {} if base is None else _read_recipe(base, format_version, sections)
    if "num_train_epochs" in values:
        inherited.pop("min_steps", None)
    return {**inherited, **{name: _typed(path, name, value) for name, value in values.items()}}


def _typed(path: Path, name: str, value: Any) -> Any:
    """YAML reads `1e-3` as text and `no` as false; a flag's own type settles both."""
    hint = next(get_type_hints(group)[name] for group in SETTING_GROUPS if name in _names(group))
    hints = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    kinds = [get_origin(one) or one for one in hints]
    if type(value) in kinds or (type(value) is int and float in kinds):
        return value
    if str in kinds and not isinstance(value, dict | list):
        return "no" if value is False else str(value)
    if list in kinds and isinstance(value, str):
        return [value]
    try:
        if float in kinds:
            return float(value)
    except (ValueError, TypeError):
        pass
    raise ValueError(f"{path}: {name} must be of type {kinds[0].__name__}; got {value!r}.")


def _check_names(values: Mapping[str, Any], place: str) -> None:
    known = set().union(*map(_names, SETTING_GROUPS))
    for name in values:
        if name not in known:
            raise ValueError(f"{place}there is no setting {name!r}.{suggestion(name, sorted(known), 1)}")


def _names(group: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(group) if field.init}
