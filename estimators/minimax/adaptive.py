"""The minimax estimator for a two-round adaptive measurement of qubit copies."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.bayes.risk import QubitStrategy
from qdecide.estimators.bayes.support import LEAST_EIGENVALUE
from qdecide.estimators.checks import real_array, require_type, whole_number
from qdecide.estimators.coordinates import to_matrices
from qdecide.estimators.errors import InputError
from qdecide.estimators.minimax.models.regions import all_states
from qdecide.estimators.minimax.models.two_rounds import TwoRoundModel
from qdecide.estimators.minimax.solver.ascent import solve
from qdecide.estimators.minimax.solver.bounds import Bounds, StoppingRule
from qdecide.estimators.minimax.solver.predictions import Predictions

LEAST_COPIES, MOST_COPIES = 5, 60


@dataclass(frozen=True)
class AdaptiveEstimator(QubitStrategy, Bounds):
    """A two-round measurement of single copies of a qubit, with its minimax estimator.

    The first round measures X, Y and Z. The second measures along the Bloch vector that the first
    saw, and along two axes across it. `minimax_estimator("adaptive", copies)` makes one.

    Attributes:
        copies: The copies that both rounds measure.
        first: The shots of each Pauli axis in the first round.
        across: The shots of each of the two axes across. The axis along takes the rest.
        prior: The latent information prior.
    """

    copies: int
    first: int
    across: int
    prior: Prior

    def __post_init__(self) -> None:
        whole_number("copies", self.copies, LEAST_COPIES, MOST_COPIES)
        whole_number("first", self.first, most=min(self.copies // 3, 5))
        whole_number("across", self.across, least=0, most=(self.copies - 3 * self.first) // 2)
        require_type("prior", self.prior, Prior)
        if self.prior.dim != 2:
            raise InputError(f"a qubit prior is needed, not one in dimension {self.prior.dim}")
        object.__setattr__(self, "resolution", self._model.resolution)

    @property
    def shots(self) -> tuple[int, ...]:
        """The shots along X, Y and Z, and then along the three axes of the second round."""
        return self._model.shots

    def second_axes(self, counts: ArrayLike) -> FloatArray:
        """Choose the axes of the second round.

        Args:
            counts: How often X, Y and Z each gave -1 in the first round, of shape (..., 3).

        Returns:
            Three orthogonal unit vectors as rows, of shape (..., 3, 3).

        Raises:
            InputError: If the first round cannot give these counts.
        """
        return np.asarray(self._model.axes[_outcomes(counts, self.shots[:3])])

    def estimate(self, counts: ArrayLike) -> ComplexArray:
        """Estimate the state from both rounds.

        Args:
            counts: How often each axis gave -1, in the order of `shots`, of shape (..., 6).

        Returns:
            Density matrices of shape (..., 2, 2).

        Raises:
            InputError: If the two rounds cannot give these counts.
        """
        means = to_matrices(self._predictions.states[_outcomes(counts, self.shots)])
        return np.asarray((means + LEAST_EIGENVALUE * np.eye(2)) / (1 + 2 * LEAST_EIGENVALUE))

    def _risk(self, states: ComplexArray) -> FloatArray:
        return np.maximum(self._model.risk(self._predictions.logarithms)(states), 0)

    @cached_property
    def _model(self) -> TwoRoundModel:
        return TwoRoundModel(self.copies, self.first, self.across)

    @cached_property
    def _predictions(self) -> Predictions:
        return Predictions(self._model.mix_as_given(self.prior.states, self.prior.weights))


def adaptive_estimator(copies: int, rule: StoppingRule) -> AdaptiveEstimator:
    """Solve the two-round measurement over all states.

    The copies are split between the axes as was best in scans from 6 to 36 copies.
    """
    first = 1 if whole_number("copies", copies, LEAST_COPIES, MOST_COPIES) < 30 else 3
    across = round(0.37 * (copies - 3 * first))
    found = solve(all_states(), TwoRoundModel(copies, first, across), rule)
    return AdaptiveEstimator(copies, first, across, found.prior, **asdict(found.bounds))


def _outcomes(counts: ArrayLike, shots: tuple[int, ...]) -> IntArray:
    """The number of each row of counts, in lexicographic order."""
    values = real_array("counts", counts)
    if (
        values.shape[-1:] != (len(shots),)
        or ((values < 0) | (values > shots) | (values % 1 > 0)).any()
    ):
        raise InputError(f"counts must be {len(shots)} whole numbers, from 0 up to {shots}")
    columns = tuple(np.moveaxis(values.astype(np.int64), -1, 0))
    return np.asarray(np.ravel_multi_index(columns, [total + 1 for total in shots]))
