"""The solver's clock, which ends work at a deadline and reports how far the work has come.

The slow loops lie many calls below the solver, so they find the running clock through `tick`.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from qdecide.estimators.arrays import row_chunks
from qdecide.estimators.progress import report_progress

_REPORT_INTERVAL = 0.1


class OutOfTime(Exception):
    """The running clock has passed its deadline."""


@dataclass
class Clock:
    """Times one piece of work. All times are seconds since the clock was made.

    Attributes:
        work: The name under which progress is reported.
        deadline: When `tick` starts to raise `OutOfTime`.
        forecast: When the work is expected to end, if that is known. Its owner updates it.
    """

    work: str
    deadline: float = math.inf
    forecast: float = math.inf
    _began: float = field(default_factory=lambda: time.monotonic())
    _reported: float = 0.0

    @property
    def elapsed(self) -> float:
        """The time now."""
        return time.monotonic() - self._began

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make this the clock that `tick` consults, inside the `with` block."""
        token = _running.set(self)
        try:
            yield
        finally:
            _running.reset(token)
        if self._reported:
            report_progress(self.work, 1, 1)

    def tick(self) -> None:
        """Raise `OutOfTime` past the deadline, and otherwise report progress now and then."""
        now = self.elapsed
        if now >= self.deadline:
            raise OutOfTime
        if now > self._reported + _REPORT_INTERVAL:
            self._reported = now
            end = min(max(self.forecast, 1.1 * now), self.deadline)
            report_progress(self.work, *((now, end) if end < math.inf else (0, 1)))


_running: ContextVar[Clock | None] = ContextVar("clock", default=None)


def tick() -> None:
    """Consult the running clock, if there is one. Slow loops call this in every pass."""
    if (clock := _running.get()) is not None:
        clock.tick()


def ticking_chunks(rows: int, width: int) -> Iterator[slice]:
    """`row_chunks`, with a `tick` before each."""
    for part in row_chunks(rows, width):
        tick()
        yield part
