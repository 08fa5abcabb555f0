"""An estimated number with its interval."""

import math
from typing import Literal, NamedTuple, Self, TypeAlias

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

LEVEL = 0.95
Kind: TypeAlias = Literal["confidence", "linearised", "range", "explored", "credible"]


class _Ends(NamedTuple):
    mean: float
    low: float
    high: float


class Interval(_Ends):
    """An estimate and the two ends of its interval, as a tuple of three numbers.

    `float(interval)` is the estimate, and a format such as `.3f` applies to all three numbers.

    Args:
        mean: The estimate.
        low: The low end.
        high: The high end.
        std: The standard error, widened by any part of the interval that is not shot noise.
        kind: What the interval promises. A `"confidence"` interval covers the true value for
            any state. A `"range"` holds all that undetermined settings allow. A user's own
            function is `"linearised"`, or `"explored"` under undetermined settings. A
            `"credible"` interval holds the central mass of the posterior.

    Examples:
        >>> fidelity = Interval(0.9804, 0.9726, 0.9871, std=0.0037)
        >>> f"{fidelity:.1%}", float(fidelity), fidelity.std
        ('98.0% [97.3%, 98.7%]', 0.9804, 0.0037)
    """

    std: float = math.nan
    kind: Kind = "confidence"

    def __new__(
        cls, mean: float, low: float, high: float, std: float = math.nan, kind: Kind = "confidence"
    ) -> Self:
        """Keep `std` and `kind` beside the tuple, so that it still unpacks into three."""
        self = super().__new__(cls, float(mean), float(low), float(high))
        self.std, self.kind = float(std), kind
        return self

    def __float__(self) -> float:
        return self.mean

    def __format__(self, spec: str) -> str:
        if "." not in spec and not spec.endswith(tuple("eEfFgGn%")):
            return format(str(self), spec)
        return "{1:{0}} [{2:{0}}, {3:{0}}]".format(spec, *self)

    def __str__(self) -> str:
        width = self.high - self.low
        if not width >= 1e-13:
            return f"{self.mean:z.4f}"
        return format(self, f"z.{max(3, 1 - math.floor(math.log10(width)))}f")

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, std={self.std!r}, kind={self.kind!r})"


class Element(NamedTuple):
    """The real and the imaginary part of a matrix element."""

    real: Interval
    imag: Interval


def checked_level(level: object) -> float:
    """The probability with which an interval should hold its value."""
    if not isinstance(level, float) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {quoted(level)}")
    return level
