"""How the error of a measured risk falls with the number of trials."""

from collections.abc import Sequence

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.bayes.predictive import Estimator
from qdecide.estimators.loss import relative_entropy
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
