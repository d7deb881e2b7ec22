"""The settings of a run, from flags over a recipe."""

import dataclasses
import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

import yaml

from hf_slu.data.source import ReadOptions, Source
from hf_slu.data.yaml_nodes import yaml_documents
from hf_slu.modeling.configuration import FEEDBACKS
from hf_slu.modeling.models import MODEL_CLASSES
from hf_slu.training.arguments import SluTrainingArguments, setting

_RECIPE_FOLDER = Path(__file__).with_name("recipes")
RECIPES = sorted(path.stem for path in _RECIPE_FOLDER.glob("*.yaml"))
_DEFAULT_RECIPES = {"lstm-crf": "fast", "bert-lstm-crf": "accurate", "label-feedback-rnn": "liu-lane-2015"}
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
    validation_file: str | None = setting(None, "Validation data. Without any, part of the training data is held out.")
    test_file: str | None = setting(None, "Test data, scored once after training.")
    validation_fraction: float = setting(0.1, "The part to hold out; 0 trains on everything and keeps the last epoch.")
    train_fraction: float = setting(1.0, "Train on a seeded part of the training data.")
    use_intents: bool = setting(True, "Learn intents, where the data has them.")


@dataclass(kw_only=True)
class ModelSettings:
    """What to train. The configs' docstrings say more; a setting left at None takes the config's default."""

    model_type: str | None = setting(None, "The architecture.", choices=list(MODEL_CLASSES))
    model_name_or_path: str | None = setting(None, "Go on from this trained model, adding new labels and words.")
    encoder: str | None = setting(None, "The pretrained encoder of bert-lstm-crf: a Hub id or a folder.")
    word_vectors: str | None = setting(None, "A word2vec or GloVe file, or an encoder whose input embeddings to take.")
    lowercase: bool | None = setting(None, "Lower-case the word vocabulary.")
    normalize_digits: bool | None = setting(None, "Turn each digit of the word vocabulary into 0.")
    embedding_size: int | None = setting(None, "The width of word vectors.")
    character_size: int | None = setting(None, "The width of character features; 0 for none.")
    hidden_size: int | None = setting(None, "The width of the recurrent layer, in each direction.")
    bidirectional: bool | None = setting(None, "Read the sentence in both directions.")
    dropout: float | None = setting(None, "Dropout on word features.")
    word_dropout: float | None = setting(None, "How often training replaces a word by the unknown word.")
    rare_word_dropout: float | None = setting(
        None, "With a value a, also replace a word seen n times a / (a + n) of the time."
    )
    freeze_embeddings: bool | None = setting(None, "Keep word or subword vectors fixed.")
    freeze_encoder: bool | None = setting(None, "Keep the whole encoder fixed.")
    window_size: int | None = setting(None, "The most tokens that the encoder reads at once.")
    constrain_transitions: bool | None = setting(None, "Allow only valid BIO sequences.")
    intent_loss_weight: float | None = setting(None, "The weight of the intent loss.")
    context_window: int | None = setting(None, "Label feedback: the words seen on each side.")
    label_embedding_size: int | None = setting(None, "Label feedback: the width of label vectors.")
    feedback: str | None = setting(
        None, "Label feedback: what is fed back; none is Elman's network.", choices=FEEDBACKS
    )
    use_crf: bool | None = setting(None, "Label feedback: decode the Elman network with a CRF.")
    num_beams: int | None = setting(None, "Label feedback: the beam width.")
    label_lm_weight: float | None = setting(None, "Label feedback: the weight of a trigram label model in decoding.")

    def for_config(self, config_class: Any) -> dict[str, Any]:
        names = _names(config_class)
        return {name: value for name, value in vars(self).items() if name in names and value is not None}


class Settings(NamedTuple):
    recipe: str
    data: DataSettings
    model: ModelSettings
    training: SluTrainingArguments
    given: dict[str, Any]  # by the caller


SETTING_GROUPS: tuple[Any, ...] = (DataSettings, ModelSettings, SluTrainingArguments)


def resolve_settings(recipe: str | None, given: Mapping[str, Any], saved_type: str | None = None) -> Settings:
    """`saved_type` is the type of the model that `model_name_or_path` names."""
    given = {name: value for name, value in given.items() if value is not None}
    _check_names(given, "")
    model_type = given.get("model_type", saved_type or ("bert-lstm-crf" if "encoder" in given else None))
    if model_type not in (None, *MODEL_CLASSES):
        raise ValueError(f"model_type must be one of {', '.join(MODEL_CLASSES)}; got {model_type!r}.")
    recipe = str(recipe or _DEFAULT_RECIPES[model_type or "lstm-crf"])
    from_recipe = _read_recipe(recipe)
    if "num_train_epochs" in given or "max_steps" in given:
        from_recipe.pop("min_steps", None)
    if "train_file" in given or "dataset" in given:
        from_recipe = {
            name: value for name, value in from_recipe.items() if name not in ("train_file", "dataset", "data_dir")
        }
    chosen = {**from_recipe, **given}
    chosen["model_type"] = (
        model_type or chosen.get("model_type") or ("bert-lstm-crf" if "encoder" in chosen else "lstm-crf")
    )
    for name in sorted(_names(ModelSettings) - _applicable(chosen["model_type"])):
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
    return Settings(Path(recipe).stem, data, model, training, dict(given))


def _implied_strategies(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """A flag such as `--save_steps 50` means steps, and evaluation keeps time with saving."""
    implied: dict[str, Any] = {"logging_strategy": "steps"} if "logging_steps" in chosen else {}
    steps = chosen.get("save_steps", chosen.get("eval_steps"))
    if steps is not None or "steps" in (chosen.get("save_strategy"), chosen.get("eval_strategy")):
        implied.update(save_strategy="steps", eval_strategy="steps", save_steps=steps or 500, eval_steps=steps or 500)
    return implied


def _applicable(model_type: str) -> set[str]:
    own = {"encoder"} if model_type == "bert-lstm-crf" else {"word_vectors", "lowercase", "normalize_digits"}
    return {"model_type", "model_name_or_path"} | own | _names(MODEL_CLASSES[model_type].config_class)


def _read_recipe(recipe: str) -> dict[str, Any]:
    """A YAML mapping of flags. `recipe: NAME` in it starts from one of the package's recipes."""
    path = _RECIPE_FOLDER / f"{recipe}.yaml" if recipe in RECIPES else Path(recipe)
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
    _check_names(values, f"{path}: ")
    inherited = {} if base is None else _read_recipe(base)
    if "num_train_epochs" in values:
        inherited.pop("min_steps", None)
    return {**inherited, **{name: _typed(path, name, value) for name, value in values.items()}}


def _typed(path: Path, name: str, value: Any) -> Any:
    """YAML reads `1e-3` as text and `no` as false; a flag's own type settles both."""
    hint = next(get_type_hints(group)[name] for group in SETTING_GROUPS if name in _names(group))
    kinds = get_args(hint) or (hint,)
    if isinstance(value, dict | list) or type(value) in kinds or (type(value) is int and float in kinds):
        return value
    if str in kinds:
        return "no" if value is False else str(value)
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
            hint = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, known, 1))
            raise ValueError(f"{place}there is no setting {name!r}.{hint}")


def _names(group: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(group) if field.init}
