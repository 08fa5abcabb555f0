"""The Born rule for many products of small effects at once, and its adjoint."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, dagger
from qdecide.estimators.coordinates import to_coordinates, to_matrices

# One large matrix product beats many small ones, even if only one result in this many is needed.
_TOLERATED_WASTE = 4


class ProductEffects:
    """The effects of a list of settings, each of which measures every system on its own.

    They are never written out: those of all Pauli settings on eight qubits would take 1.8 TB.
    The state is measured about three qubits at a time, and settings that agree on the systems so
    far share that work. Results keep the precision of their argument, single or double.

    Args:
        tables: For each system from system 0 on, the measurements that it can meet, as effects of
            shape (choices, outcomes, d, d).
        choices: A row for each setting, with its choice for each system. Rows must be distinct
            and in lexicographic order, as `distinct_rows` gives them.
    """

    def __init__(self, tables: Sequence[ComplexArray], choices: IntArray) -> None:
        self.dim = math.prod(table.shape[-1] for table in tables)
        self._count = len(choices) * math.prod(table.shape[1] for table in tables)
        blocks = min(len(tables), max(2, int(math.log2(self.dim) / 3) + 1))
        self._stages: list[_Stage] = []
        branches = np.zeros(len(choices), dtype=np.int64)
        for systems in np.array_split(np.arange(len(tables)), blocks):
            kinds, kind = distinct_rows(choices[:, systems])
            effects = _products([tables[system] for system in systems], kinds)
            pairs, branches = distinct_rows(np.column_stack([branches, kind]))
            self._stages.append(_Stage(effects, pairs[:, 0], pairs[:, 1]))
        self._dims = [stage.dim for stage in self._stages]

    def __len__(self) -> int:
        return self._count

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Apply the Born rule.

        Args:
            states: Hermitian matrices, of shape (..., d, d).

        Returns:
            Tr(E ρ), of shape (..., effects): setting by setting, with the outcome of system 0
            varying fastest.
        """
        table = _block_coordinates(states, self._dims)
        table = table.reshape(-1, 1, self.dim**2)
        for stage in self._stages:
            table = stage.forward(table)
        return table.reshape(*states.shape[:-2], self._count)

    def combination(self, weights: FloatArray) -> ComplexArray:
        """Apply the adjoint of `probabilities`.

        Args:
            weights: A real number for each effect, of shape (..., effects).

        Returns:
            The sum of the effects under these weights, of shape (..., d, d).
        """
        table = weights.reshape(-1, self._count)
        for stage in reversed(self._stages):
            table = stage.backward(table)
        matrices = _from_block_coordinates(table, self._dims)
        return matrices.reshape(*weights.shape[:-1], self.dim, self.dim)


class _Stage:
    """Measures one block of systems, on each branch that the settings of earlier blocks opened.

    Tables have the shape (states, branches, entries). A branch's entries run over the outcomes
    so far, and then over the coordinates of the blocks still to come, with the next block last.
    """

    def __init__(self, effects: ComplexArray, parents: IntArray, kinds: IntArray) -> None:
        self.dim, self._outcomes = int(effects.shape[-1]), effects.shape[1]
        self._parents, self._branches = parents, int(parents[-1]) + 1
        rows, self._slots = to_coordinates(effects), self._branches * len(effects)
        self._is_shared = self._slots <= _TOLERATED_WASTE * len(parents)
        self._used = parents * len(effects) + kinds
        rows = rows.reshape(-1, self.dim**2) if self._is_shared else rows[kinds]
        self._rows = {kind: rows.astype(kind) for kind in "fd"}
        ones = np.ones(len(parents), dtype=np.float32)
        self._sum = None if self._is_shared else csr_array((ones, (parents, range(len(ones)))))

    def forward(self, table: FloatArray) -> FloatArray:
        count, rows = len(table), self._rows[table.dtype.char]
        if not self._is_shared and len(self._parents) > self._branches:
            table = table.take(self._parents, axis=1)
        columns = table.reshape(count, table.shape[1], -1, self.dim**2)
        if not self._is_shared:
            return np.asarray(rows @ columns.mT).reshape(count, len(rows), -1)
        if columns.shape[2] == 1:
            table = columns.reshape(-1, self.dim**2) @ rows.T
        else:
            table = rows @ columns.mT
        slots: FloatArray = table.reshape(count, self._slots, -1)
        return slots if len(self._used) == self._slots else slots.take(self._used, axis=1)

    def backward(self, table: FloatArray) -> FloatArray:
        count, rows = len(table), self._rows[table.dtype.char]
        table = table.reshape(count, len(self._parents), self._outcomes, -1)
        if self._sum is not None:
            table = (table.mT @ rows).reshape(count, len(rows), -1)
            is_summed = len(rows) > self._branches
            return np.array([self._sum @ each for each in table]) if is_summed else table
        if len(self._used) < self._slots:
            full = np.zeros((count, self._slots, *table.shape[2:]), dtype=table.dtype)
            full[:, self._used] = table
            table = full
        if table.shape[-1] == 1:
            return np.asarray(table.reshape(-1, len(rows)) @ rows).reshape(count, -1)
        table = table.reshape(count, self._branches, len(rows), -1)
        return np.asarray(table.mT @ rows).reshape(count, -1)


def distinct_rows(rows: np.ndarray[Any, Any]) -> tuple[np.ndarray[Any, Any], IntArray]:
    """Sort and merge the rows of a table of whole numbers.

    Args:
        rows: Numbers from 0 up, of shape (rows, columns).

    Returns:
        The distinct rows in lexicographic order, and the place of each given row among them.
    """
    sizes = [int(top) + 1 for top in rows.max(axis=0, initial=0)]
    if math.prod(sizes) < 2**63 and len(sizes) < 64:
        keys = np.ravel_multi_index(tuple(rows.T), sizes)
    else:
        # Bytes sort as numbers do when the most significant comes first.
        wide = np.ascontiguousarray(rows, dtype=rows.dtype.newbyteorder(">"))
        keys = wide.view(f"V{wide.itemsize * len(sizes)}").ravel()
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], places


def _products(tables: Sequence[ComplexArray], kinds: IntArray) -> ComplexArray:
    """For each row of choices, the effects of the systems together."""
    joint = np.ones((len(kinds), 1, 1, 1), dtype=complex)
    for table, column in zip(tables, kinds.T, strict=True):
        pairs = table[column][:, :, None, :, None, :, None] * joint[:, None, :, None, :, None, :]
        dim = table.shape[-1] * joint.shape[-1]
        joint = pairs.reshape(len(kinds), -1, dim, dim)
    return joint


def _block_coordinates(matrices: ComplexArray, dims: Sequence[int]) -> FloatArray:
    """Real coordinates in which a product over the blocks is the outer product of their own."""
    if len(dims) == 1:
        return to_coordinates(matrices)
    high, low = dims[-1], math.prod(dims[:-1])
    blocks = matrices.reshape(-1, high, low, high, low)
    # The coordinates of A ⊗ B are Re(A_ij B_lk) + Im(A_ij B_kl).
    real, imag = blocks.real.transpose(0, 1, 3, 4, 2), blocks.imag.transpose(0, 1, 3, 2, 4)
    table: FloatArray = np.add(real, imag, order="C").reshape(-1, low**2)
    return table if len(dims) == 2 else _block_coordinates(to_matrices(table), dims[:-1])


def _from_block_coordinates(table: FloatArray, dims: Sequence[int]) -> ComplexArray:
    """The inverse of `_block_coordinates`."""
    high, low = dims[-1], math.prod(dims[:-1])
    if len(dims) == 1:
        return to_matrices(table.reshape(-1, high**2))
    if len(dims) > 2:
        table = to_coordinates(_from_block_coordinates(table, dims[:-1]))
    table = 0.5 * table.reshape(-1, high, high, low, low)
    half = np.empty((len(table), high, low, high, low), dtype=table.dtype.char.upper())
    half.real, half.imag = table.transpose(0, 1, 4, 2, 3), table.transpose(0, 1, 3, 2, 4)
    square = half.reshape(len(table), high * low, high * low)
    return np.asarray(square + dagger(square))
