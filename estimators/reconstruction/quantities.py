"""The quantities of a state, each given by its witnesses, and the parts of a state.

The witness of a convex function at a state σ is its tangent there: a Hermitian matrix W for which
Tr(W σ) is the function's value, and Tr(W ρ) is at most its value at every other state ρ. All
functions take stacks of states.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.checks import qubit_indices
from qdecide.estimators.loss import ZERO_EIGENVALUE
from qdecide.estimators.reconstruction.fisher import inner
from qdecide.estimators.reconstruction.targets import qubit_count, target_matrix, target_root
from qdecide.estimators.states import PAULIS, from_spectrum, projectors, purity
from qdecide.estimators.statistics.interval import Interval

Witness: TypeAlias = Callable[[ComplexArray], ComplexArray]
# Maps a stack of states to a stack of real arrays.
StackFunction: TypeAlias = Callable[[ComplexArray], FloatArray]


@dataclass(frozen=True)
class Quantity:
    """A convex function of the state, cut off at `least` and `most`.

    It `has_cusps` if it varies as the root of an eigenvalue near zero.
    """

    witness: Witness
    least: float
    most: float
    is_linear: bool = False
    has_cusps: bool = False

    @classmethod
    def linear(cls, operator: ComplexArray) -> Self:
        """Tr(C ρ) for a Hermitian matrix C, which is its own witness at every state."""
        ends = np.linalg.eigvalsh(operator)[[0, -1]]
        # A projector's range must end at exactly 0 and 1, whatever the rounding.
        whole = np.round(ends) + 0.0
        least, most = np.where(np.abs(ends - whole) <= 1e-12 * np.abs(ends).max(), whole, ends)
        return cls(lambda _: operator, least, most, is_linear=True)

    def __call__(self, states: ComplexArray) -> FloatArray:
        """Its value at each state."""
        return inner(self.witness(states), states).clip(self.least, self.most)


def rescaled(interval: Interval, factor: float, offset: float = 0.0) -> Interval:
    """The interval of `offset + factor * quantity`."""
    mean, *ends = (offset + factor * each for each in interval)
    return Interval(mean, min(ends), max(ends), abs(factor) * interval.std, interval.kind)


def largest_eigenvalue(states: ComplexArray) -> ComplexArray:
    """The projector on the leading eigenvector."""
    return projectors(np.linalg.eigh(states)[1][..., -1])


def squared_norm(states: ComplexArray) -> ComplexArray:
    """The witness of the purity."""
    return 2 * states - purity(states)[..., None, None] * np.eye(states.shape[-1])


def negative_entropy(states: ComplexArray) -> ComplexArray:
    """The logarithm."""
    values, vectors = np.linalg.eigh(states)
    return from_spectrum(np.log(values.clip(ZERO_EIGENVALUE)), vectors)


def negativity(
    transpose: Callable[[ComplexArray], ComplexArray], states: ComplexArray
) -> ComplexArray:
    """The witness of the negativity, for the given partial transpose.

    Where that has no negative eigenvalue, the least one still shows how near the state is to one.
    """
    values, vectors = np.linalg.eigh(transpose(states))
    return -transpose(from_spectrum(1.0 * (values <= values[..., :1].clip(0)), vectors))


def concurrence(states: ComplexArray) -> ComplexArray:
    """The witness of Wootters' λ1 - λ2 - λ3 - λ4, whose positive part is the concurrence."""
    values, vectors = np.linalg.eigh(states)
    roots = np.sqrt(values.clip(ZERO_EIGENVALUE))[..., None, :]
    factor, flip = vectors * roots, np.kron(PAULIS[1], PAULIS[1])
    _, singular, rows = np.linalg.svd(factor.swapaxes(-1, -2) @ flip @ factor)
    return from_spectrum(singular * (1, -1, -1, -1), (vectors / roots) @ dagger(rows))


def negative_fidelity(root: ComplexArray, states: ComplexArray) -> ComplexArray:
    """The witness of minus the fidelity with the target `root @ dagger(root)`."""
    values, vectors = np.linalg.eigh(dagger(root) @ states @ root)
    # A steeper tangent at a zero eigenvalue would magnify rounding errors.
    overlaps = np.sqrt(values.clip(1e-16))
    return -from_spectrum(overlaps.sum(axis=-1, keepdims=True) / overlaps, root @ vectors)


def fidelity_operator(states: ComplexArray, target: Any) -> ComplexArray:
    """The fidelity's gradient C at each state, for which Tr(C ρ) is the fidelity itself.

    It is the target, if that is pure.
    """
    return -negative_fidelity(target_root(target_matrix(target, states.shape[-1])), states)


def fidelity(states: ComplexArray, target: Any) -> FloatArray:
    """(Tr √(√σ ρ √σ))² for each state ρ and the target σ."""
    return inner(fidelity_operator(states, target), states).clip(0, 1)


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
