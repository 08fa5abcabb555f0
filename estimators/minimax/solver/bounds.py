"""What the solver is asked for, and what it reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from qdecide.estimators.checks import number_between, require_function

DEFAULT_GAP = 1e-4
# Bounds closer than this differ by rounding, however small the risk.
LEAST_WIDTH = 1e-12

Evidence: TypeAlias = Literal["exhaustive", "search", "theorem"]


class StoppedShortWarning(UserWarning):
    """The solver returned bounds that are further apart than was asked."""


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """`lower`, the information of a prior, and `upper`, the worst risk of its estimator, in nats.

    `upper_from` tells whether every state was tried, the peaks were searched for, or a theorem
    gives the value. `converged` tells whether the requested gap was reached.
    """

    lower: float
    upper: float
    upper_from: Evidence
    converged: bool

    @property
    def gap(self) -> float:
        """(upper - lower)/upper."""
        width = self.upper - self.lower
        return width / max(abs(self.upper), width) if width > LEAST_WIDTH else 0.0


# Called after each round with its bounds. Until the last, `upper` is from a short search.
Progress: TypeAlias = Callable[[Bounds], object]


@dataclass(frozen=True)
class Goal:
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
