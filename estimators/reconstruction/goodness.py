"""Whether any state explains the counts: Pearson's test at the most likely one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.reconstruction.data.likelihood import Likelihood

# The share of sound experiments that may be reported as misfits.
FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Goodness:
    """Pearson's χ², about what shot noise alone would give, and the chance of as large a value."""

    chi_squared: float
    expected: float
    p_value: float

    @property
    def is_misfit(self) -> bool:
        """Whether shot noise is too unlikely an explanation."""
        return self.p_value < FALSE_ALARM


def goodness_of_fit(likelihood: Likelihood, most_likely: ComplexArray) -> Goodness:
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

    # A fit of rank r on the boundary of the states has only 2dr - r² - 1 parameters to spend.
    rank = int((np.linalg.eigvalsh(most_likely) > 0.01 / likelihood.total**0.5).sum())
    fitted = min(2 * likelihood.dim * rank - rank**2, likelihood.span) - 1
    expected = max(float(shares.sum()) * (1 - fitted / max(cells, 1)), 1.0)
    variance = 2 * expected + float((shares / scales).sum())
    chance = gammaincc(expected**2 / variance, statistic * expected / variance)
    return Goodness(statistic, expected, float(chance))
