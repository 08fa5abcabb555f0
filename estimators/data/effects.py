"""The effects of all cells of a dataset, as one linear map from states to probabilities."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csr_array

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.measurements.products import ProductEffects

# Up to this many entries in all, one plain matrix is the quickest form of the effects.
_DENSE_ENTRIES = 2**14


class CellEffects:
    """Products of small effects, followed by what happens to their outcomes before they count.

    Args:
        ideal: The products.
        confusion: For errors that tie qubits together, the probability of each reading of a
            setting (a column) for each true outcome (a row).
        maps: Sparse matrices that then select, weigh and merge the outcomes, in this order.
    """

    def __init__(
        self,
        ideal: ProductEffects,
        confusion: FloatArray | None = None,
        maps: Sequence[csr_array] = (),
    ) -> None:
        self.dim, self._ideal, self._confusion = ideal.dim, ideal, confusion
        self._count: int = maps[-1].shape[0] if maps else len(ideal)
        self._maps = {kind: [each.astype(kind) for each in maps] for kind in "fd"}
        self._adjoints = {kind: [each.T for each in self._maps[kind][::-1]] for kind in "fd"}
        self._columns: dict[str, FloatArray] = {}
        if self._count * self.dim**2 <= _DENSE_ENTRIES:
            columns = self.probabilities(to_matrices(np.eye(self.dim**2)))
            self._columns = {kind: columns.astype(kind) for kind in "fd"}

    def __len__(self) -> int:
        return self._count

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Apply the Born rule, in the precision of the argument.

        Args:
            states: Hermitian matrices, of shape (..., d, d).

        Returns:
            Tr(E ρ), of shape (..., cells).
        """
        kind = states.real.dtype.char
        if self._columns:
            return np.asarray(to_coordinates(states) @ self._columns[kind])
        values = self._ideal.probabilities(states)
        if self._confusion is not None:
            values = values.reshape(-1, len(self._confusion)) @ self._confusion.astype(kind)
        return _mapped(values, self._maps[kind]).reshape(*states.shape[:-2], self._count)

    def combination(self, weights: FloatArray) -> ComplexArray:
        """Apply the adjoint of `probabilities`, in the precision of the argument.

        Args:
            weights: A real number for each cell, of shape (..., cells).

        Returns:
            The sum of the effects under these weights, of shape (..., d, d).
        """
        kind = weights.dtype.char
        if self._columns:
            return to_matrices(weights @ self._columns[kind].T)
        values = _mapped(weights, self._adjoints[kind])
        if self._confusion is not None:
            values = values.reshape(-1, len(self._confusion)) @ self._confusion.T.astype(kind)
        return self._ideal.combination(values.reshape(*weights.shape[:-1], len(self._ideal)))


def _mapped(values: FloatArray, maps: Sequence[csr_array]) -> FloatArray:
    for matrix in maps:
        values = np.ascontiguousarray((matrix @ values.reshape(-1, matrix.shape[1]).T).T)
    return values


def span(effects: ComplexArray) -> int:
    """Count how many effects are linearly independent.

    Args:
        effects: A stack of Hermitian matrices.

    Returns:
        The dimension of their span.
    """
    rows = to_coordinates(effects)
    return gram_rank(rows.T @ rows if len(rows) > rows.shape[1] else rows @ rows.T)


def gram_rank(gram: FloatArray) -> int:
    """Find the rank of a positive matrix, by Cholesky's method with pivoting.

    Args:
        gram: The inner products of some vectors.

    Returns:
        How many of the vectors are linearly independent.
    """
    largest = gram.diagonal().max()
    return int(dpstrf(gram, tol=1e-10 * largest)[2]) if largest > 1e-20 else 0


def tensor_products(factors: Sequence[ComplexArray]) -> ComplexArray:
    """Write out every product of one matrix from each stack.

    Args:
        factors: The stacks, the most significant first.

    Returns:
        The products, with the last stack's index varying fastest.
    """
    return reduce(np.kron, factors, np.ones((1, 1, 1), dtype=complex))
