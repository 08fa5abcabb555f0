"""The exact risk of an estimator, as a sum over all the counts that it can meet."""

from abc import ABC, abstractmethod
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.bayes.predictive import Estimator, checked_estimates, design_of
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import ZERO_WEIGHT, entropy, log_and_kernel
from qdecide.estimators.measurements.design import LOG_ZERO, Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.progress import report_progress
from qdecide.estimators.states import density_matrices


class QubitStrategy(ABC):
    """A measurement of qubit copies that no `Design` describes, together with its estimator.

    The collective and the two-round measurement are such. `exact_risk`, `worst_case` and
    `measure_risk` take a strategy in place of an estimator.

    Attributes:
        copies: The number of copies that one estimate uses.
        resolution: The distance between states over which the risk can change its trend.
    """

    copies: int
    resolution = 0.2

    def risk(self, states: ArrayLike) -> FloatArray:
        """The exact risk at each true state.

        Args:
            states: Density matrices of shape (..., 2, 2).

        Returns:
            The mean relative entropy loss in nats, of shape (...).

        Raises:
            InputError: If the states are not density matrices of a qubit.
        """
        truths = density_matrices("states", states)
        if truths.shape[-1] != 2:
            raise InputError(f"states must be of a qubit, not of dimension {truths.shape[-1]}")
        return self._risk(truths.reshape(-1, 2, 2)).reshape(truths.shape[:-2])

    @abstractmethod
    def _risk(self, states: ComplexArray) -> FloatArray:
        """The risk at a list of checked states."""


def exact_risk(estimator: Estimator | QubitStrategy, states: ArrayLike) -> FloatArray:
    r"""The mean relative entropy loss of an estimator at each true state.

    This is Eq. (9) of the estimation paper, $R(\sigma) = \sum_x p(x|\sigma) D(\sigma \| \rho_x)$,
    summed over all counts $x$. It is infinite where some possible counts, however unlikely, give
    an estimate that rules out a part of the truth.

    Args:
        estimator: Any object with a `design` and an `estimate` method, or a `QubitStrategy`.
        states: The true states, as density matrices of shape (..., d, d).

    Returns:
        The risks in nats, of shape (...).

    Raises:
        InputError: If the states do not fit the estimator, an estimate is not a state, or the
            counts are too many to sum over.

    Examples:
        >>> from qdecide.estimators import bloch_state, exact_risk, minimax_estimator
        >>> risks = exact_risk(minimax_estimator("sic", 1), bloch_state([(0, 0, 0), (0, 0, 1)]))
        >>> risks.round(4).tolist()
        [0.0589, 0.6365]
    """
    if isinstance(estimator, QubitStrategy):
        return estimator.risk(states)
    truths, design = density_matrices("states", states), design_of(estimator)
    flat = truths.reshape(-1, *truths.shape[-2:])
    entries = flat.reshape(len(flat), -1).view(float).T
    risk, done = -entropy(flat), 0
    for rows, log_likelihood in design.log_likelihoods(flat, 8 * design.dim**2):
        cross, missed = (
            matrices.reshape(len(rows), -1).view(float) @ entries
            for matrices in log_and_kernel(checked_estimates(estimator, rows))
        )
        risk -= np.einsum("ij,ij->j", np.exp(log_likelihood), cross)
        risk[((missed > ZERO_WEIGHT) & (log_likelihood > LOG_ZERO / 2)).any(axis=0)] = np.inf
        report_progress("Summing the exact risk", done := done + len(rows), design.outcome_count)
    return np.asarray(np.maximum(risk, 0).reshape(truths.shape[:-2]))


def risk_under_noise(
    estimator: Estimator, state: ComplexArray, probabilities: list[FloatArray]
) -> float:
    """The exact risk at a state, if each setting's outcomes really have these probabilities."""
    blind = (Povm(own[:, None, None] * np.eye(len(state))) for own in probabilities)
    design = Design(tuple(blind), estimator.design.shots)
    return float(exact_risk(SimpleNamespace(design=design, estimate=estimator.estimate), state))
