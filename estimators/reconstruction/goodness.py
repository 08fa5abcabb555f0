"""Whether any state explains the counts: Pearson's test at the most likely one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.data.calibration import (
    Detector,
    is_uncertain,
    with_calibration_noise,
)
from qdecide.estimators.data.likelihood import Likelihood

# The share of sound experiments that may be reported as misfits.
FALSE_ALARM = 1e-3
_CALIBRATION_DRAWS = 64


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


def goodness_of_fit(
    likelihood: Likelihood, most_likely: ComplexArray, detectors: Sequence[Detector] = ()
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
    fitted = _fitted_parameters(likelihood, most_likely)
    expected = max(float(shares.sum()) * (1 - fitted / max(cells, 1)), 1.0)
    variance = 2 * expected + float((shares / scales).sum())
    if is_uncertain(detectors):
        # At most this much misfit comes from the calibration's own shot noise.
        copies = np.tile(most_likely, (_CALIBRATION_DRAWS, 1, 1))
        moved = with_calibration_noise(copies, detectors, np.random.default_rng(0))
        excess = (shots * likelihood.effects.probabilities(moved - copies)) ** 2 @ (1 / scales)
        expected, variance = expected + float(excess.mean()), variance + float(excess.var())
    chance = gammaincc(expected**2 / variance, statistic * expected / variance)
    return Goodness(statistic, expected, float(chance))


def _fitted_parameters(likelihood: Likelihood, most_likely: ComplexArray) -> float:
    """The degrees of freedom that the fit spends, which are fewer on the boundary of the states.

    The fit is about the positive part of an unconstrained one, and the divergence of that map
    counts them.
    """
    information = likelihood.information(most_likely, np.linalg.eigh(most_likely)[1])
    _, gradient = likelihood.evaluate(most_likely)
    free = np.linalg.eigvalsh(most_likely + gradient / np.median(information[-1]))
    inside, outside = free[free > 0], free[free <= 0]
    count = len(inside) ** 2 + 2 * (inside[:, None] / (inside[:, None] - outside)).sum()
    return float(min(count, likelihood.span) - 1)
