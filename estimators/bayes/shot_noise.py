"""The sampling error of a measured risk: how it falls with the trials, and strata to lessen it."""

import math
from collections.abc import Sequence

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.bayes.predictive import Estimator
from qdecide.estimators.loss import ZERO_EIGENVALUE, relative_entropy
from qdecide.estimators.statistics.measured import Measured, Tally, pooled


def expected_error(estimator: Estimator, state: ComplexArray, trials: FloatArray) -> FloatArray:
    """The exact root mean square error of the mean loss over so many trials."""
    rows, logs = zip(*estimator.design.log_likelihoods(state[None]), strict=True)
    counts, probabilities = np.vstack(rows), np.exp(np.vstack(logs)[:, 0])
    losses = relative_entropy(state, estimator.estimate(counts))
    return np.asarray(np.sqrt(np.cov(losses, aweights=probabilities, ddof=0) / trials))


def root_mean_square(errors: FloatArray) -> Measured:
    """The root mean square of independent errors."""
    square = pooled([Tally.of(errors**2)])
    root = square.mean**0.5
    return Measured(root, square.stderr / (2 * root), square.trials, square.draws)


def power_law_exponent(sizes: FloatArray, points: Sequence[Measured]) -> Measured:
    """The slope of independent measured points on logarithmic axes, by weighted least squares."""
    means, errors = np.array([(point.mean, point.stderr) for point in points]).T
    fit, covariance = np.polyfit(np.log(sizes), np.log(means), 1, w=means / errors, cov="unscaled")
    draws = sum(point.draws for point in points)
    return Measured(float(fit[0]), float(covariance[0, 0] ** 0.5), draws, draws)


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
