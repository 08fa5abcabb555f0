"""What the solver needs of an experiment: the operators S_θ(x), and a prior's predictions."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Protocol, TypeAlias

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.bayes.joint import conditional_entropy, conditional_states
from qdecide.estimators.coordinates import basis_changes, to_coordinates, to_matrices, traces
from qdecide.estimators.loss import ZERO_EIGENVALUE, shannon_terms
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.stopping import tick, ticking_chunks
from qdecide.estimators.minimax.symmetry import Symmetry
from qdecide.estimators.states import from_spectrum

StateFunction: TypeAlias = Callable[[ComplexArray], FloatArray]
# Below this a marginal has lost its digits to underflow.
LEAST_MARGINAL = 1e-280
# Outcomes in a sampled Hessian, for each of its rows, and at the least.
OUTCOMES_PER_ROW, LEAST_OUTCOMES = 4, 1000


def resolution_for(copies: int) -> float:
    """The distance between states over which a risk from so many copies can change its trend."""
    return 1 / math.sqrt(copies + 10)


class Model(Protocol):
    """An experiment, which turns a state θ into S_θ(x) = p(x|θ) σ_θ,x for each outcome x.

    Operators are in coordinates. Under a symmetry, a state stands for the even mixture of its
    images, and one outcome stands for its orbit and carries the probability of all of it.
    """

    # The dimension of the states that are predicted.
    dim: int
    # The distance between states over which a risk can change its trend.
    resolution: float

    @property
    def symmetry(self) -> Symmetry:
        """The group by which the model is reduced."""

    def mix(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        """The weighted sum of S_θ(x), of shape (outcomes, coordinates)."""

    def operators(self, states: ComplexArray, outcomes: IntArray) -> FloatArray:
        """S_θ(x) for some outcomes, of shape (outcomes, coordinates, states)."""

    def entropies(self, states: ComplexArray) -> FloatArray:
        """The mean entropy of σ_θ,x over x, for each state."""

    def risk(self, logarithms: FloatArray) -> StateFunction:
        """The risk function of the estimator whose log ρ(x) are given."""


class JointModel:
    """One state of X ⊗ Y, and a POVM on X."""

    resolution = 0.2

    def __init__(self, povm: Povm, dim: int) -> None:
        self.povm, self.dim, self.symmetry = povm, dim, Symmetry.trivial()

    def mix(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        return to_coordinates(conditional_states(np.tensordot(weights, states, 1), self.povm))

    def operators(self, states: ComplexArray, outcomes: IntArray) -> FloatArray:
        return np.moveaxis(
            to_coordinates(conditional_states(states, self.povm))[:, outcomes], 0, -1
        )

    def entropies(self, states: ComplexArray) -> FloatArray:
        return conditional_entropy(conditional_states(states, self.povm))

    def risk(self, logarithms: FloatArray) -> StateFunction:
        def risk(states: ComplexArray) -> FloatArray:
            operators = conditional_states(states, self.povm)
            cross = np.tensordot(to_coordinates(operators), logarithms, 2)
            return np.asarray(-cross - conditional_entropy(operators))

        return risk


class Predictions:
    """The predictions σ_π(x) = S_π(x)/p_π(x), from the operators S_π(x) in coordinates."""

    def __init__(self, operators: FloatArray) -> None:
        self.probabilities = np.maximum(traces(operators), LEAST_MARGINAL)
        dim = math.isqrt(operators.shape[1])
        self.states, self._values = np.empty_like(operators), np.empty((len(operators), dim))
        self._vectors = np.empty((len(operators), dim, dim), dtype=complex)
        # The first half of Eq. (11), which is all of it that is not linear in the prior.
        self.entropy = 0.0
        for part in ticking_chunks(len(operators), 4 * dim**2):
            own = self.probabilities[part, None]
            mixed = np.eye(dim).ravel() / dim
            self.states[part] = np.where(own > LEAST_MARGINAL, operators[part] / own, mixed)
            values, self._vectors[part] = np.linalg.eigh(to_matrices(self.states[part]))
            self.entropy += float((own * shannon_terms(values)).sum())
            self._values[part] = np.maximum(values, ZERO_EIGENVALUE)
        self.is_singular = bool(self._values.min() <= ZERO_EIGENVALUE)

    @cached_property
    def logarithms(self) -> FloatArray:
        """log σ_π(x) for each outcome, with eigenvalues raised to the least that is not zero."""
        logarithms = np.empty_like(self.states)
        for part in ticking_chunks(len(logarithms), 4 * logarithms.shape[1]):
            matrices = from_spectrum(np.log(self._values[part]), self._vectors[part])
            logarithms[part] = to_coordinates(matrices)
        return logarithms

    def whitening(self, outcomes: IntArray) -> FloatArray:
        """Maps W(x) such that a change dS in S_π changes `entropy`, to second order, by
        -Σ_x |W(x) dS(x)|².

        That is the Kubo-Mori metric at σ_π(x), on the change in σ_π(x), weighted by p_π(x).
        """
        values, width = self._values[outcomes], self.states.shape[1]
        ratio = np.log(values[:, :, None] / values[:, None, :]) / 2
        flat = np.abs(ratio) < 1e-8
        slopes = np.where(flat, 1, ratio / np.sinh(np.where(flat, 1, ratio)))
        metric = (slopes / np.sqrt(values[:, :, None] * values[:, None, :])).reshape(-1, width, 1)
        centring = np.eye(width) - self.states[outcomes, :, None] * traces(np.eye(width))
        scale = np.sqrt(metric) / np.sqrt(self.probabilities[outcomes, None, None])
        return np.asarray(scale * basis_changes(self._vectors[outcomes]) @ centring)


def curvature(model: Model, predictions: Predictions, states: ComplexArray) -> FloatArray:
    """Minus the Hessian of the information in the weights of `states`.

    Where outcomes far outnumber the states, a sample of them serves: this steers steps alone.
    """
    count, width = len(states), predictions.states.shape[1]
    outcomes, factors = _sample_outcomes(model, states, len(predictions.probabilities))
    total = np.zeros((count, count))
    step = max(2**21 // (max(count, width) * width), 256 // width, 1)
    for start in range(0, len(outcomes), step):
        tick()
        part = slice(start, start + step)
        whitening = factors[part, None, None] * predictions.whitening(outcomes[part])
        rows = (whitening @ model.operators(states, outcomes[part])).reshape(-1, count)
        total += rows.T @ rows
    return total


def _sample_outcomes(
    model: Model, states: ComplexArray, outcomes: int
) -> tuple[IntArray, FloatArray]:
    """A systematic sample of the outcomes that the states give, and the roots of its weights."""
    size = max(OUTCOMES_PER_ROW * len(states), LEAST_OUTCOMES)
    if outcomes <= size:
        return np.arange(outcomes), np.ones(outcomes)
    importance = np.sqrt(traces(model.mix(states, np.ones(len(states)))).clip(0))
    inclusion = np.minimum(size * importance / importance.sum(), 1)
    chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(inclusion) + 0.5), prepend=0))
    return chosen, inclusion[chosen] ** -0.5
