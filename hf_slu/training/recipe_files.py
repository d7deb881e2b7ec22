"""Recipes: YAML mappings of flags, the package's and the user's.

Beside flags, a recipe may have these keys:

- `recipe` names one of the package's recipes to start from.
- `small_data`, `with_commands` and `large_log` hold flags that take over on such data, in that order.
- `default_for` makes one of the package's recipes the default for a model type.
"""

from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import yaml

from hf_slu.assistant.data.parsing.yaml_nodes import yaml_documents
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.source import Source
from hf_slu.training.flag_groups import check_flag_names, flag_groups, flag_names

Flags = dict[str, Any]  # by name; each has the type of its field in `flag_groups`

_FOLDER = Path(__file__).with_name("recipes")
RECIPES = sorted(path.stem for path in _FOLDER.glob("*.yaml"))
DEFAULT_RECIPE = "fast"
SMALL_DATA_SECTION = "small_data"
COMMANDS_SECTION = "with_commands"
LARGE_LOG_SECTION = "large_log"


class Recipe(NamedTuple):
    flags: Flags
    user_flags: Flags  # those among them that a user's file sets, and not one of the package's


def default_recipe(model_type: str) -> str:
    """A model type with no recipe of its own takes those flags of `DEFAULT_RECIPE` that apply to it."""
    for name in RECIPES:
        if _packaged_mapping(name).get("default_for") == model_type:
            return name
    return DEFAULT_RECIPE


def read_recipe(name: str, sections: Collection[str] = ()) -> Recipe:
    """One of `RECIPES` or a file, with these sections applied."""
    is_packaged = name in RECIPES
    path = _FOLDER / f"{name}.yaml" if is_packaged else Path(name)
    if not path.is_file():
        raise ValueError(f"The recipe {name!r} is not a file or one of: {', '.join(RECIPES)}.")
    values = deepcopy(_packaged_mapping(name)) if is_packaged else _read_mapping(path)
    values.pop("default_for", None)
    base = values.pop("recipe", None)
    if base is not None and base not in RECIPES:
        raise ValueError(f"{path}: recipe must be one of {', '.join(RECIPES)}; got {base!r}.")
    for section in (SMALL_DATA_SECTION, COMMANDS_SECTION, LARGE_LOG_SECTION):
        overrides = values.pop(section, {})
        if not isinstance(overrides, dict):
            raise ValueError(f"{path}: {section} is a mapping of flags to values.")
        check_flag_names(overrides, f"{path}: ")
        if section in sections:
            values.update(overrides)
    check_flag_names(values, f"{path}: ")

    types = _flag_types(*flag_groups().values())
    flags = {flag: _converted(value, types[flag], f"{path}: {flag}") for flag, value in values.items()}
    inherited = {} if base is None else read_recipe(base, sections).flags
    if "num_train_epochs" in flags:
        inherited.pop("min_steps", None)  # which would add to those epochs
    return Recipe(inherited | flags, {} if is_packaged else flags)


@cache
def _packaged_mapping(name: str) -> Flags:
    return _read_mapping(_FOLDER / f"{name}.yaml")


def _read_mapping(path: Path) -> Flags:
    source = Source(path, ReadOptions())
    documents = yaml_documents(source)
    if len(documents) != 1 or not isinstance(documents[0], yaml.MappingNode):
        raise ValueError(f"{path}: a recipe is one mapping of flags to values.")
    try:
        return {str(name): value for name, value in yaml.safe_load(source.text).items() if value is not None}
    except yaml.YAMLError as error:
        raise ValueError(f"{path}: not plain YAML: {getattr(error, 'problem', error)}.") from error


@cache
def _flag_types(*groups: type) -> dict[str, list[type]]:
    """The types that each flag takes: `list[str] | None` takes `list` and `NoneType`."""
    types: dict[str, list[type]] = {}
    for group in groups:
        hints = get_type_hints(group)
        for name in flag_names(group):
            is_union = get_origin(hints[name]) in (Union, UnionType)
            alternatives = get_args(hints[name]) if is_union else [hints[name]]
            types.setdefault(name, [get_origin(hint) or hint for hint in alternatives])
    return types


def _converted(value: object, types: list[type], place: str) -> object:
    """YAML reads `1e-3` as text and `no` as false. The flag's type settles both."""
    if type(value) in types or (type(value) is int and float in types):
        return value
    if str in types and not isinstance(value, dict | list):
        return "no" if value is False else str(value)
    if list in types and isinstance(value, str):
        return [value]
    if float in types and isinstance(value, str | int):
        with suppress(ValueError):
            return float(value)
    raise ValueError(f"{place} must be of type {types[0].__name__}; got {value!r}.")
