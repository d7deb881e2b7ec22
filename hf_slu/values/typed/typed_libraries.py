"""The libraries behind typed values, imported when first needed so that a model with no types runs without them."""

import importlib
from functools import cache
from types import ModuleType

_DISTRIBUTIONS = {"babel": "babel", "dateparser": "dateparser", "text_to_num": "text2num"}


@cache
def library(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        distribution = _DISTRIBUTIONS[module.partition(".")[0]]
        raise ImportError(f"Reading typed slot values needs {distribution}: pip install {distribution}") from error
