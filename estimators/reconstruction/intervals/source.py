"""What every kind of interval offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.reconstruction import witnesses
from qdecide.estimators.reconstruction.witnesses import Witness
from qdecide.estimators.statistics.interval import Interval, Kind

# Maps a stack of states to a stack of real arrays.
StackFunction: TypeAlias = Callable[[ComplexArray], FloatArray]


class IntervalSource(ABC):
    """One way to put intervals on the quantities of a state. All arguments are checked already."""

    @property
    @abstractmethod
    def dim(self) -> int:
        """The dimension of the state."""

    @abstractmethod
    def linear(self, operator: ComplexArray, level: float) -> Interval:
        """The interval of Tr(C ρ)."""

    @abstractmethod
    def convex(self, witness: Witness, least: float, most: float, level: float) -> Interval:
        """The interval of a convex function, cut off at `least` and `most`."""

    @abstractmethod
    def function(self, function: StackFunction, level: float) -> tuple[FloatArray, Kind]:
        """The estimate, both ends and the standard error of any function, along a first axis."""

    def largest_eigenvalue(self, level: float) -> Interval:
        """The interval of the largest eigenvalue."""
        return self.convex(witnesses.largest_eigenvalue, 1 / self.dim, 1, level)

    def purity(self, level: float) -> Interval:
        """The interval of Tr ρ²."""
        return self.convex(witnesses.squared_norm, 1 / self.dim, 1, level)

    def entropy(self, level: float) -> Interval:
        """The interval of the von Neumann entropy."""
        return negated(self.convex(witnesses.negative_entropy, -math.log(self.dim), 0, level))


def negated(interval: Interval) -> Interval:
    """The interval of minus the quantity."""
    mean, low, high = (0.0 - each for each in interval)
    return Interval(mean, high, low, interval.std, interval.kind)


def spectral_range(operator: ComplexArray) -> tuple[float, float]:
    """The least and the most that any state can give for Tr(C ρ)."""
    ends = np.linalg.eigvalsh(operator)[[0, -1]]
    # A projector's range must end at exactly 0 and 1, whatever the rounding.
    whole = np.round(ends) + 0.0
    least, most = np.where(np.abs(ends - whole) <= 1e-12 * np.abs(ends).max(), whole, ends)
    return float(least), float(most)
