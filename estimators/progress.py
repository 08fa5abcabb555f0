"""How long work tells its caller how far it is, without an argument through every function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# Called with the name of the work, the amount done and the amount in all.
Listener: TypeAlias = Callable[[str, float, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report_progress(work: str, done: float, total: float) -> None:
    """Say that `done` of `total` units of the named work are finished. The total may change."""
    if (listener := _listener.get()) is not None:
        listener(work, done, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of all work inside the `with` block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
