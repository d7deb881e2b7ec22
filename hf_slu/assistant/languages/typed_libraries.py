"""The libraries behind typed and spoken values, imported when first needed so that other models run without them."""

import importlib
from functools import cache
from types import ModuleType

_DISTRIBUTIONS = {"babel": "babel", "dateparser": "dateparser", "text_to_num": "text2num"}
_DISTRIBUTIONS |= {"jellyfish": "jellyfish", "unicode_rbnf": "unicode-rbnf", "hassil": "hassil"}


@cache
def library(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        distribution = _DISTRIBUTIONS[module.partition(".")[0]]
        raise ImportError(f"Reading typed or spoken values needs {distribution}: pip install {distribution}") from error
