"""The Bayesian predictions of a prior for all outcomes, and the derivatives of its information."""

from functools import cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.coordinates import basis_changes, to_coordinates, to_matrices, traces
from qdecide.estimators.loss import ZERO_EIGENVALUE, shannon_terms
from qdecide.estimators.minimax.models.model import Model
from qdecide.estimators.states import from_spectrum

# Below this a marginal has lost its digits to underflow.
LEAST_MARGINAL = 1e-280
# Outcomes in a sampled Hessian, for each of its rows, and at the least.
OUTCOMES_PER_ROW, LEAST_OUTCOMES = 4, 1000


class Posterior:
    """The predictions σ_π(x) = S_π(x)/p_π(x), from the operators S_π(x) in coordinates."""

    def __init__(self, operators: FloatArray) -> None:
        self.operators, chances = operators, traces(operators)
        possible = chances[:, None] > LEAST_MARGINAL
        self.chances = np.maximum(chances, LEAST_MARGINAL)
        identity = np.eye(round(operators.shape[1] ** 0.5))
        mixed = identity.ravel() / len(identity)
        self.predictions = np.where(possible, operators / self.chances[:, None], mixed)
        values, self._vectors = np.linalg.eigh(to_matrices(self.predictions))
        # The first half of Eq. (11), which is all of it that is not linear in the prior.
        self.entropy = float(self.chances @ shannon_terms(values).sum(axis=1))
        self.is_singular = bool(values.min() < ZERO_EIGENVALUE)
        self._values = np.maximum(values, ZERO_EIGENVALUE)

    @cached_property
    def logarithms(self) -> FloatArray:
        """log σ_π(x) for each outcome, with eigenvalues raised to the least that is not zero."""
        return to_coordinates(from_spectrum(np.log(self._values), self._vectors))

    def whitening(self, outcomes: IntArray) -> FloatArray:
        """Maps W(x) such that a change dS in S_π bends `entropy` by -Σ_x |W(x) dS(x)|².

        That is the Kubo-Mori metric at σ_π(x), on the change in σ_π(x), weighted by p_π(x).
        """
        values, width = self._values[outcomes], self.operators.shape[1]
        ratio = np.log(values[:, :, None] / values[:, None, :]) / 2
        flat = np.abs(ratio) < 1e-8
        slopes = np.where(flat, 1, ratio / np.sinh(np.where(flat, 1, ratio)))
        metric = (slopes / np.sqrt(values[:, :, None] * values[:, None, :])).reshape(-1, width, 1)
        centring = np.eye(width) - self.predictions[outcomes, :, None] * traces(np.eye(width))
        scale = np.sqrt(metric) / np.sqrt(self.chances[outcomes, None, None])
        return np.asarray(scale * basis_changes(self._vectors[outcomes]) @ centring)


def curvature(model: Model, posterior: Posterior, states: ComplexArray) -> FloatArray:
    """Minus the Hessian of the information in the weights of `states`.

    Where outcomes far outnumber the states, a sample of them serves: this steers steps alone.
    """
    count, width = len(states), posterior.operators.shape[1]
    outcomes, factors = _sample_outcomes(model, states, len(posterior.chances))
    total = np.zeros((count, count))
    step = max(2**21 // (max(count, width) * width), 256 // width, 1)
    for start in range(0, len(outcomes), step):
        part = slice(start, start + step)
        whitening = factors[part, None, None] * posterior.whitening(outcomes[part])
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
