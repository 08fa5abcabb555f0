"""From the moments of an estimate's error to the ends of its interval."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv, ndtri

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.statistics.interval import LEVEL, Interval

# The counts added on the long side: between Jeffreys' half and the whole one of an exact interval.
UNSEEN_COUNTS = 0.7


@dataclass(frozen=True)
class Estimate:
    """An estimate whose error is a weighted sum of counts. Arrays hold several estimates.

    Where errors are rare, a few counts carry the whole variance, and the true value may lie much
    farther to one side than to the other. The steps are the weight of such a count: the third
    cumulant over the variance.

    Attributes:
        value: The estimate.
        variance: The variance of its error.
        step_down: The step that sets the low end, which is negative if that side is the long one.
        step_up: The step that sets the high end, which is positive if that side is the long one.
        bias_down: How far below `value` the estimate of the low end stands.
        bias_up: How far above `value` the estimate of the high end stands.
        bend: How far a convex function rises above its tangent, one standard error up.
    """

    value: FloatArray
    variance: FloatArray
    step_down: FloatArray
    step_up: FloatArray
    bias_down: FloatArray | float = 0.0
    bias_up: FloatArray | float = 0.0
    bend: float = 0.0

    def debiased(self, bias: FloatArray, unsure_share: FloatArray) -> "Estimate":
        """Add a correction, of which a share may not be due."""
        unsure = bias * unsure_share
        return replace(
            self,
            value=self.value + bias - unsure,
            bias_down=np.maximum(-unsure, 0),
            bias_up=np.maximum(unsure, 0),
        )

    def ends(
        self, level: float, least: FloatArray | float = -np.inf, most: float = np.inf
    ) -> FloatArray:
        """The estimate and both ends along a new first axis, for a quantity of the given range."""
        down = _margin(self.variance, -self.step_down, level)
        up = _margin(self.variance, self.step_up, level) + self.bend * normal_quantile(level) ** 2
        low = -_inside(self.bias_down - self.value, down, -most)
        high = _inside(self.value + self.bias_up, up, least)
        return np.array([self.value, low, high]).clip(least, most)

    def interval(self, level: float, least: float = -np.inf, most: float = np.inf) -> Interval:
        """The interval of a single estimate."""
        return Interval(*np.append(self.ends(level, least, most), self.std))

    @property
    def std(self) -> FloatArray:
        """The standard error, with half a count that was not seen and any bias that is unsure."""
        unseen = np.maximum(self.step_up, -self.step_down).clip(0) ** 2 / 2
        unsure = (self.bias_down + self.bias_up) / (2 * normal_quantile(LEVEL))
        return np.asarray(np.sqrt(self.variance + unseen) + unsure)


def normal_quantile(level: float) -> float:
    """Half the width of a normal interval, in standard errors."""
    return float(-ndtri((1 - level) / 2))


def _margin(variance: FloatArray, step: FloatArray, level: float) -> FloatArray:
    """How far above an estimate its interval ends.

    The estimate is read as `variance / step²` counts of that weight, and the end is that of a
    Poisson mean: about mid-P on the long side, where it stays open though no count was seen, and
    Garwood's on the short side, where it closes.
    """
    size = np.maximum(np.abs(step), 1e-3 * np.sqrt(variance) + 1e-150)
    counts, tail = variance / size**2, (1 - level) / 2
    long = gammaincinv(counts + UNSEEN_COUNTS, 1 - tail) - counts
    short = counts - gammaincinv(counts + 1e-300, tail)
    return np.asarray(size * np.where(step > 0, long, short))


def _inside(value: FloatArray, margin: FloatArray, least: FloatArray | float) -> FloatArray:
    """`value + margin`, widened so that it stays above `least` when noise puts `value` below."""
    beyond = np.maximum(least - value, 0)
    return np.asarray(value + margin + beyond**2 / np.maximum(beyond + margin, 1e-300))
