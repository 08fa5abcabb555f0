"""A measured figure with its standard error, gathered without keeping the samples."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# Two figures this close differ by rounding alone.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Measured:
    """A mean over `trials`, with its standard error across `draws` independent groups of them.

    One draw says nothing of the spread, and an infinite mean has none: `stderr` is then infinite.
    """

    mean: float
    stderr: float
    trials: int
    draws: int

    def distance(self, exact: float) -> float:
        """The signed distance from `exact` in standard errors; 0 where the two agree outright."""
        if self.mean == exact or abs(self.mean - exact) <= ROUNDING:
            return 0.0
        difference = self.mean - exact
        if self.stderr == 0 or math.isinf(difference):
            return math.copysign(math.inf, difference)
        return difference / self.stderr


@dataclass(frozen=True)
class Tally:
    """What the standard error of a mean needs of some draws, each the mean of n trials.

    The sums are taken about the tally's own mean, so that a constant score has no spread.
    """

    mean: float
    trials: int
    draws: int
    weight: float  # Σ n²
    offset: float  # Σ n² (x - mean)
    spread: float  # Σ n² (x - mean)²

    @classmethod
    def of(cls, means: ArrayLike, trials: ArrayLike = 1) -> "Tally":
        """Tally independent draws, given each one's mean score and its number of trials."""
        scores = np.asarray(means, dtype=float).ravel()
        sizes = np.broadcast_to(np.asarray(trials, dtype=float).ravel(), scores.shape)
        mean = float(np.average(scores, weights=sizes))
        deviations = scores - mean if math.isfinite(mean) else np.zeros_like(scores)
        weight, offset, spread = (float(sizes**2 @ deviations**power) for power in range(3))
        return cls(mean, int(sizes.sum()), scores.size, weight, offset, spread)


def pooled(tallies: Iterable[Tally]) -> Measured:
    """The mean over all trials of the tallies, with the standard error across their draws."""
    parts = list(tallies)
    trials, draws = sum(part.trials for part in parts), sum(part.draws for part in parts)
    mean = math.fsum(part.mean * part.trials for part in parts) / trials
    if draws < 2 or math.isinf(mean):
        return Measured(mean, math.inf, trials, draws)
    spread = math.fsum(
        part.spread + (part.mean - mean) * (2 * part.offset + (part.mean - mean) * part.weight)
        for part in parts
    )
    return Measured(mean, math.sqrt(max(spread, 0) * draws / (draws - 1)) / trials, trials, draws)


def share(count: int, trials: int) -> Measured:
    """The share of independent trials in which something happened."""
    mean = count / trials
    stderr = math.sqrt(mean * (1 - mean) / (trials - 1)) if trials > 1 else math.inf
    return Measured(mean, stderr, trials, trials)
