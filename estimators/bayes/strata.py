"""Strata of the trials that measure a risk, which lessen its sampling error."""

import math
from collections.abc import Sequence

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.loss import ZERO_EIGENVALUE
from qdecide.estimators.statistics.measured import Measured


def flip_probabilities(state: ComplexArray, copies: int) -> FloatArray:
    """The probability that 0, 1, ... copies of a qubit state are in its rarer eigenvector."""
    rare, common = np.linalg.eigvalsh(state)
    flips = range(copies + 1 if rare > ZERO_EIGENVALUE else 1)
    return np.array([math.comb(copies, k) * rare**k * common ** (copies - k) for k in flips])


def stratum_sizes(weights: FloatArray, trials: int) -> IntArray:
    """Divide trials between strata by weight, with two for each if there are enough."""
    least = 2 if trials >= 2 * len(weights) else 0
    ends = np.rint(np.cumsum(weights) / weights.sum() * (trials - least * len(weights)))
    return np.asarray(least + np.diff(ends, prepend=0), dtype=np.int64)


def stratified_mean(weights: FloatArray, strata: Sequence[Measured]) -> Measured:
    """The weighted mean of independent strata."""
    means, errors = np.array([(each.mean, each.stderr) for each in strata]).T
    shares, trials = weights / weights.sum(), sum(each.trials for each in strata)
    return Measured(float(shares @ means), float(np.linalg.norm(shares * errors)), trials, trials)
