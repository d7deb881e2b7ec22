"""How another layer adds to the core, which never imports it.

An extension point is a core class whose public methods a subclass may override. The core makes its instances from
`implementation(point)`, which is the registered subclass, or else the class itself. `hf_slu/registration.py` registers
the assistant's, and `docs/architecture.md` lists the points.
"""

from collections.abc import Callable
from typing import TypeVar

Point = TypeVar("Point", bound=type)
_LOADERS: dict[str, Callable[[], type]] = {}


def extend(point: str, loader: Callable[[], type]) -> None:
    """Register a subclass for the core class of this name. `loader` imports it when it is first needed."""
    _LOADERS[point] = loader


def implementation(point: Point) -> Point:
    loader = _LOADERS.get(point.__name__)
    return point if loader is None else loader()  # type: ignore[return-value]


def needs_the_package(what: str) -> ImportError:
    """The error for what the code that is saved with a plain tagger cannot do."""
    return ImportError(
        f"{what} needs the hf-slu package, since a model with no intents, schema or tools carries only its core. "
        'Install it, and open the model with `hf_slu.load`, or with `pipeline("slot-filling")` after `import hf_slu`.'
    )
