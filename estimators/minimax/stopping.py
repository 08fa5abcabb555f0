"""When the solver stops, and the bounds that it then reports.

Its clock ends work at a deadline and reports progress. The slow loops lie many calls below the
solver, so they find the running clock through `tick`.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from qdecide.estimators.arrays import row_chunks
from qdecide.estimators.checks import number_between, require_function
from qdecide.estimators.progress import report_progress

DEFAULT_GAP = 1e-4
# Bounds closer than this differ by rounding, however small the risk.
LEAST_WIDTH = 1e-12

Evidence: TypeAlias = Literal["exhaustive", "search", "theorem"]
_REPORT_INTERVAL = 0.1


class StoppedShortWarning(UserWarning):
    """The solver returned bounds that are further apart than was asked for."""


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Bounds on a minimax risk, in nats.

    Attributes:
        lower: The information of a prior. No estimator has a lower worst risk.
        upper: The worst risk of the estimator that these bounds belong to. If time ran out,
            it may lie above that risk.
        upper_from: `"exhaustive"` if every state was tried, `"search"` if the peaks of the risk
            were searched for, and `"theorem"` if the value is proved.
        converged: Whether the bounds are as close as was asked for.
    """

    lower: float
    upper: float
    upper_from: Evidence
    converged: bool

    @property
    def gap(self) -> float:
        """The relative gap, (upper - lower)/upper."""
        width = self.upper - self.lower
        return width / max(abs(self.upper), width) if width > LEAST_WIDTH else 0.0


# Called after each round with its bounds. Until the last, `upper` is from a short search.
Progress: TypeAlias = Callable[[Bounds], object]


@dataclass(frozen=True)
class StoppingRule:
    """When to stop: at a relative `gap` or an absolute `width`, or past `time_limit` seconds."""

    gap: float = DEFAULT_GAP
    time_limit: float | None = None
    progress: Progress | None = None
    width: float = LEAST_WIDTH

    def __post_init__(self) -> None:
        if self.progress is not None:
            require_function("progress", self.progress)
        number_between("gap", self.gap, 1e-10, 0.5)
        if self.time_limit is not None:
            number_between("time_limit", self.time_limit, 0, float("inf"))

    def is_met(self, lower: float, upper: float, margin: float = 1) -> bool:
        """Whether these bounds are close enough, with the allowance scaled by `margin`."""
        return upper - lower <= margin * max(self.gap * abs(lower), self.width)

    def digits_left(self, lower: float, width: float) -> float:
        """By how many powers of ten bounds of this width must still close."""
        return math.log10(max(width / max(self.gap * abs(lower), self.width), 1))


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
