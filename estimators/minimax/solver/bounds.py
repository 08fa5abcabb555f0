"""What the solver is asked for, and what it reports."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from qdecide.estimators.checks import number_between, require_function

DEFAULT_GAP = 1e-4
# Bounds closer than this differ by rounding, however small the risk.
LEAST_WIDTH = 1e-12

Evidence: TypeAlias = Literal["exhaustive", "search", "theorem"]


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
