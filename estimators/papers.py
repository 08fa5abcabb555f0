"""The formulas that only the report on both papers needs.

They are what the papers print, what would be measured if a claim were false in a given way, one
worked model, and the law of shot noise.
"""

import math
from collections.abc import Sequence

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, trace
from qdecide.estimators.bayes.predictive import Estimator
from qdecide.estimators.bayes.risk import risk_under_noise
from qdecide.estimators.clustering.costs import cost_table, costs_of
from qdecide.estimators.clustering.source import all_clusterings
from qdecide.estimators.loss import entropy, relative_entropy, shannon_terms
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.measured import Measured, Tally, pooled

# The values of Eq. (17) that the estimation paper prints, which are right, by Bloch radius.
PRINTED_QUBIT_RISKS = {0: math.log(3) - 3 / 2 * math.log(2), 1: math.log(3) - 2 / 3 * math.log(2)}
# The clustering paper's Table I: the size to guess in each shape, for N = 4 to 8.
TABLE_ONE = {
    "error": ("0 1 2", "0 1 2", "0 1 2 3", "0 1 2 3", "0 1 2 3 4"),
    "hamming": ("0 2 2", "0 2 2", "0 3 2,3 3", "0 3 3 3", "0 4 4 4 4"),
    "trace": ("1 1 2", "1 1 2", "1 1 2 3", "1 2 2 3", "1 2 3 3 4"),
    "infidelity": ("0 1 2", "0 1 2", "0 1 2 3", "0 1 3 3", "0 1 3 4 4"),
}
# Its Table II: the success for d = 3, by N.
TABLE_TWO = {
    "classical": {2: 7 / 12, 3: 11 / 30, 4: 0.250, 5: 0.176, 6: 0.130},
    "known_classical": {2: 3 / 5, 3: 2 / 5, 4: 0.283, 5: 0.210, 6: 0.160},
}
# The ranges of the angle and of the phase of `phased_pair`, in which every state is entangled.
PAIR_BOUNDS = ((np.pi / 8, 3 * np.pi / 8), (-np.pi / 3, np.pi / 3))


def printed_equation_5(systems: int, dim: int) -> float:
    """The clustering paper's Eq. (5), which should equal its Eq. (27)."""
    total = 0.0
    for i in range(systems // 2 + 1):
        ratio = (systems - 1 - 2 * i) / (i + 1)
        total += math.comb(systems, i) * (dim - 1) * ratio**2 / (systems - 1 + dim - i)
    return total * 2.0 ** (1 - systems)


def equation_g7(systems: int, *, printed: bool) -> float:
    """The clustering paper's Eq. (G7), with its printed minus or with the plus that it needs."""
    tail = 2.0 ** (2 - systems) * (systems**2 + 7 * systems + 18)
    return 6 * (32 * (systems - 2) + (-tail if printed else tail)) / math.perm(systems + 4, 4)


def printed_no_observation_risk(radius: float) -> float:
    """The estimation paper's g0(r), with h(r) where it needs h((1+r)/2)."""
    return float(math.log(2) - entropy(bloch_state([0, 0, 2 * radius - 1])))


def blind_risk(estimator: Estimator, state: ComplexArray) -> float:
    """An estimator's risk if its circuit ignored the state, and measured a maximally mixed one."""
    settings = estimator.design.settings
    return risk_under_noise(estimator, state, [trace(s.effects) / s.dim for s in settings])


def blind_success(systems: int) -> float:
    """The probability that a guess which measures nothing is the right clustering."""
    return 2.0 ** (1 - systems)


def blind_cost(systems: int, cost: str) -> float:
    """The least mean cost of a guess at the clustering of qubits that measures nothing."""
    labels = all_clusterings(systems)
    return float(costs_of(cost_table(systems, 2, cost), labels[:, None], labels).mean(axis=1).min())


def orthogonal_axes_risk(copies: int) -> float:
    """The worst risk when each of up to three copies is measured along its own axis of a frame.

    The frame is random. No measurement of single copies that we know of does better. The estimate
    is a third of the sum of the outcomes' directions, and pure states are the worst.
    """
    error = (1 - copies**0.5 / 3) / 2
    return float(shannon_terms(np.array([error, 1 - error])).sum())


def phased_pair(angle: float, phase: float) -> ComplexArray:
    """The vector cos(angle)|00> + exp(i phase) sin(angle)|11>, maximally entangled at π/4."""
    return np.array([np.cos(angle), 0, 0, np.exp(1j * phase) * np.sin(angle)])


def loss_deviation(estimator: Estimator, state: ComplexArray) -> float:
    """The exact standard deviation of the loss in one trial."""
    rows, logs = zip(*estimator.design.log_likelihoods(state[None]), strict=True)
    counts, probabilities = np.vstack(rows), np.exp(np.vstack(logs)[:, 0])
    losses = relative_entropy(state, estimator.estimate(counts))
    return math.sqrt(np.cov(losses, aweights=probabilities, ddof=0))


def root_mean_square(errors: FloatArray) -> Measured:
    """The root mean square of independent errors."""
    square = pooled([Tally.of(errors**2)])
    root = square.mean**0.5
    return Measured(root, square.stderr / (2 * root), square.trials, square.draws)


def power_law_exponent(sizes: Sequence[int], points: Sequence[Measured]) -> Measured:
    """The slope of independent measured points on logarithmic axes, by weighted least squares."""
    means, errors = np.array([(point.mean, point.stderr) for point in points]).T
    fit, covariance = np.polyfit(np.log(sizes), np.log(means), 1, w=means / errors, cov="unscaled")
    draws = sum(point.draws for point in points)
    return Measured(float(fit[0]), float(covariance[0, 0] ** 0.5), draws, draws)
