"""Confidence intervals, for a state or a part of it that the settings determine."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.loss import shannon_terms
from qdecide.estimators.reconstruction import witnesses
from qdecide.estimators.reconstruction.intervals import functions, nonlinear
from qdecide.estimators.reconstruction.intervals.crossfit import CrossFit
from qdecide.estimators.reconstruction.intervals.margins import Estimate, normal_quantile
from qdecide.estimators.reconstruction.intervals.source import (
    IntervalSource,
    StackFunction,
    negated,
    spectral_range,
)
from qdecide.estimators.reconstruction.subsystems import Subsystem
from qdecide.estimators.reconstruction.witnesses import Witness
from qdecide.estimators.statistics.interval import Interval, Kind


@dataclass(frozen=True, eq=False)
class Confidence(IntervalSource):
    """Intervals around cross-fitted estimates. They cover whatever the state is."""

    crossfit: CrossFit
    part: Subsystem

    @property
    def dim(self) -> int:
        return 2 ** len(self.part.qubits) if self.part.qubits else self.crossfit.likelihood.dim

    def linear(self, operator: ComplexArray, level: float) -> Interval:
        estimate = self.crossfit.estimate(self.part.embed(operator))
        return estimate.interval(level, *spectral_range(operator))

    def convex(self, witness: Witness, least: float, most: float, level: float) -> Interval:
        return self._convex(witness).interval(level, least, most)

    def function(self, function: StackFunction, level: float) -> tuple[FloatArray, Kind]:
        ends = functions.function_ends(self.crossfit, self.part, function, self._noise, level)
        return ends, "linearised"

    def largest_eigenvalue(self, level: float) -> Interval:
        return self._largest.interval(level, 1 / self.dim, 1)

    def purity(self, level: float) -> Interval:
        """The narrower of the unbiased estimate's interval and that of the largest eigenvalue.

        Near a pure state, positivity leaves the other eigenvalues less room than the noise does.
        """
        direct = self._purity.interval(level, 1 / self.dim, 1)
        mean, low, high = largest = self.largest_eigenvalue(level)
        low, high = low**2 + (1 - low) ** 2 / (self.dim - 1), high**2 + (1 - high) ** 2
        std = 2 * largest.std + (1 - mean) ** 2 / (2 * normal_quantile(level))
        if largest.low < 0.5 or std >= direct.std:
            return direct
        mean = mean**2 + (1 - mean) ** 2 * float(self._rest @ self._rest)
        return Interval(min(max(mean, low), high), low, high, std)

    def entropy(self, level: float) -> Interval:
        """The witnesses' interval, within what the largest eigenvalue allows."""
        direct = negated(self._entropy.interval(level, -math.log(self.dim), 0))
        largest = self.largest_eigenvalue(level)
        least = _binary_entropy(max(largest.high, 0.5))
        most = _binary_entropy(largest.low) + (1 - largest.low) * math.log(self.dim - 1)
        if self.dim == 2:
            mean, low, high = _binary_entropy(largest.mean), least, most
        else:
            low, high = np.clip([direct.low, direct.high], least, most)
            # Noise can part the two intervals, and the largest eigenvalue's is the surer one.
            if high - low <= min(direct.high - direct.low, most - least) / 4:
                low, high = least, most
            # The share of the correction that is due is unknown, and half of it is the safest.
            mean = direct.mean - float(self._entropy.bias_up) / 2
            floor = _binary_entropy(max(largest.mean, 0.5))
            ceiling = _binary_entropy(largest.mean) + (1 - largest.mean) * math.log(self.dim - 1)
            mean = np.clip(np.clip(mean, floor, ceiling), low, high)
        return Interval(mean, low, high, (high - low) / (2 * normal_quantile(level)))

    def _convex(self, witness: Witness) -> Estimate:
        return nonlinear.convex_estimate(self.crossfit, self.part, witness)

    @cached_property
    def _largest(self) -> Estimate:
        return self._convex(witnesses.largest_eigenvalue)

    @cached_property
    def _entropy(self) -> Estimate:
        return self._convex(witnesses.negative_entropy)

    @cached_property
    def _purity(self) -> Estimate:
        return nonlinear.purity_estimate(self.crossfit, self.part)

    @cached_property
    def _rest(self) -> FloatArray:
        """The shares of the fit's eigenvalues but the largest."""
        values = np.linalg.eigvalsh(self.part.reduce(self.crossfit.state))[:-1]
        return np.asarray(values / values.sum())

    @cached_property
    def _noise(self) -> ComplexArray:
        return functions.shot_noise(self.crossfit)


def _binary_entropy(probability: float) -> float:
    return float(shannon_terms(np.array([probability, 1 - probability])).sum())
