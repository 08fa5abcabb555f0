"""The estimation paper's general setting: measure X, and predict the state in which Y is left.

A joint state is a matrix on X ⊗ Y, in the order of `np.kron(x, y)`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, trace
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import require_type, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import ZERO_WEIGHT, entropy, log_and_kernel, shannon_terms
from qdecide.estimators.measurements.povm import ZERO_CHANCE, Povm
from qdecide.estimators.states import density_matrices


@dataclass(frozen=True)
class BayesPredictor:
    """The Bayesian predictive operator, Eq. (7), for a prior on joint states and a POVM on X.

    An outcome that the prior rules out gives the maximally mixed state, as in `BayesEstimator`.
    """

    prior: Prior
    povm: Povm

    def __post_init__(self) -> None:
        require_type("prior", self.prior, Prior)
        predicted_dim(self.prior.dim, self.povm)

    @cached_property
    def predictions(self) -> ComplexArray:
        """The predicted state of Y for each outcome, of shape (outcomes, d, d)."""
        operators = conditional_states(_mean_state(self.prior), self.povm)
        chances, dim = trace(operators)[:, None, None], operators.shape[-1]
        scaled = operators / np.maximum(chances, ZERO_CHANCE)
        return np.where(chances > ZERO_CHANCE, scaled, np.eye(dim) / dim)

    def predict(self, outcome: int) -> ComplexArray:
        """The predicted state of Y, given the index of an effect."""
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
    """S(x) = Tr_X (E_x ⊗ I) σ, whose trace is the chance of x; of shape (..., outcomes, d, d)."""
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
    """The risk, at each joint state, of answering outcome x with `predictions[x]`."""
    truths = density_matrices("states", states)
    table = checked_predictions(predictions, povm, truths.shape[-1])
    operators = conditional_states(truths, povm)
    cross, missed = (
        np.einsum("...xij,xji->...", operators, part).real for part in log_and_kernel(table)
    )
    risk = np.maximum(-cross - conditional_entropy(operators), 0)
    return np.where(missed > ZERO_WEIGHT, np.inf, risk)


def holevo_information(prior: Prior, povm: Povm) -> float:
    """Eq. (11): what Y still holds about θ once x is known. It is the prior's Bayes risk."""
    require_type("prior", prior, Prior)
    each = conditional_entropy(conditional_states(prior.states, povm))
    mixed = conditional_entropy(conditional_states(_mean_state(prior), povm))
    return max(float(mixed - prior.weights @ each), 0.0)


def measured_information(prior: Prior, povm: Povm, second: Povm) -> float:
    """Eq. (5), when `second` measures Y. By Proposition 1 it is at most `holevo_information`."""
    require_type("prior", prior, Prior)
    require_type("second", second, Povm)
    chances = second.probabilities(conditional_states(prior.states, povm))

    def uncertainty(table: FloatArray) -> FloatArray:
        given = shannon_terms(table).sum(axis=-1) - shannon_terms(table.sum(axis=-1))
        return np.asarray(given.sum(axis=-1))

    mixed = uncertainty(np.tensordot(prior.weights, chances, 1))
    return max(float(mixed - prior.weights @ uncertainty(chances)), 0.0)


def _mean_state(prior: Prior) -> ComplexArray:
    return np.asarray(np.tensordot(prior.weights, prior.states, 1))
