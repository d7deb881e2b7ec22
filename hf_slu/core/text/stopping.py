"""Stopping work that nobody waits for. A thread cannot be interrupted, so every step that repeats asks."""

from collections.abc import Callable
from contextvars import ContextVar

is_abandoned: ContextVar[Callable[[], bool] | None] = ContextVar("is_abandoned", default=None)


class Abandoned(BaseException):
    """Not an Exception, so that nothing on the way takes it for a text that cannot be read."""


def checkpoint() -> None:
    if (ask := is_abandoned.get()) and ask():
        raise Abandoned
