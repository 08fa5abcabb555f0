"""Whether any state explains the counts: Pearson's test at the most likely one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.choi import without_multiplier
from qdecide.estimators.data.likelihood import Likelihood

# The share of sound experiments that may be reported as misfits.
FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Goodness:
    """Pearson's test of whether shot noise explains what the best fit leaves over.

    Attributes:
        chi_squared: The statistic, at the most likely state.
        expected: Its mean, were the counts really those of a state.
        p_value: The probability of at least that statistic.
    """

    chi_squared: float
    expected: float
    p_value: float

    @property
    def is_misfit(self) -> bool:
        """Whether shot noise is too unlikely an explanation."""
        return self.p_value < FALSE_ALARM


def goodness_of_fit(
    likelihood: Likelihood, most_likely: ComplexArray, shifts: Iterable[ComplexArray] = ()
) -> Goodness:
    """Test the counts against the maximum likelihood state.

    Most outcomes of several qubits expect only a few counts, where the χ² distribution fails. So
    no term is divided by less than one count, and the statistic's own moments set its distribution.
    """
    means = likelihood.expected_counts(most_likely)
    shots = likelihood.shots[likelihood.settings]
    scales = np.maximum(means, 1)
    statistic = float(((likelihood.counts - means) ** 2 / scales).sum())
    shares = means * (1 - means / np.maximum(shots, 1)) / scales
    cells = int(np.count_nonzero(shots) - np.count_nonzero(likelihood.shots))
    fitted = fitted_parameters(likelihood, most_likely)
    expected = max(float(shares.sum()) * (1 - fitted / max(cells, 1)), 1.0)
    variance = 2 * expected + float((shares / scales).sum())
    # At most this much misfit comes from the calibration's own errors.
    excess = sum(
        float((shots * likelihood.effects.probabilities(shift)) ** 2 @ (1 / scales))
        for shift in shifts
    )
    expected, variance = expected + excess, variance + excess**2
    p_value = gammaincc(expected**2 / variance, statistic * expected / variance)
    return Goodness(statistic, expected, float(p_value))


def fitted_parameters(likelihood: Likelihood, most_likely: ComplexArray) -> float:
    """The degrees of freedom that the fit spends, which are fewer on the boundary of the states.

    The fit is about the positive part of an unconstrained one, and the divergence of that map
    counts them.
    """
    information = likelihood.information(most_likely, np.linalg.eigh(most_likely)[1])
    _, gradient = likelihood.evaluate(most_likely)
    gradient = without_multiplier(gradient, most_likely, likelihood.input_dim)
    free = np.linalg.eigvalsh(most_likely + gradient / np.median(information[-1]))
    inside, outside = free[free > 0], free[free <= 0]
    count = len(inside) ** 2 + 2 * (inside[:, None] / (inside[:, None] - outside)).sum()
    return float(max(min(count, likelihood.span) - likelihood.input_dim**2, 0))
