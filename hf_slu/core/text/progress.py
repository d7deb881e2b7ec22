"""The bar that a long step shows in a terminal."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")

_DELAY = 2  # seconds; a shorter step shows no bar
_is_hidden = ContextVar("is_hidden", default=False)


def progress(items: Iterable[Item], title: str, unit: str) -> Iterable[Item]:
    """The same items, which a bar counts as they are taken."""
    counted: Iterable[Item] = progress_bar(title, unit, iterable=items)
    return counted


def progress_bar(title: str, unit: str, **options: object) -> tqdm:
    """It is removed when it is closed."""
    disable = _is_hidden.get() or None  # None hides it where standard error is no terminal
    return tqdm(desc=title, unit=unit, delay=_DELAY, leave=False, disable=disable, **options)


@contextmanager
def hiding_progress(is_hidden: bool) -> Iterator[None]:
    token = _is_hidden.set(is_hidden)
    try:
        yield
    finally:
        _is_hidden.reset(token)
