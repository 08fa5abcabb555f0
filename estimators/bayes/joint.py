"""The estimation paper's general setting: measure X, and predict the state in which Y is left.

A joint state is a matrix on X ⊗ Y, in the order of `np.kron(x, y)`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, trace
from qdecide.estimators.bayes.predictive import with_full_support
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import require_type, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import ZERO_WEIGHT, entropy, log_and_kernel, shannon_terms
from qdecide.estimators.measurements.povm import ZERO_PROBABILITY, Povm
from qdecide.estimators.states import density_matrices


@dataclass(frozen=True)
class BayesPredictor:
    """The Bayesian predictive density operator, Eq. (7) of the estimation paper, for joint states.

    An outcome that the prior rules out gives the maximally mixed state, as in `BayesEstimator`.

    Args:
        prior: A prior on states of X ⊗ Y, in the order of `np.kron(x, y)`.
        povm: The measurement of X.

    Raises:
        InputError: If the states do not split into the measured system and another.

    Examples:
        >>> import numpy as np
        >>> from qdecide.estimators import Povm, Prior
        >>> from qdecide.estimators.bayes import BayesPredictor
        >>> alike = Prior([np.diag([1, 0, 0, 0]), np.diag([0, 0, 0, 1])])
        >>> predictor = BayesPredictor(alike, Povm([np.diag([0.9, 0.1]), np.diag([0.1, 0.9])]))
        >>> predictor.predict(0).diagonal().real.round(4).tolist()
        [0.9, 0.1]
    """

    prior: Prior
    povm: Povm

    def __post_init__(self) -> None:
        require_type("prior", self.prior, Prior)
        predicted_dim(self.prior.dim, self.povm)

    @cached_property
    def predictions(self) -> ComplexArray:
        """The predicted state of Y for each outcome, of shape (outcomes, d, d)."""

        def predicted(state: ComplexArray) -> ComplexArray:
            operators = conditional_states(state, self.povm)
            probabilities, dim = trace(operators)[:, None, None], operators.shape[-1]
            scaled = operators / np.maximum(probabilities, ZERO_PROBABILITY)
            return np.where(probabilities > ZERO_PROBABILITY, scaled, np.eye(dim) / dim)

        even = self.prior.states[self.prior.weights > 0].mean(axis=0)
        return with_full_support(
            predicted(_mean_state(self.prior)), lambda rows: predicted(even)[rows]
        )

    def predict(self, outcome: int) -> ComplexArray:
        """Predict the state of Y from one outcome on X.

        Args:
            outcome: The index of the effect that occurred.

        Returns:
            A density matrix.

        Raises:
            InputError: If the POVM has no such outcome.
        """
        index = whole_number("outcome", outcome, least=0, most=len(self.povm) - 1)
        return np.array(self.predictions[index])


def predicted_dim(joint_dim: int, povm: Povm) -> int:
    """The dimension of Y."""
    require_type("povm", povm, Povm)
    if joint_dim % povm.dim or joint_dim == povm.dim:
        raise InputError(
            f"states of dimension {joint_dim} do not split into a measured system "
            f"of dimension {povm.dim} and one to predict"
        )
    return joint_dim // povm.dim


def conditional_states(states: ComplexArray, povm: Povm) -> ComplexArray:
    """S(x) = Tr_X (E_x ⊗ I) σ, with the trace p(x), of shape (..., outcomes, d, d)."""
    dim = predicted_dim(states.shape[-1], povm)
    parts = states.reshape(*states.shape[:-2], povm.dim, dim, povm.dim, dim)
    return np.moveaxis(np.tensordot(parts, povm.effects, axes=([-4, -2], [2, 1])), -1, -3)


def conditional_entropy(operators: ComplexArray) -> FloatArray:
    """Σ_x p(x) S(σ_x), from the operators S(x) = p(x) σ_x."""
    return np.asarray((entropy(operators) - shannon_terms(trace(operators))).sum(axis=-1))


def checked_predictions(predictions: ArrayLike, povm: Povm, joint_dim: int) -> ComplexArray:
    """Return `predictions` as one density matrix of Y for each outcome."""
    table, dim = density_matrices("predictions", predictions), predicted_dim(joint_dim, povm)
    if table.shape != (len(povm), dim, dim):
        raise InputError(f"predictions need the shape {(len(povm), dim, dim)}, not {table.shape}")
    return table


def predictive_risk(predictions: ArrayLike, povm: Povm, states: ArrayLike) -> FloatArray:
    """The risk of a table of predictions at each joint state, Eq. (9) of the estimation paper.

    Args:
        predictions: The density matrix of Y that answers each outcome, of shape (outcomes, d, d).
        povm: The measurement of X.
        states: The true states of X ⊗ Y, of shape (..., D, D).

    Returns:
        The mean relative entropy loss in nats, of shape (...). It is infinite where a prediction
        rules out a part of the truth.

    Raises:
        InputError: If an argument is not a state, or the dimensions do not fit together.
    """
    truths = density_matrices("states", states)
    table = checked_predictions(predictions, povm, truths.shape[-1])
    operators = conditional_states(truths, povm)
    cross, missed = (
        np.einsum("...xij,xji->...", operators, part).real for part in log_and_kernel(table)
    )
    risk = np.maximum(-cross - conditional_entropy(operators), 0)
    return np.where(missed > ZERO_WEIGHT, np.inf, risk)


def holevo_information(prior: Prior, povm: Povm) -> float:
    """The conditional Holevo information, Eq. (11) of the estimation paper.

    It is what Y still holds about the unknown state once X is measured, and equals the Bayes risk
    of the prior. For copies of one state, `conditional_information` gives it.

    Args:
        prior: A prior on states of X ⊗ Y.
        povm: The measurement of X.

    Returns:
        The information in nats.

    Raises:
        InputError: If the states do not split into the measured system and another.
    """
    require_type("prior", prior, Prior)
    each = conditional_entropy(conditional_states(prior.states, povm))
    mixed = conditional_entropy(conditional_states(_mean_state(prior), povm))
    return max(float(mixed - prior.weights @ each), 0.0)


def measured_information(prior: Prior, povm: Povm, second: Povm) -> float:
    """The conditional mutual information, Eq. (5) of the estimation paper, when Y is measured too.

    By the paper's Proposition 1 it is at most `holevo_information`.

    Args:
        prior: A prior on states of X ⊗ Y.
        povm: The measurement of X.
        second: The measurement of Y.

    Returns:
        The information in nats.

    Raises:
        InputError: If the dimensions of the prior and the measurements do not fit together.
    """
    require_type("prior", prior, Prior)
    require_type("second", second, Povm)
    table = second.probabilities(conditional_states(prior.states, povm))

    def uncertainty(joint: FloatArray) -> FloatArray:
        given = shannon_terms(joint).sum(axis=-1) - shannon_terms(joint.sum(axis=-1))
        return np.asarray(given.sum(axis=-1))

    mixed = uncertainty(np.tensordot(prior.weights, table, 1))
    return max(float(mixed - prior.weights @ uncertainty(table)), 0.0)


def _mean_state(prior: Prior) -> ComplexArray:
    return np.asarray(np.tensordot(prior.weights, prior.states, 1))
