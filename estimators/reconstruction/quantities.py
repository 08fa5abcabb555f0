"""Functions of a state that users ask for. Each takes a stack of states."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.checks import TOLERANCE, complex_array, qubit_indices
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import ZERO_EIGENVALUE
from qdecide.estimators.states import PAULIS, density_matrix
from qdecide.estimators.text import quoted

_LETTERS = dict(zip("IXYZ", (np.eye(2, dtype=complex), *PAULIS), strict=True))


def target_state(target: ArrayLike, states: ComplexArray) -> ComplexArray:
    """A vector or a matrix, as a density matrix of the same size as the states."""
    return _sized("target", density_matrix("target", target), states)


def fidelity(states: ComplexArray, target: ArrayLike) -> FloatArray:
    """(Tr √(√σ ρ √σ))² for a target σ, given as a vector or a matrix."""
    values, vectors = np.linalg.eigh(target_state(target, states))
    support = values > ZERO_EIGENVALUE
    root = vectors[:, support] * np.sqrt(values[support])
    overlaps = np.linalg.eigvalsh(dagger(root) @ states @ root).clip(0)
    return np.asarray(np.minimum(np.sqrt(overlaps).sum(axis=-1) ** 2, 1))


def expectation(states: ComplexArray, observable: str | ArrayLike) -> FloatArray:
    """Tr(O ρ) for a Hermitian matrix, or a Pauli label with qubit 0 on the right."""
    if isinstance(observable, str):
        label, qubits = observable.strip().upper(), qubit_count(states)
        if not re.fullmatch(f"[IXYZ]{{{qubits}}}", label):
            raise InputError(
                f"the observable {quoted(observable)} needs one of I, X, Y, Z for each qubit, "
                f"{qubits} in all"
            )
        observable = reduce(np.kron, [_LETTERS[letter] for letter in label])
    matrix = _sized("observable", complex_array("observable", observable), states)
    if np.abs(matrix - dagger(matrix)).max() > TOLERANCE * np.abs(matrix).max():
        raise InputError("the observable is not Hermitian")
    return np.asarray(np.einsum("...ij,ji->...", states, matrix).real)


def reduced(states: ComplexArray, qubits: Sequence[int]) -> ComplexArray:
    """The states of some qubits, of which the first becomes qubit 0."""
    width = qubit_count(states)
    kept = qubit_indices(qubits, width)
    order = [*kept[::-1], *(qubit for qubit in range(width) if qubit not in kept)]
    axes = [width - qubit for qubit in order]
    blocks = states.reshape(-1, *(2,) * 2 * width).transpose(0, *axes, *np.add(axes, width))
    size, rest = 2 ** len(kept), 2 ** (width - len(kept))
    traced = np.einsum("sikjk->sij", blocks.reshape(-1, size, rest, size, rest))
    return np.asarray(traced.reshape(*states.shape[:-2], size, size))


def check_quantities(qubits: int, target: ArrayLike | None, observables: Sequence[str]) -> None:
    """Refuse a target or an observable that fits no state of this size, before one is estimated."""
    mixed = np.eye(2**qubits, dtype=complex) / 2**qubits
    if target is not None:
        fidelity(mixed, target)
    for observable in observables:
        expectation(mixed, observable)


def qubit_count(states: ComplexArray) -> int:
    """The number of qubits that the states are of."""
    dim: int = states.shape[-1]
    if dim.bit_count() != 1:
        raise InputError(f"a state of dimension {dim} is not made of qubits")
    return dim.bit_length() - 1


def _sized(name: str, matrix: ComplexArray, states: ComplexArray) -> ComplexArray:
    if matrix.shape != states.shape[-2:]:
        raise InputError(
            f"the {name} has the shape {matrix.shape}, and the state dimension {states.shape[-1]}"
        )
    return matrix
