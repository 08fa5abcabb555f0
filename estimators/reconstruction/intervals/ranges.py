"""Intervals over all that the data allow, where the settings do not determine the state."""

from dataclasses import dataclass, field

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.reconstruction import witnesses
from qdecide.estimators.reconstruction.fisher import inner, traceless
from qdecide.estimators.reconstruction.intervals.crossfit import CrossFit
from qdecide.estimators.reconstruction.intervals.margins import normal_quantile
from qdecide.estimators.reconstruction.intervals.region import Region, unmeasured_part
from qdecide.estimators.reconstruction.intervals.source import (
    IntervalSource,
    StackFunction,
    spectral_range,
)
from qdecide.estimators.reconstruction.subsystems import Subsystem
from qdecide.estimators.reconstruction.witnesses import Witness
from qdecide.estimators.states import purity
from qdecide.estimators.statistics.interval import Interval, Kind

# Up to this dimension a search takes milliseconds, so more of them are made.
QUICK_DIM = 16


@dataclass(frozen=True, eq=False)
class Ranges(IntervalSource):
    """Ranges over the likelihood region. What the settings do measure keeps its own interval.

    `state` is the estimate of `part`, whose values stand as the means.
    """

    crossfit: CrossFit
    part: Subsystem
    state: ComplexArray
    _explored: dict[float, ComplexArray] = field(default_factory=dict)
    _found: dict[tuple[Witness, float], Interval] = field(default_factory=dict)

    @property
    def dim(self) -> int:
        return len(self.state)

    def linear(self, operator: ComplexArray, level: float) -> Interval:
        whole, limits = self.part.embed(operator), spectral_range(operator)
        rest = unmeasured_part(self.crossfit, whole)
        measured = self.crossfit.estimate(whole - rest)
        if not rest.any():
            return measured.interval(level, *limits)
        low, high = self._ends(lambda _: whole, limits, level)
        # Where little goes unmeasured, the region's width need only apply to that little.
        if purity(rest) < purity(traceless(whole)) / 2:
            unmeasured = self._ends(lambda _: rest, spectral_range(rest), level)
            parts = (measured.ends(level)[1:] + unmeasured).clip(*limits)
            low, high = parts if 0 < parts[1] - parts[0] < high - low else (low, high)
        return _range(float(inner(operator, self.state)), low, high, level)

    def convex(self, witness: Witness, least: float, most: float, level: float) -> Interval:
        if (witness, level) not in self._found:
            starts = 4 if self.crossfit.likelihood.dim <= QUICK_DIM else 1
            low, high = self._ends(self._embedded(witness), (least, most), level, starts)
            mean = float(inner(witness(self.state), self.state))
            self._found[witness, level] = _range(mean, low, high, level)
        return self._found[witness, level]

    def function(self, function: StackFunction, level: float) -> tuple[FloatArray, Kind]:
        """Nothing is known of the function, so it is only tried on states all over the region."""
        if level not in self._explored:
            self._explored[level] = self._explore(Region(self.crossfit, level))
        values = function(self._explored[level])
        low, high = values.min(axis=0), values.max(axis=0)
        std = (high - low) / (2 * normal_quantile(level))
        return np.array([values[0], low, high, std]), "explored"

    def _embedded(self, witness: Witness) -> Witness:
        return lambda state: self.part.embed(witness(self.part.reduce(state)))

    def _ends(
        self, witness: Witness, limits: tuple[float, float], level: float, starts: int = 1
    ) -> FloatArray:
        """The least and the most of a convex function of the whole state."""
        region, width = Region(self.crossfit, level), limits[1] - limits[0]
        # The fits are in the region too, should a search stall at a kink.
        fits = np.array([self.crossfit.state, self.crossfit.most_likely])
        values = inner(witness(fits), fits)
        low = min(-region.highest(lambda state: -witness(state), width), *values)
        high = max(region.highest(witness, width, starts), *values)
        variance = self.crossfit.calibration_variance(witness(fits[0]))
        margin = normal_quantile(level) * variance**0.5
        return np.array([low - margin, high + margin]).clip(*limits)

    def _explore(self, region: Region) -> ComplexArray:
        """The estimate, the purest and the least pure states, others on the edge, and midpoints."""
        directions = _generic(self.dim, 24 if self.crossfit.likelihood.dim <= QUICK_DIM else 2)
        tangents: list[Witness] = [
            witnesses.squared_norm,
            lambda state: -witnesses.squared_norm(state),
            *(lambda _, each=each: each for each in (*directions, *-directions)),
        ]
        edge = [region.extreme_state(self._embedded(each), 1) for each in tangents]
        states = np.array([self.state, *self.part.reduce(np.array(edge))])
        # Users' functions need not be defined on the boundary.
        states += 1e-9 * (self.part.reduce(self.crossfit.state) - states)
        return np.concatenate([states, (states + np.roll(states, 1, axis=0)) / 2])


def _generic(dim: int, count: int) -> ComplexArray:
    """Fixed traceless Hermitian matrices that favour no basis, with eigenvalues of about ±1/2."""
    entries = np.random.default_rng(0).standard_normal((count, dim, 2 * dim)).view(complex)
    return traceless((entries + dagger(entries)) / (8 * dim**0.5))


def _range(mean: float, low: float, high: float, level: float) -> Interval:
    std = (high - low) / (2 * normal_quantile(level))
    return Interval(min(max(mean, low), high), low, high, std, "range")
