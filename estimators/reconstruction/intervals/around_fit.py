"""Intervals that report a fit's own value as the estimate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.reconstruction.intervals.credible import Credible
from qdecide.estimators.reconstruction.intervals.source import (
    IntervalSource,
    StackFunction,
    spectral_range,
)
from qdecide.estimators.reconstruction.witnesses import Witness
from qdecide.estimators.statistics.interval import Interval, Kind


@dataclass(frozen=True, eq=False)
class AroundFit(IntervalSource):
    """The intervals of `source`, whose means are those of `state` unless the ends rule that out.

    If no state fits the counts, the unbiased estimate is of a matrix that is no state, and rules
    nothing out. The intervals then reach as far around the fit's value as around their own.
    """

    source: IntervalSource
    state: ComplexArray
    is_misfit: bool

    @property
    def dim(self) -> int:
        return self.source.dim

    def linear(self, operator: ComplexArray, level: float) -> Interval:
        return self._ask(lambda each: each.linear(operator, level), *spectral_range(operator))

    def convex(self, witness: Witness, least: float, most: float, level: float) -> Interval:
        return self._ask(lambda each: each.convex(witness, least, most, level), least, most)

    def largest_eigenvalue(self, level: float) -> Interval:
        return self._ask(lambda each: each.largest_eigenvalue(level), 1 / self.dim, 1)

    def purity(self, level: float) -> Interval:
        return self._ask(lambda each: each.purity(level), 1 / self.dim, 1)

    def entropy(self, level: float) -> Interval:
        return self._ask(lambda each: each.entropy(level), 0, np.log(self.dim))

    def function(self, function: StackFunction, level: float) -> tuple[FloatArray, Kind]:
        ends, kind = self.source.function(function, level)
        return self._joined(ends, function(self.state[None])[0]), kind

    def _ask(
        self, question: Callable[[IntervalSource], Interval], least: float, most: float
    ) -> Interval:
        found, own = question(self.source), question(Credible((self.state[None],))).mean
        *ends, std = self._joined(np.array([*found, found.std]), own)
        mean, low, high = np.clip(ends, least, most)
        return Interval(mean, low, high, std, found.kind)

    def _joined(self, ends: FloatArray, own: FloatArray | float) -> FloatArray:
        mean, low, high, std = ends
        if not self.is_misfit:
            return np.array([np.where((low <= own) & (own <= high), own, mean), low, high, std])
        gap = own - mean
        return np.array([own, low + gap.clip(max=0), high + gap.clip(0), np.hypot(std, gap / 2)])
