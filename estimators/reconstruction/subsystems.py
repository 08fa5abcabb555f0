"""Parts of a state of several qubits: the partial trace, its adjoint, and the partial transpose."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import qubit_indices
from qdecide.estimators.errors import InputError


def qubit_count(states: ComplexArray) -> int:
    """The number of qubits that the states are of."""
    dim: int = states.shape[-1]
    if dim.bit_count() != 1:
        raise InputError(f"a state of dimension {dim} is not made of qubits")
    return dim.bit_length() - 1


@dataclass(frozen=True)
class Subsystem:
    """Some of `width` qubits, of which the first is its qubit 0. With none named, all of a state.

    The methods take stacks of matrices.
    """

    qubits: tuple[int, ...] = ()
    width: int = 0

    @classmethod
    def of(cls, states: ComplexArray, qubits: Iterable[int]) -> Self:
        """A user's choice among the qubits of these states."""
        width = qubit_count(states)
        return cls(tuple(qubit_indices(qubits, width)), width)

    def within(self, outer: "Subsystem") -> "Subsystem":
        """These qubits of `outer`, as a part of what that is a part of."""
        if not outer.qubits:
            return self
        return Subsystem(tuple(outer.qubits[qubit] for qubit in self.qubits), outer.width)

    def reduce(self, states: ComplexArray) -> ComplexArray:
        """Trace out the other qubits."""
        if not self.qubits:
            return states
        size, rest = self._sizes
        blocks = self._permuted(states, self._order).reshape(-1, size, rest, size, rest)
        return np.asarray(np.einsum("sikjk->sij", blocks).reshape(*states.shape[:-2], size, size))

    def embed(self, operators: ComplexArray) -> ComplexArray:
        """Act as the identity on the other qubits."""
        if not self.qubits:
            return operators
        wide = np.kron(operators, np.eye(self._sizes[1]))
        return self._permuted(wide, np.argsort(self._order).tolist()).reshape(wide.shape)

    def transpose(self, matrices: ComplexArray) -> ComplexArray:
        """Transpose these qubits, and leave the others."""
        axes = np.arange(2 * self.width).reshape(2, -1)
        turned = self._order[: len(self.qubits)]
        axes[:, turned] = axes[::-1, turned]
        blocks = matrices.reshape(-1, *(2,) * 2 * self.width).transpose(0, *axes.ravel() + 1)
        return blocks.reshape(matrices.shape)

    @property
    def _sizes(self) -> tuple[int, int]:
        return 2 ** len(self.qubits), 2 ** (self.width - len(self.qubits))

    @property
    def _order(self) -> list[int]:
        """The qubits' axes, with the most significant first: those of this part, then the rest."""
        others = [qubit for qubit in range(self.width) if qubit not in self.qubits]
        return [self.width - 1 - qubit for qubit in (*self.qubits[::-1], *others)]

    def _permuted(self, matrices: ComplexArray, order: list[int]) -> ComplexArray:
        rows = np.add(order, 1)
        return matrices.reshape(-1, *(2,) * 2 * self.width).transpose(0, *rows, *rows + self.width)
