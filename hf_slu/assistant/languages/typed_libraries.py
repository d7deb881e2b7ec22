"""The libraries behind typed and spoken values, imported when first needed so that other models run without them."""

import importlib
from functools import cache
from types import ModuleType

_DISTRIBUTIONS = {"text_to_num": "text2num", "unicode_rbnf": "unicode-rbnf"}  # where pip's name is not the module's


@cache
def library(module: str) -> ModuleType:
    """Imports a module, or raises an ImportError that says what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        distribution = _DISTRIBUTIONS.get(package, package)
        raise ImportError(f"Reading typed or spoken values needs {distribution}: pip install {distribution}") from error
