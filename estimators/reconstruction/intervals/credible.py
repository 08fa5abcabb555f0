"""Credible intervals, from a posterior's draws."""

from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.reconstruction.fisher import inner
from qdecide.estimators.reconstruction.intervals.source import IntervalSource, StackFunction
from qdecide.estimators.reconstruction.witnesses import Witness
from qdecide.estimators.statistics.interval import Interval, Kind


@dataclass(frozen=True, eq=False)
class Credible(IntervalSource):
    """Equal-tailed intervals, which hold the central mass of each of the `samples`.

    The first sample is the posterior's. A second is the same with a calibration's errors added.
    """

    samples: tuple[ComplexArray, ...]

    @property
    def dim(self) -> int:
        return int(self.samples[0].shape[-1])

    def linear(self, operator: ComplexArray, level: float) -> Interval:
        return self.convex(lambda _: operator, -np.inf, np.inf, level)

    def convex(self, witness: Witness, least: float, most: float, level: float) -> Interval:
        ends, kind = self.function(lambda each: inner(witness(each), each).clip(least, most), level)
        mean, low, high, std = ends
        return Interval(mean, low, high, std, kind)

    def function(self, function: StackFunction, level: float) -> tuple[FloatArray, Kind]:
        values = np.array([function(sample) for sample in self.samples])
        lows, highs = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=1)
        ends = values[0].mean(axis=0), lows.min(axis=0), highs.max(axis=0), values[-1].std(axis=0)
        return np.array(ends), "credible"
