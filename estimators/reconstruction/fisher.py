"""The Fisher information of counts about a state, and the best linear weights that it gives."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from qdecide.estimators.arrays import ComplexArray, FloatArray, row_chunks
from qdecide.estimators.choi import trace_neutral
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.data.likelihood import Likelihood

# The orthogonal projection of a stack of Hermitian matrices on the ways that a state may move.
Constraint: TypeAlias = Callable[[ComplexArray], ComplexArray]

# Up to this dimension, factoring the matrix costs less than one iterative solve.
DENSE_DIM = 16
# The share of a variance that conjugate gradients may leave unaccounted for.
TOLERANCE = 1e-4
MAX_ITERATIONS = 3000
# No outcome counts as rarer than this share of its usual rate, which bounds the conditioning.
RAREST = 1e-7


def traceless(matrices: ComplexArray) -> ComplexArray:
    """The constraint on every state: its trace stays 1."""
    return trace_neutral(matrices, 1)


def inner(first: ComplexArray, second: ComplexArray) -> FloatArray:
    """Tr(A B) for Hermitian matrices; stacks broadcast."""
    first, second = np.ascontiguousarray(first, complex), np.ascontiguousarray(second, complex)
    return np.asarray(np.einsum("...ij,...ij->...", first.view(float), second.view(float)))


class Fisher:
    """The Fisher information $F$ near one state, as a linear map on Hermitian matrices.

    The least variance of an unbiased estimate of Tr(C ρ) is Tr(C L), where $L = F^{-1} C$. Only
    the Born rule and its adjoint are used, so any likelihood will do, at any size.

    Args:
        likelihood: the effects and their settings.
        state: a state of full rank, at which the outcomes' probabilities are taken.
        shots: the shots in each setting. The default is the likelihood's own.
        constraint: the orthogonal projection on the directions in which the state may move.
        uniform: weigh the outcomes as in the maximally mixed state, which is plain least squares.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        state: ComplexArray,
        shots: FloatArray | None = None,
        constraint: Constraint | None = None,
        *,
        uniform: bool = False,
    ) -> None:
        self.likelihood, self.state = likelihood, state
        self.constraint = constraint or partial(trace_neutral, input_dim=likelihood.input_dim)
        self.shots = (likelihood.shots if shots is None else np.asarray(shots))[likelihood.settings]
        rates = likelihood.probabilities(state)
        self._intensities = setting_sums(likelihood, rates)
        self.probabilities: FloatArray = rates / self._intensities
        usual = likelihood.probabilities(np.eye(likelihood.dim, dtype=complex))
        usual /= setting_sums(likelihood, usual)
        self._variances = usual if uniform else np.maximum(self.probabilities, RAREST * usual)

    def solve(self, operators: ComplexArray, tolerance: float = TOLERANCE) -> ComplexArray:
        """$F^{-1} C$ for a stack of Hermitian matrices, each of which the settings must measure."""
        # A large trace leaves rounding errors in one projection, and they must not be solved for.
        wanted = self.constraint(self.constraint(np.asarray(operators, dtype=complex)))
        stack = wanted.reshape(-1, *wanted.shape[-2:])
        # At the limit, a factor repays its cost only over few outcomes or many precise solves.
        is_brief = len(stack) == 1 and (tolerance > TOLERANCE or len(self.shots) > 2000)
        if self.likelihood.dim + is_brief > DENSE_DIM:
            chunks = row_chunks(len(stack), len(self.shots))
            solved = [self._iterate(stack[chunk], tolerance) for chunk in chunks]
            return np.concatenate(solved).reshape(wanted.shape)
        found = cho_solve(self._factor, to_coordinates(stack).T, check_finite=False)
        return to_matrices(found.T).reshape(wanted.shape)

    def variance(self, operators: ComplexArray) -> FloatArray:
        """The variance of the best unbiased linear estimate of Tr(C ρ), for each operator C."""
        return inner(operators, self.solve(operators))

    def weights(self, solutions: ComplexArray) -> FloatArray:
        """What one count of each outcome adds to the estimate whose `solve` is given.

        Within each setting, the weights have the mean zero under the state.
        """
        return self.centred(self._response(solutions) / self._variances)

    def score(self, residuals: FloatArray) -> ComplexArray:
        """The matrix whose `solve` moves the state to explain counts less their expectations."""
        scaled = residuals / self._variances
        return self.constraint(self._adjoint(scaled))

    def apply(self, directions: ComplexArray) -> ComplexArray:
        """$F X$ for a stack of allowed directions."""
        response = self._response(directions)
        response *= self._precisions
        return self.constraint(self._adjoint(response))

    @cached_property
    def _precisions(self) -> FloatArray:
        return np.asarray(self.shots / self._variances)

    def centred(self, weights: FloatArray) -> FloatArray:
        """Shift each setting's weights to the mean zero under the state."""
        return weights - setting_sums(self.likelihood, weights * self.probabilities)

    def _response(self, directions: ComplexArray) -> FloatArray:
        """How each outcome's probability within its setting changes along traceless directions."""
        change = self.likelihood.effects.probabilities(directions)
        if self.likelihood.sums is None:
            return change
        change -= self.probabilities * setting_sums(self.likelihood, change)
        return change / self._intensities

    def _adjoint(self, weights: FloatArray) -> ComplexArray:
        if self.likelihood.sums is not None:
            weights = self.centred(weights) / self._intensities
        return self.likelihood.effects.combination(weights)

    @cached_property
    def _factor(self) -> tuple[FloatArray, bool]:
        identity = np.eye(self.likelihood.dim**2)
        allowed = self.constraint(to_matrices(identity))
        matrix = to_coordinates(self.apply(allowed))
        # Forbidden directions get any stiffness, and unmeasured ones only enough to factor.
        stiffness = max(matrix.diagonal().max(), 1)
        matrix += stiffness * (identity * (1 + 1e-12) - to_coordinates(allowed))
        factor: tuple[FloatArray, bool] = cho_factor(matrix, check_finite=False)
        return factor

    def _iterate(self, wanted: ComplexArray, tolerance: float) -> ComplexArray:
        """Preconditioned conjugate gradients, on all the right-hand sides at once."""
        found, residual = np.zeros_like(wanted), wanted.copy()
        direction = self._precondition(residual)
        size = inner(residual, direction)
        # Steps taken on what rounding leaves of a residual would diverge.
        rounding, variances = 1e-22 * size, [np.zeros_like(size)]
        is_open = size > 0
        while is_open.any() and len(variances) < MAX_ITERATIONS:
            image = self.apply(direction)
            step = np.divide(size, inner(direction, image), np.zeros_like(size), where=is_open)
            found += step[:, None, None] * direction
            residual -= step[:, None, None] * image
            # Each step adds to Tr(C L), so the last few show how much of it is still missing.
            variances.append(variances[-1] + step * size)
            recent = variances[-1] - variances[max(0, len(variances) * 4 // 5 - 3)]
            smoothed = self._precondition(residual)
            before, size = size, inner(residual, smoothed)
            is_open &= (size > rounding) & (recent > tolerance * variances[-1])
            direction *= np.divide(size, before, np.zeros_like(size), where=is_open)[:, None, None]
            direction += smoothed
        return found

    def _precondition(self, matrices: ComplexArray) -> ComplexArray:
        """About $F^{-1}$: the inverse for evenly spread local measurements of a mixed state."""
        inverse = self.constraint(undo_local_averaging(matrices))
        if len(self.likelihood.shots) > 1:
            return inverse
        # One SIC has no spare outcomes, so the covariance of its plain inversion is exact.
        noise = self._adjoint(self._response(inverse) * self._variances)
        return self.constraint(undo_local_averaging(self.constraint(noise)))


def setting_sums(likelihood: Likelihood, values: FloatArray) -> FloatArray:
    """For each outcome, the sum of `values` over the outcomes of its setting; stacks are kept."""
    rows = values.reshape(-1, values.shape[-1])
    sums = np.array([np.bincount(likelihood.settings, row) for row in rows])
    return np.asarray(sums[:, likelihood.settings].reshape(values.shape))


def undo_local_averaging(matrices: ComplexArray) -> ComplexArray:
    """Multiply each Pauli string by 3 for every letter other than I.

    Measuring each qubit evenly in all directions, as Pauli settings and the SIC do, leaves a
    third of each such letter. So this inverts their information in the maximally mixed state.
    """
    result, dim = matrices.copy(), matrices.shape[-1]
    for qubit in range(dim.bit_length() - 1 if dim.bit_count() == 1 else 0):
        blocks = result.reshape(-1, *(dim >> qubit + 1, 2, 1 << qubit) * 2)
        upper, lower = blocks[:, :, 0, :, :, 0], blocks[:, :, 1, :, :, 1]
        traced = upper + lower
        result *= 3
        upper -= traced
        lower -= traced
    return result
