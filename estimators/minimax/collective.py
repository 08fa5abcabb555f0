"""The minimax measurement of n qubit copies: Eq. (13) of the estimation paper, over all POVMs.

The proof is in the manual, under "The best of all measurements".
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, row_chunks
from qdecide.estimators.bayes.risk import QubitStrategy
from qdecide.estimators.checks import TOLERANCE, real_array, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import entropy, shannon_terms
from qdecide.estimators.measurements.design import MAX_COPIES
from qdecide.estimators.minimax.stopping import Bounds, Evidence
from qdecide.estimators.states import bloch_state, bloch_vector

# The bounds are rounded outwards by this much, so that they hold the exact value.
_ROUNDING = 4e-15


def collective_minimax_risk(copies: int) -> float:
    r"""The least worst risk that any measurement of n copies of a qubit can have.

    It is the binary entropy $h(1/(n+2))$, which is about $(1 + \log n)/n$.

    Args:
        copies: The number of copies, n.

    Returns:
        The risk in nats.

    Raises:
        InputError: If `copies` is not a whole number from 0 to a million.

    Examples:
        >>> round(collective_minimax_risk(10), 4)
        0.2868
    """
    error = 1 / (whole_number("copies", copies, least=0, most=MAX_COPIES) + 2)
    return float(shannon_terms(np.array([error, 1 - error])).sum())


@dataclass(frozen=True)
class CollectiveEstimator(QubitStrategy, Bounds):
    r"""The measurement and the estimator with the least worst risk for copies of a qubit.

    The measurement finds the total spin $j$ of all copies, and then a direction $u$ by the POVM of
    spin-coherent states. The estimate has the Bloch vector $2 j u / (n + 2)$. `lower` and `upper`
    are `collective_minimax_risk`, rounded outwards. Its latent information prior is uniform on the
    pure states.

    Args:
        copies: The number of copies, n.

    Raises:
        InputError: If `copies` is not a whole number from 0 to a million.

    Examples:
        >>> estimator = CollectiveEstimator(8)
        >>> estimator.estimate(4, (0, 0, 1)).diagonal().real.round(4).tolist()
        [0.9, 0.1]
    """

    copies: int
    lower: float = field(init=False)
    upper: float = field(init=False)
    upper_from: Evidence = field(default="theorem", init=False)
    converged: bool = field(default=True, init=False)

    def __post_init__(self) -> None:
        risk = collective_minimax_risk(self.copies)
        object.__setattr__(self, "lower", risk - _ROUNDING)
        object.__setattr__(self, "upper", risk + _ROUNDING)

    def estimate(self, spins: ArrayLike, directions: ArrayLike) -> ComplexArray:
        """Estimate the state from outcomes of the measurement.

        Args:
            spins: The total spin j of each outcome: n/2, n/2 - 1, and so on. Of shape (...).
            directions: The unit Bloch vector of each outcome, of shape (..., 3). Any vector
                serves for spin 0.

        Returns:
            Density matrices of shape (..., 2, 2).

        Raises:
            InputError: If the measurement cannot give these outcomes.
        """
        spins, directions = real_array("spins", spins), real_array("directions", directions)
        if ((spins < 0) | (2 * spins > self.copies) | ((self.copies - 2 * spins) % 2 != 0)).any():
            raise InputError(
                f"spins of {self.copies} qubits run from {self.copies % 2 / 2:g} "
                f"to {self.copies / 2:g} in steps of 1"
            )
        if directions.shape != (*spins.shape, 3):
            raise InputError(
                f"directions need the shape {(*spins.shape, 3)}, not {directions.shape}"
            )
        if (spins * np.abs(np.linalg.norm(directions, axis=-1) - 1) > spins * TOLERANCE).any():
            raise InputError("directions must be unit vectors")
        return bloch_state(2 * spins[..., None] * directions / (self.copies + 2))

    def _risk(self, states: ComplexArray) -> FloatArray:
        radii = np.minimum(np.linalg.norm(bloch_vector(states), axis=-1), 1)
        spins = self.copies / 2 - np.arange(self.copies // 2 + 1)
        lengths, risks = 2 * spins / (self.copies + 2), -entropy(states)
        for part in row_chunks(len(radii), self.copies + 1):
            probabilities, cosines = spin_statistics(self.copies, radii[part])
            overlaps = radii[part, None] * cosines
            cross = np.log((1 - lengths**2) / 4) / 2 + overlaps * np.arctanh(lengths)
            risks[part] -= (probabilities * cross).sum(axis=1)
        return np.maximum(risks, 0)


def spin_statistics(copies: int, radii: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The probability of each total spin, and the mean cosine between u and the truth given it.

    Both have a row for each Bloch radius, and columns for j = n/2, n/2 - 1, and so on.
    """
    from scipy.special import gammaln, xlogy

    pairs, lowered = np.arange(copies // 2 + 1), np.arange(copies + 1)
    twice_spins, ratios = copies - 2 * pairs, ((1 - radii) / (1 + radii))[:, None]
    # Given j, the number j - m is geometric with this ratio, cut off at 2j.
    totals, moments = (
        np.cumsum(lowered**power * ratios**lowered, axis=1)[:, twice_spins] for power in (0, 1)
    )
    paths = np.log(twice_spins + 1) - gammaln(pairs + 1) - gammaln(copies - pairs + 2)
    logs = paths + xlogy(pairs, ratios)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * totals
    cosines = (twice_spins - 2 * moments / totals) / (twice_spins + 2)
    return weights / weights.sum(axis=1, keepdims=True), cosines
