"""The Born rule for many effects at once, and its adjoint."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.coordinates import to_coordinates


def span(effects: ComplexArray) -> int:
    """How many of the effects are linearly independent."""
    rows = to_coordinates(effects)
    values = np.linalg.eigvalsh(rows.T @ rows if len(rows) > rows.shape[1] else rows @ rows.T)
    return int((values > 1e-10 * max(values[-1], 1e-10)).sum())


def tensor_products(factors: Sequence[ComplexArray]) -> ComplexArray:
    """Every product of one matrix from each stack; the first stack is the most significant."""
    return reduce(np.kron, factors, np.ones((1, 1, 1), dtype=complex))


class ProductEffects:
    """All tensor products of one effect from each factor, in the order of `tensor_products`.

    They are applied as two real matrix products, one for each half of the factors. Six qubits'
    Pauli effects then take under 1 MB, where the list of them would take 3 GB. Results keep their
    argument's precision, single or double.
    """

    def __init__(self, factors: Sequence[ComplexArray]) -> None:
        half = len(factors) // 2
        left, right = tensor_products(factors[:half]), tensor_products(factors[half:])
        halves = (
            to_coordinates(left),
            to_coordinates(right),
            np.ascontiguousarray(to_coordinates(right).T),
        )
        self._halves = {kind: [each.astype(kind) for each in halves] for kind in "fd"}
        self._count = len(left) * len(right)
        high, low = left.shape[-1], right.shape[-1]
        self.dim: int = high * low
        # The coordinates of A ⊗ B are Re(A_ij B_lk) + Im(A_ij B_kl): entries of the float view.
        places = 2 * np.arange(self.dim**2).reshape(high, low, high, low)
        self._real = places.transpose(0, 2, 3, 1).ravel()
        self._imag = places.transpose(0, 2, 1, 3).ravel() + 1
        self._back = np.argsort(np.concatenate([self._real, self._imag])) % self.dim**2

    def __len__(self) -> int:
        return self._count

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Tr(E ρ) for Hermitian matrices of shape (..., d, d), as (..., effects)."""
        entries = np.ascontiguousarray(states).reshape(-1, self.dim**2).view(states.real.dtype)
        left, right, transposed = self._halves[entries.dtype.char]
        table = entries.take(self._real, axis=1) + entries.take(self._imag, axis=1)
        partial = table.reshape(-1, len(transposed)) @ transposed
        chances = left @ partial.reshape(len(entries), -1, len(right))
        return np.asarray(chances.reshape(*states.shape[:-2], -1))

    def combination(self, weights: FloatArray) -> ComplexArray:
        """Σ w E for weights of shape (..., effects): the adjoint of `probabilities`."""
        left, right, _ = self._halves[weights.dtype.char]
        partial = left.T @ weights.reshape(-1, len(left), len(right))
        table = (partial.reshape(-1, len(right)) @ right).reshape(len(partial), -1)
        table *= 0.5
        half = table.take(self._back, axis=1).view(weights.dtype.char.upper())
        half = half.reshape(*weights.shape[:-1], self.dim, self.dim)
        return np.asarray(half + dagger(half))
